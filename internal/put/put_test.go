package put

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/kinesis/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kinespan/kinespan/internal/fakekinesis"
	"github.com/kinespan/kinespan/internal/rig"
)

func bothWays(t *testing.T, shards int, test func(*testing.T, *fixture)) {
	t.Parallel()
	for name, aggregate := range map[string]bool{"plain": false, "aggregated": true} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, shards)
			f.Aggregation.Enabled, f.Aggregation.MaxBytes = aggregate, 2000
			test(t, f)
		})
	}
}

func TestEachKeyKeepsItsOrderThroughFailedEntriesAndCalls(t *testing.T) {
	bothWays(t, 3, func(t *testing.T, f *fixture) {
		dice, calls := rand.New(rand.NewPCG(1, 2)), 0
		f.server.Intercept(func(c fakekinesis.Call) *fakekinesis.Fault {
			if c.Op != fakekinesis.PutRecords {
				return nil
			}
			if calls++; calls%7 == 1 {
				return &fakekinesis.Fault{Error: fakekinesis.KMSThrottling}
			}
			unlucky := dice.IntN(9)
			return &fakekinesis.Fault{
				Delay: time.Duration(dice.IntN(20)) * time.Millisecond,
				FailEntry: func(i int, _ string) fakekinesis.Code {
					return map[int]fakekinesis.Code{0: fakekinesis.InternalFailure, 4: fakekinesis.ThroughputExceeded}[(i+unlucky)%9]
				},
			}
		})
		input, want := events(4000, 1300)
		require.NoError(t, f.put(input))
		assert.Equal(t, want, f.byKey())
		assert.Contains(t, f.said.String(), "Records sent: 4,000.")
		assert.NotContains(t, f.said.String(), "twice")
	})
}

func TestCallsStayWithinTheLimitsOfKinesis(t *testing.T) {
	bothWays(t, 1, func(t *testing.T, f *fixture) {
		input, _ := events(1200, 1200)
		for i := range 12 {
			input += fmt.Sprintf(`{"id":%d,"text":%q}`+"\n", i, strings.Repeat("x", 1<<20-100))
		}
		require.NoError(t, f.put(input)) // the server refuses a call that is over a limit
		assert.Len(t, f.records(), 1212)
		assert.Less(t, f.server.Count(fakekinesis.PutRecords, ""), 100)
	})
}

func TestWithoutAKeyTheWholeInputKeepsItsOrder(t *testing.T) {
	bothWays(t, 4, func(t *testing.T, f *fixture) {
		f.PartitionKey = ""
		input, _ := events(1001, 50)
		require.NoError(t, f.put(input))
		assert.Equal(t, map[string][]string{defaultKey: strings.Fields(input)}, f.byKey())
		assert.Equal(t, !f.Aggregation.Enabled, strings.Contains(f.said.String(), "For speed, give a key"))
	})
}

func TestExplicitHashKeyPicksTheShard(t *testing.T) {
	bothWays(t, 2, func(t *testing.T, f *fixture) {
		const largest = "340282366920938463463374607431768211455"
		f.PartitionKey, f.ExplicitHashKey = `"all"`, "data.hash"
		require.NoError(t, f.put(`{"hash":`+largest+"}\n"+`{"hash":"007"}`))
		f.PartitionKey, f.ExplicitHashKey = "", largest
		require.NoError(t, f.put(`{}`))
		assert.Len(t, f.stream.Records(fakekinesis.ShardID(1)), 2)
		assert.Equal(t, map[string][]string{"all": {`{"hash":"007"}`, `{"hash":` + largest + "}"}, largest: {"{}"}}, f.byKey())
	})
}

func TestAggregatesFollowASplitAndKeysStayInOneChild(t *testing.T) {
	f := newFixture(t, 1)
	f.Aggregation.Enabled, f.Aggregation.RefreshInterval = true, 0
	in, pipe := io.Pipe()
	done := make(chan error)
	go func() { done <- f.run(t.Context(), in) }()
	feed := func(input string) {
		want := len(f.records()) + strings.Count(input, "\n")
		_, err := io.WriteString(pipe, input)
		require.NoError(t, err)
		rig.Until(t, "the lines are stored while the pipe stays open", func() bool { return len(f.records()) == want })
	}
	few, _ := events(20, 20)
	feed(few)
	low, high, err := f.stream.Split(fakekinesis.ShardID(0))
	require.NoError(t, err)
	listings := f.server.Count(fakekinesis.ListShards, "")
	feed(few)
	rig.Until(t, "the shards are listed again", func() bool { return f.server.Count(fakekinesis.ListShards, "") > listings })
	many, _ := events(200, 200)
	feed(many)
	pipe.Close()
	require.NoError(t, <-done)

	require.NotEmpty(t, f.stream.Records(high))
	children := map[string]string{}
	for _, shard := range []string{low, high} {
		for _, r := range f.stream.Records(shard) {
			for _, m := range membersOf(types.PutRecordsRequestEntry{PartitionKey: &r.PartitionKey, Data: r.Data}) {
				require.Contains(t, []string{"", shard}, children[m.PartitionKey], m.PartitionKey)
				children[m.PartitionKey] = shard
			}
		}
	}
}

func TestShardsAreListedAtTheInterval(t *testing.T) {
	f := newFixture(t, 1)
	f.Aggregation.RefreshInterval = time.Millisecond
	require.NoError(t, f.run(t.Context(), readerFunc(func([]byte) (int, error) {
		for f.server.Count(fakekinesis.ListShards, "") < 5 {
			time.Sleep(tick)
		}
		return 0, io.EOF
	})))
	assert.Contains(t, f.said.String(), "Records sent: 0.")
}

func TestALostReplyIsRetriedAndOwnedUpTo(t *testing.T) {
	for _, body := range []fakekinesis.BodyFault{fakekinesis.CutBody, fakekinesis.EmptyBody} {
		t.Run(fmt.Sprint(body), func(t *testing.T) {
			f := newFixture(t, 1)
			f.server.Inject(fakekinesis.PutRecords, "", 1, fakekinesis.Fault{Body: body})
			input, _ := events(2, 1)
			require.NoError(t, f.put(input))
			lines := strings.Fields(input)
			assert.Equal(t, []string{lines[0], lines[0], lines[1]}, f.byKey()["k0"])
			assert.Contains(t, f.said.String(), "(1), some may be in the stream twice")
		})
	}
}

var resumeFlag = regexp.MustCompile(`--resume-from=(\S+)`)

func TestResumingAfterARefusalSendsTheRest(t *testing.T) {
	f := newFixture(t, 2)
	input, want := events(10, 1)
	lines := strings.SplitAfter(input, "\n")
	f.Files = []string{writeFile(t, "a", strings.Join(lines[:4], "")), writeFile(t, "b.gz", gzipped("\n"+strings.Join(lines[4:], "")))}
	allow := f.server.Intercept(func(fakekinesis.Call) *fakekinesis.Fault {
		if len(f.records()) == 6 {
			return &fakekinesis.Fault{Error: fakekinesis.AccessDenied}
		}
		return nil
	})
	err := f.put("")
	require.ErrorContains(t, err, "allow kinesis:PutRecords")
	f.ResumeFrom = resumeFlag.FindStringSubmatch(err.Error())[1]
	assert.Equal(t, f.Files[1]+":4", f.ResumeFrom)
	allow()
	require.NoError(t, f.put(""))
	assert.Equal(t, want, f.byKey())
}

func TestGivingUpSaysWhatResumingWouldRepeat(t *testing.T) {
	f := newFixture(t, 1)
	f.RetryFor = 200 * time.Millisecond
	f.server.Inject(fakekinesis.PutRecords, "", fakekinesis.Always, fakekinesis.Fault{
		FailEntry: func(_ int, key string) fakekinesis.Code {
			return map[string]fakekinesis.Code{"k2": fakekinesis.InternalFailure}[key]
		},
	})
	input, _ := events(5, 5)
	err := f.put(input)
	require.ErrorContains(t, err, "nothing was stored for 200ms (--retry-for): InternalFailure")
	require.ErrorContains(t, err, "--resume-from=3\nUp to 2 of the later lines")
}

func TestAHotKeyDoesNotFillMemory(t *testing.T) {
	f := newFixture(t, 1)
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	line := `{"id":1,"text":"` + strings.Repeat("x", 10_000) + "\"}\n"
	var read atomic.Int64
	endless := readerFunc(func(p []byte) (int, error) {
		n := copy(p, line[int(read.Load())%len(line):])
		read.Add(int64(n))
		return n, nil
	})
	calls := 0
	f.server.Intercept(func(fakekinesis.Call) *fakekinesis.Fault {
		if read.Load() > windowBytes {
			if calls++; calls == 20 {
				interrupt()
			}
		}
		return &fakekinesis.Fault{Delay: tick}
	})
	require.ErrorIs(t, f.run(ctx, endless), errInterrupted)
	assert.Less(t, int(read.Load())-len(f.records())*len(line), windowBytes+8*chunkBytes)
}

func TestRateLimitsTheLinesInACall(t *testing.T) {
	bothWays(t, 1, func(t *testing.T, f *fixture) {
		f.Rate = 400
		input, want := events(200, 200)
		require.NoError(t, f.put(input))
		assert.Equal(t, want, f.byKey())
		assert.GreaterOrEqual(t, f.server.Count(fakekinesis.PutRecords, ""), 5, "a call holds a tenth of a second at most")
	})
}

func TestAShardAtItsQuotaIsNotFlooded(t *testing.T) {
	t.Parallel()
	server, err := fakekinesis.Start(fakekinesis.Options{})
	require.NoError(t, err)
	defer server.Close()
	f := &fixture{Options: Defaults(), t: t, server: server, stream: server.CreateStream("s", 1)}
	f.PartitionKey = "data.id"
	input, want := events(4000, 4000)
	require.NoError(t, f.put(input))
	assert.Equal(t, want, f.byKey())
	entries := 0
	for _, call := range server.Calls(fakekinesis.PutRecords, "") {
		entries += call.Entries
	}
	assert.Less(t, entries, 3*4000)
}

func TestAStreamThatIgnoresKeys(t *testing.T) {
	f := newFixture(t, 2)
	f.stream.SetDistributionStrategy(types.RecordDistributionStrategyAuto)
	input, _ := events(10, 2)
	require.NoError(t, f.put(input))
	assert.Len(t, f.records(), 10)
	assert.Contains(t, f.said.String(), "it keeps no order")
	f.Aggregation.Enabled = true
	require.ErrorContains(t, f.put(input), "leave out --aggregate")
}

func TestInterruptingAndResumingSendsEachLineOnce(t *testing.T) {
	f := newFixture(t, 3)
	input, want := events(3000, 700)
	file := writeFile(t, "events.jsonl", input)
	env := append(f.server.Env(), "KINESIS_STREAM=s")
	first := rig.Launch(t, env, nil, "put", "--partition-key", "data.id", "--rate", "100", file)
	rig.Until(t, "some lines are stored", func() bool { return len(f.records()) > 0 })
	first.Signal(os.Interrupt)
	result := first.Wait()
	require.Equal(t, 1, result.Code)
	require.Contains(t, result.Stderr, "interrupted")
	require.NotContains(t, result.Stderr, "sent again")
	result = rig.Launch(t, env, nil, "put", "--partition-key", "data.id", resumeFlag.FindString(result.Stderr), file).Wait()
	require.Zero(t, result.Code)
	assert.Equal(t, want, f.byKey())
}
