package daemon

import (
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// garbageRoom is the memory that the runtime may hold beyond what is in use.
const garbageRoom = 24 << 20

// paceCollector keeps Go's memory limit a little above what is in use, until the result is called. Left
// alone, the collector would let the heap grow to twice a full budget. A fixed limit will not do, because
// each shard costs a little, and a limit below what is in use would have the collector run without pause.
func paceCollector(budget int64) (stop func()) {
	if os.Getenv("GOGC") != "" { // the user has other plans
		return func() {}
	}
	ceiling := debug.SetMemoryLimit(-1) // GOMEMLIMIT
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/memory/classes/heap/stacks:bytes"}}
	adjust := func() {
		metrics.Read(samples)
		inUse := max(int64(samples[0].Value.Uint64()+samples[1].Value.Uint64()), budget)
		debug.SetMemoryLimit(min(inUse+inUse/16+garbageRoom, ceiling))
	}
	adjust()
	debug.SetGCPercent(300)

	ticker, done := time.NewTicker(250*time.Millisecond), make(chan struct{})
	go func() {
		for {
			select {
			case <-ticker.C:
				adjust()
			case <-done:
				return
			}
		}
	}()
	return func() { close(done) }
}
