package reader

import (
	"cmp"
	"context"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/kinesis"

	"github.com/kinespan/kinespan/ratelimit"
)

// poller reads a shard with GetRecords.
type poller struct {
	*cursor
	policy   ratelimit.Policy
	iterator string    // leads to the cursor's position; empty if a new one is needed
	due      time.Time // of the next poll
	lastSize int       // of the last reply
}

// poll fetches and delivers one reply.
func (p *poller) poll(ctx context.Context) error {
	if err := sleepUntil(ctx, p.due); err != nil {
		return err
	}
	if err := p.ready(ctx); err != nil {
		return err
	}
	if p.iterator == "" {
		if err := p.renew(ctx); err != nil {
			return err
		}
	}
	poll := ratelimit.Poll{Start: time.Now()}
	children, err := p.fetch(ctx, &poll)
	poll.Throttled = throttled(err)
	p.due = poll.End.Add(p.policy.Next(poll))

	switch code := errorCode(err); {
	case code == codeExpiredIterator: // under a long delay between polls, each would wait twice
		p.iterator, p.due = "", time.Time{}
	case code == codeInvalidArgument, code == codeNotFound:
		p.iterator = ""
		return p.diagnose(ctx, err)
	case err == nil && p.iterator == "":
		return p.reachedEnd(ctx, children)
	}
	return err
}

// renew gets an iterator at the cursor's position.
func (p *poller) renew(ctx context.Context) error {
	at := p.from.position()
	call, cancel := context.WithTimeout(ctx, p.timing.call)
	defer cancel()
	out, err := p.client.GetShardIterator(call, &kinesis.GetShardIteratorInput{
		StreamName: p.name, StreamARN: p.arn, ShardId: &p.shard,
		ShardIteratorType: at.Type, StartingSequenceNumber: at.SequenceNumber, Timestamp: at.Timestamp,
	}, p.once)
	if err != nil {
		return p.diagnoseStart(ctx, err)
	}
	if p.iterator = aws.ToString(out.ShardIterator); p.iterator == "" {
		return errIncomplete
	}
	return p.verifyStart(ctx)
}

// fetch makes the call and fills in poll. The iterator moves only once the reply is whole,
// so a failed call can be made again as it was.
func (p *poller) fetch(ctx context.Context, poll *ratelimit.Poll) (children bool, err error) {
	x := p.newExchange(ctx)
	defer x.close()
	in := &kinesis.GetRecordsInput{ShardIterator: &p.iterator, StreamARN: p.arn}
	if limit := p.options.RequestRecordsLimit; limit > 0 {
		in.Limit = aws.Int32(int32(min(limit, cmp.Or(p.wanted, limit))))
	}
	_, err = p.client.GetRecords(x.ctx, in, p.once, x.intercept)
	if poll.End = time.Now(); err != nil {
		return false, x.explain(err)
	}
	content, length, err := x.content()
	if err != nil {
		return false, x.explain(err)
	}
	body, err := p.buffers.readAll(ctx, content, length, p.lastSize+p.lastSize/2)
	defer p.buffers.release(body)
	if err != nil {
		return false, x.explain(err)
	}
	r, err := p.decode(ctx, body.bytes)
	if err != nil {
		return false, err
	}
	defer r.release()
	poll.Records, poll.Bytes, poll.Lag = len(r.records), r.bytes+r.keyBytes, r.lag
	p.iterator, p.lastSize = r.next, len(body.bytes)
	if p.leap(r) {
		p.iterator = ""
		return false, errLeapt
	}
	return r.children, p.deliver(ctx, r, poll.Start)
}
