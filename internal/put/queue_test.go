package put

import (
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/kinesis/types"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/kinespan/kinespan/internal/fakekinesis"
	"github.com/kinespan/kinespan/internal/kpl"
	"github.com/kinespan/kinespan/reader"
)

// world is a queue, with calls, replies and listings that travel for as long as they like.
type world struct {
	*rapid.T
	stream *fakekinesis.Stream
	queue  *queue
	now    time.Time

	sent, landed []*call
	listings     [][]reader.Shard
	lines        int64
	unstored     map[string][]int64 // each key's lines
	busy         map[string]bool
	lastShard    map[string]string
}

func (w *world) listing() (shards []reader.Shard) {
	for _, s := range w.stream.Shards() {
		shards = append(shards, reader.Shard{ID: s.ID, Closed: s.Closed, FirstHash: s.FirstHashKey, LastHash: s.LastHashKey})
	}
	return shards
}

// follows reports whether a shard is the earlier one or descends from it.
func (w *world) follows(shard, earlier string) bool {
	if shard == earlier {
		return true
	}
	line := map[string]bool{earlier: true}
	for _, s := range w.stream.Shards() { // parents come first
		line[s.ID] = line[s.ID] || slices.ContainsFunc(s.Parents, func(parent string) bool { return line[parent] })
	}
	return line[shard]
}

func (w *world) add(*rapid.T) {
	for _, name := range rapid.SliceOfN(rapid.SampledFrom(strings.Split("abcdefgh", "")), 1, 12).Draw(w.T, "keys") {
		w.lines++
		data := strconv.FormatInt(w.lines, 10) + strings.Repeat(" ", rapid.SampledFrom([]int{0, 0, 0, 40, 200}).Draw(w.T, "size"))
		w.queue.add(&record{data: []byte(data), partitionKey: name, hash: kpl.HashPartitionKey(name), at: position{line: w.lines}, read: w.now})
		w.unstored[name] = append(w.unstored[name], w.lines)
	}
}

func membersOf(e types.PutRecordsRequestEntry) []kpl.Record {
	if members, ok := kpl.Deaggregate(nil, e.Data); ok {
		return members
	}
	return []kpl.Record{{PartitionKey: *e.PartitionKey, ExplicitHashKey: aws.ToString(e.ExplicitHashKey), Data: e.Data}}
}

func (w *world) send(limit int) {
	w.now = w.now.Add(time.Second)
	c := w.queue.take(w.now, limit, false)
	if c == nil {
		return
	}
	require.LessOrEqual(w, c.records, limit)
	for _, e := range c.request {
		members := membersOf(e)
		if len(members) > 1 {
			require.LessOrEqual(w, len(e.Data), w.queue.aggregation.MaxBytes)
		}
		for _, m := range members {
			require.False(w, w.busy[m.PartitionKey], "a key is in two entries at once")
		}
		for _, m := range members {
			w.busy[m.PartitionKey] = true
		}
	}
	w.sent = append(w.sent, c)
}

func (w *world) land(i int, fails func() bool) {
	c := w.sent[i]
	w.sent, w.landed = slices.Delete(w.sent, i, i+1), append(w.landed, c)
	c.results = make([]types.PutRecordsResultEntry, len(c.request))
	for i, e := range c.request {
		if fails() {
			c.results[i].ErrorCode = new("InternalFailure")
			continue
		}
		hash, _ := kpl.Record{PartitionKey: *e.PartitionKey, ExplicitHashKey: aws.ToString(e.ExplicitHashKey)}.HashKey()
		open := w.stream.OpenShards()
		shard := open[slices.IndexFunc(open, func(s fakekinesis.Shard) bool { return hash.Within(s.FirstHashKey, s.LastHashKey) })]
		c.results[i].ShardId = &shard.ID
		for _, m := range membersOf(e) {
			hash, _ := m.HashKey()
			require.True(w, hash.Within(shard.FirstHashKey, shard.LastHashKey), "the KCL would drop the aggregate")
			require.Equal(w, strconv.FormatInt(w.unstored[m.PartitionKey][0], 10), strings.TrimSpace(string(m.Data)))
			if earlier := w.lastShard[m.PartitionKey]; earlier != "" {
				require.True(w, w.follows(shard.ID, earlier), "%s moved from %s to %s", m.PartitionKey, earlier, shard.ID)
			}
			w.unstored[m.PartitionKey], w.lastShard[m.PartitionKey] = w.unstored[m.PartitionKey][1:], shard.ID
		}
	}
}

func (w *world) reply(i int) {
	c := w.landed[i]
	w.landed = slices.Delete(w.landed, i, i+1)
	for _, e := range c.request {
		for _, m := range membersOf(e) {
			w.busy[m.PartitionKey] = false
		}
	}
	w.queue.settle(c, w.now)
}

// withAny makes an action that picks one of so many things, if there are any.
func withAny(count func() int, act func(int)) func(*rapid.T) {
	return func(t *rapid.T) {
		if n := count(); n > 0 {
			act(rapid.IntRange(0, n-1).Draw(t, "which"))
		}
	}
}

func (w *world) actions() map[string]func(*rapid.T) {
	fails := func() bool { return rapid.IntRange(0, 3).Draw(w.T, "fate") == 3 }
	return map[string]func(*rapid.T){
		"add":   w.add,
		"send":  func(t *rapid.T) { w.send(rapid.IntRange(1, 20).Draw(t, "limit")) },
		"land":  withAny(func() int { return len(w.sent) }, func(i int) { w.land(i, fails) }),
		"reply": withAny(func() int { return len(w.landed) }, w.reply),
		"round trip": func(*rapid.T) {
			if w.send(100); len(w.sent) > 0 {
				w.land(len(w.sent)-1, fails)
				w.reply(len(w.landed) - 1)
			}
		},
		"list":    func(*rapid.T) { w.listings = append(w.listings, w.listing()) },
		"refresh": withAny(func() int { return len(w.listings) }, func(i int) { w.queue.setShards(w.listings[i]) }),
		"split": withAny(func() int { return len(w.stream.OpenShards()) }, func(i int) {
			_, _, err := w.stream.Split(w.stream.OpenShards()[i].ID)
			require.NoError(w, err)
		}),
		"merge": withAny(func() int { return len(w.stream.OpenShards()) - 1 }, func(i int) {
			_, err := w.stream.Merge(w.stream.OpenShards()[i].ID, w.stream.OpenShards()[i+1].ID)
			require.NoError(w, err)
		}),
	}
}

func TestOrderAndResumeLineSurviveFailuresAndResharding(t *testing.T) {
	server := startServer(t)
	rapid.Check(t, func(t *rapid.T) {
		w := &world{
			T: t, stream: server.CreateStream("s", 1),
			unstored: map[string][]int64{}, busy: map[string]bool{}, lastShard: map[string]string{},
		}
		w.queue = newQueue(position{line: 1}, Aggregation{Enabled: rapid.IntRange(0, 3).Draw(t, "plain") < 3, MaxBytes: 200}, w.listing())
		for range 3 {
			t.Repeat(w.actions())
		}
		interrupted := rapid.Bool().Draw(t, "interrupted")
		if interrupted {
			w.queue.abandon()
		}
		for rounds := 0; w.queue.first != nil; rounds++ {
			require.Less(t, rounds, 10000, "the queue is stuck")
			for w.send(100); len(w.sent) > 0; {
				w.land(0, func() bool { return false })
			}
			for len(w.landed) > 0 {
				w.reply(0)
			}
		}
		resume, repeats := w.queue.stop()
		require.Zero(t, repeats+len(w.queue.keys)+w.queue.waiting+w.queue.bytes+w.queue.records)
		require.True(t, interrupted || resume.line == w.lines+1)
		var left int64
		for _, lines := range w.unstored {
			require.True(t, len(lines) == 0 || lines[0] >= resume.line)
			left += int64(len(lines))
		}
		require.Equal(t, w.lines-resume.line+1, left, "resuming would send a line twice")
	})
}

func TestAnAggregateWaitsToFillButNotPastItsTime(t *testing.T) {
	start := time.Now()
	whole := reader.Shard{ID: "only", LastHash: [16]byte(slices.Repeat([]byte{0xff}, 16))}
	q := newQueue(position{}, Aggregation{Enabled: true, MaxBytes: 1000, MaxBufferedTime: time.Second}, []reader.Shard{whole})
	add := func(from, to int) {
		for i := from; i < to; i++ {
			q.add(&record{data: make([]byte, 100), partitionKey: strconv.Itoa(i), read: start})
		}
	}
	add(0, 3)
	require.Nil(t, q.take(start.Add(999*time.Millisecond), 100, false))
	require.Equal(t, 3, q.take(start.Add(time.Second), 100, false).records)
	add(3, 14)
	require.Equal(t, 8, q.take(start, 100, false).records, "a full aggregate goes at once")
	require.Equal(t, 3, q.take(start, 100, true).records)
}
