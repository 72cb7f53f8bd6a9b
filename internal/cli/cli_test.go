package cli

import (
	"encoding/json"
	"strings"
	"testing"
	"time"
	"unicode"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestParseTime(t *testing.T) {
	now := time.Date(2024, 5, 1, 12, 0, 0, 0, time.UTC)
	for text, ago := range map[string]time.Duration{
		" NOW ": 0, "-90s": 90 * time.Second, "-1H 30m": 90 * time.Minute, "-1.5h": 90 * time.Minute, "-2d": 48 * time.Hour, "-1d12h": 36 * time.Hour,
		"2024-05-01T10:00:00Z": 2 * time.Hour, "2024-05-01 13:00:00 +02:00": time.Hour, "1714557600000": 2 * time.Hour,
	} {
		got, err := ParseTime(text, now)
		require.NoError(t, err, text)
		assert.Equal(t, ago, now.Sub(got), text)
	}
	for _, text := range []string{"", "-", "-5", "-0.5d", "--1h", "1h", "-1 week", "2024-05-01", "1714557600", "01/02/2024"} {
		_, err := ParseTime(text, now)
		assert.Error(t, err, text)
	}
}

func TestWhatIsPrintedHasNoControlCharacters(t *testing.T) {
	unsafe := func(r rune) bool { return unicode.In(r, unicode.Cc, unicode.Cf) }
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.StringOf(rapid.OneOf(rapid.Rune(), rapid.RuneFrom(nil, unicode.Cc, unicode.Cf))).Draw(t, "text")
		assert.False(t, strings.ContainsFunc(Printable(text), unsafe))

		var line strings.Builder
		require.NoError(t, WriteJSON(&line, text))
		assert.False(t, strings.ContainsFunc(strings.TrimSuffix(line.String(), "\n"), unsafe))
		var back string
		require.NoError(t, json.Unmarshal([]byte(line.String()), &back))
		assert.Equal(t, text, back)
	})
}
