package pipeline

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/googleapis/gax-go/v2"
	"go.uber.org/zap"

	"github.com/kinespan/kinespan/checkpoint"
	"github.com/kinespan/kinespan/internal/kpl"
	"github.com/kinespan/kinespan/reader"
	"github.com/kinespan/kinespan/watermark"
	"github.com/kinespan/kinespan/writer"
)

// handoverTime is how long a shard that is wanted by another worker goes on opening groups.
const handoverTime = time.Second

// shard is one shard under one lease: the reader's sink, which feeds a writer's lane.
type shard struct {
	checkpoint.Claimed
	w     *worker
	lane  *writer.Lane
	since time.Time                 // when it was claimed
	heard atomic.Pointer[time.Time] // when Kinesis last answered

	// These belong to the reading goroutine.
	policy watermark.Policy
	read   checkpoint.Mark // of all that has been handed to the lane
	// anchor is the sequence number of the record that must come first, until it has.
	anchor       string
	lossReported bool
	// taking ends when the lane takes no more events.
	taking context.Context
}

// serve reads a shard into a lane until either ends.
func (w *worker) serve(ctx, stop context.Context, claimed checkpoint.Claimed) error {
	if err := claimed.Pipeline.Admits(w.identity()); err != nil { // a reset may have rebound it
		return err
	}
	taking, stopTaking := context.WithCancelCause(ctx)
	defer stopTaking(nil)
	reading, stopReading := context.WithCancel(taking)
	defer stopReading()
	s := &shard{
		Claimed: claimed, w: w, lane: w.writer.NewLane(claimed.Shard, stopTaking), since: time.Now(),
		policy: w.watermark(claimed.ID), read: claimed.Mark, taking: taking,
	}
	defer w.enlist(s)()
	defer context.AfterFunc(stop, func() { stopReading(); s.lane.Leave(w.leaveBy()) })()
	defer context.AfterFunc(w.life.hurry, func() { s.lane.Leave(w.leaveBy()) })()

	var readErr error
	var feeder sync.WaitGroup
	feeder.Go(func() {
		defer s.lane.Close()
		readErr = s.readToEnd(reading)
	})
	laneErr := s.lane.Run(ctx)
	feeder.Wait()

	switch {
	case errors.Is(laneErr, writer.ErrSpent):
		w.life.end(nil)
		return nil
	case laneErr == nil && readErr == nil:
		return failure(s.finish(ctx, stop))
	}
	return failure(cmp.Or(laneErr, readErr))
}

// failure returns nil for the ends after which the shard is simply claimed again, here or elsewhere.
func failure(err error) error {
	if errors.Is(err, writer.ErrFenced) || errors.Is(err, writer.ErrRewind) || errors.Is(err, context.Canceled) {
		return nil
	}
	return err
}

// leaveBy returns how long a lane whose shard is no longer read may go on.
func (w *worker) leaveBy() time.Time {
	switch {
	case w.life.hurry.Err() != nil:
		return time.Now().Add(drainTime)
	case w.life.stop.Err() != nil: // a bounded run commits all that it has read
		return time.Now().AddDate(1, 0, 0)
	}
	return time.Now().Add(handoverTime)
}

// readToEnd returns nil when the shard has no more records, and never will.
func (s *shard) readToEnd(ctx context.Context) error {
	if err := s.checkRetention(time.Now()); err != nil {
		return err
	}
	from := reader.Start{Sequence: s.Sequence, At: s.Pipeline.StartAt, CaughtUp: s.CaughtUp}
	if s.Partial() {
		from.Inclusive, s.anchor = true, s.Sequence
	}
	err := s.w.stream.Read(ctx, s.ID, from, s)
	if err == nil || errors.Is(err, reader.ErrShardGone) {
		return s.checkRetention(time.Now())
	}
	return err
}

// finish hands over to the shard's children. Once stop ends it waits for Kinesis no longer, and leaves that
// to the next owner.
func (s *shard) finish(ctx, stop context.Context) error {
	listing, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(stop, cancel)()
	// From a listing and not from the last reply, so that a child of a merge never has a row while its other
	// parent has none.
	for {
		listed, err := s.w.discover(listing)
		if err != nil {
			return err
		}
		if succeeded(s.ID, listed) {
			break
		}
		if err := gax.Sleep(listing, time.Second); err != nil {
			return err
		}
	}
	if err := s.w.store.Finish(ctx, s.Lease); err != nil {
		return err
	}
	s.w.log.Info("shard finished", zap.String("shard", s.ID))
	return nil
}

// succeeded reports whether a listing has caught up with the end of a shard: it has children for both ends
// of the shard's hash range, or the shard has expired.
func succeeded(id string, listed []reader.Shard) bool {
	at := slices.IndexFunc(listed, func(s reader.Shard) bool { return s.ID == id })
	if at < 0 {
		return true
	}
	inherited := func(hash [16]byte) bool {
		return slices.ContainsFunc(listed, func(s reader.Shard) bool {
			return slices.Contains(s.Parents, id) && kpl.HashKey(hash).Within(s.FirstHash, s.LastHash)
		})
	}
	return inherited(listed[at].FirstHash) && inherited(listed[at].LastHash)
}

// committed returns the shard's mark. While Kinesis does not answer, the lag grows.
func (s *shard) committed(now time.Time) checkpoint.Mark {
	mark := s.lane.Mark(now)
	quiet := 3*time.Second + s.w.settings.Kinesis.RateLimit
	if s.w.settings.Kinesis.Consumer != "" {
		quiet = 10 * time.Second // idle subscriptions send an event about every five
	}
	switch heard := s.heard.Load(); {
	case heard == nil:
		mark.Lag = max(now.Sub(cmp.Or(mark.ReadThrough, s.since)), time.Millisecond)
	case now.Sub(*heard) > quiet:
		mark.Lag = max(mark.Lag, now.Sub(*heard))
	}
	return mark
}
