package reader

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"io"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/kinesis"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/eventstream"
)

// subscriber reads a shard with SubscribeToShard.
type subscriber struct {
	*cursor
	due time.Time // of the next subscription
}

// subscribe delivers the events of one subscription, which Kinesis ends after five minutes.
func (s *subscriber) subscribe(ctx context.Context) error {
	if err := sleepUntil(ctx, s.due); err != nil {
		return err
	}
	if err := s.ready(ctx); err != nil {
		return err
	}
	consumer, err := s.registered(ctx)
	if err != nil {
		return fatal{err}
	}
	began := time.Now()
	children, over, err := s.follow(ctx, consumer)
	switch {
	case over:
		return s.reachedEnd(ctx, children)
	case err == nil:
		return nil
	}
	if _, isFatal := errors.AsType[fatal](err); isFatal {
		return err
	}
	err = s.diagnoseStart(ctx, err)
	if errorCode(err) == codeNotFound { // stream and shard stand, so the consumer has been removed
		if err := s.register(ctx, began, s.running); err != nil {
			return fatal{err}
		}
	}
	return err
}

// follow subscribes and delivers events until the subscription ends, or an event has no way on: then it is over.
func (s *subscriber) follow(ctx context.Context, consumer string) (children, over bool, err error) {
	x := s.newExchange(ctx)
	defer x.close()
	began, at := time.Now(), s.from.position()
	out, err := s.client.SubscribeToShard(x.ctx,
		&kinesis.SubscribeToShardInput{ConsumerARN: &consumer, ShardId: &s.shard, StartingPosition: &at},
		s.once, x.intercept, func(o *kinesis.Options) { o.HTTPClient = s.transports.subscriptions })
	s.due = time.Now().Add(s.timing.resubscribe)
	if err != nil {
		return false, false, x.explain(err)
	}
	_ = out.GetStream().Close() // the SDK's view of it, which is empty

	age := newFreshness(began, time.Since(began))
	for events := 0; ; events++ {
		waiting := time.Now()
		x.expect(s.timing.silence)
		var prelude [4]byte
		if _, err := io.ReadFull(x, prelude[:]); err == io.EOF && events > 1 {
			return false, false, nil
		} else if err != nil {
			return false, false, x.explain(err)
		}
		age.waited(waiting, time.Since(waiting))
		x.expect(s.timing.stall)
		if children, over, err = s.receive(ctx, x, prelude, age.since); over || err != nil {
			return children, over, x.explain(err)
		}
		if err := s.ready(ctx); err != nil {
			return false, false, err
		}
	}
}

// receive reads the rest of a message, whose prelude gives its length, and delivers it if it is an event.
func (s *subscriber) receive(ctx context.Context, x *exchange, prelude [4]byte, fresh time.Time) (children, over bool, err error) {
	// The decoder would replace a buffer that has less than MinRead to spare.
	buffer, err := s.buffers.borrow(ctx, int(min(binary.BigEndian.Uint32(prelude[:]), maxReply))+bytes.MinRead)
	if err != nil {
		return false, false, err
	}
	defer s.buffers.release(buffer)
	message, err := eventstream.NewDecoder().Decode(io.MultiReader(bytes.NewReader(prelude[:]), x), buffer.bytes)
	if err != nil {
		return false, false, err
	}
	if header(message, eventstream.MessageTypeHeader) != eventstream.EventMessageType {
		return false, false, messageError(message)
	}
	if header(message, eventstream.EventTypeHeader) != "SubscribeToShardEvent" {
		return false, false, nil
	}
	r, err := s.decode(ctx, message.Payload)
	if err != nil {
		return false, false, err
	}
	defer r.release()
	if s.leap(r) {
		return false, false, errLeapt
	}
	if err := s.deliver(ctx, r, fresh); err != nil {
		return false, false, err
	}
	// An idle event's continuation must not pass over a first record that is still to come.
	if r.next != "" && !s.from.Inclusive {
		s.from = Start{Sequence: r.next}
	}
	return r.children, r.next == "", nil
}

func header(m eventstream.Message, name string) string {
	if value := m.Headers.Get(name); value != nil {
		return value.String()
	}
	return ""
}

// messageError returns the exception or error that a message carries.
func messageError(m eventstream.Message) error {
	if code := header(m, eventstream.ExceptionTypeHeader); code != "" {
		var exception struct{ Message string }
		_ = json.Unmarshal(m.Payload, &exception) // the code will do without it
		return &smithy.GenericAPIError{Code: code, Message: exception.Message}
	}
	return &smithy.GenericAPIError{
		Code: header(m, eventstream.ErrorCodeHeader), Message: header(m, eventstream.ErrorMessageHeader),
	}
}

// freshness keeps an instant after which a subscription's next event was made. Events carry no time,
// and may have sat in buffers while the sink was full or the process was paused. But buffered events
// follow each other within a round trip, so one that was waited for longer was made after the wait began.
// It takes two such waits in a row, since a lost packet can explain one.
type freshness struct {
	since    time.Time
	longWait time.Duration
	wasLong  bool
}

func newFreshness(subscribed time.Time, roundTrip time.Duration) freshness {
	return freshness{since: subscribed, longWait: min(2*roundTrip+20*time.Millisecond, time.Second)}
}

func (f *freshness) waited(from time.Time, wait time.Duration) {
	long := wait >= f.longWait
	if long && f.wasLong {
		f.since = from
	}
	f.wasLong = long
}
