package reader

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/kinesis"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	fake "github.com/kinespan/kinespan/internal/fakekinesis"
)

func newFanOutRig(t *testing.T, tune ...func(*fake.Options)) *rig {
	t.Parallel()
	r := newRig(t, 1, tune...)
	r.options.Consumer = "kinespan"
	return r
}

func TestWorkersThatRegisterAtOnceShareOneConsumer(t *testing.T) {
	r := newFanOutRig(t)
	s := r.open()
	_, err := s.Consumer(t.Context())
	require.ErrorIs(t, err, ErrNoConsumer)
	assert.Zero(t, r.Count(fake.RegisterStreamConsumer, ""))

	together := make(chan struct{})
	r.Inject(fake.RegisterStreamConsumer, "", fake.Always, fake.Fault{Hold: together})
	var workers errgroup.Group
	for range 4 {
		worker := r.open()
		workers.Go(func() error { return worker.Register(t.Context()) })
	}
	await(t, func() bool { return r.Count(fake.RegisterStreamConsumer, "") == 4 })
	close(together)
	require.NoError(t, workers.Wait())
	consumer, err := s.Consumer(t.Context())
	require.NoError(t, err)
	assert.True(t, consumer.Active)

	r.options.Consumer = consumer.ARN
	startReading(t, r.open(), shard0, Start{}).expect(r.put(shard0, 2))

	r.options.Stream = r.CreateStream("other", 1).Name()
	require.ErrorContains(t, r.open().Register(t.Context()), "KINESIS_CONSUMER belongs to")
	r.options.Consumer = consumer.ARN + "0"
	require.ErrorIs(t, r.open().Register(t.Context()), ErrNoConsumer)
}

func TestRegistrationWithoutPermissionFailsAtOnce(t *testing.T) {
	r := newFanOutRig(t)
	r.Inject(fake.RegisterStreamConsumer, "", fake.Always, fake.Fault{Error: fake.AccessDenied})
	require.ErrorContains(t, r.open().Register(t.Context()), "allow kinesis:")
	assert.Equal(t, 1, r.Count(fake.RegisterStreamConsumer, ""))
}

func TestAConsumerThatIsRemovedIsRegisteredAgain(t *testing.T) {
	r := newFanOutRig(t, func(o *fake.Options) { o.SubscriptionLifetime = 50 * ms })
	s := r.open()
	read, want := startReading(t, s, shard0, Start{}), r.put(shard0, 2)
	read.expect(want)
	consumer, err := s.Consumer(t.Context())
	require.NoError(t, err)
	_, err = r.Client().DeregisterStreamConsumer(t.Context(), &kinesis.DeregisterStreamConsumerInput{ConsumerARN: &consumer.ARN})
	require.NoError(t, err)
	await(t, func() bool { return r.Count(fake.RegisterStreamConsumer, "") == 2 })
	read.expect(append(want, r.put(shard0, 2)...))
}

func TestRenewalsAndASplitLeaveNoGapAndNoDuplicate(t *testing.T) {
	r := newFanOutRig(t, func(o *fake.Options) { o.SubscriptionLifetime = 30 * ms })
	s := r.open()
	parent := startReading(t, s, shard0, Start{})
	var want []string
	for range 5 {
		want = append(want, r.put(shard0, 3)...)
		r.awaitCalls(fake.SubscribeToShard, shard0, 1)
	}
	r.close(shard0)
	after := r.put(shard1, 3)
	parent.expectEnd(want)
	startReading(t, s, shard1, Start{}).expect(after)
}

func TestAHandoverWaitsOutTheOldSubscription(t *testing.T) {
	r := newFanOutRig(t, func(o *fake.Options) { o.SubscribeCooldown = time.Hour })
	old := startReading(t, r.open(), shard0, Start{})
	old.expect(r.put(shard0, 2))
	old.stop()
	await(t, func() bool { return r.Subscriptions() == 0 })

	s := r.open()
	successor := startReading(t, s, shard0, Start{Sequence: string(old.records()[1].Sequence)})
	r.awaitCalls(fake.SubscribeToShard, shard0, 5)
	assert.NoError(t, s.Trouble())
	r.Advance(time.Hour)
	successor.expect(r.put(shard0, 2))
}

func TestEventsThatSatInBuffersClaimNoLaterTime(t *testing.T) {
	r := newFanOutRig(t, func(o *fake.Options) { o.IdleEventInterval = 30 * ms })
	s, drained := r.open(), make(chan struct{})
	var calls atomic.Int32
	read := startReading(t, s, shard0, Start{}, funcSink{ready: func(ctx context.Context) error {
		if calls.Add(1) == 1 {
			return nil
		}
		return blockUntil(ctx, drained)
	}})
	r.awaitCalls(fake.SubscriptionEvent, shard0, 6)
	want, arrived := r.put(shard0, 1), time.Now()
	_, err := s.Shards(t.Context())
	require.NoError(t, err)
	close(drained)
	read.expect(want)
	for _, page := range read.seen() {
		if len(page.Records) > 0 {
			break
		}
		assert.WithinRange(t, page.CaughtUp, r.stream.Created(), arrived)
	}
}

func TestFreshnessTakesTwoLongWaitsInARow(t *testing.T) {
	at := func(seconds int64) time.Time { return time.Unix(seconds, 0) }
	f := newFreshness(at(0), 70*ms)
	for i, step := range []struct {
		wait  time.Duration
		since int64
	}{{5 * time.Second, 0}, {5 * time.Second, 2}, {0, 2}, {70 * ms, 2}, {time.Second, 2}, {0, 2}, {time.Second, 2}, {time.Second, 8}} {
		f.waited(at(int64(i+1)), step.wait)
		assert.Equal(t, at(step.since), f.since, "wait %d", i+1)
	}
}
