// Package convert turns values into the cells of Spanner's rows and keys, exactly or not at all.
//
// Its errors finish the sentence "the value does not fit the column:", and never quote the value.
package convert

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"time"
	"unicode/utf8"

	"github.com/kinespan/kinespan/internal/decimal"
	"github.com/kinespan/kinespan/internal/instant"
	"github.com/kinespan/kinespan/internal/jsontree"
	"github.com/kinespan/kinespan/internal/schema"
	"github.com/kinespan/kinespan/internal/wire"
)

// Spanner's limits on one value.
const (
	maxCellBytes        = 10 << 20
	maxStringCharacters = 2_621_440
)

var (
	// ErrNull is the error for null in a NOT NULL column.
	ErrNull = errors.New("it is null")

	errTooLarge = errors.New("it is larger than 10 MiB")
	errNotUTF8  = errors.New("it is not valid UTF-8")
	errNoUnit   = errors.New("a number needs a unit: set RECORD_EPOCH_UNIT, or `unit` in the mapping")
)

// Target is a column, and how to read the values that go into it.
type Target struct {
	Column  *schema.Column
	Dialect schema.Dialect
	Options
}

// Options say how to read a value where its spelling alone does not.
type Options struct {
	// Unit is that of a number in a TIMESTAMP or DATE column.
	Unit instant.Unit
	// Scale, if Scaled is set, is how many of a number's last digits come after the point.
	Scale  int
	Scaled bool
	// ConnectDecimals reads numbers in Kafka Connect's forms. Scale then applies to base64 strings alone.
	ConnectDecimals bool
	// Round allows a number to lose the digits that a NUMERIC, INT64 or JSON column cannot hold.
	Round bool
	// JSONText makes a string in a JSON column the text of a document, in place of a JSON string.
	JSONText bool
	// Base64Twice takes off a second layer of base64.
	Base64Twice bool
	// Binary is how a string spells bytes. The zero value is base64 too.
	Binary Binary
}

// Converter holds scratch space. It is not safe for concurrent use.
type Converter struct {
	text, raw []byte
	parser    jsontree.Parser
}

// Release lets go of the input, and of outsized memory.
func (c *Converter) Release() {
	if cap(c.text)+cap(c.raw) > 1<<20 {
		c.text, c.raw = nil, nil
	}
	c.parser.Release()
}

// Append appends v as a cell of the target's column: one element of a google.protobuf.ListValue.
func (c *Converter) Append(dst []byte, t *Target, v jsontree.Value) ([]byte, error) {
	switch column := t.Column; {
	case v.Kind() == jsontree.Null && column.Nullable:
		return wire.AppendNull(dst), nil
	case v.Kind() == jsontree.Null && (column.Kind != schema.JSON || column.Array):
		return dst, ErrNull
	case column.Array:
		return c.appendArray(dst, t, v)
	}
	return c.appendScalar(dst, t, v)
}

func (c *Converter) appendArray(dst []byte, t *Target, v jsontree.Value) (_ []byte, err error) {
	if v.Kind() != jsontree.Array {
		return dst, wrongKind(v)
	}
	start, count := len(dst), 0
	for element := range v.Children() {
		if element.Kind() == jsontree.Null {
			dst = wire.AppendNull(dst)
		} else if dst, err = c.appendScalar(dst, t, element); err != nil {
			return dst, fmt.Errorf("element %d: %w", count, err)
		}
		count++
		least := len(dst) - start - count*wire.MaxCellOverhead // that Spanner stores: it alone refuses an array that is just over
		if t.Column.Kind == schema.Bytes {
			least = base64.RawStdEncoding.DecodedLen(least)
		}
		if least > maxCellBytes {
			return dst, errTooLarge
		}
	}
	return wire.WrapList(dst, start), nil
}

func (c *Converter) appendScalar(dst []byte, t *Target, v jsontree.Value) (_ []byte, err error) {
	var text []byte
	switch t.Column.Kind {
	case schema.String:
		text, err = toString(t, v)
	case schema.Int64:
		text, err = c.toInt64(t, v)
	case schema.Timestamp:
		text, err = c.toTimestamp(t, v)
	case schema.Numeric:
		text, err = c.toNumeric(t, v)
	case schema.Float32, schema.Float64:
		return c.appendFloat(dst, t, v)
	case schema.Bool:
		return appendBool(dst, v)
	case schema.Date:
		text, err = c.toDate(t, v)
	case schema.Bytes:
		text, err = c.toBytes(t, v)
	case schema.JSON:
		text, err = c.toJSON(t, v)
	case schema.UUID:
		text, err = c.toUUID(v)
	default:
		err = errors.New("columns of this type cannot be written")
	}
	if err != nil {
		return dst, err
	}
	return wire.AppendText(dst, text), nil
}

func wrongKind(v jsontree.Value) error { return fmt.Errorf("it is %s", v.Kind()) }

// spelling returns the text of a number or string, without the space around it.
func spelling(v jsontree.Value) ([]byte, error) {
	switch v.Kind() {
	case jsontree.Number:
		return v.Text(), nil
	case jsontree.String, jsontree.Bytes:
		return bytes.TrimSpace(v.Text()), nil
	default:
		return nil, wrongKind(v)
	}
}

func toString(t *Target, v jsontree.Value) ([]byte, error) {
	text := v.Text()
	switch v.Kind() {
	case jsontree.String, jsontree.Number, jsontree.Bool:
	case jsontree.Bytes:
		if !utf8.Valid(text) {
			return nil, errNotUTF8
		}
	default:
		return nil, wrongKind(v)
	}
	limit := t.Column.Length
	if limit == 0 {
		limit = maxStringCharacters
	}
	if len(text) > limit && utf8.RuneCount(text) > limit {
		return nil, fmt.Errorf("it has %d characters, and the limit is %d", utf8.RuneCount(text), limit)
	}
	return text, nil
}

func appendBool(dst []byte, v jsontree.Value) ([]byte, error) {
	if v.Kind() == jsontree.Bool {
		return wire.AppendBool(dst, v.Text()[0] == 't'), nil
	}
	text, err := spelling(v)
	if err != nil {
		return dst, err
	}
	for i, word := range [...]string{"0", "1", "false", "true", "f", "t", "no", "yes"} {
		if bytes.EqualFold(text, []byte(word)) {
			return wire.AppendBool(dst, i%2 == 1), nil
		}
	}
	return dst, errors.New("it is not true, false, 1 or 0")
}

func (c *Converter) toTimestamp(t *Target, v jsontree.Value) ([]byte, error) {
	switch v.Kind() {
	case jsontree.String:
		if instant.IsCanonical(v.Text()) {
			return v.Text(), nil
		}
	case jsontree.CommitTime:
		if !t.Column.CommitTimestamp {
			return nil, errors.New("the column does not allow commit timestamps")
		}
		return commitTimestamp, nil
	}
	at, _, err := readTime(t, v)
	c.text = at.AppendFormat(c.text[:0], time.RFC3339Nano)
	return c.text, err
}

var commitTimestamp = []byte("spanner.commit_timestamp()")

func (c *Converter) toDate(t *Target, v jsontree.Value) ([]byte, error) {
	if v.Kind() == jsontree.String && instant.IsDate(v.Text()) {
		return v.Text(), nil
	}
	at, offset, err := readTime(t, v)
	if err != nil {
		return nil, err
	}
	written := at.Add(offset)
	if !written.Equal(written.Truncate(24 * time.Hour)) {
		return nil, errors.New("it has a time of day (for a count of days, say `unit: days` in the mapping)")
	}
	c.text = written.AppendFormat(c.text[:0], time.RFC3339)[:len(time.DateOnly)]
	if !instant.IsDate(c.text) {
		return nil, errors.New("it is outside the years 1 to 9999")
	}
	return c.text, nil
}

func readTime(t *Target, v jsontree.Value) (at time.Time, offset time.Duration, err error) {
	text, err := spelling(v)
	if err != nil {
		return at, 0, err
	}
	count, isNumber := decimal.Parse(text)
	switch {
	case isNumber && t.Unit != 0:
		if t.Round && t.Unit != instant.Days {
			count.Round(3 * int(instant.Nanoseconds-t.Unit))
		}
		at, err = instant.FromCount(count, t.Unit)
		return at, 0, err
	case isNumber && (v.Kind() == jsontree.Number || len(text) != len("20060102")):
		return at, 0, errNoUnit
	}
	return instant.Parse(text)
}
