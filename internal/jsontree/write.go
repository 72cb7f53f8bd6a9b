package jsontree

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"

	"github.com/go-faster/jx"
)

// Rules are what the reader of a document demands beyond JSON's grammar. The zero value demands nothing.
type Rules struct {
	// MaxDepth, unless it is 0, bounds the nesting.
	MaxDepth int
	// NoNul refuses U+0000 in strings and names.
	NoNul bool
	// Number, if set, appends a number in place of its own spelling.
	Number func(dst, text []byte) ([]byte, error)
}

// Append appends v as compact JSON. Bytes become base64, and other kinds that JSON lacks are errors.
func (r *Rules) Append(dst []byte, v Value) ([]byte, error) { return r.append(dst, v, 1) }

func (r *Rules) append(dst []byte, v Value, depth int) ([]byte, error) {
	switch kind := v.Kind(); kind {
	case Null:
		return append(dst, "null"...), nil
	case Bool, Number:
		if kind == Number && r.Number != nil {
			return r.Number(dst, v.Text())
		}
		return append(dst, v.Text()...), nil
	case String:
		return r.appendString(dst, v.Text())
	case Bytes:
		return append(base64.StdEncoding.AppendEncode(append(dst, '"'), v.Text()), '"'), nil
	case Array:
		return r.appendChildren(dst, v, depth, "[]")
	case Object:
		return r.appendChildren(dst, v, depth, "{}")
	default:
		return dst, fmt.Errorf("it holds %s", kind)
	}
}

func (r *Rules) appendChildren(dst []byte, v Value, depth int, brackets string) (_ []byte, err error) {
	if r.MaxDepth > 0 && depth > r.MaxDepth {
		return dst, fmt.Errorf("it is nested more than %d levels deep", r.MaxDepth)
	}
	dst = append(dst, brackets[0])
	for i := 1; i < len(v); i += int(v[i].size) {
		if i > 1 {
			dst = append(dst, ',')
		}
		if v.Kind() == Object {
			if dst, err = r.appendString(dst, v[i].name); err != nil {
				return dst, err
			}
			dst = append(dst, ':')
		}
		if dst, err = r.append(dst, v.at(i), depth+1); err != nil {
			return dst, err
		}
	}
	return append(dst, brackets[1]), nil
}

func (r *Rules) appendString(dst, text []byte) ([]byte, error) {
	if r.NoNul && bytes.IndexByte(text, 0) >= 0 {
		return dst, errors.New(`it holds \u0000`)
	}
	w := jx.Writer{Buf: dst}
	w.ByteStr(text)
	return w.Buf, nil
}
