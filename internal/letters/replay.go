package letters

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/kinespan/kinespan/checkpoint"
	"github.com/kinespan/kinespan/internal/cli"
	"github.com/kinespan/kinespan/internal/progress"
	"github.com/kinespan/kinespan/internal/record"
	"github.com/kinespan/kinespan/mapping"
	"github.com/kinespan/kinespan/settings"
	"github.com/kinespan/kinespan/writer"
)

// Replay puts letters through today's mapping. It returns an error if any of them still needs a decision
// or a fix. Progress goes to log, if that is a terminal.
func Replay(ctx context.Context, db *cli.Database, s settings.Settings, f Filter, overwrite bool, out, log io.Writer) error {
	plan, err := db.Plan(s)
	if err != nil {
		return err
	}
	ids, _, err := f.find(ctx, db.Store)
	if err != nil {
		return err
	}
	if len(ids) == 0 {
		return f.reportNone(out)
	}
	shards, err := db.Store.Shards(ctx)
	if err != nil {
		return err
	}
	r := &replay{
		Replay: writer.Replay{DB: db.DB, Store: db.Store, Overwrite: overwrite},
		plan:   plan, concurrency: s.Spanner.MaxConcurrentCommits, shards: shards,
		outcomes: make(map[checkpoint.LetterID]writer.Outcome, len(ids)),
		status:   progress.New(log, "dead letters"),
	}
	r.status.Total.Store(int64(len(ids)))
	hide := r.status.Show()
	err = r.untilSettled(ctx, ids)
	hide()
	return cmp.Or(err, r.report(out))
}

type replay struct {
	writer.Replay
	plan        *mapping.Plan
	concurrency int
	shards      []checkpoint.Shard
	status      *progress.Line

	mu       sync.Mutex
	outcomes map[checkpoint.LetterID]writer.Outcome
}

// untilSettled replays letters, and again those whose parent rows may have been among the others.
func (r *replay) untilSettled(ctx context.Context, ids []checkpoint.LetterID) error {
	for {
		for _, generation := range generations(ids, r.shards) {
			group, ctx := errgroup.WithContext(ctx)
			group.SetLimit(r.concurrency)
			for _, ofShard := range generation {
				group.Go(func() error { return r.inOrder(ctx, ofShard) })
			}
			if err := group.Wait(); err != nil {
				return err
			}
		}
		if !slices.ContainsFunc(ids, func(id checkpoint.LetterID) bool { return r.outcomes[id].Removed }) {
			return nil
		}
		ids = slices.DeleteFunc(ids, func(id checkpoint.LetterID) bool { return !r.outcomes[id].MayFollow() })
	}
}

// generations groups sorted letters by shard, and the shards so that each comes in a later group than its
// ancestors, which have lower ids.
func generations(ids []checkpoint.LetterID, shards []checkpoint.Shard) (all [][][]checkpoint.LetterID) {
	depths := make(map[string]int, len(shards))
	for _, shard := range shards {
		depths[shard.ID] = 0
		for _, parent := range shard.Parents {
			depths[shard.ID] = max(depths[shard.ID], depths[parent]+1)
		}
	}
	byShard := map[string][]checkpoint.LetterID{}
	for _, id := range ids {
		byShard[id.Shard] = append(byShard[id.Shard], id)
	}
	byDepth := map[int][][]checkpoint.LetterID{}
	for _, shard := range slices.Sorted(maps.Keys(byShard)) {
		if depth, known := depths[shard]; known {
			byDepth[depth] = append(byDepth[depth], byShard[shard])
		} else { // long expired, and its lineage with it
			all = append(all, [][]checkpoint.LetterID{byShard[shard]})
		}
	}
	for _, depth := range slices.Sorted(maps.Keys(byDepth)) {
		all = append(all, byDepth[depth])
	}
	return all
}

func (r *replay) inOrder(ctx context.Context, ids []checkpoint.LetterID) error {
	mapper := mapping.NewMapper()
	eventsOf := func(l checkpoint.Letter) (events []mapping.Event, err error) {
		one := record.Record{Sequence: []byte(l.Sequence), PartitionKey: []byte(l.PartitionKey), Data: l.Payload, Arrival: l.Arrival}
		err = mapper.Replay(r.plan, l.Shard, one, int32(l.Index), func(batch *mapping.Batch) error {
			events = slices.AppendSeq(events, batch.Events())
			return nil
		})
		if !r.Overwrite {
			holdUntraceable(r.plan, l, events)
		}
		return events, err
	}
	for _, id := range ids {
		outcome, err := r.Letter(ctx, id, eventsOf)
		if err != nil {
			return err
		}
		r.mu.Lock()
		r.outcomes[id] = outcome
		r.status.Count.Store(int64(len(r.outcomes)))
		r.status.Done.Store(int64(len(r.outcomes)))
		r.mu.Unlock()
	}
	return nil
}

func (r *replay) report(out io.Writer) error {
	var applied, skipped, gone int
	kept := causes{}
	for _, outcome := range r.outcomes {
		switch {
		case outcome.Kept != nil:
			kept[string(outcome.Kept.Cause)]++
		case outcome.Skipped:
			skipped++
		case outcome.Removed:
			applied++
		default:
			gone++
		}
	}
	superseded, held := kept[string(writer.Superseded)], kept[string(writer.Held)]
	delete(kept, string(writer.Superseded))
	delete(kept, string(writer.Held))

	fmt.Fprintf(out, "Applied %s.\n", cli.Count(applied, "dead letter"))
	say := func(n int, format string) {
		if n > 0 {
			fmt.Fprintf(out, format+"\n", cli.Count(n, "dead letter"))
		}
	}
	say(skipped, "Removed %s that the mapping now skips.")
	say(gone, "Passed over %s that someone else had removed.")
	say(superseded, "Kept %s whose rows are newer: `kinespan dead-letters drop --cause superseded`.")
	say(held, "Kept %s whose rows may have changed or been deleted since: `kinespan dead-letters replay --cause held --overwrite`, or drop them.")
	if len(kept) > 0 {
		fmt.Fprintf(out, "Still failing: %v. `kinespan dead-letters list` says why.\n", kept)
	}
	if left := held + kept.total(); left > 0 {
		return fmt.Errorf("could not apply %s", cli.Count(left, "dead letter"))
	}
	return nil
}
