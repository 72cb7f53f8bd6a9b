package checkpoint_test

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/kinespan/kinespan/checkpoint"
)

func TestProgressIsTheUnionOfAllThatWasAdded(t *testing.T) {
	after := func(event int64) checkpoint.Position {
		return checkpoint.Position{Events: event + 1, Sequence: strconv.FormatInt(event, 10)}
	}
	rapid.Check(t, func(t *rapid.T) {
		size := rapid.Int64Range(1, 200).Draw(t, "size")
		var progress checkpoint.Progress
		applied := map[int64]bool{}
		for range rapid.IntRange(1, 20).Draw(t, "commits") {
			events := rapid.SliceOfN(rapid.Int64Range(0, size-1), 0, 80).Draw(t, "events")
			known, before := rapid.Int64Range(0, size).Draw(t, "known"), progress
			progress = progress.With(events, known, after)

			for event := range size {
				require.Equal(t, applied[event], before.Covers(event), "With changed its receiver")
			}
			for _, event := range events {
				applied[event] = true
			}
			want := before.Events
			for applied[want] && want < known {
				want++
			}
			require.Equal(t, want, progress.Events)
			require.Equal(t, int64(len(applied)) > want, progress.Scattered())
			if want > 0 {
				require.Equal(t, after(want-1), progress.Position)
			}
			for event := range size + 1 {
				require.Equal(t, applied[event], progress.Covers(event))
			}
		}
	})
}
