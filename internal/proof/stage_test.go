package proof

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	"pgregory.net/rapid"

	"github.com/kinespan/kinespan/checkpoint"
	"github.com/kinespan/kinespan/internal/budget"
	"github.com/kinespan/kinespan/internal/database"
	"github.com/kinespan/kinespan/internal/metrics"
	"github.com/kinespan/kinespan/internal/record"
	"github.com/kinespan/kinespan/internal/schema"
	"github.com/kinespan/kinespan/mapping"
	"github.com/kinespan/kinespan/settings"
	"github.com/kinespan/kinespan/watermark"
	"github.com/kinespan/kinespan/writer"
)

var stageShards = []string{"left", "right"}

// stage is one case of the protocol test: the real mapping, writer, store and Spanner client, between
// records in a slice and a database in memory.
type stage struct {
	t       *rapid.T
	ctx     context.Context
	running sync.WaitGroup
	ledger  *ledger
	gate    *gate
	late    []*call // commits whose clients have given up
	plan    *mapping.Plan
	records map[string][][]record.Record // by shard: its Kinesis records, each as its user records
	workers []*stageWorker

	mu      sync.Mutex
	live    []*lane
	failure error
}

type stageWorker struct {
	id     string
	store  *checkpoint.Store
	writer *writer.Writer
}

// lane is a writer's lane, and the records that it has not been given yet.
type lane struct {
	*writer.Lane
	shard   string
	plan    *mapping.Plan
	records [][]record.Record
	crash   context.CancelFunc
}

func newStage(t *rapid.T) *stage {
	ctx, cancel := context.WithCancel(context.Background())
	s := &stage{t: t, ctx: ctx, ledger: newLedger(), records: map[string][][]record.Record{}}
	s.ledger.versioned = rapid.Bool().Draw(t, "versioned")
	s.gate = newGate(t, newMemory(s.ledger.audit, append(checkpoint.DDL(schema.GoogleSQL), eventsDDL)...))
	s.compile()

	limits := settings.Default().Spanner
	limits.MaxNumberRows = choose(t, "rows", []int{3, 2, 5, 1})
	limits.GroupingFactor = choose(t, "grouping", []int{1000, 3, 1})
	limits.MaxConcurrentCommits, limits.FailureMode = 4, settings.ReportFailures
	limits.CommitDeadline, limits.MaxCumulativeBackoff = time.Hour, time.Hour // only the test times calls out
	s.workers = []*stageWorker{s.newWorker("a", limits), s.newWorker("b", limits)}
	t.Cleanup(func() { cancel(); s.running.Wait() })

	var listed []checkpoint.Listed
	for i, shard := range stageShards {
		s.fill(shard, int64(i))
		listed = append(listed, checkpoint.Listed{ID: shard})
	}
	s.background(func() error {
		_, err := s.workers[0].store.Begin(ctx, checkpoint.Pipeline{StreamCreated: time.Now(), Started: time.Now()}, listed)
		return err
	})
	s.serveAll()
	for i, shard := range stageShards {
		s.claim(s.workers[i*rapid.IntRange(0, 1).Draw(t, "apart")], shard)
		s.serveAll()
	}
	return s
}

func (s *stage) compile() {
	table := &schema.Table{Name: eventsTable}
	for _, name := range []string{"Account", "Id", "Version", "Amount"} {
		table.Columns = append(table.Columns, &schema.Column{Name: name, Type: schema.ParseType("INT64")})
	}
	table.Key = []schema.KeyPart{{Column: table.Columns[0]}}
	options := mapping.Options{Record: settings.Default().Record, Table: eventsTable, Mode: settings.Default().Spanner.WriteMode}
	if s.ledger.versioned {
		options.Mapping = "[{table: Events, version: data.version}]"
	}
	var err error
	s.plan, err = mapping.Compile(options, schema.New(schema.GoogleSQL, table))
	require.NoError(s.t, err)
}

func (s *stage) newWorker(id string, limits settings.Spanner) *stageWorker {
	db := database.New(s.gate.connect(s.t), limits, zap.NewNop())
	synctest.Wait() // for its session, so that sessions are numbered in order
	s.ledger.workers[fmt.Sprint(memoryDatabase, "/sessions/", s.gate.sessions.Load())] = id
	w := &stageWorker{id: id, store: checkpoint.NewStore(db, "proof")}
	w.writer = writer.New(writer.Options{
		Settings: limits, Capacity: 1000, Retention: func() time.Duration { return 24 * time.Hour },
		DB: db, Store: w.store, Schemas: database.NewSchemas(db),
		Budget: budget.New(1 << 30), Metrics: metrics.New(nil), Logger: zap.NewNop(),
	})
	s.running.Go(func() { w.writer.Run(s.ctx) })
	return w
}

// fill draws a shard's records. They arrive further apart than the watermark's margin, so that a mark
// that is one record ahead shows. Only with versions do the shards share accounts.
func (s *stage) fill(shard string, nth int64) {
	for n := range rapid.IntRange(6, 20).Draw(s.t, "records") {
		arrival := time.Now().Add(-time.Hour + time.Duration(n)*2*watermark.Margin)
		members := make([]record.Record, choose(s.t, "members", []int{1, 1, 2, 6}))
		for i := range members {
			account := rapid.Int64Range(0, 3).Draw(s.t, "account")
			if !s.ledger.versioned {
				account = 2*account + nth
			}
			defects := slices.Concat(slices.Repeat([]flaw{sound}, 20), []flaw{overdrawn, badValue, undecodable})
			e := s.ledger.newEvent(account, int64(n)+rapid.Int64Range(0, 4).Draw(s.t, "version"), choose(s.t, "flaw", defects))
			s.ledger.enter(shard, arrival, arrival, e)
			members[i] = record.Record{Sequence: fmt.Append(nil, 100+n), PartitionKey: []byte("key"), Data: e.json(), Arrival: arrival, More: i < len(members)-1}
		}
		s.records[shard] = append(s.records[shard], members)
	}
}

// background runs f, whose calls wait at the gate.
func (s *stage) background(f func() error) {
	s.running.Go(func() {
		if err := f(); !errors.Is(err, context.Canceled) {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.failure = errors.Join(s.failure, err)
		}
	})
}

// claim has a worker take a shard, whoever has it, and run a lane on it. The old lane is not told.
func (s *stage) claim(w *stageWorker, shard string) {
	s.background(func() error {
		rows, err := w.store.Shards(s.ctx)
		if err != nil {
			return err
		}
		claimed, err := w.store.Claim(s.ctx, w.id, checkpoint.Layout{}, slices.DeleteFunc(rows, func(r checkpoint.Shard) bool { return r.ID != shard }))
		if err != nil || len(claimed) == 0 {
			return err
		}
		if claimed[0].Scattered() {
			s.ledger.count("claims inside a sorted group")
		}
		return s.runLane(w, claimed[0].Shard)
	})
}

func (s *stage) runLane(w *stageWorker, shard checkpoint.Shard) error {
	ctx, crash := context.WithCancel(s.ctx)
	defer crash()
	l := &lane{Lane: w.writer.NewLane(shard, func(error) {}), shard: shard.ID, plan: s.plan, crash: crash}
	l.records = slices.DeleteFunc(slices.Clone(s.records[shard.ID]), func(members []record.Record) bool {
		return shard.Passed(string(members[0].Sequence))
	})
	s.mu.Lock()
	s.live = append(s.live, l)
	s.mu.Unlock()

	err := l.Run(ctx)
	s.mu.Lock()
	s.live = slices.DeleteFunc(s.live, func(other *lane) bool { return other == l })
	s.mu.Unlock()
	if errors.Is(err, writer.ErrFenced) {
		s.ledger.count("lanes fenced")
		return nil
	}
	return err
}

func (s *stage) lanes() []*lane {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.live)
}

// read gives the lane its next n Kinesis records.
func (l *lane) read(t *rapid.T, n int) {
	n = min(n, len(l.records))
	page := slices.Concat(l.records[:n]...)
	l.records = l.records[n:]
	require.NoError(t, mapping.NewMapper().Map(l.plan, l.shard, page, func(batch *mapping.Batch) error {
		arrived := time.UnixMilli(batch.Event(batch.Len() - 1).ArrivalMillis)
		return l.Push(context.Background(), batch, checkpoint.Mark{ReadThrough: arrived, Watermark: arrived.Add(-watermark.Margin), PastHorizon: true})
	}))
}
