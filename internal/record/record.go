// Package record defines what the reader hands to the mapping.
package record

import (
	"cmp"
	"time"
)

// Record is a user record: a plain Kinesis record, or one member of a KPL aggregate.
// Its slices belong to whoever produced it, and are valid only during the call that is given them.
type Record struct {
	Sequence     []byte // decimal; shared by the members of an aggregate
	PartitionKey []byte
	Data         []byte
	Arrival      time.Time
	More         bool // further members of the same aggregate follow
}

// CompareSequences orders two sequence numbers of one shard.
func CompareSequences(a, b string) int { return cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(a, b)) }
