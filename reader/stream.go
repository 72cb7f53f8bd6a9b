// Package reader reads the shards of a Kinesis stream, by polling or by enhanced fan-out, and hands their
// records to a sink in order, de-aggregated, with no gap and no duplicate. It knows nothing of Spanner.
//
// The caller decides which shards to read and when: parents before children, and from where.
package reader

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/service/kinesis"
	"github.com/aws/aws-sdk-go-v2/service/kinesis/types"
	"go.uber.org/zap"

	"github.com/kinespan/kinespan/internal/budget"
	"github.com/kinespan/kinespan/ratelimit"
	"github.com/kinespan/kinespan/settings"
)

// Errors that no retry can cure. Test for them with [errors.Is].
var (
	ErrStreamGone      = errors.New("the stream does not exist")
	ErrStreamRecreated = errors.New("the stream was deleted and created again")
	ErrShardGone       = errors.New("the shard has expired")
)

const defaultBudget = 24 << 20

// Options configure a [Stream].
type Options struct {
	settings.Kinesis
	// RateLimiter paces polls. If nil, the settings choose it.
	RateLimiter ratelimit.Factory
	// Budget bounds the replies in memory, and must not be shared with a sink. If nil, it is 24 MiB.
	Budget *budget.Budget
	// Logger and Observer may be nil.
	Logger   *zap.Logger
	Observer Observer
}

// Observer is told what happens, by all shards at the same time.
type Observer interface {
	// Read counts user records and the bytes of their data.
	Read(records, bytes int)
	// Throttled counts a call refused as over quota.
	Throttled()
	// Retried counts a call that failed for another reason and is made again.
	Retried()
	// Misrouted counts members of aggregates whose keys belong to another shard. They are delivered too.
	Misrouted(n int)
}

type unobserved struct{}

func (unobserved) Read(int, int) {}
func (unobserved) Throttled()    {}
func (unobserved) Retried()      {}
func (unobserved) Misrouted(int) {}

// Info describes a stream.
type Info struct {
	Name      string
	ARN       string
	Created   time.Time
	Retention time.Duration
}

// timing holds the reader's deadlines and intervals.
type timing struct {
	call        time.Duration // for a reply to begin
	stall       time.Duration // for a reply that has begun to make progress
	silence     time.Duration // for a subscription's next event; idle ones come every 5 s
	resubscribe time.Duration // between subscriptions to a shard
	backoff     time.Duration // the first wait after a failure; with jitter, still within 5 calls a second
	maxBackoff  time.Duration
	trouble     time.Duration // of failures before they are reported
	start       time.Duration // of failures before a start is given up
	denied      time.Duration // of refusals before a running stream is given up
	activation  time.Duration // for a consumer to become active
	description time.Duration // the age at which a description is renewed
	shared      time.Duration // between two listings, or two descriptions
}

var defaultTiming = timing{
	call: 10 * time.Second, stall: 5 * time.Second, silence: 15 * time.Second, resubscribe: time.Second,
	backoff: 400 * time.Millisecond, maxBackoff: 3 * time.Second,
	trouble: 3 * time.Second, start: 30 * time.Second, denied: 15 * time.Minute,
	activation: 3 * time.Minute, description: time.Minute, shared: 100 * time.Millisecond,
}

// Stream is an open stream. Its methods may be called at the same time.
type Stream struct {
	client    *kinesis.Client
	options   Options
	timing    timing
	name, arn *string // whichever the user gave: some servers refuse an ARN, and another account needs it

	transports *transports
	buffers    *buffers
	replies    chan *reply
	health     health
	warnAuto   sync.Once
	clockAhead atomic.Int64

	descriptions, listings, registrations sharedCall

	mu          sync.Mutex
	info        Info
	described   time.Time
	openShards  int
	listing     []Shard
	known       map[string]listedShard
	consumerARN string
}

// Open describes the stream and lists its shards. It changes nothing. It fails at once if access is refused,
// and after 30 s if Kinesis cannot be reached.
func Open(ctx context.Context, client *kinesis.Client, o Options) (*Stream, error) {
	return open(ctx, client, o, defaultTiming)
}

func open(ctx context.Context, client *kinesis.Client, o Options, t timing) (_ *Stream, err error) {
	o.Logger = cmp.Or(o.Logger, zap.NewNop())
	o.Budget = cmp.Or(o.Budget, budget.New(defaultBudget))
	if o.Observer == nil {
		o.Observer = unobserved{}
	}
	if o.RateLimiter == nil {
		if o.RateLimiter, err = rateLimiter(o.Kinesis, o.Logger); err != nil {
			return nil, err
		}
	}
	s := &Stream{
		client: client, options: o, timing: t,
		transports: newTransports(client.Options().HTTPClient),
		buffers:    newBuffers(o.Budget), replies: newReplies(),
		descriptions: newSharedCall(), listings: newSharedCall(), registrations: newSharedCall(),
	}
	if arn.IsARN(o.Stream) {
		s.arn = &o.Stream
	} else {
		s.name = &o.Stream
	}
	if err = s.starting("describe the stream").do(ctx, s.describe); err == nil {
		err = s.starting("list the shards").do(ctx, s.list)
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	s.transports.prepareSubscriptions(s.openShards)
	return s, nil
}

// Close closes the connections that are idle. Call it when every Read has returned.
func (s *Stream) Close() { s.transports.close() }

// Info returns the latest description.
func (s *Stream) Info() Info {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.info
}

// once makes a call a single attempt over the stream's own connections. The SDK's retries draw on one
// bucket for all shards, and do not cover a reply that is cut off.
func (s *Stream) once(o *kinesis.Options) {
	o.Retryer, o.RetryMaxAttempts, o.HTTPClient = aws.NopRetryer{}, 0, s.transports.calls
}

// verify makes sure that the stream is still the one that was opened, by a description begun after since.
func (s *Stream) verify(ctx context.Context, since time.Time) error {
	// An account has 20 descriptions a second, and a larger stream has more workers to share them.
	const shardsPerGap = 70
	s.mu.Lock()
	gap := s.timing.shared * time.Duration(1+s.openShards/shardsPerGap)
	s.mu.Unlock()
	return s.descriptions.do(ctx, since, gap, func() error {
		return s.running("describe the stream").do(ctx, s.describe)
	})
}

func (s *Stream) describe(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, s.timing.call)
	defer cancel()
	out, err := s.client.DescribeStreamSummary(ctx,
		&kinesis.DescribeStreamSummaryInput{StreamName: s.name, StreamARN: s.arn}, s.once)
	if errorCode(err) == codeNotFound {
		return s.gone()
	}
	if err != nil {
		return err
	}
	d := out.StreamDescriptionSummary
	if d == nil || d.StreamCreationTimestamp == nil {
		return errIncomplete
	}
	info := Info{
		Name: aws.ToString(d.StreamName), ARN: aws.ToString(d.StreamARN), Created: d.StreamCreationTimestamp.UTC(),
		Retention: time.Duration(aws.ToInt32(d.RetentionPeriodHours)) * time.Hour,
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case !s.info.Created.IsZero() && !s.info.Created.Equal(info.Created):
		return fatal{fmt.Errorf("%w: %s now dates from %s, not %s", ErrStreamRecreated, info.Name,
			info.Created.Format(time.RFC3339Nano), s.info.Created.Format(time.RFC3339Nano))}
	case d.StreamStatus == types.StreamStatusDeleting:
		return s.gone()
	case d.StreamStatus == types.StreamStatusCreating:
		return errors.New("the stream is still being created")
	case d.RecordDistributionStrategy == types.RecordDistributionStrategyAuto:
		s.warnAuto.Do(func() {
			s.options.Logger.Warn("the stream's record distribution strategy is AUTO, so records with one partition key " +
				"are not in order: switch it to USER_PARTITION_KEY, or give the routes a version")
		})
	}
	s.info, s.described, s.openShards = info, time.Now(), int(aws.ToInt32(d.OpenShardCount))
	return nil
}

func (s *Stream) gone() error {
	return fatal{fmt.Errorf("%w: %s in %s; check KINESIS_STREAM, the region and the account",
		ErrStreamGone, s.options.Stream, s.client.Options().Region)}
}
