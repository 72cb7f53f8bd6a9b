package infer

import (
	"bytes"
	"regexp"

	"github.com/kinespan/kinespan/internal/decimal"
	"github.com/kinespan/kinespan/internal/instant"
	"github.com/kinespan/kinespan/internal/jsontree"
	"github.com/kinespan/kinespan/internal/schema"
)

// kind is the narrowest that takes some values without losing anything of them.
type kind uint8

const (
	unknown kind = iota // nothing but nulls
	boolean
	integer
	numeric
	float
	date
	timestamp
	text
	binary
	document
)

var typeNames = map[kind][2]string{
	unknown:   {"STRING(MAX)", "text"},
	boolean:   {"BOOL", "boolean"},
	integer:   {"INT64", "bigint"},
	numeric:   {"NUMERIC", "numeric"},
	float:     {"FLOAT64", "double precision"},
	date:      {"DATE", "date"},
	timestamp: {"TIMESTAMP", "timestamptz"},
	text:      {"STRING(MAX)", "text"},
	binary:    {"BYTES(MAX)", "bytea"},
	document:  {"JSON", "jsonb"},
}

// The digits of GoogleSQL's NUMERIC, and the most that tell one double from another.
const (
	numericWhole, numericPlaces = 29, 9
	floatDigits                 = 17
)

var timeOfDay = regexp.MustCompile(`^\d{4}-\d\d-\d\d[Tt ]\d\d:\d\d`)

func kindOf(v jsontree.Value) kind {
	switch v.Kind() {
	case jsontree.Bool:
		return boolean
	case jsontree.Number:
		return kindOfNumber(v.Text())
	case jsontree.String:
		if instant.IsDate(v.Text()) {
			return date
		}
		if timeOfDay.Match(v.Text()) {
			if _, _, err := instant.Parse(v.Text()); err == nil {
				return timestamp
			}
		}
		return text
	case jsontree.Bytes:
		return binary
	case jsontree.Array, jsontree.Object:
		return document
	}
	return unknown
}

func kindOfNumber(spelling []byte) kind {
	d, _ := decimal.Parse(spelling)
	_, whole := d.Int64()
	switch {
	case whole && !bytes.ContainsAny(spelling, ".eE"): // 2.0 says that 2.5 may come
		return integer
	case d.WholeDigits() <= numericWhole && d.Places() <= numericPlaces:
		return numeric
	case d.Digits() <= floatDigits:
		return float
	}
	return text
}

// join returns the kind that takes the values of both.
func (k kind) join(other kind) kind {
	low, high := min(k, other), max(k, other)
	switch {
	case low == unknown, low == high, low >= integer && high <= float, low >= date && high <= text:
		return high
	case low >= integer && high <= text: // a number goes into a string as it is spelt
		return text
	}
	return document
}

// valueType is the type of a column.
type valueType struct {
	// whole is the kind of the values, and elements that of the elements of those that are arrays.
	whole, elements kind
	arrays, others  bool
}

func (t *valueType) add(v jsontree.Value) {
	k := kindOf(v)
	t.whole = t.whole.join(k)
	if v.Kind() != jsontree.Array {
		t.others = t.others || k != unknown
		return
	}
	t.arrays = true
	for element := range v.Children() {
		t.elements = t.elements.join(kindOf(element))
	}
}

func (t valueType) spell(dialect schema.Dialect) string {
	switch {
	case !t.arrays || t.others || t.elements == unknown || t.elements == document:
		return typeNames[t.whole][dialect]
	case dialect == schema.PostgreSQL:
		return typeNames[t.elements][dialect] + "[]"
	}
	return "ARRAY<" + typeNames[t.elements][dialect] + ">"
}
