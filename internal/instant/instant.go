// Package instant reads points in time, from ISO 8601 text and from counts since 1970, without losing a digit.
package instant

import (
	"errors"
	"time"

	"github.com/kinespan/kinespan/internal/decimal"
)

// Unit is what a count since 1970 counts. The zero value is no unit.
type Unit uint8

// The units.
const (
	Seconds Unit = iota + 1
	Milliseconds
	Microseconds
	Nanoseconds
	Days
)

// Units are the units by name.
var Units = map[string]Unit{"s": Seconds, "ms": Milliseconds, "us": Microseconds, "ns": Nanoseconds, "days": Days}

const (
	secondsPerDay = 24 * 60 * 60
	firstSecond   = -62135596800 // of the year 1
	lastSecond    = 253402300799 // of the year 9999
)

var (
	errSpelling  = errors.New("it is not an ISO 8601 date or time, such as 2024-05-01 or 2024-05-01T10:00:00Z")
	errCalendar  = errors.New("there is no such day or time of day")
	errRange     = errors.New("it is outside the years 1 to 9999")
	errPrecision = errors.New("it is finer than a nanosecond")
	errPartOfDay = errors.New("it is not a whole number of days")
)

// FromCount returns the time that is count units after the start of 1970, in UTC.
func FromCount(count decimal.Decimal, unit Unit) (time.Time, error) {
	if unit != Days {
		count.Shift(-3 * int(unit-Seconds))
	}
	whole, nanos, ok := count.Split()
	switch {
	case !ok || whole < firstSecond || whole > lastSecond:
		return time.Time{}, errRange
	case unit == Days && count.Places() > 0:
		return time.Time{}, errPartOfDay
	case unit == Days:
		whole *= secondsPerDay
	case count.Places() > 9:
		return time.Time{}, errPrecision
	}
	t := time.Unix(whole, nanos).UTC()
	return t, checkRange(t)
}

func checkRange(t time.Time) error {
	if second := t.Unix(); second < firstSecond || second > lastSecond {
		return errRange
	}
	return nil
}

// IsDate reports whether text is a real day, spelt 2024-05-01.
func IsDate(text []byte) bool {
	if len(text) != 10 || text[4] != '-' || text[7] != '-' {
		return false
	}
	century, year := pair(text, 0), pair(text, 2)
	return century < 100 && year < 100 && century+year > 0 && isDay(century*100+year, pair(text, 5), pair(text, 8))
}

// IsCanonical reports whether text is a real time as Spanner spells it: 2024-05-01T10:00:00Z, with up to
// nine decimals. It is several times as fast as Parse.
func IsCanonical(text []byte) bool {
	if len(text) < 20 || len(text) == 21 || len(text) > 30 || text[len(text)-1] != 'Z' ||
		text[10] != 'T' || text[13] != ':' || text[16] != ':' {
		return false
	}
	if len(text) > 20 {
		for _, c := range text[20 : len(text)-1] {
			if c-'0' > 9 {
				return false
			}
		}
		if text[19] != '.' {
			return false
		}
	}
	return IsDate(text[:10]) && pair(text, 11) < 24 && pair(text, 14) < 60 && pair(text, 17) < 60
}

// pair returns the number that two digits spell, or 100 if they are not digits.
func pair(text []byte, at int) int {
	tens, ones := text[at]-'0', text[at+1]-'0'
	if tens > 9 || ones > 9 {
		return 100
	}
	return int(tens*10 + ones)
}

var monthLengths = [...]int{31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31}

func isDay(year, month, day int) bool {
	if month == 2 && day == 29 {
		return year%4 == 0 && (year%100 != 0 || year%400 == 0)
	}
	return month >= 1 && month <= 12 && day >= 1 && day <= monthLengths[month-1]
}
