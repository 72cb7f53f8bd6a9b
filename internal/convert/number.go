package convert

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"strconv"

	"github.com/kinespan/kinespan/internal/decimal"
	"github.com/kinespan/kinespan/internal/jsontree"
	"github.com/kinespan/kinespan/internal/schema"
	"github.com/kinespan/kinespan/internal/wire"
)

var (
	errNotNumber = errors.New("it is not a number")
	errNoScale   = errors.New("it is not a number (for a decimal in base64, give `scale` in the mapping)")
	errUnscaled  = errors.New("it is not a decimal in base64")
	errFraction  = errors.New("it has a fraction")
	errRange     = errors.New("it is out of range")
)

// numericDigits are the most digits before and after the point.
var numericDigits = [...]struct{ whole, places int }{
	schema.GoogleSQL:  {29, 9},
	schema.PostgreSQL: {131072, 16383},
}

// readNumber returns the number that v stands for. It may point into c.raw.
func (c *Converter) readNumber(t *Target, v jsontree.Value) (d decimal.Decimal, err error) {
	if t.ConnectDecimals && v.Kind() == jsontree.Object {
		scale, err := strconv.Atoi(string(v.Get("scale").Text()))
		if err != nil {
			return d, wrongKind(v)
		}
		return c.readUnscaled(v.Get("value").Text(), scale)
	}
	if t.ConnectDecimals && t.Scaled && v.Kind() == jsontree.String {
		return c.readUnscaled(v.Text(), t.Scale)
	}
	text, err := spelling(v)
	if err != nil {
		return d, err
	}
	d, ok := decimal.Parse(text)
	switch {
	case !ok && t.ConnectDecimals:
		return d, errNoScale
	case !ok:
		return d, errNotNumber
	case t.Scaled && !t.ConnectDecimals:
		d.Shift(-t.Scale)
	}
	return d, nil
}

func (c *Converter) readUnscaled(encoded []byte, scale int) (d decimal.Decimal, err error) {
	var ok bool
	if c.raw, ok = decimal.AppendUnscaled(c.raw[:0], encoded, scale); !ok {
		return d, errUnscaled
	}
	d, _ = decimal.Parse(c.raw)
	return d, nil
}

// isShortDecimal reports whether text is a short number, with at most the given digits after the point. Such a
// number goes out as it came.
func isShortDecimal(text []byte, places int) bool {
	short := decimal.ShortPrefix(text)
	return short.Length > 0 && short.Length == len(text) && short.Places <= places
}

// isPlain reports whether v can skip readNumber.
func isPlain(t *Target, v jsontree.Value, places int) bool {
	return (v.Kind() == jsontree.Number || v.Kind() == jsontree.String) && !t.Scaled && isShortDecimal(v.Text(), places)
}

func (c *Converter) toInt64(t *Target, v jsontree.Value) ([]byte, error) {
	if isPlain(t, v, 0) {
		return v.Text(), nil
	}
	d, err := c.readNumber(t, v)
	if err != nil {
		return nil, err
	}
	if t.Round {
		d.Round(0)
	}
	if d.Places() > 0 {
		return nil, errFraction
	}
	n, ok := d.Int64()
	if !ok {
		return nil, errRange
	}
	c.text = strconv.AppendInt(c.text[:0], n, 10)
	return c.text, nil
}

func (c *Converter) toNumeric(t *Target, v jsontree.Value) ([]byte, error) {
	most := numericDigits[t.Dialect]
	if isPlain(t, v, most.places) {
		return v.Text(), nil
	}
	if f, ok := readNonFinite(v); ok && math.IsNaN(f) && t.Dialect == schema.PostgreSQL {
		return []byte("NaN"), nil
	}
	d, err := c.readNumber(t, v)
	if err != nil {
		return nil, err
	}
	if t.Round {
		d.Round(most.places)
	}
	if d.WholeDigits() > most.whole {
		return nil, fmt.Errorf("it has more than %d digits before the point", most.whole)
	}
	if d.Places() > most.places {
		return nil, fmt.Errorf("it has more than %d digits after the point (`round: true` in the mapping allows that)", most.places)
	}
	c.text = d.AppendJSON(c.text[:0])
	return c.text, nil
}

func (c *Converter) appendFloat(dst []byte, t *Target, v jsontree.Value) ([]byte, error) {
	text := v.Text()
	if v.Kind() != jsontree.Number || t.Scaled {
		if f, ok := readNonFinite(v); ok {
			return wire.AppendNumber(dst, f), nil
		}
		d, err := c.readNumber(t, v)
		if err != nil {
			return dst, err
		}
		if d.Sign() == 0 && bytes.HasPrefix(text, []byte("-")) {
			return wire.AppendNumber(dst, math.Copysign(0, -1)), nil
		}
		c.text = d.AppendJSON(c.text[:0])
		text = c.text
	}
	bits := 64
	if t.Column.Kind == schema.Float32 {
		bits = 32
	}
	f, err := parseFloat(text, bits)
	if err != nil {
		return dst, err
	}
	return wire.AppendNumber(dst, f), nil
}

// parseFloat returns the float that is nearest to a JSON number, unless that is infinity or a false zero.
func parseFloat(text []byte, bits int) (float64, error) {
	if short := decimal.ShortPrefix(text); short.Length == len(text) && bits == 64 {
		if f, ok := short.Float64(); ok {
			return f, nil
		}
	}
	f, err := strconv.ParseFloat(string(text), bits)
	if err != nil {
		return 0, errRange
	}
	if f == 0 {
		if d, _ := decimal.Parse(text); d.Sign() != 0 {
			return 0, errRange
		}
	}
	return f, nil
}

// readNonFinite reads NaN, Infinity and Inf, the last two with or without a sign, in any case.
func readNonFinite(v jsontree.Value) (float64, bool) {
	text := bytes.TrimSpace(v.Text())
	if v.Kind() != jsontree.String || len(text) == 0 || text[len(text)-1] < 'A' {
		return 0, false
	}
	f, err := strconv.ParseFloat(string(text), 64)
	return f, err == nil
}
