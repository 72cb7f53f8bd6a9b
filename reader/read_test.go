package reader

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/kinesis"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	fake "github.com/kinespan/kinespan/internal/fakekinesis"
	"github.com/kinespan/kinespan/internal/kpl"
)

func TestEachStartReadsFromItsPlace(t *testing.T) {
	bothWays(t, 1, func(t *testing.T, r *rig, _ fake.Op) {
		var put []fake.Record
		for i, data := range []string{"a", "b", "c"} {
			rec, err := r.stream.PutAt(shard0, "key "+data, []byte(data), time.Now().Add(time.Duration(i-3)*time.Minute))
			require.NoError(t, err)
			put = append(put, rec)
		}
		r.close(shard0)
		s := r.open()
		startReading(t, s, shard0, Start{Sequence: put[1].SequenceNumber}).expectEnd([]string{"c"})
		startReading(t, s, shard0, Start{Sequence: put[1].SequenceNumber, Inclusive: true}).expectEnd([]string{"b", "c"})
		startReading(t, s, shard0, Start{At: put[1].Arrival}).expectEnd([]string{"b", "c"})
		all := startReading(t, s, shard0, Start{})
		all.expectEnd([]string{"a", "b", "c"})
		for i, got := range all.records() {
			assert.Equal(t, put[i].SequenceNumber, string(got.Sequence))
			assert.Equal(t, put[i].PartitionKey, string(got.PartitionKey))
			assert.Equal(t, put[i].Arrival.UnixMilli(), got.Arrival.UnixMilli())
		}
		assert.EqualValues(t, 8, r.counts.records.Load())
		assert.EqualValues(t, 8, r.counts.bytes.Load())
	})
}

func TestAShardThatEndsWithoutNamingChildrenIsReadInFull(t *testing.T) {
	bothWays(t, 1, func(t *testing.T, r *rig, _ fake.Op) {
		s := r.open()
		want := r.put(shard0, 5)
		r.close(shard0)
		startReading(t, s, shard0, Start{}).expectEnd(want)
	}, func(o *fake.Options) { o.NoChildShards = true })
}

func TestFaultsLeaveNoGapAndNoDuplicate(t *testing.T) {
	bothWays(t, 1, func(t *testing.T, r *rig, fetch fake.Op) {
		r.timing.stall, r.timing.silence = 300*ms, 300*ms
		faults := []fake.Fault{
			{Error: fake.InternalFailure}, {Error: fake.ThroughputExceeded}, {Error: fake.KMSThrottling},
			{Error: fake.ExpiredIterator}, {Error: fake.ServiceUnavailable}, {Error: fake.KMSDisabled},
			{Body: fake.EmptyBody}, {Body: fake.CutBody}, {Body: fake.StallBody},
			{Body: fake.CutBody, Gzip: true}, {Body: fake.StallBody, Gzip: true}, {Gzip: true, MaxRecords: 3}, {EmptyPage: true},
		}
		want := r.put(shard0, 100)
		r.close(shard0) // so that a broken reply taken for the end would lose records
		calls := 0
		r.Intercept(func(c fake.Call) *fake.Fault {
			if c.Op != fetch {
				return nil
			}
			if calls++; calls%2 == 0 && calls/2 <= len(faults) {
				return &faults[calls/2-1]
			}
			return &fake.Fault{MaxRecords: 3}
		})
		startReading(t, r.open(), shard0, Start{}).expectEnd(want)
		assert.EqualValues(t, 2, r.counts.throttled.Load())
		assert.GreaterOrEqual(t, r.counts.retried.Load(), int64(8))
		assert.Equal(t, 1, r.logs.FilterMessageSnippet("retrying").Len(), "the log is throttled")
	})
}

func TestEmptyBodiesNeverEndAClosedShard(t *testing.T) {
	bothWays(t, 1, func(t *testing.T, r *rig, fetch fake.Op) {
		want := r.put(shard0, 5)
		r.close(shard0)
		r.Inject(fetch, "", 5, fake.Fault{Body: fake.EmptyBody})
		startReading(t, r.open(), shard0, Start{}).expectEnd(want)
	})
}

// deadEnds answers the next so many polls as if the shard had ended without children.
type deadEnds struct {
	kinesis.HTTPClient
	left int
}

func (d *deadEnds) Do(r *http.Request) (*http.Response, error) {
	if d.left > 0 && strings.HasSuffix(r.Header.Get("X-Amz-Target"), ".GetRecords") {
		d.left--
		return canned(`{"Records":[],"MillisBehindLatest":0}`).Do(r)
	}
	return d.HTTPClient.Do(r)
}

func TestAMissingIteratorAloneEndsNoShard(t *testing.T) {
	t.Parallel()
	r := newRig(t, 2)
	onOpen, onClosed := r.put(shard0, 3), r.put(shard1, 3)
	r.close(shard1)
	withDeadEnds := func(n int) *Stream {
		s := r.open()
		s.transports.calls = &deadEnds{s.transports.calls, n}
		return s
	}
	read := startReading(t, withDeadEnds(5), shard0, Start{})
	read.expect(onOpen)
	assert.Zero(t, read.seen()[0].CaughtUp)
	startReading(t, withDeadEnds(1), shard1, Start{}).expectEnd(onClosed)
}

func TestEmptyPagesBeforeDataAreNotCaughtUp(t *testing.T) {
	bothWays(t, 1, func(t *testing.T, r *rig, fetch fake.Op) {
		want := r.put(shard0, 1)
		r.Inject(fetch, "", 50, fake.Fault{EmptyPage: true})
		read := startReading(t, r.open(), shard0, Start{})
		read.expect(want)
		for _, page := range read.seen()[:50] {
			assert.Positive(t, page.Lag)
			assert.Zero(t, page.CaughtUp)
		}
		assert.Zero(t, read.seen()[50].CaughtUp, "a page with records")
		assert.LessOrEqual(t, r.Count(fake.GetShardIterator, ""), 1)
	})
}

func TestACallThatIsNeverAnsweredIsMadeAgain(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1)
	r.timing.call = 300 * ms
	for _, op := range []fake.Op{fake.DescribeStreamSummary, fake.ListShards, fake.GetShardIterator, fake.GetRecords} {
		r.Inject(op, "", 1, fake.Fault{Hold: make(chan struct{})})
	}
	startReading(t, r.open(), shard0, Start{}).expect(r.put(shard0, 3))
}

func TestCaughtUpFollowsTheListingsAndStopsAtTheShardsEnd(t *testing.T) {
	bothWays(t, 1, func(t *testing.T, r *rig, _ fake.Op) {
		s := r.open()
		opened := time.Now()
		read := startReading(t, s, shard0, Start{})
		await(t, func() bool { return len(read.seen()) >= 4 })
		assert.WithinRange(t, read.caughtUp(), r.stream.Created(), opened)

		later := time.Now()
		await(t, func() bool {
			_, err := s.Shards(t.Context())
			return err == nil && read.caughtUp().After(later)
		})
		r.close(shard0)
		closed := time.Now()
		_, err := s.Shards(t.Context())
		require.NoError(t, err)
		read.expectEnd(nil)
		assert.True(t, read.caughtUp().Before(closed))
	}, func(o *fake.Options) { o.SubscriptionLifetime = time.Second })
}

func TestAnIteratorThatExpiresBehindAFullSinkLosesNothing(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1)
	turns := make(chan struct{}, 1)
	turns <- struct{}{}
	read := startReading(t, r.open(), shard0, Start{At: time.Now().Add(-ms)},
		funcSink{ready: func(ctx context.Context) error { return blockUntil(ctx, turns) }})
	await(t, func() bool { return len(read.seen()) == 1 })

	// First with no record read yet, then in the middle of the shard.
	var want []string
	for range 2 {
		want = append(want, r.put(shard0, 10)...)
		r.Advance(6 * time.Minute)
		turns <- struct{}{}
		turns <- struct{}{}
		read.expect(want)
	}
	assert.Equal(t, 5, r.Count(fake.GetRecords, ""), "a full sink is not polled")
	assert.Equal(t, 3, r.Count(fake.GetShardIterator, ""))
}

func TestAStartInTheServersFutureWaitsForIt(t *testing.T) {
	bothWays(t, 1, func(t *testing.T, r *rig, _ fake.Op) {
		r.SetClockOffset(-time.Hour)
		read := startReading(t, r.open(), shard0, Start{At: time.Now().Add(-ms)})
		await(t, func() bool { return r.counts.retried.Load() >= 2 })
		r.SetClockOffset(0)
		read.expect(r.put(shard0, 2))
	})
}

func TestAThrottledShardBacksOffWhileOthersFlow(t *testing.T) {
	t.Parallel()
	r := newRig(t, 2)
	r.timing.backoff, r.timing.maxBackoff = 20*ms, 40*ms
	r.options.RateLimiter, r.options.RateLimitPolicy = nil, "none"
	lift := r.Inject(fake.GetRecords, shard0, fake.Always, fake.Fault{Error: fake.ThroughputExceeded})
	s := r.open()
	want := r.put(shard0, 5)
	slow, other := startReading(t, s, shard0, Start{}), startReading(t, s, shard1, Start{})
	other.expect(r.put(shard1, 5))
	other.stop()
	r.awaitCalls(fake.GetRecords, shard0, 15)

	calls := r.Calls(fake.GetRecords, shard0)
	for i := 1; i < len(calls); i++ {
		assert.GreaterOrEqual(t, calls[i].Time.Sub(calls[i-1].Time), 10*ms)
	}
	assert.LessOrEqual(t, r.Connections(), 4)
	assert.NoError(t, s.Trouble())
	lift()
	slow.expect(want)
}

func TestTheDefaultsAreNeverThrottled(t *testing.T) {
	t.Parallel()
	r := newRig(t, 2, func(o *fake.Options) { o.NoReadQuotas = false })
	r.timing, r.options.RateLimiter, r.options.RequestRecordsLimit = defaultTiming, nil, 5
	small := r.put(shard0, 70)
	require.NoError(t, r.stream.Generate(shard1, "key", 11, func(dst []byte, _ int) []byte {
		return append(dst, make([]byte, 500<<10)...)
	}))
	s := r.open()
	calls, bytes := startReading(t, s, shard0, Start{}), startReading(t, s, shard1, Start{})
	calls.expect(small)
	await(t, func() bool { return len(bytes.records()) == 11 })
	assert.Zero(t, r.Throttled())
}

func TestLostAccessShowsAsTroubleAndNeverAsCaughtUp(t *testing.T) {
	bothWays(t, 1, func(t *testing.T, r *rig, fetch fake.Op) {
		s := r.open()
		restore := r.Inject(fetch, "", fake.Always, fake.Fault{Error: fake.KMSAccessDenied})
		read := startReading(t, s, shard0, Start{})
		want := r.put(shard0, 3)
		await(t, func() bool { return s.Trouble() != nil })
		assert.ErrorContains(t, s.Trouble(), "kms:Decrypt")
		assert.Empty(t, read.seen())
		restore()
		read.expect(want)
		assert.NoError(t, s.Trouble())
	})
}

func TestAccessThatStaysLostIsFatal(t *testing.T) {
	bothWays(t, 1, func(t *testing.T, r *rig, fetch fake.Op) {
		r.timing.denied = 100 * ms
		r.Inject(fetch, "", fake.Always, fake.Fault{Error: fake.AccessDenied})
		s := r.open()
		assert.ErrorContains(t, startReading(t, s, shard0, Start{}).wait(), "allow kinesis:")
		assert.Greater(t, r.Count(fetch, ""), 1)
		assert.NoError(t, s.Trouble())
	})
}

func TestADeletedOrRecreatedStreamEndsTheRead(t *testing.T) {
	bothWays(t, 1, func(t *testing.T, r *rig, _ fake.Op) {
		s := r.open()
		read := startReading(t, s, shard0, Start{})
		want := r.put(shard0, 2)
		read.expect(want)
		r.Advance(time.Second)
		r.stream = r.CreateStream("orders", 1)
		r.put(shard0, 2)
		require.ErrorIs(t, read.wait(), ErrStreamRecreated)
		assert.Equal(t, want, read.data())

		for _, from := range []Start{{}, {At: time.Now().Add(-time.Hour)}, {Sequence: string(read.records()[0].Sequence)}} {
			again := startReading(t, s, shard0, from)
			require.ErrorIs(t, again.wait(), ErrStreamRecreated)
			assert.Empty(t, again.seen())
		}
		r.DeleteStream("orders")
		require.ErrorIs(t, startReading(t, s, shard0, Start{}).wait(), ErrStreamGone)
	})
}

func TestAPositionFromAnotherStreamIsRefusedWithTheWayOut(t *testing.T) {
	bothWays(t, 1, func(t *testing.T, r *rig, _ fake.Op) {
		foreign := r.CreateStream("other", 1).Put("key", []byte("x"))
		assert.ErrorContains(t, startReading(t, r.open(), shard0, Start{Sequence: foreign.SequenceNumber}).wait(), "kinespan reset")
	})
}

func TestAnExpiredShardIsReported(t *testing.T) {
	bothWays(t, 1, func(t *testing.T, r *rig, _ fake.Op) {
		r.put(shard0, 1)
		r.close(shard0)
		s := r.open()
		r.stream.Trim(time.Now().Add(time.Minute))
		assert.ErrorIs(t, startReading(t, s, shard0, Start{}).wait(), ErrShardGone)
	})
}

func TestTheSinksErrorAndTheContextsEndTheRead(t *testing.T) {
	bothWays(t, 1, func(t *testing.T, r *rig, _ fake.Op) {
		s, full := r.open(), errors.New("full")
		for _, sink := range []funcSink{
			{ready: func(context.Context) error { return full }},
			{page: func(context.Context, Page) error { return full }},
		} {
			assert.Same(t, full, s.Read(t.Context(), shard0, Start{}, sink))
		}
		read := startReading(t, s, shard0, Start{})
		read.expect(r.put(shard0, 1))
		read.stop()
		assert.Equal(t, context.Canceled, read.wait())
	})
}

func TestAggregatesComeWholeAndMisroutedMembersAreCounted(t *testing.T) {
	bothWays(t, 2, func(t *testing.T, r *rig, _ fake.Op) {
		own := r.stream.Shards()[0]
		want, misrouted := r.put(shard0, 2), 0
		var aggregate kpl.Aggregator
		for range 5 {
			aggregate.Reset()
			for i := range 900 {
				member := kpl.Record{PartitionKey: fmt.Sprint("key", i/2%50)}
				member.Data = fmt.Appendf(nil, "%s/%d", member.PartitionKey, len(want))
				if i%7 == 0 {
					member.ExplicitHashKey = "1"
				} else if !kpl.HashPartitionKey(member.PartitionKey).Within(own.FirstHashKey, own.LastHashKey) {
					misrouted++
				}
				aggregate.Add(member)
				want = append(want, string(member.Data))
			}
			_, err := r.stream.PutOn(shard0, "key", aggregate.Bytes())
			require.NoError(t, err)
		}
		damaged := aggregate.Bytes()[:100]
		_, err := r.stream.PutOn(shard0, "key", damaged)
		require.NoError(t, err)
		r.close(shard0)

		read := startReading(t, r.open(), shard0, Start{})
		read.expectEnd(append(want, string(damaged)))
		assert.EqualValues(t, misrouted, r.counts.misrouted.Load())
		assert.EqualValues(t, len(want)+1, r.counts.records.Load())
		require.Len(t, read.seen(), 2)
		assert.Len(t, read.seen()[0].Records, 2+3*900)
		records := read.records()
		for i, rec := range records[2 : len(records)-1] {
			require.Equal(t, i%900 != 899, rec.More)
			require.Equal(t, rec.More, string(rec.Sequence) == string(records[i+3].Sequence))
			require.True(t, strings.HasPrefix(string(rec.Data), string(rec.PartitionKey)+"/"))
		}
	})
}
