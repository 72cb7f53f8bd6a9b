// Package letters lists, replays and drops a pipeline's dead letters.
package letters

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/dustin/go-humanize"

	"github.com/kinespan/kinespan/checkpoint"
	"github.com/kinespan/kinespan/internal/cli"
)

// Filter selects letters. A zero field selects all.
type Filter struct {
	Cause, Shard, Sequence string
	// Since and Until bound the arrival time. Until is excluded.
	Since, Until time.Time
}

func (f Filter) each(ctx context.Context, store *checkpoint.Store, use func(checkpoint.Letter) error) error {
	return store.Letters(ctx, f.Shard, func(l checkpoint.Letter) error {
		if cmp.Or(f.Cause, l.Cause) != l.Cause || cmp.Or(f.Sequence, l.Sequence) != l.Sequence ||
			l.Arrival.Before(f.Since) || !f.Until.IsZero() && !l.Arrival.Before(f.Until) {
			return nil
		}
		return use(l)
	})
}

// find returns the ids of the selected letters, in stream order.
func (f Filter) find(ctx context.Context, store *checkpoint.Store) (ids []checkpoint.LetterID, found causes, err error) {
	found = causes{}
	err = f.each(ctx, store, func(l checkpoint.Letter) error {
		ids = append(ids, l.LetterID)
		found[l.Cause]++
		return nil
	})
	slices.SortFunc(ids, checkpoint.LetterID.Compare)
	return ids, found, err
}

func (f Filter) reportNone(out io.Writer) error {
	text := "No dead letters match."
	if f == (Filter{}) {
		text = "There are no dead letters."
	}
	_, err := fmt.Fprintln(out, text)
	return err
}

// causes counts letters by their cause.
type causes map[string]int

func (c causes) total() (n int) {
	for _, count := range c {
		n += count
	}
	return n
}

func (c causes) String() string {
	var parts []string
	for _, cause := range slices.Sorted(maps.Keys(c)) {
		parts = append(parts, humanize.Comma(int64(c[cause]))+" "+cli.Printable(cause))
	}
	return fmt.Sprintf("%s (%s)", cli.Count(c.total(), "dead letter"), strings.Join(parts, ", "))
}

// List prints a table of letters as it reads them.
func List(ctx context.Context, store *checkpoint.Store, f Filter, out io.Writer) error {
	const rowsPerFlush = 1000
	table, found := cli.NewTable(out), causes{}
	err := f.each(ctx, store, func(l checkpoint.Letter) error {
		if len(found) == 0 {
			table.Row("SHARD", "SEQUENCE", "INDEX", "ARRIVED", "CAUSE", "MESSAGE")
		}
		table.Row(l.Shard, l.Sequence, l.Index, cli.Time(l.Arrival), l.Cause, l.Message)
		if found[l.Cause]++; found.total()%rowsPerFlush == 0 {
			return table.Flush()
		}
		return nil
	})
	if err != nil {
		return err
	}
	if len(found) == 0 {
		return f.reportNone(out)
	}
	table.Row()
	table.Row(found)
	return table.Flush()
}

type jsonLetter struct {
	Shard         string    `json:"shard_id"`
	Sequence      string    `json:"sequence_number"`
	Index         int64     `json:"index"`
	PartitionKey  string    `json:"partition_key"`
	Arrival       time.Time `json:"arrival_time"`
	Failed        time.Time `json:"failed_at"`
	Cause         string    `json:"cause"`
	Message       string    `json:"message"`
	Payload       *string   `json:"payload,omitempty"`
	PayloadBase64 []byte    `json:"payload_base64,omitempty"`
}

// ListJSON prints a line of JSON for each letter. Payloads, if wanted, are read one at a time.
func ListJSON(ctx context.Context, store *checkpoint.Store, f Filter, payloads bool, out io.Writer) error {
	return f.each(ctx, store, func(l checkpoint.Letter) error {
		line := jsonLetter{
			Shard: l.Shard, Sequence: l.Sequence, Index: l.Index, PartitionKey: l.PartitionKey,
			Arrival: l.Arrival, Failed: l.Failed, Cause: l.Cause, Message: l.Message,
		}
		if payloads {
			switch whole, err := store.Letter(ctx, l.LetterID); {
			case whole == nil: // removed meanwhile, if there is no error
				return err
			case utf8.Valid(whole.Payload):
				line.Payload = new(string(whole.Payload))
			default:
				line.PayloadBase64 = whole.Payload
			}
		}
		return cli.WriteJSON(out, line)
	})
}

// Drop says which letters it will delete and, if confirm agrees, deletes those and none that have come since.
func Drop(ctx context.Context, store *checkpoint.Store, f Filter, confirm func(question string) error, out io.Writer) error {
	ids, found, err := f.find(ctx, store)
	if err != nil {
		return err
	}
	if len(ids) == 0 {
		return f.reportNone(out)
	}
	fmt.Fprintf(out, "This deletes %v for good. Their events will never be written.\n", found)
	if err := confirm("Drop them?"); err != nil {
		return err
	}
	if err := store.DropLetters(ctx, ids); err != nil {
		return err
	}
	_, err = fmt.Fprintf(out, "Dropped %s.\n", cli.Count(len(ids), "dead letter"))
	return err
}
