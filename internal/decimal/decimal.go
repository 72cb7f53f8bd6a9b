// Package decimal reads, compares and writes decimal numbers as text, so that no digit is ever lost.
package decimal

import (
	"cmp"
	"encoding/binary"
	"math"
	"strconv"
)

// Decimal is a number that points into the text that it was parsed from. The zero value is 0.
type Decimal struct {
	// The value is 0.<head><tail> times ten to the power of point. No zero leads or ends the digits.
	head, tail []byte
	point      int
	negative   bool
}

// maxExponent stands in for all larger ones, which no column can hold.
const maxExponent = 100_000_000

// Parse reads a number such as 12, -0.5, +1E3, 007, .5 or 5.
func Parse(text []byte) (d Decimal, ok bool) {
	d.negative, text = cutSign(text)
	d.head, text = cutDigits(text)
	if len(text) > 0 && text[0] == '.' {
		d.tail, text = cutDigits(text[1:])
	}
	if d.Digits() == 0 {
		return Decimal{}, false
	}
	if len(text) > 0 {
		if d.point, ok = parseExponent(text); !ok {
			return Decimal{}, false
		}
	}
	for len(d.head) > 0 && d.head[0] == '0' {
		d.head = d.head[1:]
	}
	d.point += len(d.head)
	for len(d.head) == 0 && len(d.tail) > 0 && d.tail[0] == '0' {
		d.tail = d.tail[1:]
		d.point--
	}
	if d.tail = trimZeros(d.tail); len(d.tail) == 0 {
		d.head = trimZeros(d.head)
	}
	if d.Digits() == 0 {
		return Decimal{}, true
	}
	return d, true
}

func parseExponent(text []byte) (exponent int, ok bool) {
	negative, rest := cutSign(text[1:])
	digits, rest := cutDigits(rest)
	for _, c := range digits {
		exponent = min(exponent*10+int(c-'0'), maxExponent)
	}
	if negative {
		exponent = -exponent
	}
	return exponent, text[0]|0x20 == 'e' && len(digits) > 0 && len(rest) == 0
}

func cutSign(text []byte) (negative bool, rest []byte) {
	if len(text) > 0 && (text[0] == '-' || text[0] == '+') {
		return text[0] == '-', text[1:]
	}
	return false, text
}

func cutDigits(text []byte) (digits, rest []byte) {
	n := 0
	for n < len(text) && text[n]-'0' <= 9 {
		n++
	}
	return text[:n], text[n:]
}

func trimZeros(digits []byte) []byte {
	for len(digits) > 0 && digits[len(digits)-1] == '0' {
		digits = digits[:len(digits)-1]
	}
	return digits
}

// Digits returns the number of significant digits.
func (d *Decimal) Digits() int { return len(d.head) + len(d.tail) }

// WholeDigits returns the number of digits before the point.
func (d *Decimal) WholeDigits() int { return max(d.point, 0) }

// Places returns the number of digits needed after the point.
func (d *Decimal) Places() int { return max(d.Digits()-d.point, 0) }

// Sign returns -1, 0 or 1.
func (d *Decimal) Sign() int {
	if d.negative {
		return -1
	}
	return min(d.Digits(), 1)
}

// Negate changes the sign.
func (d *Decimal) Negate() { d.negative = d.Sign() > 0 }

// Shift multiplies by ten to the power of n.
func (d *Decimal) Shift(n int) {
	if d.Digits() > 0 {
		d.point += n
	}
}

// digit returns the i-th significant digit, and '0' on either side of them.
func (d *Decimal) digit(i int) byte {
	switch {
	case i < 0 || i >= d.Digits():
		return '0'
	case i < len(d.head):
		return d.head[i]
	default:
		return d.tail[i-len(d.head)]
	}
}

// Split returns the whole part and the first nine places, both with the number's sign. It fails if the
// whole part is outside the range of int64.
func (d *Decimal) Split() (whole, billionths int64, ok bool) {
	if d.point > 19 {
		return 0, 0, false
	}
	var magnitude uint64
	for i := range d.point {
		magnitude = magnitude*10 + uint64(d.digit(i)-'0')
	}
	if d.Places() > 0 {
		for i := range 9 {
			billionths = billionths*10 + int64(d.digit(d.point+i)-'0')
		}
	}
	if d.negative {
		return -int64(magnitude), -billionths, magnitude <= -math.MinInt64
	}
	return int64(magnitude), billionths, magnitude <= math.MaxInt64
}

// Int64 returns the number if it is a whole one in range.
func (d *Decimal) Int64() (int64, bool) {
	whole, _, ok := d.Split()
	return whole, ok && d.Places() == 0
}

// Round rounds to the given number of places, halves away from zero.
func (d *Decimal) Round(places int) {
	if d.Places() <= places {
		return
	}
	kept := d.point + places
	digits := []byte{'0'}
	for i := range kept {
		digits = append(digits, d.digit(i))
	}
	for i, carry := len(digits)-1, d.digit(kept) >= '5'; carry; i-- {
		if carry = digits[i] == '9'; carry {
			digits[i] = '0'
		} else {
			digits[i]++
		}
	}
	negative := d.negative
	*d, _ = Parse(digits)
	d.Shift(-places)
	if negative {
		d.Negate()
	}
}

// Compare returns -1, 0 or 1 as d is less than, equal to or greater than other.
func (d *Decimal) Compare(other *Decimal) int {
	if d.Sign() != other.Sign() {
		return cmp.Compare(d.Sign(), other.Sign())
	}
	order := cmp.Compare(d.point, other.point)
	for i := 0; order == 0 && i < max(d.Digits(), other.Digits()); i++ {
		order = cmp.Compare(d.digit(i), other.digit(i))
	}
	return order * d.Sign()
}

// Append appends the shortest spelling that has no exponent. The caller bounds WholeDigits and Places.
func (d *Decimal) Append(dst []byte) []byte {
	if d.negative {
		dst = append(dst, '-')
	}
	if d.point <= 0 {
		dst = append(dst, '0')
	}
	for i := range d.point {
		dst = append(dst, d.digit(i))
	}
	if d.Places() > 0 {
		dst = append(dst, '.')
		for i := d.point; i < d.Digits(); i++ {
			dst = append(dst, d.digit(i))
		}
	}
	return dst
}

// AppendJSON is Append for any number: it uses an exponent in place of a long run of zeros.
func (d *Decimal) AppendJSON(dst []byte) []byte {
	const longestRun = 130
	if d.point > -longestRun && d.point < d.Digits()+longestRun {
		return d.Append(dst)
	}
	mantissa := *d
	mantissa.point = 1
	return strconv.AppendInt(append(mantissa.Append(dst), 'e'), int64(d.point-1), 10)
}

// AppendOrdered appends bytes that compare as the numbers do. No number's are a prefix of another's.
func (d *Decimal) AppendOrdered(dst []byte) []byte {
	dst = append(dst, byte(d.Sign()+1))
	start := len(dst)
	dst = binary.BigEndian.AppendUint32(dst, uint32(d.point)+1<<31)
	dst = append(append(append(dst, d.head...), d.tail...), 0)
	if d.negative {
		Invert(dst[start:])
	}
	return dst
}

// Invert reverses the order of a prefix-free encoding, in place.
func Invert(encoded []byte) {
	for i := range encoded {
		encoded[i] = ^encoded[i]
	}
}
