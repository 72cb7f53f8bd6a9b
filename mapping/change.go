package mapping

import (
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
	updates               bool // the source had the row before
}

// changes is where a mapper drafts them.
type changes struct {
	draft   change
	columns slab
}

// start empties the draft.
func (c *changes) start() *change {
	c.draft = change{unsent: c.draft.unsent[:0], absent: c.draft.absent[:0]}
	return &c.draft
}

// attach gives a copy of the draft to the batch's rows from first on.
func (c *changes) attach(b *Batch, first int) {
	kept := c.draft
	kept.unsent, kept.absent = c.columns.keep(kept.unsent), c.columns.keep(kept.absent)
	b.extra += (len(kept.unsent) + len(kept.absent)) * wordSize
	at := b.changes.add(kept)
	for i := first; i < len(b.rows); i++ {
		b.rows[i].change = at
	}
}

// slab spares an allocation for each event, by taking memory in blocks that a few batches may share.
type slab []*schema.Column

func (s *slab) keep(columns []*schema.Column) []*schema.Column {
	const block = 128
	if len(columns) == 0 {
		return nil
	}
	if cap(*s)-len(*s) < len(columns) {
		*s = make(slab, 0, max(block, len(columns)))
	}
	*s = append(*s, columns...)
	return (*s)[len(*s)-len(columns):]
}
