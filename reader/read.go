package reader

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/kinesis/types"

	"github.com/kinespan/kinespan/internal/record"
)

// Start is where a shard is read from: at a sequence number if there is one, else at a time if there is one,
// else at the oldest record.
type Start struct {
	Sequence  string
	Inclusive bool // whether the record at Sequence is read too
	At        time.Time
	// CaughtUp, if set, is a [Page.CaughtUp] from before the start. The read need not search earlier times.
	CaughtUp time.Time
}

func (s Start) position() types.StartingPosition {
	switch {
	case s.Sequence != "" && s.Inclusive:
		return types.StartingPosition{Type: types.ShardIteratorTypeAtSequenceNumber, SequenceNumber: &s.Sequence}
	case s.Sequence != "":
		return types.StartingPosition{Type: types.ShardIteratorTypeAfterSequenceNumber, SequenceNumber: &s.Sequence}
	case !s.At.IsZero():
		return types.StartingPosition{Type: types.ShardIteratorTypeAtTimestamp, Timestamp: &s.At}
	}
	return types.StartingPosition{Type: types.ShardIteratorTypeTrimHorizon}
}

// Sink takes what is read from one shard. An error from either method ends the read.
type Sink interface {
	// Ready blocks while the shard is at capacity. It is called before each fetch, with no budget held.
	// Unless it returns 0, a poll asks for no more Kinesis records than that.
	Ready(context.Context) (records int, err error)
	// Page is called for empty replies too.
	Page(context.Context, Page) error
}

// Page is a run of records in stream order.
type Page struct {
	// Records are user records; an aggregate is never split over pages. They are valid only during the call.
	Records []record.Record
	// Received is when the reply came, which may have waited its turn since.
	Received time.Time
	// Lag is how far the reply was behind the shard's newest record.
	Lag time.Duration
	// CaughtUp, if set, is a time before the shard's end by which all that had arrived has been handed over.
	// It is never later than the last listing that showed the shard open, so it needs calls of [Stream.Shards].
	CaughtUp time.Time
}

// Read hands a shard's records to sink, retrying what may pass. It returns nil when the shard has ended and
// all of it is handed over. Otherwise it returns the context's error, the sink's, or one that no retry cures.
func (s *Stream) Read(ctx context.Context, shard string, from Start, sink Sink) error {
	c := &cursor{Stream: s, shard: shard, from: from, caughtUp: from.CaughtUp, sink: sink, retrier: s.running("read " + shard)}
	defer c.retrier.reset()
	var fetch func(context.Context) error
	if s.options.Consumer != "" {
		fetch = (&subscriber{cursor: c}).subscribe
	} else {
		fetch = (&poller{cursor: c, policy: s.options.RateLimiter(shard)}).poll
	}
	for !c.ended {
		if err := fetch(ctx); err != nil && !errors.Is(err, errLeapt) {
			if err := c.retrier.failed(ctx, err); err != nil {
				return err
			}
		}
	}
	return nil
}

// cursor is the part of reading a shard that polling and fan-out share.
type cursor struct {
	*Stream
	wanted  int // the most records that the sink wants next, or 0
	shard   string
	sink    Sink
	retrier *retrier

	from       Start     // just past all that has been handed over
	caughtUp   time.Time // the latest that is known, until a leap has used it
	passed     string    // the position before a leap, until a record beyond it has come
	seemedOver bool      // a reply has had no way on, the shard was closed, and no record has come since
	ended      bool
}

func (c *cursor) ready(ctx context.Context) (err error) {
	c.wanted, err = c.sink.Ready(ctx)
	return asFatal(err)
}

// deliver hands a reply to the sink. Kinesis made the reply after the instant fresh.
func (c *cursor) deliver(ctx context.Context, r *reply, fresh time.Time) error {
	if r.next != "" || len(r.records) > 0 {
		c.retrier.reset()
	}
	page := Page{Received: r.received, Lag: r.lag}
	if r.idle() {
		// A closed shard may look idle for a while, but what arrives by then is in its children.
		shard, _ := c.lookUp(c.shard)
		if page.CaughtUp = shard.openAt; fresh.Before(shard.openAt) {
			page.CaughtUp = fresh
		}
		if !page.CaughtUp.IsZero() {
			page.CaughtUp = page.CaughtUp.Add(-c.ClockAhead())
			c.caughtUp = page.CaughtUp
		}
	}
	if n := len(r.records); n > 0 {
		c.from, c.seemedOver = Start{Sequence: string(r.records[n-1].Sequence)}, false
	}
	c.dropRepeats(r)
	page.Records = r.records
	if r.aggregated && len(r.records) > 0 {
		return asFatal(c.deliverExpanded(ctx, r))
	}
	if len(r.records) > 0 {
		c.options.Observer.Read(len(r.records), r.bytes)
	}
	return asFatal(c.sink.Page(ctx, page))
}

func (c *cursor) deliverExpanded(ctx context.Context, r *reply) error {
	e := &r.expander
	var owner *Shard
	if shard, listed := c.lookUp(c.shard); listed {
		owner = &shard.Shard
	}
	for rest := r.records; len(rest) > 0; {
		rest = e.expand(rest, owner)
		c.options.Observer.Read(len(e.page), e.bytes)
		if e.misrouted > 0 {
			c.options.Observer.Misrouted(e.misrouted)
		}
		if err := c.sink.Page(ctx, Page{Records: e.page, Received: r.received, Lag: r.lag}); err != nil {
			return err
		}
	}
	return nil
}

// reachedEnd decides what a reply with no way on means. Kinesis names the children at a shard's end.
// Without them, the shard has ended only if it is closed and reading it again from the last record
// comes to the same end.
func (c *cursor) reachedEnd(ctx context.Context, children bool) error {
	if children || c.seemedOver {
		c.ended = true
		return nil
	}
	if err := c.relist(ctx); err != nil {
		return fatal{err}
	}
	shard, _ := c.lookUp(c.shard)
	if c.seemedOver = shard.Closed; !shard.Closed {
		return errors.New("the reply has no way on, but the shard is not closed")
	}
	return nil
}

// verifyStart guards a read that has just begun. Kinesis refuses a sequence number from another stream,
// but any other start would go on in a new stream of the same name.
func (c *cursor) verifyStart(ctx context.Context) error {
	if c.from.Sequence != "" {
		return nil
	}
	return asFatal(c.verify(ctx, time.Now()))
}

// diagnose finds out why Kinesis does not know the shard or the position, and returns any other error as it is.
func (c *cursor) diagnose(ctx context.Context, err error) error {
	if code := errorCode(err); code != codeNotFound && code != codeInvalidArgument {
		return err
	}
	if err := c.relist(ctx); err != nil {
		return fatal{err}
	}
	_, listed := c.lookUp(c.shard)
	if err := c.verify(ctx, time.Now()); err != nil {
		return fatal{err}
	}
	if !listed {
		return fatal{fmt.Errorf("%w: %s is no longer listed", ErrShardGone, c.shard)}
	}
	return err
}

// diagnoseStart is diagnose for a call that names the position. A refused time lies in Kinesis's future,
// which will come; a refused sequence number stays refused.
func (c *cursor) diagnoseStart(ctx context.Context, err error) error {
	if err = c.diagnose(ctx, err); errorCode(err) == codeInvalidArgument && c.from.Sequence != "" {
		return fatal{fmt.Errorf("read %s: Kinesis refuses the position %s; if it comes from another stream, "+
			"run `kinespan reset` or set another PIPELINE_NAME: %w", c.shard, c.from.Sequence, err)}
	}
	return err
}

func asFatal(err error) error {
	if err == nil {
		return nil
	}
	return fatal{err}
}
