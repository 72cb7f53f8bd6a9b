// Package jsontree holds JSON values as flat trees that point into their input and cost no allocation.
//
// It is strict: invalid UTF-8, half a surrogate pair and a repeated field are errors. Numbers stay text.
package jsontree

import (
	"iter"
	"math"
)

// Kind is the type of a value.
type Kind uint8

// The kinds. Those after Object never come from JSON text, but travel the same way to a column.
const (
	Missing Kind = iota
	Null
	Bool
	Number
	String
	Array
	Object
	Bytes       // not encoded, and not necessarily text
	CommitTime  // the timestamp of the commit that writes it
	Unavailable // a column that a change feed did not send because it has not changed
)

// String names the kind as an error message would.
func (k Kind) String() string {
	return [...]string{
		"nothing", "null", "a boolean", "a number", "a string", "an array", "an object",
		"bytes", "the commit timestamp", "a value that the feed did not send",
	}[k]
}

// Node is one value, without those inside it.
type Node struct {
	name, text []byte
	layout     Layout
	size       int32  // nodes in the value, this one included
	up         uint16 // the distance to the parent, or the most that fits
	kind       Kind
}

// Value is a node followed by all that it contains, depth first. The nil Value is [Missing].
type Value []Node

// Scalar returns a value of its own, for constants.
func Scalar(kind Kind, text string) Value { return Value{{kind: kind, text: []byte(text), size: 1}} }

// Kind returns the value's type.
func (v Value) Kind() Kind {
	if len(v) == 0 {
		return Missing
	}
	return v[0].kind
}

// Name returns the name that the value has in its object.
func (v Value) Name() []byte { return v[0].name }

// Layout returns what an object shares only with those that have the same names in the same order. The zero
// Layout says nothing.
func (v Value) Layout() Layout { return v[0].layout }

// Text returns the contents of a string, the spelling of a number or boolean, and the source of an array or
// object that was parsed.
func (v Value) Text() []byte {
	if len(v) == 0 {
		return nil
	}
	return v[0].text
}

// Is reports whether v is the string s.
func (v Value) Is(s string) bool { return v.Kind() == String && string(v[0].text) == s }

// Present reports whether v is neither missing nor null.
func (v Value) Present() bool { return v.Kind() > Null }

// Replace turns v into a scalar, in place.
func (v Value) Replace(kind Kind, text []byte) { v[0].kind, v[0].text = kind, text }

// Children yields the fields of an object or the elements of an array, and nothing for other kinds.
func (v Value) Children() iter.Seq[Value] {
	return func(yield func(Value) bool) {
		if kind := v.Kind(); kind != Object && kind != Array {
			return
		}
		for i := 1; i < len(v); i += int(v[i].size) {
			if !yield(v.at(i)) {
				return
			}
		}
	}
}

// Len returns the number of children.
func (v Value) Len() (n int) {
	for range v.Children() {
		n++
	}
	return n
}

// Index returns an array's element, or nil.
func (v Value) Index(i int) Value {
	if v.Kind() == Array {
		for element := range v.Children() {
			if i == 0 {
				return element
			}
			i--
		}
	}
	return nil
}

// Get returns an object's field, or nil.
func (v Value) Get(name string) Value {
	var none Hint
	return v.Find(name, &none)
}

// Hint remembers where a field was. The zero value knows nothing.
type Hint uint16

// Find is Get for a field that is looked up in one object after another. It costs one comparison as long as
// their layout stays the same.
func (v Value) Find(name string, hint *Hint) Value {
	if v.Kind() != Object {
		return nil
	}
	if i := int(*hint); i > 0 && i < len(v) && int(v[i].up) == i && string(v[i].name) == name {
		return v.at(i)
	}
	for i := 1; i < len(v); i += int(v[i].size) {
		if string(v[i].name) == name {
			*hint = Hint(v[i].up % math.MaxUint16) // a distance that does not fit gives no hint
			return v.at(i)
		}
	}
	return nil
}

func (v Value) at(i int) Value { return v[i : i+int(v[i].size)] }

// Cut takes the first from a run of values, such as all but the first node of an array.
func (v Value) Cut() (first, rest Value) { return v[:v[0].size], v[v[0].size:] }
