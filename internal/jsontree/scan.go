package jsontree

import (
	"bytes"
	"errors"

	"github.com/go-faster/jx"
)

// Item is one of the values in a record, or a stretch of the record that is broken.
type Item struct {
	// Value is nil if Err is set.
	Value Value
	Err   error
	// Source, inside Frame if there is one, is a record that holds this item alone.
	Source []byte
	Frame  *Frame
}

// Frame is the text around a part of a record that makes it a record of its own.
type Frame struct{ Before, After string }

var (
	elementFrame         = &Frame{Before: "[", After: "]"}
	brokenElementFrame   = &Frame{Before: "["}
	brokenSeparatorFrame = &Frame{Before: "[,"}
)

// Scanner splits a record into values: one, or lines of them, or several back to back. The elements of an
// outermost array count as values. Stored positions count items, so how a record splits must never change.
type Scanner struct {
	parser  Parser
	rest    []byte
	inArray bool // after an element
}

// Reset starts on a record.
func (s *Scanner) Reset(record []byte) { s.rest, s.inArray = record, false }

// Release lets go of the record, and of outsized memory.
func (s *Scanner) Release() {
	s.Reset(nil)
	s.parser.Release()
}

// Next fills in the next item, which is valid until the next call, or reports that there is none.
func (s *Scanner) Next(item *Item) bool {
	for {
		s.rest = skipSpace(s.rest)
		switch {
		case s.inArray && s.take("]"):
			s.inArray = false
		case s.inArray:
			if s.take(",") && !bytes.HasPrefix(s.rest, []byte("]")) {
				s.element(item)
			} else {
				s.broken(item, len(s.rest), errSyntax, brokenSeparatorFrame)
			}
			return true
		case len(s.rest) == 0:
			return false
		case s.take("\ufeff"):
		case s.take("["):
			if !s.take("]") {
				s.element(item)
				return true
			}
		default:
			if !s.parse(item) {
				s.broken(item, s.resumeAt(item.Err), item.Err, nil)
			}
			return true
		}
	}
}

// take passes over a token and the space after it, if it comes next.
func (s *Scanner) take(token string) bool {
	if len(s.rest) < len(token) || string(s.rest[:len(token)]) != token {
		return false
	}
	s.rest = skipSpace(s.rest[len(token):])
	return true
}

// parse reads a value, and reports whether its end is known.
func (s *Scanner) parse(item *Item) bool {
	v, length, err := s.parser.parsePrefix(s.rest)
	item.Value, item.Err, item.Source, item.Frame = v, err, s.rest[:length], nil
	s.rest = s.rest[length:]
	return length > 0
}

func (s *Scanner) element(item *Item) {
	s.inArray = true
	if !s.parse(item) {
		s.broken(item, len(s.rest), item.Err, brokenElementFrame)
	} else if item.Source[0] == '[' {
		item.Frame = elementFrame
	}
}

func (s *Scanner) broken(item *Item, length int, err error, frame *Frame) {
	*item = Item{Err: err, Source: trimSpace(s.rest[:length]), Frame: frame}
	s.rest, s.inArray = s.rest[length:], false
}

// resumeAt returns where the broken value at the start of the rest ends: at the first line that starts with
// a whole object that cannot be a part of it, because no comma or closing bracket follows.
func (s *Scanner) resumeAt(cause error) int {
	if errors.Is(cause, errCutOff) {
		return len(s.rest)
	}
	for at := 0; ; {
		skip := bytes.Index(s.rest[at:], []byte("\n{"))
		if skip < 0 {
			return len(s.rest)
		}
		at += skip + 1
		line, _, _ := bytes.Cut(s.rest[at:], []byte("\n"))
		if object, err := jx.DecodeBytes(line).Raw(); err == nil {
			if after := skipSpace(s.rest[at+len(object):]); len(after) == 0 || !bytes.ContainsAny(after[:1], ",]}") {
				return at
			}
		}
	}
}
