package cli

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/kinespan/kinespan/settings"
)

// ago is a duration that may start with days, which Go's lack.
var ago = regexp.MustCompile(`^-(?:(\d{1,4})d)?(\d.*)?$`)

// ParseTime reads "now", a time before now such as -1h or -2d, or a time as KINESIS_INITIAL_TIMESTAMP takes it.
func ParseTime(text string, now time.Time) (time.Time, error) {
	text = strings.TrimSpace(text)
	compact := strings.ToLower(strings.ReplaceAll(text, " ", ""))
	if compact == "now" {
		return now, nil
	}
	if match := ago.FindStringSubmatch(compact); match != nil && compact != "-" {
		days, _ := strconv.Atoi(match[1]) // none is 0
		rest, err := time.ParseDuration("0s" + match[2])
		if err != nil {
			return time.Time{}, fmt.Errorf("%q is not a time before now, such as -90s, -15m, -1h or -2d", text)
		}
		return now.Add(-time.Duration(days) * 24 * time.Hour).Add(-rest), nil
	}
	var t settings.Time
	if err := t.UnmarshalText([]byte(text)); err != nil {
		return time.Time{}, fmt.Errorf("%w; a time before now is written -1h", err)
	}
	return t.Time, nil
}

// ParsePastTime is [ParseTime] for a time that may be no more than slack after now.
func ParsePastTime(text string, now time.Time, slack time.Duration) (time.Time, error) {
	t, err := ParseTime(text, now)
	if err == nil && t.Sub(now) > slack {
		err = fmt.Errorf("%s is in the future", Time(t))
	}
	return t, err
}

// Time spells an instant in UTC, so that it can be pasted into a flag.
func Time(t time.Time) string {
	if t.IsZero() {
		return "unknown"
	}
	return t.UTC().Format(time.RFC3339)
}

// Duration spells a duration in at most two units, to be read at a glance.
func Duration(d time.Duration) string {
	const day = 24 * time.Hour
	switch d = max(d, 0); {
	case d < time.Second:
		return fmt.Sprintf("%dms", d.Milliseconds())
	case d < time.Minute:
		return fmt.Sprintf("%ds", d/time.Second)
	case d < time.Hour:
		return fmt.Sprintf("%dm%02ds", d/time.Minute, d%time.Minute/time.Second)
	case d < 2*day:
		return fmt.Sprintf("%dh%02dm", d/time.Hour, d%time.Hour/time.Minute)
	}
	return fmt.Sprintf("%dd%02dh", d/day, d%day/time.Hour)
}
