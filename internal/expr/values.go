package expr

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"

	"github.com/kinespan/kinespan/internal/jsontree"
)

const (
	// A value of more nodes or bytes than these is converted once per event.
	fewNodes, fewBytes = 64, 1024

	maxResultBytes = 32 << 20
	nodeBytes      = 56
)

var (
	truths      = map[types.Bool]jsontree.Value{true: jsontree.Scalar(jsontree.Bool, "true"), false: jsontree.Scalar(jsontree.Bool, "false")}
	errTooLarge = fmt.Errorf("its result is larger than %d MiB, or nested too deeply", maxResultBytes>>20)
	errMapKeys  = errors.New("its result is a map whose keys are not strings")
)

// wrap returns a value as the interpreter sees it.
func (s *Scope) wrap(v jsontree.Value) ref.Val {
	if len(v) <= fewNodes && len(v.Text()) <= fewBytes {
		return s.convert(v)
	}
	converted, known := s.large[&v[0]]
	if !known {
		if converted = s.convert(v); s.large == nil {
			s.large = map[*jsontree.Node]ref.Val{}
		}
		s.large[&v[0]] = converted
	}
	return converted
}

func (s *Scope) convert(v jsontree.Value) ref.Val {
	switch v.Kind() {
	case jsontree.Null:
		return types.NullValue
	case jsontree.Bool:
		return types.Bool(v.Text()[0] == 't')
	case jsontree.Number:
		return number(v.Text())
	case jsontree.String:
		return types.String(v.Text())
	case jsontree.Bytes:
		return types.Bytes(v.Text())
	case jsontree.Object:
		return &object{scope: s, tree: v}
	case jsontree.Array:
		var elements []ref.Val
		for element := range v.Children() {
			elements = append(elements, s.convert(element))
		}
		return &list{Lister: types.NewRefValList(types.DefaultTypeAdapter, elements), tree: v}
	default:
		return refuse("it uses %s", v.Kind())
	}
}

// weight is the cost of handling all of a value.
func weight(v ref.Val) uint64 {
	switch v := v.(type) {
	case types.String:
		return uint64(len(v) / 10)
	case types.Bytes:
		return uint64(len(v) / 10)
	case *exact:
		return uint64(10 + min(v.WholeDigits()+v.Places(), maxDigits) + v.Digits()/10)
	case *object:
		return uint64(len(v.tree) + len(v.tree.Text())/10)
	case *list:
		return uint64(len(v.tree) + len(v.tree.Text())/10)
	case traits.Sizer:
		size, _ := v.Size().(types.Int)
		return uint64(size)
	}
	return 0
}

type list struct {
	traits.Lister
	tree jsontree.Value
}

// object is a JSON object whose fields are converted as they are asked for.
type object struct {
	scope   *Scope
	tree    jsontree.Value
	lookups int
	index   map[string]jsontree.Value // made once lookups are many
}

func (o *object) field(name string) jsontree.Value {
	if o.lookups++; o.lookups <= fewNodes {
		return o.tree.Get(name)
	}
	if o.index == nil {
		o.index = map[string]jsontree.Value{}
		for field := range o.tree.Children() {
			o.index[string(field.Name())] = field
		}
	}
	return o.index[name]
}

func (o *object) Find(key ref.Val) (ref.Val, bool) {
	if name, ok := key.(types.String); ok {
		if field := o.field(string(name)); field != nil {
			return o.scope.wrap(field), true
		}
	}
	return nil, false
}

func (o *object) Get(key ref.Val) ref.Val {
	if field, ok := o.Find(key); ok {
		return field
	}
	return types.NewErr("no such key: %v", key)
}

func (o *object) Contains(key ref.Val) ref.Val {
	_, ok := o.Find(key)
	return types.Bool(ok)
}

func (o *object) Iterator() traits.Iterator {
	var names []string
	for field := range o.tree.Children() {
		names = append(names, string(field.Name()))
	}
	return types.NewStringList(types.DefaultTypeAdapter, names).Iterator()
}

func (o *object) Equal(other ref.Val) ref.Val {
	m, ok := other.(traits.Mapper)
	if !ok || m.Size() != o.Size() {
		return types.False
	}
	for field := range o.tree.Children() {
		if v, ok := m.Find(types.String(field.Name())); !ok || types.Equal(o.scope.wrap(field), v) != types.True {
			return types.False
		}
	}
	return types.True
}

func (o *object) Size() ref.Val { return types.Int(o.tree.Len()) }

func (o *object) Type() ref.Type { return types.MapType }

func (o *object) Value() any { return o }

func (o *object) ConvertToNative(reflect.Type) (any, error) { return nil, errors.ErrUnsupported }

func (o *object) ConvertToType(to ref.Type) ref.Val {
	if to == types.TypeType {
		return types.MapType
	}
	return refuse("an object is not of the type %s", to.TypeName())
}

// add adds a result of the interpreter to the tree.
func (s *Scope) add(name []byte, v ref.Val, depth int) (jsontree.Value, error) {
	if s.room -= nodeBytes + len(name); s.room < 0 || depth > jsontree.MaxDepth {
		return nil, errTooLarge
	}
	switch v := v.(type) {
	case types.Bool:
		return s.Tree.Copy(name, truths[v]), nil
	case types.Null:
		return s.Tree.Add(name, jsontree.Null, nil), nil
	case types.Int:
		return s.AddInt(name, int64(v)), nil
	case types.Uint:
		return s.addText(name, jsontree.Number, strconv.AppendUint(nil, uint64(v), 10)), nil
	case *exact:
		return s.addText(name, jsontree.Number, v.AppendJSON(nil)), nil
	case types.String:
		return s.addText(name, jsontree.String, []byte(v)), nil
	case types.Bytes:
		return s.addText(name, jsontree.Bytes, v), nil
	case types.Timestamp:
		return s.AddTime(name, v.Time), nil
	case *types.Optional:
		if !v.HasValue() && depth == 0 {
			return nil, nil
		} else if !v.HasValue() {
			return s.add(name, types.NullValue, depth)
		}
		return s.add(name, v.GetValue(), depth)
	case *object:
		return s.addTree(name, v.tree), nil
	case *list:
		return s.addTree(name, v.tree), nil
	case traits.Lister:
		return s.addList(name, v, depth)
	case traits.Mapper:
		return s.addMap(name, v, depth)
	}
	return nil, fmt.Errorf("its result is of the type %s, which no column takes", typeName(v))
}

func (s *Scope) addText(name []byte, kind jsontree.Kind, text []byte) jsontree.Value {
	s.room -= len(text)
	return s.Tree.Add(name, kind, text)
}

func (s *Scope) addTree(name []byte, v jsontree.Value) jsontree.Value {
	s.room -= nodeBytes*len(v) + len(v.Text())
	return s.Tree.Copy(name, v)
}

func (s *Scope) addList(name []byte, l traits.Lister, depth int) (jsontree.Value, error) {
	opened := s.Tree.Open(name, jsontree.Array)
	for it := l.Iterator(); it.HasNext() == types.True; {
		if _, err := s.add(nil, it.Next(), depth+1); err != nil {
			return nil, err
		}
	}
	return s.Tree.Close(opened), nil
}

func (s *Scope) addMap(name []byte, m traits.Mapper, depth int) (jsontree.Value, error) {
	var keys []types.String
	for it := m.Iterator(); it.HasNext() == types.True; {
		key, ok := it.Next().(types.String)
		if !ok {
			return nil, errMapKeys
		}
		keys = append(keys, key)
	}
	slices.Sort(keys)
	opened := s.Tree.Open(name, jsontree.Object)
	for _, key := range keys {
		if _, err := s.add([]byte(key), m.Get(key), depth+1); err != nil {
			return nil, err
		}
	}
	return s.Tree.Close(opened), nil
}
