package mapping

import (
	"unsafe"

	"github.com/kinespan/kinespan/internal/schema"
	"github.com/kinespan/kinespan/internal/version"
)

// change is what a feed's event says about a row, besides its values and version.
type change struct {
	version.Clocks
	// unsent are the columns that keep their values. absent are those that the row sets to NULL only because the
	// event lacks them. Both are in the table's order.
	unsent, absent []*schema.Column
	// omitsNulls and omitsLOBs say what the feed may mean by leaving out a column.
	omitsNulls, omitsLOBs bool
}

// changes spares an allocation for each event, by taking memory in blocks that a few batches may share.
type changes struct {
	draft   change
	kept    slab[change]
	columns slab[*schema.Column]
}

// start empties the draft.
func (c *changes) start() *change {
	c.draft = change{unsent: c.draft.unsent[:0], absent: c.draft.absent[:0]}
	return &c.draft
}

// attach gives a copy of the draft to the batch's rows from first on.
func (c *changes) attach(b *batchBuilder, first int) {
	kept := &c.kept.keep(c.draft)[0]
	kept.unsent, kept.absent = c.columns.keep(kept.unsent...), c.columns.keep(kept.absent...)
	b.extra += int(unsafe.Sizeof(*kept)) + (len(kept.unsent)+len(kept.absent))*int(unsafe.Sizeof(kept))
	for i := first; i < len(b.rows); i++ {
		b.rows[i].change = kept
	}
}

type slab[T any] []T

func (s *slab[T]) keep(items ...T) []T {
	const block = 128
	if cap(*s)-len(*s) < len(items) {
		*s = make([]T, 0, max(block, len(items)))
	}
	*s = append(*s, items...)
	return (*s)[len(*s)-len(items):]
}
