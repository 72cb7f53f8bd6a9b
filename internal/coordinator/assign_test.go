package coordinator

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/kinespan/kinespan/checkpoint"
)

func TestAssignmentIsEvenAndMovesAsFewAsPossible(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		names := []string{"a", "b", "c", "d", "e", "f"}
		workers := rapid.SliceOfNDistinct(rapid.SampledFrom(names), 1, 6, rapid.ID).Draw(t, "workers")
		slices.Sort(workers)
		shards, owns := make([]checkpoint.Shard, rapid.IntRange(0, 40).Draw(t, "shards")), map[string]int{}
		for i := range shards {
			shards[i].ID, shards[i].Owner = fmt.Sprintf("%02d", i), rapid.SampledFrom(append(names, "")).Draw(t, "owner")
			owns[shards[i].Owner]++
		}

		assigned, counts, kept := assign(shards, workers), map[string]int{}, 0
		for _, shard := range shards {
			require.Contains(t, workers, assigned[shard.ID])
			if counts[assigned[shard.ID]]++; assigned[shard.ID] == shard.Owner {
				kept++
			}
		}
		share, spare, mostKept := len(shards)/len(workers), len(shards)%len(workers), 0
		for _, worker := range workers {
			require.Contains(t, []int{share, share + 1}, counts[worker])
			if mostKept += min(owns[worker], share); owns[worker] > share && spare > 0 {
				mostKept, spare = mostKept+1, spare-1
			}
		}
		require.Equal(t, mostKept, kept)

		// Workers see the moves at different stages, and must still agree on where they lead.
		for i := range shards {
			if shards[i].Owner != assigned[shards[i].ID] {
				shards[i].Owner = rapid.SampledFrom([]string{shards[i].Owner, "", assigned[shards[i].ID]}).Draw(t, "stage")
			}
		}
		later := assign(shards, workers)
		for _, shard := range shards {
			if shard.Owner == assigned[shard.ID] {
				require.Equal(t, shard.Owner, later[shard.ID], "a shard that had arrived moved again")
			}
		}
	})
}

func TestOnlySilenceWhileWeWereHeardCountsAgainstAWorker(t *testing.T) {
	at := func(second int64) time.Time { return time.Unix(1e9+second, 0) }
	var h heart
	beatThrough := func(from, to int64) {
		for second := from; second <= to; second++ {
			h.beatAt(at(second), 0)
		}
	}
	dead := func() bool { return at(10).Before(h.cutoff()) }

	beatThrough(0, 14)
	assert.False(t, dead())
	beatThrough(15, 15)
	assert.True(t, dead())

	beatThrough(60, 64) // after an outage
	assert.False(t, dead())
	beatThrough(65, 65)
	assert.True(t, dead())

	h.beatAt(at(66), time.Second)
	assert.Equal(t, time.Time{}, h.cutoff(), "a slow heartbeat makes the time-out longer")
	beatThrough(67, 75)
	assert.Equal(t, at(67), h.cutoff())
	beatThrough(76, 76)
	assert.Equal(t, at(72), h.cutoff())
}
