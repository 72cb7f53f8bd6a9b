package reader

import (
	"context"
	"flag"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/service/kinesis"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/kinespan/kinespan/internal/budget"
	fake "github.com/kinespan/kinespan/internal/fakekinesis"
	"github.com/kinespan/kinespan/internal/record"
	"github.com/kinespan/kinespan/ratelimit"
	"github.com/kinespan/kinespan/settings"
)

const (
	ms       = time.Millisecond
	patience = 60 * time.Second
)

var shard0, shard1 = fake.ShardID(0), fake.ShardID(1)

func TestMain(m *testing.M) {
	_ = flag.Set("test.parallel", "8") // the tests mostly wait
	goleak.VerifyTestMain(m)
}

// rig is a server with one stream, and the means to read it quickly.
type rig struct {
	*fake.Server
	t       testing.TB
	stream  *fake.Stream
	options Options
	timing  timing
	counts  counts
	logs    *observer.ObservedLogs
	sent    int
}

func newRig(t testing.TB, shards int, tune ...func(*fake.Options)) *rig {
	o := fake.Options{NoReadQuotas: true, ConsumerActivation: 20 * ms, SubscribeCooldown: ms, IdleEventInterval: 100 * ms}
	for _, f := range tune {
		f(&o)
	}
	server, err := fake.Start(o)
	require.NoError(t, err)
	t.Cleanup(server.Close)
	core, logs := observer.New(zap.InfoLevel)
	r := &rig{Server: server, t: t, stream: server.CreateStream("orders", shards), timing: defaultTiming, logs: logs}
	r.timing.backoff, r.timing.maxBackoff, r.timing.resubscribe = 5*ms, 50*ms, 5*ms
	r.timing.shared, r.timing.trouble = ms, 20*ms
	r.options = Options{
		Kinesis: settings.Kinesis{Stream: "orders"}, RateLimiter: ratelimit.Fixed(10 * ms),
		Budget: budget.New(defaultBudget), Logger: zap.New(core), Observer: &r.counts,
	}
	t.Cleanup(func() { assert.Zero(t, r.options.Budget.Used(), "budget still held") })
	return r
}

// bothWays runs a test once polling and once with fan-out. fetch is the call or event that brings records.
func bothWays(t *testing.T, shards int, test func(t *testing.T, r *rig, fetch fake.Op), tune ...func(*fake.Options)) {
	t.Parallel()
	for name, fetch := range map[string]fake.Op{"polling": fake.GetRecords, "fan-out": fake.SubscriptionEvent} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, shards, tune...)
			if fetch == fake.SubscriptionEvent {
				r.options.Consumer = "kinespan"
			}
			test(t, r, fetch)
		})
	}
}

func stockHTTP(o *kinesis.Options) { o.HTTPClient = awshttp.NewBuildableClient() }

func (r *rig) tryOpen() (*Stream, error) {
	s, err := open(r.t.Context(), r.Client(stockHTTP), r.options, r.timing)
	if err == nil {
		r.t.Cleanup(s.Close)
	}
	return s, err
}

func (r *rig) open() *Stream {
	s, err := r.tryOpen()
	require.NoError(r.t, err)
	return s
}

// put adds n numbered records to a shard and returns their data.
func (r *rig) put(shard string, n int) (data []string) {
	for range n {
		r.sent++
		data = append(data, fmt.Sprintf("record %d", r.sent))
		_, err := r.stream.PutOn(shard, "key", []byte(data[len(data)-1]))
		require.NoError(r.t, err)
	}
	return data
}

func (r *rig) close(shard string) {
	_, _, err := r.stream.Split(shard)
	require.NoError(r.t, err)
}

// awaitCalls waits for n more calls.
func (r *rig) awaitCalls(op fake.Op, shard string, n int) {
	n += r.Count(op, shard)
	await(r.t, func() bool { return r.Count(op, shard) >= n })
}

func await(t testing.TB, condition func() bool) {
	t.Helper()
	require.Eventually(t, condition, patience, 2*ms)
}

type counts struct{ records, bytes, throttled, retried, misrouted atomic.Int64 }

func (c *counts) Read(records, bytes int) { c.records.Add(int64(records)); c.bytes.Add(int64(bytes)) }
func (c *counts) Throttled()              { c.throttled.Add(1) }
func (c *counts) Retried()                { c.retried.Add(1) }
func (c *counts) Misrouted(n int)         { c.misrouted.Add(int64(n)) }

// funcSink is a sink whose missing methods do nothing.
type funcSink struct {
	ready func(context.Context) error
	page  func(context.Context, Page) error
}

func (s funcSink) Ready(ctx context.Context) (int, error) {
	if s.ready == nil {
		return 0, nil
	}
	return 0, s.ready(ctx)
}

func (s funcSink) Page(ctx context.Context, p Page) error {
	if s.page == nil {
		return nil
	}
	return s.page(ctx, p)
}

func blockUntil(ctx context.Context, open <-chan struct{}) error {
	select {
	case <-open:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// reading is a Read in the background, and a copy of all that it has handed over.
type reading struct {
	funcSink
	t    testing.TB
	stop context.CancelFunc
	done chan struct{}
	err  error

	mu    sync.Mutex
	pages []Page
}

func startReading(t testing.TB, s *Stream, shard string, from Start, hooks ...funcSink) *reading {
	ctx, stop := context.WithCancel(context.Background())
	r := &reading{t: t, stop: stop, done: make(chan struct{})}
	if len(hooks) > 0 {
		r.funcSink = hooks[0]
	}
	go func() {
		defer close(r.done)
		r.err = s.Read(ctx, shard, from, r)
	}()
	t.Cleanup(func() {
		stop()
		<-r.done
	})
	return r
}

func (r *reading) Page(ctx context.Context, p Page) error {
	if err := r.funcSink.Page(ctx, p); err != nil {
		return err
	}
	p.Records = slices.Clone(p.Records)
	for i := range p.Records {
		rec := &p.Records[i]
		rec.Sequence, rec.PartitionKey, rec.Data = slices.Clone(rec.Sequence), slices.Clone(rec.PartitionKey), slices.Clone(rec.Data)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.pages = append(r.pages, p)
	return nil
}

func (r *reading) seen() []Page {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.pages)
}

func (r *reading) records() (records []record.Record) {
	for _, p := range r.seen() {
		records = append(records, p.Records...)
	}
	return records
}

func (r *reading) data() (data []string) {
	for _, rec := range r.records() {
		data = append(data, string(rec.Data))
	}
	return data
}

func (r *reading) caughtUp() (latest time.Time) {
	for _, p := range r.seen() {
		if p.CaughtUp.After(latest) {
			latest = p.CaughtUp
		}
	}
	return latest
}

// expect waits until as many records have come as are wanted, and compares them.
func (r *reading) expect(want []string) {
	r.t.Helper()
	await(r.t, func() bool {
		select {
		case <-r.done:
			return true
		default:
			return len(r.records()) >= len(want)
		}
	})
	require.Equal(r.t, want, r.data())
}

func (r *reading) wait() error {
	r.t.Helper()
	select {
	case <-r.done:
	case <-time.After(patience):
		r.t.Fatal("the read has not ended")
	}
	return r.err
}

// expectEnd waits for the shard's end, by which exactly the wanted records must have come.
func (r *reading) expectEnd(want []string) {
	r.t.Helper()
	require.NoError(r.t, r.wait())
	require.Equal(r.t, want, r.data())
}
