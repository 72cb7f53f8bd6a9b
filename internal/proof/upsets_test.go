//go:build unix

package proof

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"syscall"
	"time"

	"cloud.google.com/go/spanner/apiv1/spannerpb"
	"github.com/stretchr/testify/require"

	"github.com/kinespan/kinespan/internal/fakekinesis"
	"github.com/kinespan/kinespan/internal/spannerproxy"
)

// upsets befall workers and shards. They come one at a time, on the test's goroutine.
var upsets = []fault{
	{"kills at any moment", (*cluster).killAndRestart},
	{"kills with no restart", (*cluster).killAndReplace},
	{"kills inside a sorted group", (*cluster).killInGroup},
	{"kills inside a sorted group", (*cluster).killInGroup},
	{"kills inside an aggregate", (*cluster).killInAggregate},
	{"kills inside an aggregate", (*cluster).killInAggregate},
	{"freezes until the shards were lost", (*cluster).freeze},
	{"joins", (*cluster).joinAndServe},
	{"leaves", (*cluster).leaveOne},
	{"splits", (*cluster).split},
	{"merges", (*cluster).merge},
}

func (c *cluster) killAndRestart(random *rand.Rand) {
	time.Sleep(between(random, 0, 300*time.Millisecond))
	id := c.anyWorker(random)
	c.dismiss(id).Kill()
	c.start(id)
}

// killAndReplace leaves the dead worker's shards to be taken over while further faults strike.
func (c *cluster) killAndReplace(random *rand.Rand) {
	c.dismiss(c.anyWorker(random)).Kill()
	c.join()
}

func (c *cluster) killInGroup(*rand.Rand) {
	c.killAt(func(r row) bool { return r.text("applied") != "" }, "applied IS NOT NULL")
}

func (c *cluster) killInAggregate(*rand.Rand) {
	c.killAt(func(r row) bool { return r.number("event_index") > 0 }, "event_index > 0")
}

// killAt kills a worker as it stores a checkpoint of some kind, until the dead worker's rows show one.
func (c *cluster) killAt(wanted func(row) bool, stored string) {
	for confirmed := false; !confirmed; {
		id := c.ambush(wanted, func(id string, done func(error)) spannerproxy.Fault {
			return spannerproxy.Fault{Before: c.dismiss(id).Kill, Done: done}
		})
		confirmed = c.DB.Count(fmt.Sprintf("%s WHERE owner = '%s' AND %s", shardsTable, id, stored)) > 0
		c.start(id)
	}
}

// ambush gives a fault to the next commit in which a running worker stores a wanted checkpoint, waits
// until that is done, and returns the worker.
func (c *cluster) ambush(wanted func(row) bool, harm func(id string, done func(error)) spannerproxy.Fault) (victim string) {
	var sprung atomic.Bool
	done, running := make(chan struct{}), c.running()
	defer c.DB.Proxy.Intercept(func(call spannerproxy.Call) *spannerproxy.Fault {
		commit, _ := call.Request.(*spannerpb.CommitRequest)
		if !call.Writes(eventsTable) || !slices.ContainsFunc(written(commit, shardsTable), wanted) {
			return nil
		}
		var id string
		c.ledger.with(func() { id = c.ledger.workers[commit.GetSession()] })
		if running[id] == nil || sprung.Swap(true) {
			return nil
		}
		victim = id
		return new(harm(id, func(error) { close(done) }))
	})()
	c.until("a worker stores the wanted checkpoint", func() bool { return closed(done) })
	return victim
}

// freeze stops a worker in a commit, which it will run again on waking, when others have moved on.
func (c *cluster) freeze(*rand.Rand) {
	running := c.running()
	id := c.ambush(func(row) bool { return true }, func(id string, done func(error)) spannerproxy.Fault {
		return spannerproxy.Fault{Before: func() { running[id].Signal(syscall.SIGSTOP) }, Err: spannerproxy.ErrAborted, Done: done}
	})
	c.until("the frozen worker has lost its shards", func() bool { return len(c.owned(id)) == 0 })
	c.awaitCommits(10)
	running[id].Signal(syscall.SIGCONT)
	c.awaitCommits(10)
}

func (c *cluster) awaitCommits(n int) {
	c.ledger.with(func() { n += c.ledger.counts["commits"] })
	c.until("more commits have landed", func() bool { return c.ledger.counts["commits"] >= n })
}

func (c *cluster) joinAndServe(*rand.Rand) {
	c.join()
	c.awaitCommits(20)
}

func (c *cluster) leaveOne(random *rand.Rand) { c.leave(c.anyWorker(random)) }

func (c *cluster) split(random *rand.Rand) {
	var err error
	c.ledger.with(func() {
		var low, high string
		parent := pick(random, c.Stream.OpenShards()).ID
		low, high, err = c.Stream.Split(parent)
		c.ledger.descend(low, parent)
		c.ledger.descend(high, parent)
	})
	require.NoError(c.t, err)
}

// merge keeps one parent from being read until the other has finished.
func (c *cluster) merge(random *rand.Rand) {
	open := c.Stream.OpenShards()
	first := random.IntN(len(open) - 1)
	order := random.Perm(2)
	quick, slow := open[first+order[0]].ID, open[first+order[1]].ID
	for _, op := range []fakekinesis.Op{fakekinesis.GetRecords, fakekinesis.SubscriptionEvent} {
		defer c.Kinesis.Inject(op, slow, fakekinesis.Always, fakekinesis.Fault{EmptyPage: true, Delay: 100 * time.Millisecond})()
	}
	var err error
	c.ledger.with(func() {
		var child string
		c.sendTo(slow, 5, 0)
		child, err = c.Stream.Merge(open[first].ID, open[first+1].ID)
		c.ledger.descend(child, quick, slow)
	})
	require.NoError(c.t, err)
	c.until("one parent of the merge has finished", func() bool { return c.ledger.shard(quick).row.text("state") == "finished" })
}

// flood sends one shard more than a worker may hold, while Spanner is down.
func (c *cluster) flood(random *rand.Rand) {
	const size = 256 << 10
	shard := pick(random, c.Stream.OpenShards()).ID
	commits := 0
	c.ledger.with(func() { commits = len(c.ledger.shard(shard).rowCommits); c.sendTo(shard, 1, 0) })
	c.until("a worker reads the shard", func() bool { return len(c.ledger.shard(shard).rowCommits) > commits })

	end := c.DB.Proxy.Outage()
	var last *event
	c.ledger.with(func() {
		c.sendTo(shard, floodBytes/size, size)
		last = c.ledger.events[len(c.ledger.events)-1]
	})
	time.Sleep(3 * time.Second)
	end()
	c.until("the flood is committed", func() bool { return last.settled })
}
