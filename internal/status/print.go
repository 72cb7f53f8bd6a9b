package status

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/kinespan/kinespan/checkpoint"
	"github.com/kinespan/kinespan/internal/cli"
)

// Print writes the report for a person.
func (r *Report) Print(out io.Writer) error {
	sum, t := r.totals(), cli.NewTable(out)
	t.Row("Pipeline", r.Pipeline)
	t.Row("Stream", r.Stored.StreamARN)
	if r.Stored.Table != "" {
		t.Row("Table", r.Stored.Table)
	}
	t.Row("Workers", fmt.Sprintf("%d running", r.LiveWorkers()))
	t.Row("Shards", sum.shardsText())
	t.Row("Lag", sum.lagText())
	t.Row("Complete through", r.timeText(r.CompleteThrough))
	t.Row("Watermark", r.timeText(r.Watermark))
	if sum.letters == 0 {
		t.Row("Dead letters", "none")
	} else {
		t.Row("Dead letters", fmt.Sprintf("%s (%s)", sum.lettersText(), r.causesText()))
	}

	if len(r.Workers) > 0 {
		t.Row()
		t.Row("WORKER", "STATE", "SHARDS", "LAST HEARD")
	}
	for _, w := range r.Workers {
		t.Row(w.ID, w.State(), w.Shards, r.ago(w.Heartbeat))
	}

	t.Row()
	t.Row("SHARD", "STATE", "OWNER", "LAG", "EVENTS", "WATERMARK", "PARENTS")
	for _, s := range r.Shards {
		watermark := "-"
		if s.State == checkpoint.Ready {
			watermark = cli.Time(s.Watermark)
		}
		t.Row(s.ID, s.State, cmp.Or(s.ownerText(), "-"), cmp.Or(s.lagText(), "-"), humanize.Comma(s.Events), watermark,
			cmp.Or(strings.Join(s.Parents, " "), "-"))
	}
	return t.Flush()
}

func (r *Report) ago(t time.Time) string { return cli.Duration(r.Time.Sub(t)) + " ago" }

func (r *Report) timeText(t time.Time) string {
	if t.IsZero() {
		return "unknown, until every shard has been read"
	}
	return fmt.Sprintf("%s (%s)", cli.Time(t), r.ago(t))
}

func (r *Report) causesText() string {
	var parts []string
	for _, cause := range slices.Sorted(maps.Keys(r.Letters)) {
		parts = append(parts, humanize.Comma(r.Letters[cause])+" "+cause)
	}
	return strings.Join(parts, ", ")
}

func (t totals) shardsText() string {
	text := fmt.Sprintf("%d ready, %d waiting, %d finished", t.ready, t.waiting, t.finished)
	if t.unserved > 0 {
		text += fmt.Sprintf("; %d without a worker", t.unserved)
	}
	return text
}

func (t totals) lagText() string { return lagText(t.lag, t.upToDate == t.ready) }

func (t totals) lettersText() string {
	if t.letters >= maxLetters {
		return humanize.Comma(t.letters) + "+"
	}
	return humanize.Comma(t.letters)
}

func (s Shard) ownerText() string {
	if s.Owner != "" && !s.Served {
		return s.Owner + " (silent)"
	}
	return s.Owner
}

func (s Shard) lagText() string {
	if s.State != checkpoint.Ready {
		return ""
	}
	return lagText(s.Behind, s.UpToDate)
}

func lagText(lag *time.Duration, upToDate bool) string {
	switch {
	case lag == nil:
		return "unknown"
	case upToDate:
		return "up to date"
	}
	return cli.Duration(*lag)
}

// PrintJSON writes the report for a program. What is unknown is null.
func (r *Report) PrintJSON(out io.Writer) error {
	type object = map[string]any
	workers, shards := []object{}, []object{}
	for _, w := range r.Workers {
		workers = append(workers, object{"worker_id": w.ID, "state": w.State(), "shards": w.Shards, "heartbeat_at": w.Heartbeat})
	}
	for _, s := range r.Shards {
		shards = append(shards, object{
			"shard_id": s.ID, "state": s.State, "parents": append([]string{}, s.Parents...),
			"owner": orNull(s.Owner), "served": s.Served,
			"lag_seconds": seconds(s.Behind), "up_to_date": s.UpToDate,
			"events": s.Events, "sequence_number": orNull(s.Sequence),
			"read_through": orNull(s.ReadThrough), "watermark": orNull(s.Watermark), "updated_at": s.Updated,
		})
	}
	sum := r.totals()
	return cli.WriteJSON(out, object{
		"pipeline": r.Pipeline, "stream_arn": r.Stored.StreamARN, "table": orNull(r.Stored.Table), "time": r.Time,
		"lag_seconds": seconds(sum.lag), "up_to_date": sum.upToDate == sum.ready,
		"complete_through": orNull(r.CompleteThrough), "watermark": orNull(r.Watermark),
		"dead_letters": sum.letters, "dead_letters_by_cause": r.Letters,
		"workers": workers, "shards": shards,
	})
}

func orNull[T comparable](v T) *T {
	var zero T
	if v == zero {
		return nil
	}
	return &v
}

func seconds(d *time.Duration) *float64 {
	if d == nil {
		return nil
	}
	return new(d.Round(time.Millisecond).Seconds())
}
