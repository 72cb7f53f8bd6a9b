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
	jsonText, mergeNulls bool
	// notNull names the columns that cannot hold SQL NULL, so that null in them can only be JSON's.
	notNull []string

	columns  []field
	jsonNull bool // has been written since the column began
}

// field is a column, a field of a struct, or the element of an array.
type field struct {
	name     string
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
		f.name, f.label = name, label.Buf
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

// row refuses a JSON document that is null where a reader would take it for SQL NULL.
func (e *encoder) row(row *spanner.Row) error {
	e.ObjStart()
	for i := range e.columns {
		column := &e.columns[i]
		e.jsonNull = false
		e.member(column, row.ColumnValue(i))
		if e.jsonNull && !e.mergeNulls && !slices.Contains(e.notNull, column.name) {
			return fmt.Errorf("column %s holds a JSON document that is null, which would be read back as SQL NULL; "+
				"keep the two apart with --json-text (and `json: text` in the mapping that reads it), or accept that with --merge-nulls", column.name)
		}
	}
	e.ObjEnd()
	e.Buf = append(e.Buf, '\n')
	return nil
}

func (e *encoder) member(f *field, v *structpb.Value) {
	e.Raw(f.label)
	e.value(f, v)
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
		e.RawStr(text) // Spanner normalizes documents, so each is one line
		e.jsonNull = e.jsonNull || text == "null"
	default:
		e.Str(text)
	}
}

func (e *encoder) list(f *field, values []*structpb.Value) {
	if f.code == spannerpb.TypeCode_STRUCT {
		e.ObjStart()
		for i, member := range values {
			e.member(&f.children[i], member)
		}
		e.ObjEnd()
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
