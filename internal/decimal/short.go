package decimal

import "math"

// Short is a number as nearly all are written: with no plus, no leading zero, no zero after a minus, no exponent,
// and at most 18 digits before the point. It is valid JSON, and Spanner takes it as it is.
type Short struct {
	// Length is that of its text, or 0 if there is no such number. Places is how many digits follow the point.
	Length, Places int
	// digits is the number without its sign and point, if the text is short enough for that to fit.
	digits   uint64
	negative bool
}

// ShortPrefix reads the short number at the start of text.
func ShortPrefix(text []byte) Short {
	var digits uint64
	start := 0
	if len(text) > 0 && text[0] == '-' {
		start = 1
	}
	point := start
	for ; point < len(text) && text[point]-'0' <= 9; point++ {
		digits = digits*10 + uint64(text[point]-'0')
	}
	if point == start || point-start > 18 || text[start] == '0' && point > 1 {
		return Short{}
	}
	end := point
	if point < len(text) && text[point] == '.' {
		for i := point + 1; i < len(text) && text[i]-'0' <= 9; i++ {
			digits, end = digits*10+uint64(text[i]-'0'), i+1
		}
	}
	return Short{end, max(end-point-1, 0), digits, start == 1}
}

// Float64 returns the nearest float, if that takes just one division: both its operands are then exact.
func (s Short) Float64() (f float64, ok bool) {
	const exactDigits = 15
	if s.Length == 0 || s.Length > exactDigits {
		return 0, false
	}
	if f = float64(s.digits) / math.Pow10(s.Places); s.negative {
		f = -f
	}
	return f, true
}
