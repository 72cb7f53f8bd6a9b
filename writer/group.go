package writer

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math/bits"
	"slices"
	"sync"

	"github.com/kinespan/kinespan/mapping"
)

// group is the events that a lane commits next, in the order in which it commits them.
type group struct {
	entries []entry
	sorted  bool
	handles []uint64 // scratch
}

var spareGroups = sync.Pool{New: func() any { return new(group) }}

// recycle is for when no commit can be reading the group.
func (g *group) recycle() {
	clear(g.entries)
	spareGroups.Put(g)
}

// firstGroup returns one batch in stream order or, if whole batches of sortable events follow it, up to
// factor batches sorted by key.
func firstGroup(waiting []entry, limits load, factor int) *group {
	first, _ := firstBatch(waiting, limits)
	end := 0
	for range factor {
		n, full := firstBatch(waiting[end:], limits)
		if !full || slices.ContainsFunc(waiting[end:end+n], bindsOrder) {
			break
		}
		end += n
	}
	g := spareGroups.Get().(*group)
	if g.sorted = end > first; g.sorted {
		g.sort(waiting[:end])
	} else {
		g.entries = append(g.entries[:0], waiting[:first]...)
	}
	return g
}

func bindsOrder(e entry) bool { return e.HasRows() && e.SortKey() == nil }

// sort fills the group with entries in key order. The events of one key keep their stream order. Events with
// no rows come first: should one have rows when it is read again, nothing has overtaken it.
func (g *group) sort(entries []entry) {
	// Integers sort several times faster than keys. Each holds the first bits in which keys differ, then an index.
	shared, index := sharedPrefix(entries), uint64(1)<<bits.Len(uint(len(entries)))-1
	g.handles = slices.Grow(g.handles[:0], len(entries))
	for i := range entries {
		var head [8]byte
		key := entries[i].SortKey()
		copy(head[:], key[min(shared, len(key)):])
		g.handles = append(g.handles, binary.BigEndian.Uint64(head[:])&^index|uint64(i))
	}
	slices.Sort(g.handles)

	g.entries = slices.Grow(g.entries[:0], len(entries))
	tied := 0 // where the run of equal first bits began
	for i, handle := range g.handles {
		g.entries = append(g.entries, entries[handle&index])
		if i+1 == len(g.handles) || g.handles[i+1]&^index != handle&^index {
			if i > tied {
				slices.SortFunc(g.entries[tied:], byKey)
			}
			tied = i + 1
		}
	}
}

func byKey(a, b entry) int { return cmp.Or(bytes.Compare(a.SortKey(), b.SortKey()), byNumber(a, b)) }

func byNumber(a, b entry) int { return cmp.Compare(a.number, b.number) }

// sharedPrefix returns the length of the prefix that the keys have in common.
func sharedPrefix(entries []entry) int {
	var prefix []byte
	for i := range entries {
		key := entries[i].SortKey()
		if prefix == nil {
			prefix = key
		}
		for key != nil && !bytes.HasPrefix(key, prefix) {
			prefix = prefix[:len(prefix)-1]
		}
	}
	return len(prefix)
}

func prefetch(batch []entry) {
	mapping.Prefetch(func(yield func(mapping.Event) bool) {
		for i := 0; i < len(batch) && yield(batch[i].Event); i++ {
		}
	})
}
