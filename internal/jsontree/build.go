package jsontree

import "math"

// Builder makes values, which stay valid until Reset. It keeps the names and texts that it is given, uncopied.
type Builder struct {
	nodes []Node
	text  []byte
	open  int // where the innermost open array or object is
}

// Reset reuses the memory of all the values built so far.
func (b *Builder) Reset() { b.nodes, b.text, b.open = b.nodes[:0], b.text[:0], 0 }

// Release is Reset for a builder that will be idle: it lets go of the input, and of outsized memory.
func (b *Builder) Release() {
	if cap(b.nodes) > 1<<14 || cap(b.text) > 1<<20 {
		*b = Builder{}
	}
	clear(b.nodes[:cap(b.nodes)])
	b.Reset()
}

// Keep returns a copy of text that lasts as long as the builder's values.
func (b *Builder) Keep(text []byte) []byte {
	start := len(b.text)
	b.text = append(b.text, text...)
	return b.text[start:len(b.text):len(b.text)]
}

// Add adds a scalar. The name matters only inside an object.
func (b *Builder) Add(name []byte, kind Kind, text []byte) Value {
	at := len(b.nodes)
	b.nodes = append(b.nodes, Node{})
	n := &b.nodes[at] // filled in place, which is much faster than copying a literal
	n.name, n.text, n.size, n.up, n.kind = name, text, 1, b.up(at), kind
	return b.nodes[at:]
}

// Copy adds a value with all that it contains.
func (b *Builder) Copy(name []byte, v Value) Value {
	at := len(b.nodes)
	b.nodes = append(b.nodes, v...)
	b.nodes[at].name, b.nodes[at].up = name, b.up(at)
	return b.nodes[at:]
}

func (b *Builder) up(at int) uint16 { return uint16(min(at-b.open, math.MaxUint16)) }

// Open starts an array or object, whose children are what is added until Close is given the result.
func (b *Builder) Open(name []byte, kind Kind) int {
	b.Add(name, kind, nil)[0].size = int32(b.open) // until it is closed
	b.open = len(b.nodes) - 1
	return b.open
}

// Close ends an array or object and returns it.
func (b *Builder) Close(opened int) Value {
	v := Value(b.nodes[opened:])
	b.open, v[0].size = int(v[0].size), int32(len(v))
	return v
}
