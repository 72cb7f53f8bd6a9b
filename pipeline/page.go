package pipeline

import (
	"context"
	"slices"
	"time"

	"github.com/kinespan/kinespan/checkpoint"
	"github.com/kinespan/kinespan/internal/record"
	"github.com/kinespan/kinespan/mapping"
	"github.com/kinespan/kinespan/reader"
	"github.com/kinespan/kinespan/watermark"
	"github.com/kinespan/kinespan/writer"
)

// Ready implements [reader.Sink].
func (s *shard) Ready(ctx context.Context) (int, error) { return s.lane.Ready(ctx) }

// Page implements [reader.Sink]. It is the way of every record: from the reader, through the mapping, into
// the lane.
func (s *shard) Page(ctx context.Context, page reader.Page) error {
	now := time.Now()
	s.heard.Store(&now)
	if err := s.checkRetention(now); err != nil {
		return err
	}
	records, err := s.pastAnchor(ctx, page)
	if err != nil {
		return err
	}
	if len(records) > 0 {
		if err := s.mapRecords(ctx, records, page.Lag, page.Received); err != nil {
			return err
		}
	}
	if !page.CaughtUp.IsZero() {
		s.policy.CaughtUp(page.CaughtUp)
	}
	s.lane.Advance(s.advance(page.CaughtUp, checkpoint.Mark{CaughtUp: page.CaughtUp, Lag: page.Lag}))
	return nil
}

// pastAnchor returns the records to map. Progress inside or beyond a record counts events from that record
// on, so it is void unless the record is still there.
func (s *shard) pastAnchor(ctx context.Context, page reader.Page) ([]record.Record, error) {
	records, anchor := page.Records, s.anchor
	if anchor == "" || len(records) == 0 && page.CaughtUp.IsZero() {
		return records, nil
	}
	s.anchor = ""
	if len(records) == 0 || string(records[0].Sequence) != anchor {
		return nil, s.loseAnchor(ctx)
	}
	if s.Index == 0 { // all of it is applied
		records = records[slices.IndexFunc(records, func(r record.Record) bool { return !r.More })+1:]
	}
	return records, nil
}

func (s *shard) mapRecords(ctx context.Context, records []record.Record, lag time.Duration, received time.Time) error {
	var mapper *mapping.Mapper
	select {
	case mapper = <-s.w.mappers:
		defer func() { s.w.mappers <- mapper }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	plan, err := s.w.plans.since(ctx, time.Time{})
	if err != nil {
		return err
	}
	mapper.OmitPayloads = !s.lane.KeepsLetters() && !s.w.showData
	inRecord := false
	return mapper.Map(plan, s.ID, records, func(batch *mapping.Batch) error {
		ctx := ctx
		if inRecord { // a clean stop leaves no position inside a record
			ctx = s.taking
		} else if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		first, last := batch.Event(0), batch.Event(batch.Len()-1)
		inRecord = !last.Closes
		arrived := time.UnixMilli(last.ArrivalMillis)
		if batch.Doubtful {
			// The producer may know of a newer schema, but of none newer than its record.
			if current, err := s.w.plans.since(ctx, earlier(received, arrived.Add(watermark.Margin))); err != nil {
				return err
			} else if current != plan {
				return writer.ErrRewind
			}
		}
		s.observe(batch)
		mark := checkpoint.Mark{ReadThrough: arrived, Lag: max(lag, time.Millisecond)} // more of the page may follow
		return s.lane.Push(ctx, batch, s.advance(time.UnixMilli(first.ArrivalMillis), mark))
	})
}

func (s *shard) observe(batch *mapping.Batch) {
	var last int64
	for e := range batch.Events() {
		if s.w.showData {
			s.policy.Observe(time.UnixMilli(e.ArrivalMillis), e.Payload())
		} else if e.ArrivalMillis > last { // the built-in policies learn nothing from the others
			s.policy.Observe(time.UnixMilli(e.ArrivalMillis), nil)
			last = e.ArrivalMillis
		}
	}
}

// advance completes the mark of a stretch of the shard that has just been read, and began at from.
func (s *shard) advance(from time.Time, mark checkpoint.Mark) checkpoint.Mark {
	now := time.Now()
	mark.Watermark, mark.PastHorizon = s.policy.Watermark(now), from.After(s.horizon(now).Add(horizonSlack))
	s.read = s.read.Then(mark)
	return s.read
}

func earlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}
