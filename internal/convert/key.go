package convert

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"math"

	"github.com/kinespan/kinespan/internal/decimal"
	"github.com/kinespan/kinespan/internal/schema"
	"github.com/kinespan/kinespan/internal/wire"
)

// MaxKeyBytes is Spanner's limit on the size of a key.
const MaxKeyBytes = 8 << 10

// AppendKey appends the cell at the start of cells as a part of a key, and returns the size that Spanner
// counts for it. Keys compare bytewise as Spanner orders them, all spellings of a value give the same bytes,
// and none is a prefix of another. Databases store the bytes, so the encoding must never change.
func (c *Converter) AppendKey(dst []byte, part schema.KeyPart, cells []byte) (_ []byte, size int) {
	start := len(dst)
	if tag, contents := wire.Open(cells); tag == wire.Null {
		dst = append(dst, 0)
	} else {
		dst, size = c.appendKeyValue(append(dst, 1), part.Column.Kind, tag, contents)
	}
	if part.Descending {
		decimal.Invert(dst[start:])
	}
	return dst, size
}

func (c *Converter) appendKeyValue(dst []byte, kind schema.Kind, tag wire.Kind, contents []byte) ([]byte, int) {
	switch kind {
	case schema.Int64:
		return binary.BigEndian.AppendUint64(dst, parseInt64(contents)+1<<63), 8
	case schema.Float32, schema.Float64:
		return binary.BigEndian.AppendUint64(dst, orderedFloat(tag, contents)), 8
	case schema.Numeric:
		d, _ := decimal.Parse(contents)
		return d.AppendOrdered(dst), (d.Digits() + 1) / 2
	case schema.Timestamp:
		const seconds = len("2006-01-02T15:04:05")
		fraction := bytes.Trim(contents[seconds:], ".Z")
		return append(append(append(dst, contents[:seconds]...), fraction...), "000000000"[len(fraction):]...), 12
	case schema.Bool:
		return append(dst, contents...), 1
	case schema.Date:
		return append(dst, contents...), 4
	case schema.UUID:
		return append(dst, contents...), 16
	case schema.Bytes:
		c.raw, _ = base64.StdEncoding.AppendDecode(c.raw[:0], contents)
		contents = c.raw
	}
	return appendEscaped(dst, contents), len(contents)
}

// parseInt64 returns the two's complement of an integer that Append has checked.
func parseInt64(text []byte) (n uint64) {
	if text[0] == '-' {
		return -parseInt64(text[1:])
	}
	for _, digit := range text {
		n = n*10 + uint64(digit-'0')
	}
	return n
}

func orderedFloat(tag wire.Kind, contents []byte) uint64 {
	var f float64
	switch {
	case tag == wire.Number:
		f = math.Float64frombits(binary.LittleEndian.Uint64(contents))
	case contents[0] == 'I':
		f = math.Inf(1)
	case contents[0] == '-':
		f = math.Inf(-1)
	default:
		return 0 // NaN comes first
	}
	if f < 0 {
		return ^math.Float64bits(f)
	}
	return math.Float64bits(f) | 1<<63 // which makes -0 and 0 one key
}

// appendEscaped ends text with 00 01, and writes a 00 inside it as 00 FF.
func appendEscaped(dst, text []byte) []byte {
	for {
		before, after, found := bytes.Cut(text, []byte{0})
		if dst = append(dst, before...); !found {
			return append(dst, 0, 1)
		}
		dst, text = append(dst, 0, 0xff), after
	}
}
