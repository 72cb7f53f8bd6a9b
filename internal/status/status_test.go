package status

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/kinespan/kinespan/checkpoint"
)

var now = time.Date(2024, 5, 1, 12, 0, 0, 0, time.UTC)

func row(n int, state checkpoint.State, parents ...int) (s checkpoint.Shard) {
	s.ID, s.State, s.Updated, s.ReadThrough = fmt.Sprintf("shardId-%012d", n), state, now, now
	for _, parent := range parents {
		s.Parents = append(s.Parents, fmt.Sprintf("shardId-%012d", parent))
	}
	return s
}

func TestLag(t *testing.T) {
	const s = time.Second
	for name, c := range map[string]struct {
		stored, updated, position time.Duration
		served                    bool
		want                      time.Duration
	}{
		"idle":                         {0, 12 * s, 20 * s, true, 0},
		"busy":                         {2 * s, s, 3 * s, true, 2 * s},
		"at the end of an old backlog": {s, s, time.Hour, true, s},
		"no longer written":            {5 * s, 40 * s, 45 * s, true, 45 * s},
		"claimed but not yet read":     {0, s, time.Hour, true, time.Hour},
		"stopped again and again":      {s, s, time.Hour, false, time.Hour},
	} {
		shard := Shard{Served: c.served}
		shard.Lag, shard.Updated, shard.ReadThrough = c.stored, now.Add(-c.updated), now.Add(-c.position)
		assert.Equal(t, c.want, shard.lag(now), name)
	}
}

func TestRatesFollowPositionsAndStartAnewAfterAReset(t *testing.T) {
	var m meter
	read := func(second, events int, started time.Time) map[string]float64 {
		shard := Shard{}
		shard.ID, shard.Events = "a", int64(events)
		m.add(&Report{Time: now.Add(time.Duration(second) * time.Second), Stored: checkpoint.Pipeline{Started: started}, Shards: []Shard{shard}})
		return m.rates()
	}
	assert.Nil(t, read(0, 1000, now))
	assert.Equal(t, 100.0, read(2, 1200, now)["a"])
	assert.Equal(t, 50.0, read(4, 1200, now)["a"])
	assert.Zero(t, read(30, 1200, now)["a"])
	assert.Nil(t, read(1000, 5000, now), "after nobody has looked for long")
	assert.Nil(t, read(1002, 10, now.Add(time.Second)))
}

func TestLineageHasParentsFirstAndNoEdgeThroughAShard(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var shards []Shard
		var open []int
		add := func(parents ...int) {
			open, shards = append(open, len(shards)), append(shards, Shard{Shard: row(len(shards), checkpoint.Ready, parents...)})
		}
		take := func() int {
			i := rapid.IntRange(0, len(open)-1).Draw(t, "shard")
			n := open[i]
			open = append(open[:i], open[i+1:]...)
			return n
		}
		for range rapid.IntRange(1, 5).Draw(t, "shards") {
			add()
		}
		for _, merge := range rapid.SliceOf(rapid.Bool()).Draw(t, "reshards") {
			if parent := take(); merge && len(open) > 0 {
				add(parent, take())
			} else {
				add(parent)
				add(parent)
			}
		}
		shards = shards[rapid.IntRange(0, len(shards)-1).Draw(t, "expired"):]

		rows, _ := arrange(shards)
		require.Len(t, rows, len(shards))
		for _, child := range rows {
			for _, parent := range child.parents {
				require.Less(t, parent.row, child.row)
				for _, between := range rows[parent.row+1 : child.row] {
					require.NotEqual(t, parent.lane, between.lane)
				}
			}
		}
	})
}

func TestPageGrowsNoFasterThanTheShards(t *testing.T) {
	const half = 1000
	var shards []checkpoint.Shard
	for n := range 2 * half {
		shards = append(shards, row(n, checkpoint.Finished))
	}
	for n := range half { // merges of distant shards, which keep a thousand lanes taken
		shards = append(shards, row(2*half+n, checkpoint.Ready, n, half+n))
	}
	r := &Report{Time: now}
	r.assess(shards, nil, 0)
	var v view
	v.fill(r, nil)
	var page strings.Builder
	require.NoError(t, pageTemplate().Execute(&page, v))
	assert.Less(t, page.Len(), 600*len(shards))
	assert.Less(t, v.Graph.Width, 250)
	assert.Contains(t, page.String(), "1,000 shards without a worker")
}
