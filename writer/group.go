package writer

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"iter"
	"math/bits"
	"runtime"
	"slices"
	"sync"

	"github.com/kinespan/kinespan/mapping"
)

// group is the events that a lane commits next.
type group struct {
	window window
	first  int64    // the number of its first event
	loads  []load   // of its events, in stream order
	chunks []int32  // in which they are, which spares a search for each
	order  []uint64 // the indexes of its events, in the order in which they commit
	sorted bool
	batch  []entry // scratch
}

var spareGroups = sync.Pool{New: func() any { return new(group) }}

// recycle is for when no commit can be reading the group.
func (g *group) recycle() {
	clear(g.batch[:cap(g.batch)])
	g.window = window{}
	spareGroups.Put(g)
}

// firstGroup returns one batch in stream order or, if whole batches of sortable events follow it, up to
// factor batches sorted by key.
func firstGroup(w window, waiting queue, limits load, factor int) *group {
	one, _ := firstBatch(waiting.loads, limits)
	var end int
	var prefix []byte
	for range factor {
		n, sortable := firstBatch(waiting.loads[end:], limits)
		if sortable = sortable && factor > 1; sortable {
			prefix, sortable = sharedPrefix(prefix, w.events(waiting.first+int64(end), n))
		}
		if !sortable {
			break
		}
		end += n
	}
	g := spareGroups.Get().(*group)
	g.window, g.first, g.sorted = w, waiting.first, end > one
	g.loads, g.order = append(g.loads[:0], waiting.loads[:max(one, end)]...), g.order[:0]
	g.chunks = g.chunks[:0]
	for c := w.chunkOf(g.first); len(g.chunks) < len(g.loads); c++ {
		for range min(int(w.chunks[c].end-g.first), len(g.loads)) - len(g.chunks) {
			g.chunks = append(g.chunks, int32(c))
		}
	}
	if g.sorted {
		g.sort(len(prefix))
	} else {
		for i := range uint64(one) {
			g.order = append(g.order, i)
		}
	}
	return g
}

// sort puts the group in key order. The events of one key keep their stream order. Events with no rows
// come first: should one have rows when it is read again, nothing has overtaken it.
func (g *group) sort(shared int) {
	// Integers sort several times faster than keys. Each holds the first bits in which keys differ, then an index.
	index := uint64(1)<<bits.Len(uint(len(g.loads))) - 1
	for e := range g.window.events(g.first, len(g.loads)) {
		var head [8]byte
		key := e.SortKey()
		copy(head[:], key[min(shared, len(key)):])
		g.order = append(g.order, binary.BigEndian.Uint64(head[:])&^index|uint64(len(g.order)))
	}
	slices.Sort(g.order)

	byKey := func(a, b uint64) int {
		return cmp.Or(bytes.Compare(g.event(a).SortKey(), g.event(b).SortKey()), cmp.Compare(a, b))
	}
	tied := 0 // where the run of equal first bits began
	for i, handle := range g.order {
		g.order[i] &= index
		if i+1 == len(g.order) || g.order[i+1]&^index != handle&^index {
			if i > tied {
				slices.SortFunc(g.order[tied:i+1], byKey)
			}
			tied = i + 1
		}
	}
}

// sharedPrefix cuts prefix, unless it is nil, down to what the keys of events have in common with it. It stops
// at an event whose order among the others matters.
func sharedPrefix(prefix []byte, events iter.Seq[mapping.Event]) (_ []byte, sortable bool) {
	for e := range events {
		switch key := e.SortKey(); {
		case key == nil && e.HasRows():
			return prefix, false
		case prefix == nil:
			prefix = key
		case key != nil:
			for !bytes.HasPrefix(key, prefix) {
				prefix = prefix[:len(prefix)-1]
			}
		}
	}
	return prefix, true
}

func (g *group) event(index uint64) mapping.Event {
	c := &g.window.chunks[g.chunks[index]]
	return c.Event(int(g.first-c.first) + int(index))
}

// nextBatch returns the first batch of the events with the given indexes. It is valid until the next call.
func (g *group) nextBatch(order []uint64, limits load) []entry {
	g.batch = g.batch[:0]
	var sum load
	for _, i := range order {
		if sum = sum.plus(g.loads[i]); sum.exceeds(limits) && len(g.batch) > 0 {
			break
		}
		g.batch = append(g.batch, entry{})
		e := &g.batch[len(g.batch)-1]
		e.Event, e.number, e.load = g.event(i), g.first+int64(i), g.loads[i]
	}
	return g.batch
}

// prefetch touches a batch, which sorting has picked from all over memory. In loops this short the processor
// waits for many events at once, where copying their rows would wait for each in turn.
func prefetch(batch []entry) {
	var sum int
	for i := range batch {
		batch[i].arrival = batch[i].ArrivalMillis
	}
	for i := range batch {
		sum += len(batch[i].FirstValues())
	}
	for i := range batch {
		if values := batch[i].FirstValues(); len(values) > 0 {
			last := len(values) - 1
			sum += int(values[0] + values[min(64, last)] + values[min(128, last)] + values[min(192, last)] + values[min(256, last)])
		}
	}
	runtime.KeepAlive(sum)
}
