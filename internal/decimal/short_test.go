package decimal_test

import (
	"math"
	"regexp"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/kinespan/kinespan/internal/decimal"
)

func TestShortNumbersAgreeWithTheirGrammarAndWithStrconv(t *testing.T) {
	grammar := regexp.MustCompile(`^(?:0|-?[1-9]\d{0,17})(?:\.(\d+))?$`)
	rapid.Check(t, func(t *rapid.T) {
		for range 50 {
			text := rapid.StringMatching(`-?\d{0,20}(\.\d{0,14})?`).Draw(t, "text")
			short, match := decimal.ShortPrefix([]byte(text+",1")), grammar.FindStringSubmatch(text)
			require.Equal(t, match != nil, text != "" && short.Length == len(text))
			if match == nil {
				continue
			}
			require.Len(t, match[1], short.Places)
			got, ok := short.Float64()
			require.Equal(t, len(text) <= 15, ok)
			if want, _ := strconv.ParseFloat(text, 64); ok {
				require.Equal(t, math.Float64bits(want), math.Float64bits(got))
			}
		}
	})
}
