// Package reset starts a pipeline over at another place in its stream.
package reset

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/kinespan/kinespan/checkpoint"
	"github.com/kinespan/kinespan/internal/cli"
	"github.com/kinespan/kinespan/internal/status"
	"github.com/kinespan/kinespan/reader"
	"github.com/kinespan/kinespan/settings"
)

// Target is where to start over. The zero value is the trim horizon.
type Target struct {
	latest bool
	at     time.Time
}

// ParseTarget reads trim_horizon, latest, or a past time as [cli.ParseTime] does.
func ParseTarget(text string, now time.Time) (Target, error) {
	var position settings.Position
	if position.UnmarshalText([]byte(strings.TrimSpace(text))) == nil && position != settings.AtTimestamp {
		return Target{latest: position == settings.Latest}, nil
	}
	at, err := cli.ParsePastTime(text, now, 0)
	if err != nil {
		return Target{}, fmt.Errorf("%w; trim_horizon and latest are the stream's two ends", err)
	}
	return Target{at: at.Truncate(time.Millisecond)}, nil // as Kinesis does
}

// Run shows what a reset will do and, if confirm agrees, does it.
func Run(ctx context.Context, db *cli.Database, s settings.Settings, to Target, confirm func(question string) error, out io.Writer) error {
	if table := s.Spanner.Table; table != "" && db.Schema.Table(table) == nil {
		return fmt.Errorf("the database has no table %s; check SPANNER_TABLE", table)
	}
	stream, err := cli.OpenStream(ctx, s.Kinesis)
	if err != nil {
		return err
	}
	defer stream.Close()

	p, err := prepare(ctx, db, stream, s, to)
	if err != nil {
		return err
	}
	if err := p.describe(out, s); err != nil {
		return err
	}
	if err := confirm("Reset it?"); err != nil {
		return err
	}
	// Again, because shards and workers come and go while a person thinks.
	if p, err = prepare(ctx, db, stream, s, to); err != nil {
		return err
	}
	if err := db.Store.Reset(ctx, p.next, p.listed); err != nil {
		return err
	}
	_, err = fmt.Fprintf(out, "Done: %s starts over at %s.\n", s.Pipeline.Name, p.start())
	return err
}

// plan is a reset that can be carried out.
type plan struct {
	stored, next checkpoint.Pipeline
	listed       []checkpoint.Listed
	current      *status.Report
}

func prepare(ctx context.Context, db *cli.Database, stream *reader.Stream, s settings.Settings, to Target) (p plan, err error) {
	shards, err := stream.Shards(ctx)
	if err != nil {
		return p, err
	}
	if err := checkpoint.CheckShards(len(shards)); err != nil {
		return p, err
	}
	for _, shard := range shards {
		p.listed = append(p.listed, checkpoint.Listed{ID: shard.ID, Parents: shard.Parents})
	}
	if p.current, err = status.Read(ctx, db.DB, db.Schema.Dialect, s); err != nil {
		return p, err
	}
	info, now := stream.Info(), time.Now().Truncate(time.Millisecond)
	p.stored = p.current.Stored
	p.next = checkpoint.Pipeline{
		StreamARN: info.ARN, StreamCreated: info.Created, Table: cmp.Or(s.Spanner.Table, p.stored.Table),
		StartAt: to.at, Started: now,
	}
	if to.latest {
		p.next.StartAt = now
	}
	if horizon := now.Add(-info.Retention); !to.at.IsZero() && to.at.Before(horizon) && info.Created.Before(horizon) {
		return p, fmt.Errorf("the stream keeps records for %s, so those before %s have expired; for the oldest that are left, use --to trim_horizon",
			cli.Duration(info.Retention), cli.Time(horizon))
	}
	if live := p.current.LiveWorkers(); live > 0 && p.rebinds() {
		return p, fmt.Errorf("this reset would bind the pipeline to another stream or table, but it has %s running on the old one; stop all of them first",
			cli.Count(live, "worker"))
	}
	return p, nil
}

func (p plan) rebinds() bool { return p.stored.Admits(p.next) != nil }

func (p plan) start() string {
	if p.next.StartAt.IsZero() {
		return "the oldest record"
	}
	return cli.Time(p.next.StartAt)
}

func (p plan) describe(out io.Writer, s settings.Settings) error {
	stream, table := p.next.StreamARN, p.next.Table
	if p.stored.StreamARN != stream {
		stream += ", in place of " + p.stored.StreamARN
	} else if !p.stored.StreamCreated.Equal(p.next.StreamCreated) {
		stream += ", in place of the deleted stream of that name"
	}
	if p.stored.Table != "" && !strings.EqualFold(p.stored.Table, table) {
		table += ", in place of " + p.stored.Table
	}
	t := cli.NewTable(out)
	t.Row("Pipeline", s.Pipeline.Name)
	t.Row("Database", s.Spanner.Database)
	t.Row("Stream", stream)
	if table != "" {
		t.Row("Table", table)
	}
	t.Row("Complete through", cli.Time(p.current.CompleteThrough))
	t.Row("New start", p.start()+", on "+cli.Count(len(p.listed), "shard"))
	t.Row()
	for _, effect := range p.effects() {
		t.Row(effect)
	}
	return t.Flush()
}

func (p plan) effects() (effects []string) {
	start, rebinds := p.next.StartAt, p.rebinds()
	if !start.IsZero() && (rebinds || start.After(p.current.CompleteThrough)) {
		effects = append(effects, "Records that arrived before "+p.start()+" and are not yet written will be SKIPPED.")
	}
	again := false
	for _, shard := range p.current.Shards {
		again = again || shard.Events > 0 && !shard.ReadThrough.Before(start)
	}
	if again && !rebinds {
		effects = append(effects, "Records from "+p.start()+" on will be applied AGAIN: rows without a version go back in time until the pipeline catches up.")
	}
	if live := p.current.LiveWorkers(); live > 0 {
		effects = append(effects, cli.Count(live, "running worker")+" will move to the new start, with no restart.")
	}
	return append(effects, "Your rows, their versions and the dead letters stay.")
}
