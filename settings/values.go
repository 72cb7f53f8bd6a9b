package settings

import (
	"fmt"
	"math"
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/caarlos0/env/v11"
	"github.com/dustin/go-humanize"
)

// Bytes is a size, written as 1048576 or 1MiB.
type Bytes int64

// UnmarshalText implements [encoding.TextUnmarshaler].
func (b *Bytes) UnmarshalText(text []byte) error {
	size, err := humanize.ParseBytes(string(text))
	// A comma is refused because 1,5MiB would be read as 15MiB.
	if err != nil || size > math.MaxInt64 || strings.Contains(string(text), ",") {
		return fmt.Errorf("%q is not a size such as 1048576 or 1MiB", text)
	}
	*b = Bytes(size)
	return nil
}

// Time is an instant, written as RFC 3339 or epoch milliseconds.
type Time struct{ time.Time }

// minEpochMillis is in 1973. Read as seconds it is in the year 5138, so a number below it is in seconds.
const minEpochMillis = 1e11

// UnmarshalText implements [encoding.TextUnmarshaler].
func (t *Time) UnmarshalText(text []byte) error {
	if millis, err := strconv.ParseInt(string(text), 10, 64); err == nil {
		if millis < minEpochMillis {
			return fmt.Errorf("%s is too small for epoch milliseconds; if it is in seconds, add 000", text)
		}
		t.Time = time.UnixMilli(millis).UTC()
		return nil
	}
	spelt := strings.ReplaceAll(strings.Replace(strings.ToUpper(string(text)), " ", "T", 1), " ", "")
	spelt = strings.Replace(spelt, "UTC", "Z", 1)
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05Z0700", "2006-01-02T15:04:05Z07", "2006-01-02T15:04Z07:00"} {
		if parsed, err := time.Parse(layout, spelt); err == nil {
			t.Time = parsed.UTC()
			return nil
		}
	}
	return fmt.Errorf("%q is neither a time with its zone, such as 2024-05-01T10:00:00Z, nor epoch milliseconds", text)
}

// parsers replace the library's, whose messages speak of Go functions.
var parsers = map[reflect.Type]env.ParserFunc{
	reflect.TypeFor[time.Duration](): parser("a duration with its unit, such as 500ms or 2m", func(text string) (time.Duration, error) {
		return time.ParseDuration(strings.ToLower(strings.ReplaceAll(text, " ", "")))
	}),
	reflect.TypeFor[int]():   parser("a whole number", strconv.Atoi),
	reflect.TypeFor[int64](): parser("a whole number", func(text string) (int64, error) { return strconv.ParseInt(text, 10, 64) }),
	reflect.TypeFor[bool](): parser("true or false", func(text string) (bool, error) {
		switch text = strings.ToLower(text); text {
		case "yes", "on":
			return true, nil
		case "no", "off":
			return false, nil
		}
		return strconv.ParseBool(text)
	}),
}

func parser[T any](wanted string, parse func(string) (T, error)) env.ParserFunc {
	return func(text string) (any, error) {
		value, err := parse(text)
		if err != nil {
			return nil, fmt.Errorf("%q is not %s", text, wanted)
		}
		return value, nil
	}
}
