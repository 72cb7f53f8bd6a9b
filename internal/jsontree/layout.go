package jsontree

import (
	"bytes"

	"github.com/segmentio/asm/ascii"

	"github.com/kinespan/kinespan/internal/decimal"
)

// A stream repeats the same few objects with other values in them. So the parser remembers the text between
// the values of objects that it has accepted, and where that text comes again it compares it instead of
// tokenizing it, in less than half the time. This is only a cache: it gives the tree that the tokenizer
// would give, or nothing, and every error is the tokenizer's.

// step is the text from the start of an object, or the end of one of its values, to its next value or its end.
type step struct {
	text  string
	name  []byte // of the field that text names
	inner *step  // how objects in that field have begun
	next  *step  // what has followed that field; nil if text ends the object
	other *step  // what else has come in this step's place
	// varied says that objects in the field have too many layouts to remember, as maps of labels do.
	varied bool
}

// Layout stands for the names of an object's fields, in their order.
type Layout struct{ last *step }

// layouts is a trie of the objects that a parser has accepted.
type layouts struct {
	first *step
	size  int // in bytes, roughly
	// idle is for how many more values the cache is off, because objects proved too varied for it.
	idle int
}

const (
	maxLayoutBytes = 256 << 10
	stepSize       = 96
	maxOthers      = 32
	idleValues     = 1 << 17
)

// recall parses the object at the start of the input, if its layout is known and nothing is wrong with it.
func (p *Parser) recall() bool {
	if p.known.first == nil {
		return false
	}
	rest, ok := p.retrace(p.known.first, nil, p.input)
	if !ok || p.fault != nil || len(p.tree.nodes) >= MaxNodes {
		return false
	}
	p.end = len(p.input) - len(rest)
	source := p.input[:p.end]
	if ascii.ValidPrint(source) && bytes.IndexByte(source, '\\') < 0 {
		return true
	}
	for i := range p.tree.nodes {
		if n := &p.tree.nodes[i]; n.kind == String && !ascii.ValidPrint(n.text) {
			if p.decoder.ResetBytes(p.quoted(n)); p.decoder.Skip() != nil {
				return false
			}
		}
	}
	return p.decodeStrings() == nil
}

// retrace adds the object at the start of rest, which begins with s or one of its others, and returns what
// follows it.
func (p *Parser) retrace(s *step, name, rest []byte) (_ []byte, ok bool) {
	object, opened := rest, p.tree.Open(name, Object)
	for p.depth++; ; s = s.next {
		for len(rest) < len(s.text) || string(rest[:len(s.text)]) != s.text {
			if s = s.other; s == nil {
				return nil, false
			}
		}
		if rest = rest[len(s.text):]; s.next == nil {
			p.depth--
			n := &p.tree.Close(opened)[0]
			n.text, n.layout = object[:len(object)-len(rest)], Layout{s}
			return rest, true
		}
		if len(rest) > 0 && rest[0] == '"' { // what is in it is checked by recall, for all strings at once
			if n := bytes.IndexByte(rest[1:], '"'); n >= 0 && rest[n] != '\\' {
				p.tree.Add(s.name, String, rest[1:1+n])
				rest = rest[n+2:]
				continue
			}
		}
		if rest, ok = p.retraceValue(s, rest); !ok {
			return nil, false
		}
	}
}

func (p *Parser) retraceValue(s *step, rest []byte) (_ []byte, ok bool) {
	if len(rest) > 0 && rest[0] == '{' && !s.varied {
		if s.inner == nil {
			return nil, false // so that it is learnt
		}
		return p.retrace(s.inner, s.name, rest)
	}
	if n := decimal.ShortPrefix(rest).Length; n > 0 && n < len(rest) && (rest[n] == ',' || rest[n] == '}') {
		p.tree.Add(s.name, Number, rest[:n])
		return rest[n:], true
	}
	p.end = len(p.input) - len(rest)
	p.decoder.ResetBytes(rest)
	err := p.value(&p.decoder, s.name)
	return p.input[p.end:], err == nil
}

// remember adds the layout of the value just accepted, whose strings are still as they were spelt.
func (p *Parser) remember() {
	switch v, known := Value(p.tree.nodes), &p.known; {
	case known.idle > 0:
		known.idle--
	case v.Kind() == Object && !p.learn(&known.first, v):
		*known = layouts{idle: idleValues}
	}
}

// learn adds an object's steps at a place in the trie, and reports whether there was room.
func (p *Parser) learn(place **step, object Value) bool {
	start, end := p.extent(&object[0])
	for field := range object.Children() {
		from, to := p.extent(&field[0])
		s := p.known.stepAt(place, p.input[start:from], field.Name())
		if s == nil {
			return false
		}
		if field.Kind() == Object && !s.varied && !p.learn(&s.inner, field) {
			s.inner, s.varied = nil, true
		}
		place, start = &s.next, to
	}
	return p.known.stepAt(place, p.input[start:end], nil) != nil
}

// stepAt returns the step at a place that has the given text, which it adds if need be and there is room.
func (l *layouts) stepAt(place **step, text, name []byte) *step {
	for range maxOthers {
		s := *place
		switch {
		case s != nil && s.text == string(text):
			return s
		case s != nil && !bytes.HasPrefix(text, []byte(s.text)):
			place = &s.other
		default: // at the end, or before a step that lacks only space at its end and so would hide it
			if l.size += stepSize + len(text) + len(name); l.size > maxLayoutBytes {
				return nil
			}
			*place = &step{text: string(text), name: bytes.Clone(name), other: s}
			return *place
		}
	}
	return nil
}

// extent returns where in the input a node's text is, with its quotes.
func (p *Parser) extent(n *Node) (start, end int) {
	start = cap(p.input) - cap(n.text)
	if end = start + len(n.text); n.kind == String {
		return start - 1, end + 1
	}
	return start, end
}

func (p *Parser) quoted(n *Node) []byte {
	start, end := p.extent(n)
	return p.input[start:end]
}
