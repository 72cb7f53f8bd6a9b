//go:build unix

package proof

import (
	"flag"
	"fmt"
	"iter"
	"maps"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/kinespan/kinespan/internal/fakekinesis"
	"github.com/kinespan/kinespan/internal/rig"
)

var (
	seedFlag   = flag.Uint64("seed", 0, "the seed of TestPromisesHoldUnderFaults; odd ones read by fan-out (default: any)")
	faultsFlag = flag.Int("faults", 0, "the least number of faults in TestPromisesHoldUnderFaults (default: each kind once)")
)

const (
	bufferBytes = 16 << 20
	// maxRSS is the budget, the largest reply, which goes through alone, and the process itself.
	maxRSS = 160 << 20
	// floodBytes is a backlog that no worker can hold within maxRSS.
	floodBytes = 256 << 20
)

// The seed fixes the settings and the order and sizes of the faults. Where in the workers' progress each
// one lands is up to the scheduler, so a failure may take a few runs of its seed to come back.
func TestPromisesHoldUnderFaults(t *testing.T) {
	seed := *seedFlag
	if seed == 0 {
		seed = 1 + rand.Uint64N(1e6)
	}
	t.Cleanup(func() { // the first is run last, so this follows the workers' logs
		if t.Failed() {
			t.Logf("to repeat: go test ./internal/proof -run UnderFaults -seed %d -faults %d", seed, *faultsFlag)
		}
	})
	random := rand.New(rand.NewPCG(seed, 0))
	c := newCluster(t, faultOptions(random, seed%2 == 1))
	stopProducing := c.produce(fork(random))
	defer stopProducing()
	for range 3 {
		c.join()
	}
	stopLosing := c.loseHandovers(fork(random))

	began := time.Now()
	nextUpset, stopUpsets := iter.Pull(deal(random, upsets))
	defer stopUpsets()
	nextGlitch, stopGlitches := iter.Pull(deal(random, glitches))
	defer stopGlitches()
	const glitchesPerUpset = 2
	rounds := max(len(upsets), (*faultsFlag+glitchesPerUpset)/(1+glitchesPerUpset))
	for round := range rounds {
		if round%100 == len(upsets)/2 {
			c.strike(fault{"floods during an outage", (*cluster).flood}, random)
		}
		var meanwhile sync.WaitGroup
		t.Cleanup(meanwhile.Wait)
		for range glitchesPerUpset {
			glitch, _ := nextGlitch()
			own := fork(random)
			meanwhile.Go(func() { c.strike(glitch, own) })
		}
		upset, _ := nextUpset()
		c.strike(upset, fork(random))
		over := make(chan struct{})
		go func() { meanwhile.Wait(); close(over) }()
		c.until("the glitches have struck", func() bool { return closed(over) })
	}

	stopLosing()
	stopProducing()
	c.until("every event is committed", func() bool { return c.ledger.open == 0 })
	c.until("the stream's watermark has moved into the run", func() bool { return c.ledger.watermark.After(began) })
	for id := range c.running() {
		c.leave(id)
	}
	c.ledger.mu.Lock()
	defer c.ledger.mu.Unlock()
	require.NoError(t, c.ledger.breach)
	c.checkTables()
	if runtime.GOOS == "linux" {
		require.Positive(t, c.peakRSS)
		require.LessOrEqual(t, c.peakRSS, int64(maxRSS), `BROKEN "bounded": a worker's peak RSS`)
	}

	var report strings.Builder
	for _, what := range slices.Sorted(maps.Keys(c.ledger.counts)) {
		fmt.Fprintf(&report, "\n%8d %s", c.ledger.counts[what], what)
	}
	t.Logf("seed %d, %v, %d shards, peak RSS %d MiB%s", seed, time.Since(began).Round(time.Second), len(c.ledger.shards), c.peakRSS>>20, &report)
}

func faultOptions(random *rand.Rand, fanOut bool) rig.Options {
	opts := rig.Options{
		Shards: 4,
		Kinesis: fakekinesis.Options{
			NoReadQuotas:      true, // or a flood would take minutes
			SubscribeCooldown: 500 * time.Millisecond, IdleEventInterval: 500 * time.Millisecond, SubscriptionLifetime: 10 * time.Second,
		},
		Env: []string{
			"SPANNER_FAILURE_MODE=REPORT_FAILURES", "KINESIS_WATERMARK_IDLE_DURATION_THRESHOLD=5s",
			fmt.Sprint("PIPELINE_MAX_BUFFER_BYTES=", bufferBytes),
			fmt.Sprint("SPANNER_MAX_NUMBER_ROWS=", 8+random.IntN(12)),
			fmt.Sprint("SPANNER_GROUPING_FACTOR=", pick(random, []int{3, 10, 1000})),
			fmt.Sprint("SPANNER_MAX_CONCURRENT_COMMITS=", pick(random, []int{2, 4, 16})),
		},
	}
	if fanOut {
		opts.Env = append(opts.Env, "KINESIS_CONSUMER=proof")
	} else {
		opts.Env = append(opts.Env, "KINESIS_RATE_LIMIT=100ms")
	}
	return opts
}

// fault is one kind of fault. Its strike returns when it has struck, and counts only then.
type fault struct {
	name   string
	strike func(*cluster, *rand.Rand)
}

func (c *cluster) strike(f fault, random *rand.Rand) {
	f.strike(c, random)
	c.ledger.count("fault: " + f.name)
}

// deal goes through the faults for ever, shuffled anew each time.
func deal(random *rand.Rand, faults []fault) iter.Seq[fault] {
	return func(yield func(fault) bool) {
		for {
			for _, i := range random.Perm(len(faults)) {
				if !yield(faults[i]) {
					return
				}
			}
		}
	}
}

// fork returns a source of its own, so that what one goroutine draws does not change what another does.
func fork(random *rand.Rand) *rand.Rand { return rand.New(rand.NewPCG(random.Uint64(), 0)) }
