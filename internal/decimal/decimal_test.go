package decimal_test

import (
	"bytes"
	"flag"
	"math/big"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/kinespan/kinespan/internal/decimal"
)

func init() { _ = flag.Set("rapid.seed", "1") }

func draw(t *rapid.T, label string) (decimal.Decimal, *big.Rat) {
	text := rapid.StringMatching(`[-+]?[0159]{1,20}(\.[0459]{0,12})?([eE][-+]?[0-9]|e-?1[34]0)?`).Draw(t, label)
	d, ok := decimal.Parse([]byte(text))
	require.True(t, ok)
	return d, rat(t, []byte(text))
}

func rat(t *rapid.T, text []byte) *big.Rat {
	r, ok := new(big.Rat).SetString(string(text))
	require.True(t, ok, "%s", text)
	return r
}

func TestAgreesWithFractions(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		a, x := draw(t, "a")
		b, y := draw(t, "b")
		require.Equal(t, x.Cmp(y), a.Compare(&b))
		require.Equal(t, x.Cmp(y), bytes.Compare(a.AppendOrdered(nil), b.AppendOrdered(nil)))
		require.Zero(t, x.Cmp(rat(t, a.Append(nil))))
		require.Zero(t, x.Cmp(rat(t, a.AppendJSON(nil))))

		n, ok := a.Int64()
		require.Equal(t, x.IsInt() && x.Num().IsInt64(), ok)
		require.True(t, !ok || n == x.Num().Int64())

		places := rapid.IntRange(0, 9).Draw(t, "places")
		a.Round(places)
		require.Zero(t, rat(t, []byte(x.FloatString(places))).Cmp(rat(t, a.Append(nil))))
	})
}
