package jsontree

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"unicode/utf8"
)

var (
	errUTF8      = errors.New("not valid UTF-8")
	errSurrogate = errors.New(`not valid Unicode: a \u escape is half of a surrogate pair`)
)

// decodeStrings checks the text of the value just parsed, and resolves the escapes in its strings.
func (p *Parser) decodeStrings() error {
	source := p.input[:p.end]
	switch {
	case !p.Lax && !utf8.Valid(source):
		return errUTF8
	case bytes.IndexByte(source, '\\') < 0:
		return nil
	case p.Lax:
		p.tree.text = nil
	case hasLoneSurrogate(source):
		return errSurrogate
	}
	for i := range p.tree.nodes {
		n := &p.tree.nodes[i]
		if n.kind != String || bytes.IndexByte(n.text, '\\') < 0 {
			continue
		}
		p.decoder.ResetBytes(p.quoted(n))
		text, err := p.decoder.StrAppend(p.tree.text)
		if err != nil {
			return errSyntax
		}
		n.text, p.tree.text = text[len(p.tree.text):], text
	}
	return nil
}

// hasLoneSurrogate looks in valid JSON for what the tokenizer would silently turn into U+FFFD.
func hasLoneSurrogate(source []byte) bool {
	for {
		at := bytes.IndexByte(source, '\\')
		if at < 0 {
			return false
		}
		source = source[at:]
		switch {
		case isSurrogate(source, "89abAB") && isSurrogate(source[6:], "cdefCDEF"):
			source = source[12:]
		case isSurrogate(source, "89abcdefABCDEF"):
			return true
		default:
			source = source[2:]
		}
	}
}

// isSurrogate reports whether text starts with \uD and then one of the given digits.
func isSurrogate(text []byte, digits string) bool {
	return len(text) >= 6 && text[0] == '\\' && text[1] == 'u' && text[2]|0x20 == 'd' && bytes.ContainsAny(text[3:4], digits)
}

// checkNames refuses an object that has a field twice. A small filter spares most comparisons.
func checkNames(object Value) error {
	var filter [32]uint64
	count := 0
	for i := 1; i < len(object); i += int(object[i].size) {
		if count++; count > 256 {
			return checkManyNames(object)
		}
		name := object[i].name
		bit := hashName(name) >> 53
		if filter[bit/64]&(1<<(bit%64)) != 0 {
			for j := 1; j < i; j += int(object[j].size) {
				if bytes.Equal(object[j].name, name) {
					return repeated(name)
				}
			}
		}
		filter[bit/64] |= 1 << (bit % 64)
	}
	return nil
}

func checkManyNames(object Value) error {
	seen := map[string]bool{}
	for field := range object.Children() {
		if seen[string(field.Name())] {
			return repeated(field.Name())
		}
		seen[string(field.Name())] = true
	}
	return nil
}

func repeated(name []byte) error { return fmt.Errorf("ambiguous: it has the field %.100q twice", name) }

// hashName mixes a name's length and its two ends into the high bits of the result.
func hashName(name []byte) uint64 {
	const mix = 0x9e3779b97f4a7c15
	h := uint64(len(name))
	if len(name) < 4 {
		for _, c := range name {
			h = h<<8 | uint64(c)
		}
		return h * mix
	}
	return (h + uint64(binary.LittleEndian.Uint32(name))<<32 + uint64(binary.LittleEndian.Uint32(name[len(name)-4:]))) * mix
}
