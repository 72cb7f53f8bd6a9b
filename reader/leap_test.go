package reader

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	fake "github.com/kinespan/kinespan/internal/fakekinesis"
)

func TestALeapRepeatsNothingAndSkipsNothing(t *testing.T) {
	bothWays(t, 1, func(t *testing.T, r *rig, fetch fake.Op) {
		caughtUp := time.Now().Add(-time.Hour)
		put := func(data string, after time.Duration) string {
			rec, err := r.stream.PutAt(shard0, "key", []byte(data), caughtUp.Add(after))
			require.NoError(t, err)
			return rec.SequenceNumber
		}
		put("read", -2*time.Minute)
		position := put("read too", -time.Minute)
		put("stamped early", -4*time.Second)
		put("new", time.Minute)
		r.close(shard0)
		s := r.open()
		leaps := func() (n int) {
			for _, call := range r.Calls("", shard0) {
				if call.IteratorType == "AT_TIMESTAMP" {
					n++
				}
			}
			return n
		}

		for _, behind := range []time.Duration{time.Hour, 24 * time.Hour} {
			require.Zero(t, leaps())
			r.Inject(fetch, "", 3, fake.Fault{EmptyPage: true, Behind: behind})
			startReading(t, s, shard0, Start{Sequence: position, CaughtUp: caughtUp}).expectEnd([]string{"stamped early", "new"})
		}
		assert.NotZero(t, leaps())

		r.Inject(fetch, "", 3, fake.Fault{EmptyPage: true, Behind: 24 * time.Hour})
		startReading(t, s, shard0, Start{Sequence: position, Inclusive: true, CaughtUp: caughtUp}).
			expectEnd([]string{"read too", "stamped early", "new"})
	})
}
