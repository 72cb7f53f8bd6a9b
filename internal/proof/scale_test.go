package proof

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"cloud.google.com/go/spanner/apiv1/spannerpb"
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
	"github.com/kinespan/kinespan/settings"
)

const (
	fleetShards  = 2000
	fleetWorkers = 50
	// restTime spans a whole cycle of the rarest chore.
	restTime = 60 * time.Second
)

var measureFlag = flag.Bool("measure", false, "run the measurements of a large fleet, which take minutes")

// The fleet's coordinators serve nothing. They run in simulated time against a database in memory that
// answers in 10 ms, so the times are the protocol's and not this machine's.
func TestMeasureCoordination(t *testing.T) {
	prepareMeasurement(t)
	synctest.Test(t, func(t *testing.T) {
		f := &fleet{t: t, owners: map[string]string{}}
		g := newGate(t, newMemory(f.observe, checkpoint.DDL(schema.GoogleSQL)...))
		var serving sync.Mutex
		calls := 0
		t.Cleanup(every(10*time.Millisecond, func() {
			serving.Lock()
			defer serving.Unlock()
			for _, c := range g.calls() {
				g.reply(c, c.run())
				calls++
			}
		}))
		f.costs = func() map[string]int {
			serving.Lock()
			defer serving.Unlock()
			return map[string]int{"Spanner calls": calls, "Spanner rows read": g.rowsRead, "Spanner conflicts": g.conflicts}
		}

		db := database.New(g.connect(t), settings.Default().Spanner, zap.NewNop())
		store := checkpoint.NewStore(db, rig.StreamName)
		listed := make([]checkpoint.Listed, fleetShards)
		for n := range listed {
			listed[n].ID = fakekinesis.ShardID(n)
		}
		_, err := store.Begin(t.Context(), checkpoint.Pipeline{StreamCreated: time.Now(), Started: time.Now()}, listed)
		require.NoError(t, err)
		f.run = func(stop context.Context, id string) {
			coordinator.New(coordinator.Options{
				ID: id, DB: db, Store: store, Logger: zap.NewNop(), Serve: serveNothing,
				Stop: func(err error) { assert.True(t, t.Context().Err() != nil, "%s stopped: %v", id, err) },
			}).Run(t.Context(), stop)
		}

		f.startAndRest()
		var leave func()
		f.phase("one joins", func() { leave = f.start(fleetWorkers); f.awaitEven(fleetWorkers + 1) })
		f.phase("settling", func() { time.Sleep(5 * time.Second) })
		f.phase("one leaves", func() { leave(); f.awaitEven(fleetWorkers) })
		f.phase("settling", func() { time.Sleep(5 * time.Second) })
	})
}

func serveNothing(ctx, stop context.Context, _ checkpoint.Claimed) error {
	select {
	case <-ctx.Done():
	case <-stop.Done():
	}
	return nil
}

// The fleet is whole pipelines on idle shards, in this process, against the emulator.
func TestMeasureIdleFleet(t *testing.T) {
	prepareMeasurement(t)
	r := rig.New(t, rig.Options{
		Shards: fleetShards, DDL: append(checkpoint.DDL(schema.GoogleSQL), eventsDDL),
		// Polls draw on no quota of the account, and one small machine cannot make 2,000 a second.
		Env: []string{"SPANNER_TABLE=" + eventsTable, "SPANNER_MAX_CONCURRENT_COMMITS=16", "KINESIS_RATE_LIMIT=10s"},
	})
	f := &fleet{t: t, owners: map[string]string{}}
	r.DB.Proxy.OnCommit(func(commit spannerproxy.Commit) { f.observe(commit.Request) })
	f.run = func(stop context.Context, id string) {
		cfg := r.Config("WORKER_ID=" + id)
		cfg.Spanner = r.DB.Client
		assert.NoError(t, pipeline.Run(stop, cfg))
	}
	f.costs = func() map[string]int {
		stats := r.DB.Proxy.Stats()
		costs := map[string]int{"Spanner rows read": stats.RowsRead, "Spanner conflicts": stats.Conflicts, "Kinesis calls throttled": r.Kinesis.Throttled()}
		for _, n := range stats.Calls {
			costs["Spanner calls"] += n
		}
		for _, op := range []fakekinesis.Op{fakekinesis.DescribeStreamSummary, fakekinesis.ListShards, fakekinesis.GetShardIterator} {
			costs["Kinesis "+string(op)] = r.Kinesis.Count(op, "")
		}
		return costs
	}
	f.startAndRest()
}

func prepareMeasurement(t *testing.T) {
	if !*measureFlag {
		t.Skip("a measurement: run it with -measure")
	}
	stayLocal(t)
}

// fleet is many workers in this process, and what they cost.
type fleet struct {
	t     *testing.T
	run   func(stop context.Context, id string)
	costs func() map[string]int // so far

	mu          sync.Mutex
	owners      map[string]string // by shard
	rowsWritten int
	claims      int
}

func (f *fleet) observe(commit *spannerpb.CommitRequest) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, mutation := range commit.GetMutations() {
		f.rowsWritten += max(len(spannerproxy.WriteOf(mutation).GetValues()), 1)
	}
	for _, r := range written(commit, shardsTable) {
		if _, changesHands := r["owner"]; changesHands {
			f.owners[r.text("shard_id")] = r.text("owner")
		}
		if r.text("owner") != "" {
			f.claims++
		}
	}
}

func (f *fleet) start(n int) (leave func()) {
	stop, leave := context.WithCancel(f.t.Context())
	var running sync.WaitGroup
	running.Go(func() { f.run(stop, fmt.Sprintf("worker-%02d", n)) })
	f.t.Cleanup(running.Wait)
	return leave
}

func (f *fleet) startAndRest() {
	f.phase("all start within a second", func() {
		for n := range fleetWorkers {
			f.start(n)
			time.Sleep(time.Second / fleetWorkers)
		}
		f.awaitEven(fleetWorkers)
	})
	f.phase("settling", func() { time.Sleep(15 * time.Second) })
	f.phase("nothing changes", func() { time.Sleep(restTime) })
}

func (f *fleet) awaitEven(workers int) {
	rig.Until(f.t, "the shards are shared evenly", func() bool {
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
	totals := f.costs()
	f.mu.Lock()
	defer f.mu.Unlock()
	totals["Spanner rows written"], totals["shards claimed"] = f.rowsWritten, f.claims
	return totals
}
