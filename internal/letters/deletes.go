package letters

import (
	"slices"
	"time"

	"github.com/kinespan/kinespan/checkpoint"
	"github.com/kinespan/kinespan/mapping"
	"github.com/kinespan/kinespan/writer"
)

var mayBeDeleted = &mapping.Error{Cause: writer.Held, Message: "a later event may have changed or deleted its row, and no version would show that"}

// holdUntraceable holds back events whose rows a later delete may have removed without a trace. The writer
// would take such a row for one that was never written, and bring it back.
func holdUntraceable(plan *mapping.Plan, letter checkpoint.Letter, events []mapping.Event) {
	forgotten := time.Since(letter.Arrival) > writer.VersionGrace
	untraceable := func(row mapping.Row) bool {
		deletes, versioned := plan.Deletes(row.Shape.Table)
		return deletes && (!versioned || !row.Versioned() || forgotten)
	}
	for _, e := range events {
		if slices.ContainsFunc(e.Rows(nil), untraceable) {
			e.Fail(mayBeDeleted)
		}
	}
}
