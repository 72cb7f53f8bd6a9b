package mapping

import (
	"errors"
	"fmt"
	"math"
	"math/big"
	"reflect"
	"strconv"
	"time"
	"unicode/utf8"

	"cloud.google.com/go/spanner"
	"github.com/go-json-experiment/json"

	"github.com/kinespan/kinespan/internal/expr"
	"github.com/kinespan/kinespan/internal/jsontree"
)

var errNotUTF8 = errors.New("it is not valid UTF-8")

// addGo adds a value that a Func gave to the scope's tree.
func (m *Mapper) addGo(name []byte, value any, depth int) (jsontree.Value, error) {
	tree := &m.scope.Tree
	if depth > jsontree.MaxDepth {
		return nil, errors.New("it is nested too deeply")
	}
	if isNull(value) {
		return tree.Copy(name, null), nil
	}
	switch v := value.(type) {
	case string:
		if !utf8.ValidString(v) {
			return nil, errNotUTF8
		}
		return tree.Add(name, jsontree.String, tree.Keep([]byte(v))), nil
	case int:
		return m.scope.AddInt(name, int64(v)), nil
	case int64:
		return m.scope.AddInt(name, v), nil
	case float64:
		return m.addFloat(name, v, 64), nil
	case float32:
		return m.addFloat(name, float64(v), 32), nil
	case bool:
		return tree.Add(name, jsontree.Bool, tree.Keep([]byte(strconv.FormatBool(v)))), nil
	case []byte:
		return tree.Add(name, jsontree.Bytes, v), nil
	case time.Time:
		if v == spanner.CommitTimestamp { //nolint:staticcheck // its location is what marks it
			return tree.Add(name, jsontree.CommitTime, nil), nil
		}
		return m.scope.AddTime(name, v), nil
	case *big.Rat:
		return tree.Add(name, jsontree.Number, expr.RatText(v)), nil
	case map[string]any:
		return m.addGoMap(name, v, depth)
	}
	if plain, ok := unwrapGo(value); ok {
		return m.addGo(name, plain, depth+1)
	}
	if list := reflect.ValueOf(value); list.Kind() == reflect.Slice && list.NumMethod() == 0 {
		return m.addGoSlice(name, list, depth)
	}
	text, err := json.Marshal(value)
	if err != nil {
		return nil, fmt.Errorf("a %T cannot be written as JSON", value)
	}
	parsed, err := new(jsontree.Parser).Parse(text)
	if err != nil {
		return nil, fmt.Errorf("its JSON is %w", err)
	}
	return tree.Copy(name, parsed), nil
}

func isNull(value any) bool {
	switch v := reflect.ValueOf(value); v.Kind() {
	case reflect.Invalid:
		return true
	case reflect.Pointer, reflect.Slice, reflect.Map:
		if v.IsNil() {
			return true
		}
	}
	nullable, ok := value.(spanner.NullableValue)
	return ok && nullable.IsNull()
}

// unwrapGo opens the types whose own JSON would lose something.
func unwrapGo(value any) (any, bool) {
	switch v := value.(type) {
	case big.Rat:
		return &v, true
	case big.Int:
		return &v, true
	case spanner.NullNumeric:
		return &v.Numeric, true
	case spanner.NullFloat64:
		return v.Float64, true
	case spanner.NullFloat32:
		return v.Float32, true
	case spanner.NullTime:
		return v.Time, true
	case spanner.NullString:
		return v.StringVal, true
	case spanner.NullJSON:
		return v.Value, true
	case spanner.PGJsonB:
		return v.Value, true
	case *time.Time, *float64, *float32:
		return reflect.ValueOf(v).Elem().Interface(), true
	}
	return nil, false
}

func (m *Mapper) addFloat(name []byte, f float64, bits int) jsontree.Value {
	kind := jsontree.Number
	if math.IsNaN(f) || math.IsInf(f, 0) {
		kind = jsontree.String
	}
	var space [32]byte
	return m.scope.Tree.Add(name, kind, m.scope.Tree.Keep(strconv.AppendFloat(space[:0], f, 'g', -1, bits)))
}

func (m *Mapper) addGoMap(name []byte, fields map[string]any, depth int) (jsontree.Value, error) {
	tree := &m.scope.Tree
	opened := tree.Open(name, jsontree.Object)
	for key, value := range fields {
		if !utf8.ValidString(key) {
			return nil, errNotUTF8
		}
		if _, err := m.addGo(tree.Keep([]byte(key)), value, depth+1); err != nil && depth == 0 {
			return nil, fmt.Errorf("%.*q: %w", maxName, key, err)
		} else if err != nil {
			return nil, err
		}
	}
	return tree.Close(opened), nil
}

func (m *Mapper) addGoSlice(name []byte, list reflect.Value, depth int) (jsontree.Value, error) {
	opened := m.scope.Tree.Open(name, jsontree.Array)
	for i := range list.Len() {
		if _, err := m.addGo(nil, list.Index(i).Interface(), depth+1); err != nil {
			return nil, err
		}
	}
	return m.scope.Tree.Close(opened), nil
}
