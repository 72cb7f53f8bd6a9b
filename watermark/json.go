package watermark

import (
	"bytes"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/go-faster/jx"
)

// JSONField returns a function for [EventTime] that finds the time in a JSON object, under the given path
// of field names. The field holds an ISO 8601 time (UTC if it has no offset) or a number of units since 1970,
// quoted or not. With a unit of zero, a number is no time.
func JSONField(unit time.Duration, path ...string) func(data []byte) (time.Time, bool) {
	return func(data []byte) (time.Time, bool) {
		d := jx.GetDecoder()
		defer jx.PutDecoder(d)
		d.ResetBytes(bytes.TrimPrefix(data, []byte("\ufeff")))
		for _, name := range path {
			if !enter(d, name) {
				return time.Time{}, false
			}
		}
		if d.Next() == jx.String {
			text, err := d.Str()
			if err != nil {
				return time.Time{}, false
			}
			return parseTime(text, unit)
		}
		number, err := d.Num()
		if err != nil {
			return time.Time{}, false
		}
		return parseTime(string(number), unit)
	}
}

// enter moves d to the value of a field of the object that it is at.
func enter(d *jx.Decoder, name string) bool {
	fields, err := d.ObjIter()
	for err == nil && fields.Next() {
		if string(fields.Key()) == name {
			return true
		}
		err = d.Skip()
	}
	return false
}

var layouts = []string{
	time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04:05Z0700", "2006-01-02T15:04:05Z07",
}

func parseTime(text string, unit time.Duration) (time.Time, bool) {
	text = strings.TrimSpace(text)
	if !strings.Contains(text, ":") {
		count, err := strconv.ParseFloat(text, 64)
		micros := math.Round(count * float64(unit) / float64(time.Microsecond))
		if err != nil || unit <= 0 || !(math.Abs(micros) < math.MaxInt64) {
			return time.Time{}, false
		}
		return time.UnixMicro(int64(micros)).UTC(), true
	}
	text = strings.ToUpper(text)
	if !strings.Contains(text, "T") {
		text = strings.Replace(text, " ", "T", 1)
	}
	text = strings.ReplaceAll(text, " ", "")
	for _, layout := range layouts {
		if at, err := time.Parse(layout, text); err == nil {
			return at, true
		}
	}
	return time.Time{}, false
}
