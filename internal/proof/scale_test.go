package proof

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"github.com/kinespan/kinespan/checkpoint"
	"github.com/kinespan/kinespan/internal/coordinator"
	"github.com/kinespan/kinespan/internal/database"
	"github.com/kinespan/kinespan/internal/fakekinesis"
	"github.com/kinespan/kinespan/internal/rig"
	"github.com/kinespan/kinespan/internal/schema"
	"github.com/kinespan/kinespan/internal/spannerproxy"
	"github.com/kinespan/kinespan/pipeline"
)

const (
	fleetShards  = 2000
	fleetWorkers = 50
	// restTime spans a whole cycle of the rarest chore.
	restTime = 70 * time.Second
)

// BenchmarkCoordination measures what a large fleet costs to start, to keep, and to grow and shrink by
// one. Its workers are in this process, and are either coordinators that serve nothing or whole pipelines
// on idle shards. Run it with -benchtime 1x -v.
func BenchmarkCoordination(b *testing.B) {
	b.Run("coordinators", func(b *testing.B) {
		f := newFleet(b)
		limits := f.Config().Settings.Spanner
		db := database.New(f.DB.Client, limits, zap.NewNop())
		store := checkpoint.NewStore(db, rig.StreamName)
		listed := make([]checkpoint.Listed, fleetShards)
		for n := range listed {
			listed[n].ID = fakekinesis.ShardID(n)
		}
		_, err := store.Begin(b.Context(), checkpoint.Pipeline{StreamCreated: time.Now(), Started: time.Now()}, listed)
		require.NoError(b, err)
		f.measure(func(stop context.Context, id string) {
			coordinator.New(coordinator.Options{
				ID: id, DB: db, Store: store, Logger: zap.NewNop(),
				Serve: func(ctx, stop context.Context, _ checkpoint.Claimed) error {
					select {
					case <-ctx.Done():
					case <-stop.Done():
					}
					return nil
				},
				Stop: func(err error) { assert.True(b, b.Context().Err() != nil, "%s stopped: %v", id, err) },
			}).Run(b.Context(), stop)
		})
	})
	b.Run("pipelines", func(b *testing.B) {
		f := newFleet(b)
		f.measure(func(stop context.Context, id string) {
			// Polls cost the account's quotas nothing, and one machine cannot make 2,000 a second.
			cfg := f.Config("WORKER_ID="+id, "KINESIS_RATE_LIMIT=10s")
			cfg.Spanner = f.DB.Client
			assert.NoError(b, pipeline.Run(stop, cfg))
		})
	})
}

type fleet struct {
	*rig.Rig
	b *testing.B

	mu          sync.Mutex
	owners      map[string]string // by shard
	rowsWritten int
	claims      int
}

func newFleet(b *testing.B) *fleet {
	f := &fleet{b: b, owners: map[string]string{}, Rig: rig.New(b, rig.Options{
		Shards: fleetShards, DDL: append(checkpoint.DDL(schema.GoogleSQL), eventsDDL),
		Env: []string{"SPANNER_TABLE=" + eventsTable, "SPANNER_MAX_CONCURRENT_COMMITS=16"},
	})}
	f.DB.Proxy.OnCommit(func(commit spannerproxy.Commit) {
		f.mu.Lock()
		defer f.mu.Unlock()
		for _, mutation := range commit.Mutations {
			f.rowsWritten += max(len(spannerproxy.WriteOf(mutation).GetValues()), 1)
		}
		for _, r := range written(commit.Request, shardsTable) {
			if _, changesHands := r["owner"]; changesHands {
				f.owners[r.text("shard_id")] = r.text("owner")
			}
			if r.text("owner") != "" {
				f.claims++
			}
		}
	})
	return f
}

func (f *fleet) measure(run func(stop context.Context, id string)) {
	var running sync.WaitGroup
	f.b.Cleanup(running.Wait)
	start := func(n int) (leave func()) {
		stop, leave := context.WithCancel(f.b.Context())
		running.Go(func() { run(stop, fmt.Sprintf("worker-%02d", n)) })
		return leave
	}
	var leave func()
	f.phase("all start at once", func() {
		for n := range fleetWorkers {
			start(n)
		}
		f.awaitEven(fleetWorkers)
	})
	f.phase("settling", func() { time.Sleep(15 * time.Second) })
	f.phase("nothing changes", func() { time.Sleep(restTime) })
	f.phase("one joins", func() { leave = start(fleetWorkers); f.awaitEven(fleetWorkers + 1) })
	f.phase("settling", func() { time.Sleep(15 * time.Second) })
	f.phase("one leaves", func() { leave(); f.awaitEven(fleetWorkers) })
}

func (f *fleet) awaitEven(workers int) {
	rig.Until(f.b, "the shards are shared evenly", func() bool {
		f.mu.Lock()
		defer f.mu.Unlock()
		owned := map[string]int{}
		for _, owner := range f.owners {
			owned[owner]++
		}
		shares := slices.Collect(maps.Values(owned))
		return len(f.owners) == fleetShards && owned[""] == 0 && len(owned) == workers && slices.Max(shares)-slices.Min(shares) <= 1
	})
}

// phase prints what the fleet costs while wait runs.
func (f *fleet) phase(name string, wait func()) {
	before, began := f.totals(), time.Now()
	wait()
	after, took := f.totals(), time.Since(began).Seconds()
	fmt.Printf("%s: %.1f s\n", name, took)
	for _, what := range slices.Sorted(maps.Keys(after)) {
		if n := after[what] - before[what]; n > 0 {
			fmt.Printf("  %-32s %8d %10.1f/s\n", what, n, float64(n)/took)
		}
	}
}

func (f *fleet) totals() map[string]int {
	stats := f.DB.Proxy.Stats()
	f.mu.Lock()
	defer f.mu.Unlock()
	totals := map[string]int{
		"Spanner rows read": stats.RowsRead, "Spanner rows written": f.rowsWritten, "Spanner conflicts": stats.Conflicts,
		"shards claimed": f.claims, "Kinesis calls throttled": f.Kinesis.Throttled(),
	}
	for _, n := range stats.Calls {
		totals["Spanner calls"] += n
	}
	for _, op := range []fakekinesis.Op{fakekinesis.DescribeStreamSummary, fakekinesis.ListShards, fakekinesis.GetShardIterator} {
		totals["Kinesis "+string(op)] = f.Kinesis.Count(op, "")
	}
	return totals
}
