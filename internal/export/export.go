// Package export writes a Spanner table or query as JSON lines, from one snapshot.
package export

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"cloud.google.com/go/spanner"
	"github.com/dustin/go-humanize"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc/codes"

	"github.com/kinespan/kinespan/internal/database"
	"github.com/kinespan/kinespan/internal/progress"
)

// blockSize is how much a partition collects before it takes its turn at the output.
const blockSize = 64 << 10

// Options say what to export and how.
type Options struct {
	// Table and its Columns, by default all but the generated ones; or else SQL.
	Table   string
	Columns []string
	SQL     string

	Bound spanner.TimestampBound
	// NoBatching runs the query whole, in place of Parallelism partitions at a time.
	NoBatching  bool
	Parallelism int
	DataBoost   bool
	// IdleTimeout, unless it is 0, is how long Spanner may go without sending a row.
	IdleTimeout time.Duration
	// JSONText writes each JSON document as a string that holds its text.
	JSONText bool
	// MergeNulls lets a JSON document that is null be written just as SQL NULL is.
	MergeNulls bool
}

// Check returns an error that names the flag at fault.
func (o Options) Check() error {
	switch {
	case strings.TrimSpace(o.Table+o.SQL) == "":
		return errors.New("say what to export: --table or --sql")
	case o.DataBoost && o.NoBatching:
		return errors.New("--data-boost reads partitions only, so it conflicts with --no-batching")
	case o.Parallelism < 1 || o.Parallelism > 256:
		return errors.New("--parallelism must be from 1 to 256")
	case o.IdleTimeout < 0:
		return errors.New("--idle-timeout must not be negative")
	}
	return nil
}

type exporter struct {
	Options
	db      *database.DB
	status  *progress.Line
	notNull []string

	mu  sync.Mutex // held while a block is written
	out io.Writer
}

// Run writes the rows to out, in whole lines, and tells status the read timestamp and how it goes.
func Run(ctx context.Context, db *database.DB, o Options, out io.Writer, status *progress.Line) error {
	p, err := newPlan(ctx, db, o)
	if err != nil {
		return err
	}
	status.Printf("Reading at %s.", p.at.UTC().Format(time.RFC3339Nano))

	e := &exporter{Options: o, db: db, status: status, notNull: p.notNull, out: out}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	if o.IdleTimeout > 0 {
		go e.watch(ctx, cancel)
	}
	if err := e.query(ctx, spanner.NewStatement(p.sql), spanner.ReadTimestamp(p.at)); err != nil {
		if ctx.Err() != nil {
			err = context.Cause(ctx)
		} else if code := spanner.ErrCode(err); code == codes.InvalidArgument || code == codes.FailedPrecondition {
			err = fmt.Errorf("the query was refused at that timestamp: %s", database.Description(err))
		}
		if status.Count.Load() > 0 {
			err = fmt.Errorf("the output is incomplete: %w", err)
		}
		return err
	}
	status.Printf("Rows exported: %s.", humanize.Comma(status.Count.Load()))
	return nil
}

func (e *exporter) query(ctx context.Context, statement spanner.Statement, at spanner.TimestampBound) error {
	options := spanner.QueryOptions{Priority: e.db.Priority(), RequestTag: "kinespan-export", DataBoostEnabled: e.DataBoost}
	if e.NoBatching {
		return e.copy(e.db.Client.Single().WithTimestampBound(at).QueryWithOptions(ctx, statement, options))
	}
	tx, err := e.db.Client.BatchReadOnlyTransaction(ctx, at)
	if err != nil {
		return err
	}
	defer tx.Cleanup(ctx)
	partitions, err := tx.PartitionQueryWithOptions(ctx, statement, spanner.PartitionOptions{}, options)
	if spanner.ErrCode(err) == codes.InvalidArgument && strings.Contains(strings.ToLower(database.Description(err)), "partition") {
		return fmt.Errorf("the query cannot be partitioned; run it with --no-batching (Spanner says: %s)", database.Description(err))
	}
	if err != nil {
		return err
	}
	e.status.Total.Store(int64(len(partitions)))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(e.Parallelism)
	for _, partition := range partitions {
		group.Go(func() error {
			defer e.status.Done.Add(1)
			return e.copy(tx.Execute(ctx, partition))
		})
	}
	return group.Wait()
}

// copy writes one result. The client resumes a broken stream where it left off, so no row comes twice.
func (e *exporter) copy(rows *spanner.RowIterator) error {
	lines := encoder{jsonText: e.JSONText, mergeNulls: e.MergeNulls, notNull: e.notNull}
	err := rows.Do(func(row *spanner.Row) (err error) {
		if lines.columns == nil {
			if lines.columns, err = newFields(rows.Metadata.GetRowType()); err != nil {
				return err
			}
		}
		e.status.Count.Add(1)
		if err := lines.row(row); err != nil || len(lines.Buf) < blockSize {
			return err
		}
		return e.flush(&lines)
	})
	if err != nil {
		return err
	}
	return e.flush(&lines)
}

func (e *exporter) flush(lines *encoder) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	_, err := e.out.Write(lines.Buf)
	lines.Reset()
	return err
}

// watch ends an export that Spanner has stopped feeding: a streaming read has no deadline, and the client
// retries through any outage. Time spent waiting for the output does not count.
func (e *exporter) watch(ctx context.Context, cancel context.CancelCauseFunc) {
	const looks = 10
	for seen, idle := int64(0), 0; idle < looks; idle++ {
		select {
		case <-ctx.Done():
			return
		case <-time.After(e.IdleTimeout / looks):
		}
		e.mu.Lock()
		now := e.status.Count.Load() + e.status.Done.Load()
		e.mu.Unlock()
		if now != seen {
			seen, idle = now, -1
		}
	}
	cancel(fmt.Errorf("no row from Spanner for %v; if the query is that slow, raise --idle-timeout", e.IdleTimeout))
}
