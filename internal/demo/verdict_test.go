package demo

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestEachKindOfFaultShowsInTheVerdict(t *testing.T) {
	sent := order{id: 7, item: "desk lamp", total: "12.50", status: "delivered"}
	at := func(second int64) time.Time { return time.Unix(second, 0) }
	for want, spoil := range map[string]func(stored){
		"1 of 4 events lost":         func(s stored) { delete(s.history, change{7, "paid"}) },
		"1 of 4 events repeated":     func(s stored) { s.history[change{7, "paid"}] = []time.Time{at(1), at(9)} },
		"1 of 4 events out of order": func(s stored) { s.history[change{7, "paid"}] = []time.Time{at(9)} },
		"1 of 1 orders differ":       func(s stored) { s.orders[7] = order{7, "desk lamp", "12.50", "shipped"} },
		"2 of 1 orders differ":       func(s stored) { delete(s.orders, 7); s.orders[8] = sent },
	} {
		t.Run(want, func(t *testing.T) {
			found := stored{map[int64]order{7: sent}, map[change][]time.Time{}}
			for i, status := range statuses {
				found.history[change{7, status}] = []time.Time{at(int64(i))}
			}
			var out strings.Builder
			screen := newScreen(Options{Out: &out})
			require.NoError(t, compare([]*order{&sent}, found).show(screen))

			spoil(found)
			require.Error(t, compare([]*order{&sent}, found).show(screen))
			require.Contains(t, out.String(), "✗ "+want)
			require.Equal(t, 1, strings.Count(out.String(), "✗"))
		})
	}
}

func TestBarsAreRedrawnInPlaceBelowTheStory(t *testing.T) {
	var out strings.Builder
	screen := newScreen(Options{Out: &out, Live: true})
	screen.progress([]shardProgress{{committed: 1200, sent: 2400}}, 1200, 2400)
	bars := out.String()
	require.Regexp(t, `shard 0  █+░+·+ 1,200 of 2,400`, bars)

	out.Reset()
	screen.step("Split.")
	require.Regexp(t, `^\x1b\[3F\x1b\[J +\d+\.\ds  Split\.\n`, out.String())
	require.True(t, strings.HasSuffix(out.String(), bars))
}
