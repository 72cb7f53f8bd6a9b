package reader

import (
	"bytes"
	"context"
	"regexp"
	"runtime"
	"sync/atomic"
	"testing"
	"testing/iotest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	"pgregory.net/rapid"

	"github.com/kinespan/kinespan/internal/budget"
	fake "github.com/kinespan/kinespan/internal/fakekinesis"
)

func TestBuffersLentAndIdleStayWithinTheBudget(t *testing.T) {
	const size = 1 << 20
	rapid.Check(t, func(t *rapid.T) {
		b := newBuffers(budget.New(size))
		var loans []loan
		for range 60 {
			n := rapid.IntRange(smallReply+1, size/3).Draw(t, "bytes")
			for len(loans) > 0 && (b.budget.Used()+2*int64(n) > size || rapid.Bool().Draw(t, "release")) {
				b.release(loans[0])
				loans = loans[1:]
			}
			l, err := b.borrow(t.Context(), n)
			require.NoError(t, err)
			require.Len(t, l.bytes, n)
			loans = append(loans, l)

			held := 0
			for _, l := range loans {
				held += cap(l.bytes)
			}
			require.EqualValues(t, held, b.budget.Used())
			for _, buffer := range b.idle {
				held += cap(buffer)
			}
			require.LessOrEqual(t, held, size)
		}
	})
}

func TestRepliesOfUnknownLengthAllGetThroughASmallBudget(t *testing.T) {
	b := newBuffers(budget.New(200 << 10))
	var readers errgroup.Group
	for _, n := range []int{0, 10, smallReply, smallReply + 1, 64 << 10, 64<<10 + 1, 300 << 10, 1 << 20, 1 << 20, 1 << 20} {
		readers.Go(func() error {
			want := bytes.Repeat([]byte("0123456"), n/7+1)[:n]
			l, err := b.readAll(t.Context(), iotest.HalfReader(bytes.NewReader(want)), -1, 0)
			defer b.release(l)
			assert.True(t, bytes.Equal(want, l.bytes), "%d bytes", n)
			return err
		})
	}
	require.NoError(t, readers.Wait())
	assert.Zero(t, b.budget.Used())
	_, err := b.readAll(t.Context(), nil, 1<<40, 0)
	assert.ErrorIs(t, err, errTooLarge)
}

func TestABlockedSinkHoldsOnlyTheBudgetAndIdleShardsGoOn(t *testing.T) {
	const busy, records, size = 12, 10, 1 << 20
	bothWays(t, busy+1, func(t *testing.T, r *rig, _ fake.Op) {
		r.options.Budget = budget.New(size)
		s, unblocked := r.open(), make(chan struct{})
		var inHand, delivered atomic.Int64
		for i := 1; i <= busy; i++ {
			require.NoError(t, r.stream.Generate(fake.ShardID(i), "key", records, func(dst []byte, _ int) []byte {
				return append(dst, make([]byte, 30<<10)...)
			}))
			startReading(t, s, fake.ShardID(i), Start{}, funcSink{page: func(ctx context.Context, p Page) error {
				defer delivered.Add(int64(len(p.Records)))
				inHand.Add(int64(len(p.Records)))
				return blockUntil(ctx, unblocked)
			}})
		}
		await(t, r.options.Budget.Exhausted)
		idle := startReading(t, s, shard0, Start{})
		await(t, func() bool { return len(idle.seen()) >= 3 })
		assert.LessOrEqual(t, inHand.Load(), int64(2*records))
		assert.LessOrEqual(t, r.options.Budget.Used(), int64(size))
		close(unblocked)
		await(t, func() bool { return delivered.Load() == busy*records && r.options.Budget.Used() == 0 })
	})
}

func TestWaitingForBudgetIsNoStall(t *testing.T) {
	bothWays(t, 1, func(t *testing.T, r *rig, _ fake.Op) {
		r.timing.call, r.timing.stall = 1000*ms, 1000*ms
		want := r.put(shard0, 2000)
		require.NoError(t, r.options.Budget.Acquire(t.Context(), defaultBudget))
		read := startReading(t, r.open(), shard0, Start{})
		await(t, r.options.Budget.Exhausted)
		<-time.After(1200 * ms)
		retried := r.counts.retried.Load()
		r.options.Budget.Release(defaultBudget)
		read.expect(want)
		assert.Equal(t, retried, r.counts.retried.Load())
	})
}

// Pages that came together can then share one look at the schema.
func TestAPageIsDatedBeforeItWaitsForItsTurn(t *testing.T) {
	r := newRig(t, 1)
	want := r.put(shard0, 200)
	s := r.open()
	var taken []*reply
	for range cap(s.replies) {
		taken = append(taken, <-s.replies)
	}
	read := startReading(t, s, shard0, Start{})
	await(t, func() bool {
		stacks := make([]byte, 1<<20)
		return waitsForReply.Match(stacks[:runtime.Stack(stacks, true)])
	})
	freed := time.Now()
	for _, reply := range taken {
		reply.release()
	}
	read.expect(want)
	assert.WithinRange(t, read.seen()[0].Received, freed.Add(-patience), freed)
}

var waitsForReply = regexp.MustCompile(`\[select\]:\n\S+\(\*Stream\)\.decode\(`)
