package instant

import (
	"bytes"
	"time"
)

// Parse reads a date, with or without a time of day and an offset, in ISO 8601's extended or basic form.
// It returns the time in UTC, and the offset that it was written with. No offset means UTC.
func Parse(text []byte) (t time.Time, offset time.Duration, err error) {
	r := reader{rest: text}
	year, month, day := r.date()
	var hour, minute, second, nanos int
	if r.take("Tt ") {
		hour = r.number(2, 2)
		extended := r.take(":")
		if extended || r.atDigit() {
			minute = r.number(2, 2)
			if extended && r.take(":") || !extended && r.atDigit() {
				second = r.number(2, 2)
				nanos = r.fraction()
			}
		}
		offset = r.offset()
	}
	endOfDay := hour == 24 && minute+second+nanos == 0
	switch {
	case r.err != nil:
		return t, 0, r.err
	case len(r.rest) > 0:
		return t, 0, errSpelling
	case !isDay(year, month, day) || hour > 23 && !endOfDay || minute > 59 || second > 59:
		return t, 0, errCalendar
	}
	t = time.Date(year, time.Month(month), day, hour, minute, second, nanos, time.UTC).Add(-offset)
	return t, offset, checkRange(t)
}

// reader consumes text, and remembers that it was wrong.
type reader struct {
	rest []byte
	err  error
}

// take passes over one of the given characters, if one comes next.
func (r *reader) take(choices string) bool {
	for i := 0; i < len(choices) && len(r.rest) > 0; i++ {
		if r.rest[0] == choices[i] {
			r.rest = r.rest[1:]
			return true
		}
	}
	return false
}

func (r *reader) atDigit() bool { return len(r.rest) > 0 && r.rest[0]-'0' <= 9 }

func (r *reader) number(fewest, most int) (n int) {
	digits := 0
	for ; digits < most && r.atDigit(); digits++ {
		n, r.rest = n*10+int(r.rest[0]-'0'), r.rest[1:]
	}
	if digits < fewest {
		r.err = errSpelling
	}
	return n
}

func (r *reader) date() (year, month, day int) {
	year = r.number(4, 4)
	if !r.take("-/") {
		return year, r.number(2, 2), r.number(2, 2)
	}
	if month = r.number(1, 2); !r.take("-/") {
		r.err = errSpelling
	}
	return year, month, r.number(1, 2)
}

func (r *reader) fraction() (nanos int) {
	if !r.take(".,") {
		return 0
	}
	before := len(r.rest)
	nanos = r.number(1, 9)
	for range 9 - (before - len(r.rest)) {
		nanos *= 10
	}
	for r.atDigit() {
		if r.number(1, 1) != 0 {
			r.err = errPrecision
		}
	}
	return nanos
}

// offset reads Z, UTC, +02, +0200, +02:00 or +02:00:00, and the zone's name that Java puts after it.
func (r *reader) offset() (offset time.Duration) {
	r.take(" ")
	if bytes.EqualFold(r.rest, []byte("UTC")) || bytes.EqualFold(r.rest, []byte("GMT")) {
		r.rest = nil
		return 0
	}
	west := r.take("-")
	if west || r.take("+") {
		hours, minutes, seconds := r.number(2, 2), 0, 0
		if r.take(":") || r.atDigit() {
			if minutes = r.number(2, 2); r.take(":") {
				seconds = r.number(2, 2)
			}
		}
		if hours > 23 || minutes > 59 || seconds > 59 {
			r.err = errSpelling
		}
		offset = time.Duration(hours*3600+minutes*60+seconds) * time.Second
	} else if !r.take("Zz") {
		return 0
	}
	if bytes.HasPrefix(r.rest, []byte("[")) && bytes.HasSuffix(r.rest, []byte("]")) {
		r.rest = nil
	}
	if west {
		return -offset
	}
	return offset
}
