package export

import (
	"fmt"
	"slices"
	"strconv"

	"cloud.google.com/go/spanner"
	"cloud.google.com/go/spanner/apiv1/spannerpb"
	"github.com/go-faster/jx"
	"google.golang.org/protobuf/types/known/structpb"
)

// encoder writes the rows of one result as JSON lines, in the spellings that the mapping reads back.
type encoder struct {
	jx.Writer
	jsonText bool
	columns  []field
	// jsonNulls counts the JSON documents that are null, which a reader cannot tell from SQL's NULL.
	jsonNulls int64
}

// field is a column, a field of a struct, or the element of an array.
type field struct {
	label    []byte // the name and colon, after a comma unless it is the first
	code     spannerpb.TypeCode
	children []field
}

// newFields names those that have no name by their position: _1, _2.
func newFields(of *spannerpb.StructType) ([]field, error) {
	var fields []field
	var names []string
	for i, described := range of.GetFields() {
		name := described.GetName()
		if name == "" {
			name = "_" + strconv.Itoa(i+1)
		}
		if slices.Contains(names, name) {
			return nil, fmt.Errorf("two columns are named %q: rename one with AS", name)
		}
		f, err := newField(described.GetType())
		if err != nil {
			return nil, err
		}
		var label jx.Writer
		if i > 0 {
			label.Comma()
		}
		label.FieldStart(name)
		f.label = label.Buf
		fields, names = append(fields, f), append(names, name)
	}
	return fields, nil
}

func newField(of *spannerpb.Type) (f field, err error) {
	switch f.code = of.GetCode(); f.code {
	case spannerpb.TypeCode_STRUCT:
		f.children, err = newFields(of.GetStructType())
	case spannerpb.TypeCode_ARRAY:
		f.children = make([]field, 1)
		f.children[0], err = newField(of.GetArrayElementType())
	}
	return f, err
}

func (e *encoder) row(row *spanner.Row) {
	e.object(e.columns, row.ColumnValue)
	e.Buf = append(e.Buf, '\n')
}

func (e *encoder) object(fields []field, value func(int) *structpb.Value) {
	e.ObjStart()
	for i := range fields {
		e.Raw(fields[i].label)
		e.value(&fields[i], value(i))
	}
	e.ObjEnd()
}

func (e *encoder) value(f *field, v *structpb.Value) {
	switch v := v.GetKind().(type) {
	case *structpb.Value_StringValue:
		e.text(f, v.StringValue)
	case *structpb.Value_BoolValue:
		e.Bool(v.BoolValue)
	case *structpb.Value_NumberValue:
		if f.code == spannerpb.TypeCode_FLOAT32 {
			e.Float32(float32(v.NumberValue))
		} else {
			e.Float64(v.NumberValue)
		}
	case *structpb.Value_ListValue:
		e.list(f, v.ListValue.GetValues())
	default:
		e.Null()
	}
}

// text writes what Spanner sends as a string, which includes NaN and the infinities.
func (e *encoder) text(f *field, text string) {
	switch {
	case f.code == spannerpb.TypeCode_INT64, f.code == spannerpb.TypeCode_ENUM:
		e.RawStr(text)
	case f.code == spannerpb.TypeCode_JSON && !e.jsonText:
		if e.RawStr(text); text == "null" { // Spanner normalizes documents, so each is one line
			e.jsonNulls++
		}
	default:
		e.Str(text)
	}
}

func (e *encoder) list(f *field, values []*structpb.Value) {
	if f.code == spannerpb.TypeCode_STRUCT {
		e.object(f.children, func(i int) *structpb.Value { return values[i] })
		return
	}
	e.ArrStart()
	for i, element := range values {
		if i > 0 {
			e.Comma()
		}
		e.value(&f.children[0], element)
	}
	e.ArrEnd()
}
