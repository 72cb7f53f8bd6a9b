package jsontree

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"

	"github.com/go-faster/jx"
)

// The limits of one value.
const (
	MaxDepth = 128
	MaxNodes = 1 << 19 // more than 1 MiB of JSON can hold
)

// The tokenizer's own errors quote the input, so these stand in for them.
var (
	errSyntax  = errors.New("not valid JSON")
	errCutOff  = errors.New("not valid JSON: it is cut off")
	errTooDeep = fmt.Errorf("nested more than %d levels deep", MaxDepth)
	errTooMany = fmt.Errorf("made of more than %d JSON values", MaxNodes)
)

// Python writes these by default. The pattern starts after the last good value or bracket.
var (
	nonFinite    = regexp.MustCompile(`^[\s,]*("[^"]*"\s*:\s*)?-?(NaN|Infinity)\b`)
	errNonFinite = errors.New("not valid JSON: NaN and Infinity need quotes")
)

// Parser parses one value after another. Each is valid until the next is parsed, and while its input is.
type Parser struct {
	// Lax is for the replies of a service: it takes any Unicode, and strings stay valid for as long as the input.
	Lax bool

	tree    Builder
	known   layouts
	decoder jx.Decoder
	input   []byte
	end     int // of the last token; the decoder does not tell
	depth   int
	fault   error // what is wrong with a value whose syntax is right
}

// Release lets go of the input, and of outsized memory.
func (p *Parser) Release() {
	p.tree.Release()
	*p = Parser{Lax: p.Lax, tree: p.tree, known: p.known}
}

// Parse parses text that holds exactly one value.
func (p *Parser) Parse(text []byte) (Value, error) {
	text = skipSpace(text)
	v, length, err := p.parsePrefix(text)
	if err == nil && len(skipSpace(text[length:])) > 0 {
		return nil, errSyntax
	}
	return v, err
}

// Elements parses the array at the start of text one element after another, and returns what follows it.
func (p *Parser) Elements(text []byte, each func(Value) error) (rest []byte, err error) {
	for mark := byte('['); ; mark = ',' {
		switch text = skipSpace(text); {
		case len(text) > 0 && text[0] == ']' && mark == ',':
			return text[1:], nil
		case len(text) == 0 || text[0] != mark:
			return nil, errSyntax
		}
		if text = skipSpace(text[1:]); mark == '[' && bytes.HasPrefix(text, []byte("]")) {
			continue
		}
		v, length, err := p.parsePrefix(text)
		if err == nil {
			err = each(v)
		}
		if err != nil {
			return nil, err
		}
		text = text[length:]
	}
}

// parsePrefix parses the value at the very start of input. Its length is 0 if the syntax is broken, and is
// known if the value is merely wrong.
func (p *Parser) parsePrefix(input []byte) (v Value, length int, err error) {
	if p.start(input); p.recall() {
		return p.tree.nodes, p.end, nil
	}
	p.start(input)
	p.decoder.ResetBytes(input)
	if err := p.value(&p.decoder, nil); err != nil {
		ended := errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF)
		if ended && errors.Is(p.decoder.Skip(), io.EOF) {
			return nil, 0, errCutOff
		}
		if p.fault != nil { // such as a depth at which the tokenizer gives up too
			return nil, 0, p.fault
		}
		if nonFinite.Match(input[p.end:]) {
			return nil, 0, errNonFinite
		}
		return nil, 0, fmt.Errorf("%w: the fault comes after its first %d bytes", errSyntax, p.end)
	}
	if p.fault == nil {
		p.remember()
		p.fault = p.decodeStrings()
	}
	if p.fault != nil {
		return nil, p.end, p.fault
	}
	return p.tree.nodes, p.end, nil
}

func (p *Parser) start(input []byte) {
	p.tree.Reset()
	p.input, p.end, p.depth, p.fault = input, 0, 0, nil
}

var scalarKinds = [...]Kind{jx.String: String, jx.Number: Number, jx.Null: Null, jx.Bool: Bool, jx.Object: Missing}

func (p *Parser) value(d *jx.Decoder, name []byte) error {
	next := d.Next()
	switch {
	case len(p.tree.nodes) >= MaxNodes:
		p.fault = errTooMany
	case next != jx.Object && next != jx.Array:
	case p.depth == MaxDepth:
		p.fault = errTooDeep
	case p.fault == nil:
		return p.container(d, name, next)
	}
	raw, err := d.Raw()
	if err != nil {
		return err
	}
	p.end = cap(p.input) - cap(raw) + len(raw)
	if p.fault == nil {
		if next == jx.String {
			raw = raw[1 : len(raw)-1]
		}
		p.tree.Add(name, scalarKinds[next], raw)
	}
	return nil
}

func (p *Parser) element(d *jx.Decoder) error { return p.value(d, nil) }

func (p *Parser) container(d *jx.Decoder, name []byte, next jx.Type) (err error) {
	start := p.nextBracket()
	p.end = start + 1
	p.depth++
	var at int
	if next == jx.Object {
		at = p.tree.Open(name, Object)
		err = d.ObjBytes(p.value)
	} else {
		at = p.tree.Open(name, Array)
		err = d.Arr(p.element)
	}
	if err != nil {
		return err
	}
	p.depth--
	p.end = p.nextBracket() + 1
	v := p.tree.Close(at)
	v[0].text = p.input[start:p.end]
	if next == jx.Object && p.fault == nil {
		p.fault = checkNames(v)
	}
	return nil
}

// nextBracket finds the bracket that the decoder is at. Only punctuation and a field's name come before it.
func (p *Parser) nextBracket() int {
	quoted := false
	for i := p.end; ; i++ {
		switch p.input[i] {
		case '\\':
			i++
		case '"':
			quoted = !quoted
		case '{', '[', '}', ']':
			if !quoted {
				return i
			}
		}
	}
}

func skipSpace(text []byte) []byte {
	for len(text) > 0 && (text[0] == ' ' || text[0] == '\n' || text[0] == '\r' || text[0] == '\t') {
		text = text[1:]
	}
	return text
}

func trimSpace(text []byte) []byte { return bytes.TrimRight(text, " \n\r\t") }
