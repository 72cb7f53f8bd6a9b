package proof

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/kinespan/kinespan/internal/rig"
	"github.com/kinespan/kinespan/internal/spannerproxy"
)

// cluster is real worker processes between a stream and a database whose commits are audited. Only the
// test's goroutine starts and ends workers.
type cluster struct {
	*rig.Rig
	t      testing.TB
	ledger *ledger

	mu      sync.Mutex
	workers map[string]*rig.Process // those that should be running, by id
	peakRSS int64
	joined  int
}

func newCluster(t testing.TB, opts rig.Options) *cluster {
	stayLocal(t)
	opts.DDL, opts.Env = []string{eventsDDL}, append(opts.Env, "SPANNER_TABLE="+eventsTable)
	c := &cluster{Rig: rig.New(t, opts), t: t, ledger: newLedger(), workers: map[string]*rig.Process{}}
	c.DB.Proxy.OnCommit(func(commit spannerproxy.Commit) { c.ledger.audit(commit.Request) })
	return c
}

// join starts a worker with an id of its own.
func (c *cluster) join() {
	c.joined++
	c.start(fmt.Sprintf("worker-%03d", c.joined))
}

func (c *cluster) start(id string) {
	p := c.Spawn("WORKER_ID=" + id)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.workers[id] = p
}

func (c *cluster) running() map[string]*rig.Process {
	c.mu.Lock()
	defer c.mu.Unlock()
	return maps.Clone(c.workers)
}

func (c *cluster) anyWorker(random *rand.Rand) string {
	return pick(random, slices.Sorted(maps.Keys(c.running())))
}

// dismiss returns a worker that the caller is about to end, or nil if it is not running.
func (c *cluster) dismiss(id string) *rig.Process {
	c.mu.Lock()
	defer c.mu.Unlock()
	p := c.workers[id]
	if delete(c.workers, id); p != nil {
		c.peakRSS = max(c.peakRSS, rig.PeakRSS(p.PID()))
	}
	return p
}

// leave ends a worker with SIGTERM.
func (c *cluster) leave(id string) {
	c.t.Helper()
	c.workers[id].URL() // by then it handles signals
	result := c.dismiss(id).Terminate()
	require.Zero(c.t, result.Code, "the exit code of %s after SIGTERM", id)
}

// until waits for a condition, which may look at the ledger. It fails the test as soon as a promise is
// broken or a worker ends unasked.
func (c *cluster) until(what string, holds func() bool) {
	c.t.Helper()
	rig.Until(c.t, what, func() (done bool) {
		var breach error
		c.ledger.with(func() { breach, done = c.ledger.breach, holds() })
		require.NoError(c.t, breach)
		c.mu.Lock()
		defer c.mu.Unlock()
		for id, p := range c.workers {
			require.False(c.t, closed(p.Done()), "%s ended unasked", id)
		}
		return done
	})
}

// owned returns the shards that a worker owns. The caller holds the ledger's lock.
func (c *cluster) owned(id string) (shards []*shardLog) {
	for _, s := range c.ledger.shards {
		if s.row.text("owner") == id {
			shards = append(shards, s)
		}
	}
	return shards
}

// checkTables compares what the database holds with what was sent.
func (c *cluster) checkTables() {
	c.t.Helper()
	stored := map[int64][]int64{}
	for _, values := range c.DB.Rows("SELECT Account, Id FROM " + eventsTable) {
		account, _ := strconv.ParseInt(values[0].(string), 10, 64)
		id, _ := strconv.ParseInt(values[1].(string), 10, 64)
		stored[account] = []int64{id}
	}
	require.Equal(c.t, c.ledger.table(), stored)
	bad := slices.DeleteFunc(slices.Clone(c.ledger.events), func(e *event) bool { return e.flaw == sound })
	require.Equal(c.t, len(bad), c.DB.Count(lettersTable), "dead letters")
}

func pick[T any](random *rand.Rand, from []T) T { return from[random.IntN(len(from))] }

func closed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
