package convert

import (
	"errors"
	"fmt"
	"strconv"

	"github.com/kinespan/kinespan/internal/decimal"
	"github.com/kinespan/kinespan/internal/jsontree"
	"github.com/kinespan/kinespan/internal/schema"
)

// Spanner's limits on a JSON document.
const (
	maxJSONDepth   = 80
	maxJSONBWhole  = 4932
	maxJSONBPlaces = 16383
)

var (
	exactJSON   = jsontree.Rules{MaxDepth: maxJSONDepth, Number: jsonNumbers{}.append}
	roundedJSON = jsontree.Rules{MaxDepth: maxJSONDepth, Number: jsonNumbers{round: true}.append}
	jsonb       = jsontree.Rules{NoNul: true, Number: appendJSONBNumber}

	errJSONRange  = errors.New("it holds a number that is out of range")
	errJSONDigits = errors.New("it holds a number with more digits than a double keeps (`round: true` in the mapping allows that)")
)

func (c *Converter) toJSON(t *Target, v jsontree.Value) (_ []byte, err error) {
	if v.Kind() == jsontree.Bytes || v.Kind() == jsontree.String && t.JSONText {
		if v, err = c.parser.Parse(v.Text()); err != nil {
			return nil, fmt.Errorf("its text is %w", err)
		}
	}
	rules := &exactJSON
	if t.Dialect == schema.PostgreSQL {
		rules = &jsonb
	} else if t.Round {
		rules = &roundedJSON
	}
	if c.text, err = rules.Append(c.text[:0], v); len(c.text) > maxCellBytes {
		return nil, errTooLarge
	}
	return c.text, err
}

func appendJSONBNumber(dst, text []byte) ([]byte, error) {
	if d, _ := decimal.Parse(text); d.WholeDigits() > maxJSONBWhole || d.Places() > maxJSONBPlaces {
		return dst, errJSONRange
	}
	return append(dst, text...), nil
}

// jsonNumbers writes numbers for GoogleSQL, which keeps 64-bit integers and makes a double of all else.
type jsonNumbers struct{ round bool }

func (n jsonNumbers) append(dst, text []byte) ([]byte, error) {
	const exactDigits = 15 // a double tells all decimals of this length apart
	if len(text) <= exactDigits && isShortDecimal(text, exactDigits) {
		return append(dst, text...), nil
	}
	d, _ := decimal.Parse(text)
	if isJSONInteger(&d) {
		return d.Append(dst), nil
	}
	f, err := parseFloat(text, 64)
	if err != nil {
		return dst, errJSONRange
	}
	start := len(dst)
	dst = strconv.AppendFloat(dst, f, 'g', -1, 64)
	if stored, _ := decimal.Parse(dst[start:]); stored.Compare(&d) != 0 && !n.round {
		return dst, errJSONDigits
	}
	return dst, nil
}

var maxUint64, _ = decimal.Parse([]byte("18446744073709551615"))

func isJSONInteger(d *decimal.Decimal) bool {
	_, signed := d.Int64()
	return signed || d.Places() == 0 && d.Sign() > 0 && d.Compare(&maxUint64) <= 0
}
