package reader

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/middleware"
	"github.com/aws/aws-sdk-go-v2/service/kinesis"
	"github.com/aws/aws-sdk-go-v2/service/kinesis/types"

	"github.com/kinespan/kinespan/internal/kpl"
)

// Shard is one shard of a stream.
type Shard struct {
	ID string
	// Parents has one shard after a split and two after a merge. They may have expired.
	Parents []string
	// Closed means that the shard takes no more records. It may still hold unread ones.
	Closed bool
	// FirstHash and LastHash bound the 128-bit hash keys that the shard owns, most significant byte first.
	FirstHash, LastHash [16]byte
}

type listedShard struct {
	Shard
	openAt time.Time // the start of the latest listing that showed it open, if one did
}

// Shards returns every shard that has not expired, from a listing that began after the call.
// It retries until it has one, and renews the stream's description when that is a minute old.
func (s *Stream) Shards(ctx context.Context) ([]Shard, error) {
	if err := s.relist(ctx); err != nil {
		return nil, err
	}
	s.mu.Lock()
	described, shards := s.described, slices.Clone(s.listing)
	s.mu.Unlock()
	if time.Since(described) > s.timing.description {
		if err := s.verify(ctx, described); err != nil {
			return nil, err
		}
	}
	return shards, nil
}

// ClockAhead returns how far this machine's clock is ahead of Kinesis's, to within a second, or 0. A time
// from this clock must be moved back by that much before it is compared with arrival times.
func (s *Stream) ClockAhead() time.Duration { return time.Duration(s.clockAhead.Load()) }

func (s *Stream) relist(ctx context.Context) error {
	return s.listings.do(ctx, time.Now(), s.timing.shared, func() error {
		return s.running("list the shards").do(ctx, s.list)
	})
}

// lookUp returns a shard as it was last listed.
func (s *Stream) lookUp(id string) (shard listedShard, listed bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	shard, listed = s.known[id]
	return shard, listed
}

// list fetches a listing and makes it the latest. Only one runs at a time.
func (s *Stream) list(ctx context.Context) error {
	began := time.Now()
	shards, err := s.listPages(ctx)
	if errorCode(err) == codeNotFound {
		return s.gone()
	}
	if err != nil {
		return err
	}
	known := make(map[string]listedShard, len(shards))
	for _, shard := range shards {
		openAt := began
		if shard.Closed {
			openAt = s.known[shard.ID].openAt
		}
		known[shard.ID] = listedShard{shard, openAt}
	}
	if !couldFollow(s.known, known) {
		if err := s.verify(ctx, time.Now()); err != nil {
			return fatal{err}
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.listing, s.known = shards, known
	return nil
}

// couldFollow reports whether resharding and expiry explain the step from one listing to the next.
func couldFollow(before, after map[string]listedShard) bool {
	for id, was := range before {
		is, listed := after[id]
		if !listed && !was.Closed ||
			listed && (was.Closed && !is.Closed || was.FirstHash != is.FirstHash || was.LastHash != is.LastHash) {
			return false
		}
	}
	return true
}

func (s *Stream) listPages(ctx context.Context) ([]Shard, error) {
	var shards []Shard
	for in := (&kinesis.ListShardsInput{StreamName: s.name, StreamARN: s.arn}); ; {
		call, cancel := context.WithTimeout(ctx, s.timing.call)
		asked := time.Now()
		out, err := s.client.ListShards(call, in, s.once)
		cancel()
		if err != nil {
			return nil, err
		}
		if answered, ok := middleware.GetServerTime(out.ResultMetadata); ok { // in whole seconds, rounded down
			s.clockAhead.Store(int64(max(asked.Sub(answered.Add(time.Second)), 0)))
		}
		if out.Shards == nil { // an empty body is not the last page
			return nil, errIncomplete
		}
		for _, listed := range out.Shards {
			shard, err := newShard(listed)
			if err != nil {
				return nil, err
			}
			shards = append(shards, shard)
		}
		if aws.ToString(out.NextToken) == "" {
			return shards, nil
		}
		in = &kinesis.ListShardsInput{NextToken: out.NextToken} // Kinesis refuses anything beside the token
	}
}

func newShard(listed types.Shard) (Shard, error) {
	if listed.ShardId == nil || listed.HashKeyRange == nil || listed.SequenceNumberRange == nil {
		return Shard{}, errIncomplete
	}
	first, errFirst := kpl.ParseHashKey(aws.ToString(listed.HashKeyRange.StartingHashKey))
	last, errLast := kpl.ParseHashKey(aws.ToString(listed.HashKeyRange.EndingHashKey))
	if err := errors.Join(errFirst, errLast); err != nil {
		return Shard{}, fmt.Errorf("%s: %w", *listed.ShardId, err)
	}
	shard := Shard{
		ID: *listed.ShardId, Closed: aws.ToString(listed.SequenceNumberRange.EndingSequenceNumber) != "",
		FirstHash: first, LastHash: last,
	}
	for _, parent := range []*string{listed.ParentShardId, listed.AdjacentParentShardId} {
		if id := aws.ToString(parent); id != "" {
			shard.Parents = append(shard.Parents, id)
		}
	}
	return shard, nil
}
