package convert

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"

	"github.com/kinespan/kinespan/internal/jsontree"
)

// Binary is a way to spell bytes in a string.
type Binary uint8

// The spellings.
const (
	Base64      Binary = iota + 1
	Hex                // with or without 0x
	HexIfMarked        // with 0x, and otherwise base64; digits that could be either are an error
)

var (
	errHex         = errors.New("it is not hexadecimal")
	errHexOrBase64 = errors.New("it could be hexadecimal or base64: say `bytes: hex` or `bytes: base64` in the mapping")
	errBase64      = errors.New("it is not base64")
	errUUID        = errors.New("it is not a UUID")
)

func (c *Converter) toBytes(t *Target, v jsontree.Value) (_ []byte, err error) {
	raw := v.Text()
	switch v.Kind() {
	case jsontree.Bytes:
	case jsontree.String:
		if err = c.decodeBytes(t, raw); err != nil {
			return nil, err
		}
		raw = c.raw
	default:
		return nil, wrongKind(v)
	}
	if len(raw) > maxCellBytes {
		return nil, errTooLarge
	}
	if limit := t.Column.Length; limit > 0 && len(raw) > limit {
		return nil, fmt.Errorf("it has %d bytes, and the limit is %d", len(raw), limit)
	}
	c.text = base64.StdEncoding.AppendEncode(c.text[:0], raw)
	return c.text, nil
}

// decodeBytes leaves the bytes that text spells in c.raw.
func (c *Converter) decodeBytes(t *Target, text []byte) (err error) {
	if t.Binary == Hex || t.Binary == HexIfMarked {
		digits, marked := bytes.CutPrefix(bytes.TrimSpace(text), []byte("0x"))
		c.raw, err = hex.AppendDecode(c.raw[:0], digits)
		switch {
		case err == nil && (marked || t.Binary == Hex || len(digits) == 0):
			return nil
		case err == nil:
			return errHexOrBase64
		case t.Binary == Hex:
			return errHex
		}
	}
	if c.raw, err = decodeBase64(c.raw[:0], text); err == nil && t.Base64Twice {
		c.text = append(c.text[:0], c.raw...)
		c.raw, err = decodeBase64(c.raw[:0], c.text)
	}
	if err != nil {
		return errBase64
	}
	return nil
}

// Strict decoding refuses most words that only look like unpadded base64.
var standardBase64, urlBase64 = base64.RawStdEncoding.Strict(), base64.RawURLEncoding.Strict()

// decodeBase64 takes either alphabet, with or without padding and line breaks.
func decodeBase64(dst, text []byte) ([]byte, error) {
	text = bytes.TrimRight(bytes.TrimSpace(text), "=\r\n")
	if bytes.IndexByte(text, '-') >= 0 || bytes.IndexByte(text, '_') >= 0 {
		return urlBase64.AppendDecode(dst, text)
	}
	return standardBase64.AppendDecode(dst, text)
}

// toUUID takes 32 hexadecimal digits in any case, with or without hyphens and braces.
func (c *Converter) toUUID(v jsontree.Value) ([]byte, error) {
	text, err := spelling(v)
	if err != nil {
		return nil, err
	}
	c.raw = c.raw[:0]
	for _, digit := range bytes.Trim(text, "{}") {
		if digit != '-' {
			c.raw = append(c.raw, digit)
		}
	}
	var id [16]byte
	if len(c.raw) != hex.EncodedLen(len(id)) {
		return nil, errUUID
	}
	if _, err := hex.Decode(id[:], c.raw); err != nil {
		return nil, errUUID
	}
	c.text = hex.AppendEncode(c.text[:0], id[:4])
	for _, group := range [...][]byte{id[4:6], id[6:8], id[8:10], id[10:]} {
		c.text = hex.AppendEncode(append(c.text, '-'), group)
	}
	return c.text, nil
}
