// Package status tells how a pipeline is doing, from its state in Spanner alone: as a table, as JSON and
// as a web page.
package status

import (
	"context"
	"time"

	"cloud.google.com/go/spanner"

	"github.com/kinespan/kinespan/checkpoint"
	"github.com/kinespan/kinespan/internal/database"
	"github.com/kinespan/kinespan/internal/schema"
	"github.com/kinespan/kinespan/settings"
)

const (
	// stale is the age past which a shard's row no longer speaks for it. Idle shards are written every 10 s.
	stale = 30 * time.Second
	// maxLetters bounds the cost of counting dead letters.
	maxLetters = 100_000
)

// Report is a pipeline at one time. Zero times are unknown.
type Report struct {
	Pipeline string
	Stored   checkpoint.Pipeline
	// Time is by Spanner's clock, as the rows' own times are.
	Time time.Time
	checkpoint.Summary
	Workers []Worker
	Shards  []Shard
	// Letters counts dead letters by cause, up to maxLetters in all.
	Letters map[string]int64
}

// Worker is a member of the pipeline.
type Worker struct {
	checkpoint.Worker
	// Silent says that it has missed its heartbeats, and so counts as dead.
	Silent bool
	Shards int
}

// State returns running, leaving or silent.
func (w Worker) State() string {
	switch {
	case w.Silent:
		return "silent"
	case w.Leaving:
		return "leaving"
	}
	return "running"
}

// Shard is a shard's row and what it means now.
type Shard struct {
	checkpoint.Shard
	// Served says that it has an owner that is not silent.
	Served bool
	// Behind is its lag. It is nil unless the shard is ready and something is known of its position's time.
	Behind   *time.Duration
	UpToDate bool
}

// Read reports on a pipeline, or returns [checkpoint.ErrNoPipeline]. The state tables must exist.
func Read(ctx context.Context, db *database.DB, dialect schema.Dialect, s settings.Settings) (*Report, error) {
	r, err := readProgress(ctx, db, s)
	if err != nil {
		return nil, err
	}
	r.Letters, err = checkpoint.NewStore(db, s.Pipeline.Name).CountLetters(ctx, dialect, maxLetters)
	return r, err
}

// readProgress is Read without the dead letters.
func readProgress(ctx context.Context, db *database.DB, s settings.Settings) (*Report, error) {
	store, r := checkpoint.NewStore(db, s.Pipeline.Name), &Report{Pipeline: s.Pipeline.Name}
	var err error
	if r.Stored, err = store.Pipeline(ctx); err != nil {
		return nil, err
	}
	// The time first, so that slow reads make no worker look silent.
	err = db.Read(ctx, func(ctx context.Context) error {
		return db.Client.Single().Query(ctx, spanner.NewStatement("SELECT CURRENT_TIMESTAMP")).Do(func(row *spanner.Row) error {
			return row.Columns(&r.Time)
		})
	})
	if err != nil {
		return nil, err
	}
	shards, err := store.Shards(ctx)
	if err != nil {
		return nil, err
	}
	workers, err := store.Workers(ctx)
	if err != nil {
		return nil, err
	}
	r.assess(shards, workers, s.Kinesis.UpToDateThreshold)
	return r, nil
}

func (r *Report) assess(shards []checkpoint.Shard, workers []checkpoint.Worker, threshold time.Duration) {
	r.Summary, r.Workers = checkpoint.Summarize(shards), make([]Worker, len(workers))
	byID := make(map[string]*Worker, len(workers))
	for i, w := range workers {
		r.Workers[i] = Worker{Worker: w, Silent: r.Time.Sub(w.Heartbeat) > checkpoint.WorkerTimeout}
		byID[w.ID] = &r.Workers[i]
	}
	for _, row := range shards {
		shard := Shard{Shard: row}
		if owner := byID[row.Owner]; owner != nil {
			owner.Shards++
			shard.Served = !owner.Silent
		}
		if row.State == checkpoint.Ready && !row.ReadThrough.IsZero() {
			shard.Behind = new(shard.lag(r.Time))
			shard.UpToDate = *shard.Behind <= threshold
		}
		r.Shards = append(r.Shards, shard)
	}
}

func (s Shard) lag(now time.Time) time.Duration {
	lag := s.Lag
	if age := now.Sub(s.Updated); age > stale {
		lag += age
	}
	// A claim or a reset renews the row without a look at the stream. So a lag of none, and that of a shard
	// that nobody reads, hold only for as long as the position is recent.
	if age := now.Sub(s.ReadThrough); age > stale && (s.Lag == 0 || !s.Served) {
		lag = max(lag, age)
	}
	return lag
}

// LiveWorkers counts the workers that are not silent.
func (r *Report) LiveWorkers() (n int) {
	for _, w := range r.Workers {
		if !w.Silent {
			n++
		}
	}
	return n
}

// totals is the whole stream's figures.
type totals struct {
	ready, waiting, finished    int
	unserved, upToDate, lagging int // of those that are ready
	// lag is the greatest, or nil if that of a ready shard is unknown.
	lag     *time.Duration
	letters int64
}

func (r *Report) totals() (t totals) {
	greatest, known := time.Duration(0), 0
	for _, shard := range r.Shards {
		switch shard.State {
		case checkpoint.Waiting:
			t.waiting++
		case checkpoint.Finished:
			t.finished++
		case checkpoint.Ready:
			if t.ready++; !shard.Served {
				t.unserved++
			}
		}
		if shard.Behind != nil {
			greatest, known = max(greatest, *shard.Behind), known+1
		}
		if shard.UpToDate {
			t.upToDate++
		} else if shard.lags() {
			t.lagging++
		}
	}
	if known == t.ready {
		t.lag = &greatest
	}
	for _, count := range r.Letters {
		t.letters += count
	}
	return t
}
