package workload

import (
	"bytes"
	"encoding/binary"
	"hash/maphash"
	"math"
	"math/bits"
	"strconv"
	"sync"
	"time"

	"github.com/go-faster/jx"

	"github.com/kinespan/kinespan/bench/absorber"
)

// KeyRanges is the number of equal ranges into which the ledger divides the keys.
const KeyRanges = 64

// Ledger records the rows that are committed. It is safe for concurrent use.
type Ledger struct {
	w      *Workload
	places map[string]int // of columns, by name

	mu        sync.Mutex
	checksums []uint64 // by serial number
	landed    []int64  // by serial number, in Unix nanoseconds; 0 until then
	newest    []int    // the serial number last written, by key
	totals    Totals
}

// Totals is what a ledger has seen.
type Totals struct {
	// Arrived counts the events whose row was written, and Repeated the further writes of those rows.
	Arrived, Repeated int
	// Reordered counts the writes that put an older event over a newer one of the same key.
	Reordered int
	// Lost and Altered are complete only in the result of [Ledger.Audit].
	Lost, Altered int
	// Ranges is the sum over the commits of the key ranges that each touched.
	Commits, Ranges int
	First, Last     time.Time
}

// NewLedger returns a ledger that expects the events from 0 up to events.
func NewLedger(w *Workload, events int) *Ledger {
	l := &Ledger{w: w, places: map[string]int{}, checksums: make([]uint64, events), landed: make([]int64, events), newest: make([]int, w.Keys)}
	for i, c := range w.columns {
		l.places[c.Name] = i
	}
	return l
}

// Good returns how many of the events make a row.
func (l *Ledger) Good() int {
	if every := l.w.BadEvery; every > 0 {
		return len(l.landed) - (len(l.landed)+every-1)/every
	}
	return len(l.landed)
}

// Totals returns the counts so far.
func (l *Ledger) Totals() Totals {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.totals
}

// Landed returns when an event's row was first committed, if it was.
func (l *Ledger) Landed(serial int) (time.Time, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return time.Unix(0, l.landed[serial]), l.landed[serial] != 0
}

// Audit compares each event with its row. It waits for the end of a run so as to take no CPU from it.
func (l *Ledger) Audit() Totals {
	l.mu.Lock()
	defer l.mu.Unlock()
	totals := l.totals
	var text []byte
	for serial, landed := range l.landed {
		if landed == 0 {
			if !l.w.bad(serial) {
				totals.Lost++
			}
			continue
		}
		var want row
		for column := range l.w.columns {
			if l.w.has(column, serial) {
				text = l.w.appendValue(text[:0], column, serial)
				l.addLiteral(&want, column, text)
			}
		}
		if l.checksums[serial] != want.checksum || l.w.bad(serial) {
			totals.Altered++
		}
	}
	return totals
}

// Commit records one commit's rows.
func (l *Ledger) Commit(writes []absorber.Write) {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := time.Now()
	var ranges uint64
	enter := func(r row) {
		if !r.numbered || r.serial < 0 || r.serial >= len(l.landed) {
			l.totals.Altered++
			return
		}
		ranges |= 1 << (l.w.place(r.serial) / (1 << 64 / KeyRanges))
		l.enter(r, now)
	}
	var columns []int
	for _, write := range writes {
		columns = columns[:0]
		for _, name := range write.Columns {
			columns = append(columns, l.placeOf(name))
		}
		for _, values := range write.Rows {
			enter(l.decodeList(columns, values))
		}
		if write.JSON != nil && l.decodeJSON(write.JSON, enter) != nil {
			l.totals.Altered++
		}
	}
	if l.totals.Commits == 0 {
		l.totals.First = now
	}
	l.totals.Commits++
	l.totals.Ranges += bits.OnesCount64(ranges)
}

func (l *Ledger) enter(r row, now time.Time) {
	if l.landed[r.serial] == 0 {
		l.landed[r.serial], l.checksums[r.serial], l.totals.Last = now.UnixNano(), r.checksum, now
		l.totals.Arrived++
	} else if l.totals.Repeated++; l.checksums[r.serial] != r.checksum {
		l.totals.Altered++
	}
	if l.w.Keys > 0 {
		newest := &l.newest[l.w.keyOf(r.serial)]
		if r.serial < *newest {
			l.totals.Reordered++
		}
		*newest = r.serial
	}
}

// row sums up a row. Its checksum does not depend on the order of the columns, or on NULLs.
type row struct {
	checksum uint64
	serial   int
	numbered bool
}

const unknownColumn = -1

func (l *Ledger) placeOf(name []byte) int {
	if place, ok := l.places[string(name)]; ok {
		return place
	}
	return unknownColumn
}

var seed = maphash.MakeSeed()

// add adds a value as it travels to Spanner.
func (l *Ledger) add(r *row, column int, value []byte) {
	if column != unknownColumn {
		switch c := &l.w.columns[column]; {
		case c.Name == serialColumn:
			serial, err := strconv.Atoi(string(value))
			r.serial, r.numbered = serial, err == nil
		case c.Type == typeTimestamp && bytes.IndexByte(value, '.') >= 0: // clients differ in trailing zeros
			value = bytes.TrimSuffix(bytes.TrimRight(bytes.TrimSuffix(value, []byte("Z")), "0"), []byte("."))
		case c.Type == typeTimestamp:
			value = bytes.TrimSuffix(value, []byte("Z"))
		}
	}
	r.checksum += scramble(maphash.Bytes(seed, value) + uint64(column))
}

// addLiteral adds a value as JSON has it, less any quotes.
func (l *Ledger) addLiteral(r *row, column int, text []byte) {
	var encoded [8]byte
	if column != unknownColumn {
		switch l.w.columns[column].Type {
		case typeFloat:
			number, _ := strconv.ParseFloat(string(text), 64) // 0, and so a mismatch, if it is none
			text = binary.LittleEndian.AppendUint64(encoded[:0], math.Float64bits(number))
		case typeBool:
			if string(text) == "true" {
				encoded[0] = 1
			}
			text = encoded[:1]
		}
	}
	l.add(r, column, text)
}

func (l *Ledger) decodeList(columns []int, list []byte) (r row) {
	const nullValue = 1 // of google.protobuf.Value
	i := 0
	for _, value := range absorber.Fields(list) {
		if i == len(columns) {
			return row{}
		}
		for kind, content := range absorber.Fields(value) {
			if kind != nullValue {
				l.add(&r, columns[i], content)
			}
		}
		i++
	}
	return r
}

func (l *Ledger) decodeJSON(array []byte, enter func(row)) error {
	return jx.DecodeBytes(array).Arr(func(d *jx.Decoder) error {
		var r row
		err := d.ObjBytes(func(d *jx.Decoder, name []byte) error {
			column := l.placeOf(name)
			value, err := d.Raw()
			l.addLiteral(&r, column, bytes.Trim(value, `"`))
			return err
		})
		enter(r)
		return err
	})
}
