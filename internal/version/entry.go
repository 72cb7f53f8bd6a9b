package version

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"hash/crc32"
	"slices"
	"strings"
)

// Stamp places a change among the others to its row.
type Stamp struct {
	Version []byte
	Clocks
}

// Clocks are what a feed whose versions are log positions tells besides. Other feeds leave them zero.
type Clocks struct {
	// Changed is when the source made the change and Emitted when the connector sent it, in milliseconds.
	Changed, Emitted int64
	Snapshot         bool
}

// Compare is positive if s is newer than last, negative if it is older, and 0 if stream order decides.
func (s Stamp) Compare(last Stamp) int {
	order := bytes.Compare(s.Version, last.Version)
	switch {
	case s.Emitted == 0 || last.Emitted == 0:
	case s.Snapshot || last.Snapshot:
		// A snapshot's position is no bound: a transaction that was open during it has lower ones. But a
		// connector sends a snapshot's row before all the changes that the row lacks.
		return cmp.Or(cmp.Compare(s.Emitted, last.Emitted), cmp.Compare(last.flags(), s.flags()))
	case order < 0 && s.Changed > last.Changed && s.Emitted > last.Emitted:
		// The log has been numbered anew. A repeat was not made later, and an overtaken change not sent later.
		return 1
	}
	return order
}

// Entry is what is stored about a row from one change to the next.
type Entry struct {
	Stamp
	// Complete says that Columns has every column to which the feed has given its present value.
	Complete bool
	Columns  []Column // in the order of their IDs
}

// Column is what is known about a column of one row.
type Column struct {
	ID ColumnID
	// Sent says that the value is the feed's, and Large that it may be one that the feed does not repeat.
	Sent, Large bool
	// Since is set if the newest change left the column as it was. It is the last change that did not.
	Since *Stamp
}

// ColumnID stands for a column's name.
type ColumnID uint32

// IDOf returns a column's ID.
func IDOf(name string) ColumnID { return ColumnID(crc32.ChecksumIEEE([]byte(strings.ToLower(name)))) }

func (e *Entry) find(id ColumnID) (int, bool) {
	return slices.BinarySearchFunc(e.Columns, id, func(c Column, id ColumnID) int { return cmp.Compare(c.ID, id) })
}

// Column returns what is known about a column, which may be nothing but its ID.
func (e *Entry) Column(id ColumnID) Column {
	if i, found := e.find(id); found {
		return e.Columns[i]
	}
	return Column{ID: id}
}

// Set replaces what is known about a column.
func (e *Entry) Set(c Column) {
	switch i, found := e.find(c.ID); {
	case c == Column{ID: c.ID}:
		if found {
			e.Columns = slices.Delete(e.Columns, i, i+1)
		}
	case found:
		e.Columns[i] = c
	default:
		e.Columns = slices.Insert(e.Columns, i, c)
	}
}

// An entry that is more than a version starts with this byte, as no version does.
const tagEntry = 0xff

const (
	flagSnapshot = 1 << iota
	flagComplete
	flagSent
	flagLarge
	flagSince
)

func flagIf(set bool, flag byte) byte {
	if set {
		return flag
	}
	return 0
}

func (c Clocks) flags() byte { return flagIf(c.Snapshot, flagSnapshot) }

// Encode returns the entry as it is stored.
func (e *Entry) Encode() []byte {
	if e.Clocks == (Clocks{}) && !e.Complete && len(e.Columns) == 0 {
		return e.Version
	}
	dst := append(make([]byte, 0, 24+len(e.Version)+5*len(e.Columns)), tagEntry, flagIf(e.Complete, flagComplete))
	dst = e.append(dst)
	for _, c := range e.Columns {
		dst = binary.BigEndian.AppendUint32(dst, uint32(c.ID))
		if dst = append(dst, flagIf(c.Sent, flagSent)|flagIf(c.Large, flagLarge)|flagIf(c.Since != nil, flagSince)); c.Since != nil {
			dst = c.Since.append(dst)
		}
	}
	return dst
}

func (s Stamp) append(dst []byte) []byte {
	dst = binary.AppendVarint(binary.AppendVarint(append(dst, s.flags()), s.Changed), s.Emitted)
	return append(binary.AppendVarint(dst, int64(len(s.Version))), s.Version...)
}

// Decode reads a stored entry, which it points into. No bytes give the entry that is older than all others.
func Decode(stored []byte) (e Entry) {
	e.Load(stored)
	return e
}

// Load is [Decode] into an entry whose memory is reused.
func (e *Entry) Load(stored []byte) {
	*e = Entry{Stamp: Stamp{Version: stored}, Columns: e.Columns[:0]}
	if len(stored) == 0 || stored[0] != tagEntry {
		return
	}
	r := reader(stored[1:])
	e.Complete = r.flags()&flagComplete != 0
	e.Stamp = r.stamp()
	e.Columns = slices.Grow(e.Columns, len(r)/5)
	for len(r) >= 5 {
		id, flags := binary.BigEndian.Uint32(r.take(4)), r.flags()
		c := Column{ID: ColumnID(id), Sent: flags&flagSent != 0, Large: flags&flagLarge != 0}
		if flags&flagSince != 0 {
			c.Since = new(r.stamp())
		}
		e.Columns = append(e.Columns, c)
	}
}

// reader gives zeros past its end.
type reader []byte

func (r *reader) take(n int64) (taken []byte) {
	n = max(0, min(n, int64(len(*r))))
	taken, *r = (*r)[:n], (*r)[n:]
	return taken
}

func (r *reader) flags() byte {
	if b := r.take(1); len(b) == 1 {
		return b[0]
	}
	return 0
}

func (r *reader) number() int64 {
	n, size := binary.Varint(*r)
	r.take(int64(size))
	return n
}

func (r *reader) stamp() (s Stamp) {
	s.Snapshot, s.Changed, s.Emitted = r.flags()&flagSnapshot != 0, r.number(), r.number()
	s.Version = r.take(r.number())
	return s
}
