package sample

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"iter"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/kinespan/kinespan/internal/cli"
	"github.com/kinespan/kinespan/reader"
	"github.com/kinespan/kinespan/settings"
)

const (
	// maxShards is how many shards are read, which leaves the quotas of the rest to the stream's consumers.
	maxShards = 16
	// windowTime bounds the search of one window, since Kinesis may give many empty replies before a record.
	// It is long enough for the reader to call a failure trouble.
	windowTime = 6 * time.Second
)

// windows are how far back the search goes, step by step. The last is to the oldest record.
var windows = []time.Duration{time.Minute, time.Hour, 0}

var errEnough = errors.New("enough records")

// Stream returns up to about n records, as recent as there are, in the order of their arrival. It always
// polls, because a subscription would evict a worker's.
func Stream(ctx context.Context, s settings.Kinesis, n int) (iter.Seq[Record], error) {
	s.Consumer, s.RateLimitPolicy, s.RateLimit, s.RateLimitFile = "", settings.Adaptive, 0, ""
	s.RequestRecordsLimit = min(n, s.RequestRecordsLimit)
	stream, err := cli.OpenStream(ctx, s)
	if err != nil {
		return nil, err
	}
	defer stream.Close()
	shards, err := stream.Shards(ctx)
	if err != nil {
		return nil, err
	}
	shards = slices.Clone(shards)
	slices.SortFunc(shards, func(a, b reader.Shard) int { return cmp.Compare(b.ID, a.ID) })
	open := slices.DeleteFunc(slices.Clone(shards), func(shard reader.Shard) bool { return shard.Closed })
	shards = slices.Concat(open, slices.DeleteFunc(shards, func(shard reader.Shard) bool { return !shard.Closed }))
	shards = shards[:min(len(shards), maxShards)]

	found, now := &search{stream: stream, wanted: n}, time.Now()
	for _, window := range windows {
		var from time.Time
		if window > 0 {
			from = now.Add(-window).Truncate(time.Millisecond)
		}
		if err := found.window(ctx, shards, from); err != nil {
			return nil, err
		}
		if found.until = from; found.full() {
			break
		}
	}
	slices.SortStableFunc(found.records, func(a, b Record) int { return a.Arrival.Compare(b.Arrival) })
	return slices.Values(found.records), nil
}

type search struct {
	stream *reader.Stream
	wanted int
	until  time.Time // where the windows searched so far begin

	mu      sync.Mutex
	records []Record
	bytes   int
}

func (s *search) full() bool { return len(s.records) >= s.wanted || s.bytes >= maxBytes }

func (s *search) window(ctx context.Context, shards []reader.Shard, from time.Time) error {
	reading, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	// The reader would go on trying a shard that it may not read, and keeps the cause only while it does.
	defer time.AfterFunc(windowTime, func() { stop(cmp.Or(s.stream.Trouble(), errEnough)) }).Stop()
	var group errgroup.Group
	for _, shard := range shards {
		group.Go(func() error {
			err := s.stream.Read(reading, shard.ID, reader.Start{At: from}, sink{s, shard.ID})
			if errors.Is(err, context.Canceled) {
				err = context.Cause(reading)
			}
			if errors.Is(err, errEnough) || errors.Is(err, reader.ErrShardGone) {
				return nil
			}
			return err
		})
	}
	return group.Wait()
}

type sink struct {
	*search
	shard string
}

func (sink) Ready(context.Context) (int, error) { return 0, nil }

func (s sink) Page(_ context.Context, page reader.Page) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, r := range page.Records {
		if s.full() || !s.until.IsZero() && !r.Arrival.Before(s.until) {
			return errEnough
		}
		r.Sequence, r.PartitionKey, r.Data, r.More = bytes.Clone(r.Sequence), bytes.Clone(r.PartitionKey), bytes.Clone(r.Data), false
		s.records, s.bytes = append(s.records, Record{r, s.shard, s.shard + " " + string(r.Sequence)}), s.bytes+len(r.Data)
	}
	if s.full() || len(page.Records) == 0 && page.Lag == 0 {
		return errEnough
	}
	return nil
}
