//go:build unix

package proof

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/kinespan/kinespan/checkpoint"
	"github.com/kinespan/kinespan/internal/fakekinesis"
	"github.com/kinespan/kinespan/internal/rig"
)

const failoverShards = 12

// BenchmarkFailover measures, under default settings, the longest time between two commits of a busy shard
// as workers go and come. It fails if a shard moves that need not.
func BenchmarkFailover(b *testing.B) {
	signalled := func(signal syscall.Signal) func(*cluster, string) {
		return func(c *cluster, victim string) { c.dismiss(victim).Signal(signal) }
	}
	for _, how := range []struct {
		name   string
		change func(c *cluster, victim string)
	}{
		{"kill", signalled(syscall.SIGKILL)},
		{"freeze", signalled(syscall.SIGSTOP)},
		{"leave", signalled(syscall.SIGTERM)},
		{"join", func(c *cluster, _ string) { c.join() }},
	} {
		b.Run(how.name, func(b *testing.B) {
			// On an emulator the default is 1.
			c := newCluster(b, rig.Options{Shards: failoverShards, Env: []string{"SPANNER_MAX_CONCURRENT_COMMITS=16"}})
			defer every(100*time.Millisecond, func() {
				c.ledger.with(func() {
					for n := range failoverShards {
						c.sendTo(fakekinesis.ShardID(n), 1, 0)
					}
				})
			})()
			var moved, stayed []time.Duration
			for b.Loop() {
				m, s := c.timeChange(how.change)
				moved, stayed = append(moved, m), append(stayed, s)
			}
			slices.Sort(moved)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(moved[len(moved)/2].Seconds(), "median-pause-s")
			b.ReportMetric(slices.Max(moved).Seconds(), "worst-pause-s")
			b.ReportMetric(slices.Max(stayed).Seconds(), "worst-unmoved-s")
		})
	}
}

// timeChange makes a change to three settled workers, and returns the longest pause among the shards
// that moved, and among the others.
func (c *cluster) timeChange(change func(c *cluster, victim string)) (moved, stayed time.Duration) {
	random := rand.New(rand.NewPCG(rand.Uint64(), 0))
	for len(c.running()) > 3 {
		c.leave(c.anyWorker(random))
	}
	for len(c.running()) < 3 {
		c.join()
		time.Sleep(between(random, 0, time.Second)) // so that their heartbeats are out of step
	}
	c.awaitEvenShares()
	// A worker judges others only once it has been heard for the time-out itself.
	time.Sleep(checkpoint.WorkerTimeout + between(random, 0, time.Second))

	epochs, commits := map[*shardLog]int64{}, map[*shardLog]int{}
	c.ledger.with(func() {
		for _, s := range c.ledger.shards {
			epochs[s], commits[s] = s.row.number("epoch"), len(s.rowCommits)
		}
	})
	change(c, c.anyWorker(random))
	c.awaitEvenShares()

	moves := 0
	c.ledger.with(func() {
		for s, epoch := range epochs {
			longest := &stayed
			if s.row.number("epoch") != epoch {
				longest, moves = &moved, moves+1
			}
			for i := commits[s]; i < len(s.rowCommits); i++ {
				*longest = max(*longest, s.rowCommits[i].Sub(s.rowCommits[i-1]))
			}
		}
	})
	require.Equal(c.t, failoverShards/max(3, len(c.running())), moves, "shards that moved")
	return moved, stayed
}

// awaitEvenShares waits until the running workers own equal shares, and every shard has committed since.
func (c *cluster) awaitEvenShares() {
	workers := c.running()
	for id := range workers {
		c.until(fmt.Sprint(id, " has its share"), func() bool { return len(c.owned(id)) == failoverShards/len(workers) })
	}
	even := time.Now()
	for n := range failoverShards {
		c.until("every shard commits", func() bool {
			commits := c.ledger.shard(fakekinesis.ShardID(n)).rowCommits
			return len(commits) > 0 && commits[len(commits)-1].After(even)
		})
	}
}
