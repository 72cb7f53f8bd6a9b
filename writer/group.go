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
	window  window
	first   int64    // the number of its first event
	members []member // in the order in which they commit
	sorted  bool
	batch   []entry // scratch
}

// member is an event in a group. It holds no pointer, so that the garbage collector passes groups by.
type member struct {
	index int32 // in the group's stream order
	chunk int32 // in its window
	load  load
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
		n, full := firstBatch(waiting.loads[end:], limits)
		if !full || factor == 1 {
			break
		}
		var sortable bool
		if prefix, sortable = sharedPrefix(prefix, w.events(waiting.first+int64(end), n)); !sortable {
			break
		}
		end += n
	}
	g := spareGroups.Get().(*group)
	g.window, g.first, g.sorted, g.members = w, waiting.first, end > one, g.members[:0]
	c := w.chunkOf(g.first)
	for i, load := range waiting.loads[:max(one, end)] {
		if g.first+int64(i) == w.chunks[c].end {
			c++
		}
		g.members = append(g.members, member{int32(i), int32(c), load})
	}
	if g.sorted {
		g.sort(len(prefix))
	}
	return g
}

// sorter is scratch space for sorting.
type sorter struct {
	handles, spare []uint64
	members        []member
}

var spareSorters = sync.Pool{New: func() any { return new(sorter) }}

// sort puts the group in the order of its keys, which share a prefix of the given length. The events of one key
// keep their stream order. Events with no rows come first: should one have rows when it is read again, nothing
// has overtaken it.
func (g *group) sort(shared int) {
	s := spareSorters.Get().(*sorter)
	defer spareSorters.Put(s)
	s.members, s.handles = append(s.members[:0], g.members...), s.handles[:0]
	// Integers sort many times faster than keys. Each holds the first bytes in which keys differ, then an index.
	indexBits := (bits.Len(uint(len(g.members))) + 7) &^ 7
	index := uint64(1)<<indexBits - 1
	for i, m := range g.members {
		var head [8]byte
		key := g.event(m).SortKey()
		copy(head[:], key[min(shared, len(key)):])
		s.handles = append(s.handles, binary.BigEndian.Uint64(head[:])&^index|uint64(i))
	}
	s.sortHandles(indexBits)

	byKey := func(a, b member) int {
		return cmp.Or(bytes.Compare(g.event(a).SortKey(), g.event(b).SortKey()), byIndex(a, b))
	}
	tied := 0 // where the run of equal first bytes began
	for i, handle := range s.handles {
		g.members[i] = s.members[handle&index]
		if i+1 == len(s.handles) || s.handles[i+1]&^index != handle&^index {
			if i > tied {
				slices.SortFunc(g.members[tied:i+1], byKey)
			}
			tied = i + 1
		}
	}
}

func byIndex(a, b member) int { return cmp.Compare(a.index, b.index) }

// sortHandles is a stable radix sort on all but the lowest bits. It takes a quarter of the time of [slices.Sort].
func (s *sorter) sortHandles(lowest int) {
	s.spare = slices.Grow(s.spare[:0], len(s.handles))[:len(s.handles)]
	for shift := uint(lowest); shift < 64; shift += 8 {
		from, to := s.handles, s.spare
		var places [257]int32
		for _, handle := range from {
			places[int(byte(handle>>shift))+1]++
		}
		for i := range 256 {
			places[i+1] += places[i]
		}
		for _, handle := range from {
			to[places[byte(handle>>shift)]] = handle
			places[byte(handle>>shift)]++
		}
		s.handles, s.spare = to, from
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

func (g *group) event(m member) mapping.Event {
	c := &g.window.chunks[m.chunk]
	return c.Event(int(g.first-c.first) + int(m.index))
}

// nextBatch returns the first batch of some members. It is valid until the next call.
func (g *group) nextBatch(members []member, limits load) []entry {
	g.batch = g.batch[:0]
	var sum load
	for _, m := range members {
		if sum = sum.plus(m.load); sum.exceeds(limits) && len(g.batch) > 0 {
			break
		}
		g.batch = append(g.batch, entry{})
		e := &g.batch[len(g.batch)-1]
		e.Event, e.number, e.load = g.event(m), g.first+int64(m.index), m.load
	}
	return g.batch
}

// fetch notes the arrival of a batch's events and touches their rows, which sorting has picked from all over
// memory. In loops this short the processor waits for many at once, where copying would wait for each in turn.
func fetch(batch []entry) {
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
