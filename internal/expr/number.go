package expr

import (
	"errors"
	"math/big"
	"reflect"
	"strconv"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"

	"github.com/kinespan/kinespan/internal/decimal"
)

const (
	// maxDigits bounds the numbers that arithmetic takes. It covers every double.
	maxDigits = 1000
	// quotientPlaces is where a quotient that never ends is cut.
	quotientPlaces = 40
)

// exact takes the place of CEL's double. It is never a number that an int can hold, so that each number has
// one form, and equality needs no help.
type exact struct{ decimal.Decimal }

// number returns the value of a number's text, or nil if it is not one.
func number(text []byte) ref.Val {
	d, ok := decimal.Parse(text)
	if !ok {
		return nil
	}
	if n, whole := d.Int64(); whole {
		return types.Int(n)
	}
	return &exact{d}
}

// asDecimal returns v if it is a finite number.
func asDecimal(v ref.Val) (decimal.Decimal, bool) {
	switch v := v.(type) {
	case *exact:
		return v.Decimal, true
	case types.Int:
		return decimal.Parse(strconv.AppendInt(nil, int64(v), 10))
	case types.Uint:
		return decimal.Parse(strconv.AppendUint(nil, uint64(v), 10))
	case types.Double:
		return decimal.Parse(strconv.AppendFloat(nil, float64(v), 'e', -1, 64))
	}
	return decimal.Decimal{}, false
}

// scaled is a number as arithmetic takes it: digits, of which the last places come after the point.
type scaled struct {
	digits big.Int
	places int
}

func (s *scaled) set(d decimal.Decimal) bool {
	if d.WholeDigits()+d.Places() > maxDigits {
		return false
	}
	s.places = d.Places()
	d.Shift(s.places)
	if n, ok := d.Int64(); ok {
		s.digits.SetInt64(n)
	} else {
		s.digits.SetString(string(d.Append(nil)), 10)
	}
	return true
}

// align gives two numbers the same places.
func align(x, y *scaled) {
	if x.places > y.places {
		x, y = y, x
	}
	for ; x.places < y.places; x.places++ {
		x.digits.Mul(&x.digits, ten)
	}
}

var ten = big.NewInt(10)

func (s *scaled) number() ref.Val {
	text := make([]byte, 0, 32)
	if s.digits.IsInt64() {
		text = strconv.AppendInt(text, s.digits.Int64(), 10)
	} else {
		text = s.digits.Append(text, 10)
	}
	return number(strconv.AppendInt(append(text, 'e'), int64(-s.places), 10))
}

func sum(x, y *scaled) ref.Val {
	align(x, y)
	x.digits.Add(&x.digits, &y.digits)
	return x.number()
}

func difference(x, y *scaled) ref.Val {
	y.digits.Neg(&y.digits)
	return sum(x, y)
}

func product(x, y *scaled) ref.Val {
	x.digits.Mul(&x.digits, &y.digits)
	x.places += y.places
	return x.number()
}

func quotient(x, y *scaled) ref.Val {
	if y.digits.Sign() == 0 {
		return refuse("division by zero")
	}
	align(x, y)
	return number(RatText(new(big.Rat).SetFrac(&x.digits, &y.digits)))
}

// RatText spells a fraction exactly, or to 40 places if it never ends.
func RatText(r *big.Rat) []byte {
	places, ends := r.FloatPrec()
	if !ends {
		places += quotientPlaces
	}
	return []byte(r.FloatString(places))
}

func (e *exact) Type() ref.Type { return types.DoubleType }

func (e *exact) Value() any { return e }

func (e *exact) ConvertToNative(reflect.Type) (any, error) { return nil, errors.ErrUnsupported }

func (e *exact) ConvertToType(to ref.Type) ref.Val {
	switch to {
	case types.TypeType:
		return types.DoubleType
	case types.StringType:
		return types.String(e.AppendJSON(nil))
	case types.IntType, types.UintType:
		if whole, _, ok := e.Split(); ok {
			return types.Int(whole).ConvertToType(to)
		}
	}
	return refuse("a number does not fit the type %s", to.TypeName())
}

func (e *exact) Equal(other ref.Val) ref.Val {
	d, ok := asDecimal(other)
	return types.Bool(ok && e.Compare(&d) == 0)
}

func (e *exact) Negate() ref.Val {
	negated := e.Decimal
	negated.Negate()
	return number(negated.AppendJSON(nil))
}
