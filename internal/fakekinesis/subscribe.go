package fakekinesis

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/aws/smithy-go/eventstream"
	"golang.org/x/time/rate"
)

// maxEventBytes caps the data in an event, unless it is one record.
const maxEventBytes = readBytesPerSecond

// slot is a consumer's place on a shard, which one subscription holds at a time.
type slot struct {
	takenAt time.Time
	evict   context.CancelCauseFunc
	quota   *rate.Limiter
}

type subscription struct {
	srv     *Server
	shard   *shard
	cursor  tick
	quota   byteQuota // on real time, since it is waited for
	w       http.ResponseWriter
	client  context.Context // done when the client has gone
	encoder *eventstream.Encoder
}

// subscribeToShard returns an error only if it has written nothing.
func (s *Server) subscribeToShard(w http.ResponseWriter, r *http.Request, req *request) error {
	if r.ProtoMajor < 2 {
		return UnknownOperation.errorf("SubscribeToShard needs HTTP/2.")
	}
	ctx, evict := context.WithCancelCause(r.Context())
	defer evict(nil)
	sh, cursor, err := s.takeSlot(req, evict)
	if err != nil {
		return err
	}
	s.subscriptions.Add(1)
	defer s.subscriptions.Add(-1)
	ctx, cancel := context.WithTimeout(ctx, s.opts.SubscriptionLifetime)
	defer cancel()

	sub := &subscription{
		srv: s, shard: sh, cursor: cursor, quota: byteQuota{perSecond: readBytesPerSecond},
		w: w, client: r.Context(), encoder: eventstream.NewEncoder(),
	}
	w.Header().Set("Content-Type", "application/vnd.amazon.eventstream")
	sub.send("event", "initial-response", []byte("{}"))
	if sub.damage(req.fault.Body) {
		return nil
	}
	if refusal, ok := errors.AsType[*apiError](sub.run(ctx)); ok {
		sub.send("exception", string(refusal.Code), mustJSON(refusal))
	}
	return nil
}

func (s *Server) takeSlot(req *request, evict context.CancelCauseFunc) (*shard, tick, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	c, err := s.consumerOf(req)
	if err != nil {
		return nil, 0, err
	}
	if !c.active() {
		return nil, 0, ResourceInUse.errorf("Consumer %s is not ACTIVE.", c.name)
	}
	sh, err := c.stream.shard(req.ShardID)
	if err != nil {
		return nil, 0, err
	}
	cursor, err := sh.seek(req.StartingPosition)
	if err != nil {
		return nil, 0, err
	}
	if c.slots[sh] == nil {
		c.slots[sh] = &slot{evict: func(error) {}, quota: perSecond(1)}
	}
	held := c.slots[sh]
	tooOften := s.overQuota(held.quota)
	inUse := ResourceInUse.errorf("Another active subscription exists for consumer %s and shard %s.", c.name, sh.id)
	switch {
	case s.Now().Sub(held.takenAt) < s.opts.SubscribeCooldown:
		return nil, 0, inUse
	case tooOften:
		return nil, 0, LimitExceeded.errorf("Rate exceeded for consumer %s and shard %s.", c.name, sh.id)
	}
	held.evict(inUse)
	held.takenAt, held.evict = s.Now(), evict
	return sh, cursor, nil
}

// run sends events until the shard, the context or a fault ends the subscription.
func (sub *subscription) run(ctx context.Context) error {
	s, sh := sub.srv, sub.shard
	for {
		// Taken first, so that no record or interceptor slips in unnoticed.
		s.mu.Lock()
		changed := sh.nextChange()
		s.mu.Unlock()

		call := Call{Op: SubscriptionEvent, Stream: sh.stream.name, Shard: sh.id, Time: s.Now()}
		s.log.add(call)
		fault := s.interceptors.decide(call)
		if err := fault.strike(ctx); err != nil || sub.damage(fault.Body) {
			return err
		}
		p, err := sub.sendEvent(fault)
		if err != nil || p.ended {
			return err
		}
		if !s.opts.NoReadQuotas {
			sub.quota.spend(time.Now(), p.dataSize)
			sleep(ctx, time.Until(sub.quota.paidAt))
		}
		if p.rest.empty() && len(p.children) == 0 {
			select {
			case <-changed:
			case <-time.After(s.opts.IdleEventInterval):
			case <-ctx.Done():
			}
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
	}
}

func (sub *subscription) sendEvent(fault Fault) (*page, error) {
	sh := sub.shard
	sub.srv.mu.Lock()
	_, err := sh.stream.shard(sh.id)
	p, tip := sh.pageAt(sub.cursor), sh.stream.nextTick()
	sub.srv.mu.Unlock()
	if err != nil {
		return nil, err
	}
	p.fill(maxPageRecords, maxEventBytes, fault)
	if sub.cursor = p.rest.cursor; p.rest.empty() {
		sub.cursor = tip + 1
	}
	if !p.ended {
		// No record has this number, so resuming at it and after it are the same.
		p.members["ContinuationSequenceNumber"] = sh.sequenceNumber(max(sub.cursor-1, sh.start), gapSuffix)
	}
	sub.send("event", "SubscribeToShardEvent", p.json())
	return p, nil
}

// damage applies a body fault, and reports whether it has ended the subscription.
func (sub *subscription) damage(how BodyFault) bool {
	if how == CutBody || how == StallBody {
		breakOff(sub.client, sub.w, how)
	}
	return how == EndSubscription
}

// send writes one message. If the client has gone, the context says so.
func (sub *subscription) send(kind, name string, payload []byte) {
	_ = sub.encoder.Encode(sub.w, eventstream.Message{
		Headers: eventstream.Headers{
			{Name: ":message-type", Value: eventstream.StringValue(kind)},
			{Name: ":" + kind + "-type", Value: eventstream.StringValue(name)},
			{Name: ":content-type", Value: eventstream.StringValue(contentType)},
		},
		Payload: payload,
	})
	_ = http.NewResponseController(sub.w).Flush()
}
