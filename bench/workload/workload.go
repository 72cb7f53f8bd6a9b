// Package workload makes the benchmark's events, and checks the rows that come of them.
//
// An event is a function of its serial number, which it carries in the column seq. So a row can be
// checked with nothing stored, and a backlog can be larger than memory.
package workload

import (
	"cmp"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Table is the name of the target table.
const Table = "events"

// Shape describes events. Its zero value is 300 bytes of JSON for ten columns, with keys in random order.
type Shape struct {
	Columns int
	// Size is that of a row as JSON, which the last column is padded to reach.
	Size   int
	Format Format
	// Keys is how many distinct keys there are. If 0, each event has its own.
	Keys int
	// Sparse leaves four in five of the fields out, at random.
	Sparse bool
	// BadEvery gives one event in so many a value of the wrong type.
	BadEvery int
	Indexes  int
}

// Column is a column of the target table.
type Column struct {
	Name, Type string
	fill       filler
}

// filler appends a value's text, given a random number.
type filler func(dst []byte, random uint64) []byte

// The columns that are not filled at random.
const (
	keyColumn     = "id"
	serialColumn  = "seq"
	paddingColumn = "note"
)

// The types of columns.
const (
	typeString    = "STRING(MAX)"
	typeInt       = "INT64"
	typeFloat     = "FLOAT64"
	typeBool      = "BOOL"
	typeTimestamp = "TIMESTAMP"
)

var ordinary = []Column{
	{"amount", typeFloat, func(b []byte, r uint64) []byte {
		return append(strconv.AppendUint(b, r%10_000, 10), '.', byte('0'+r>>32%10), byte('1'+r>>40%9))
	}},
	{"account", typeInt, func(b []byte, r uint64) []byte { return strconv.AppendUint(b, r%1e9, 10) }},
	{"paid", typeBool, func(b []byte, r uint64) []byte { return strconv.AppendBool(b, r%2 == 0) }},
	{"created", typeTimestamp, func(b []byte, r uint64) []byte {
		return time.UnixMilli(1_700_000_000_000+int64(r%1e10)).UTC().AppendFormat(b, time.RFC3339Nano)
	}},
	{"country", typeString, oneOf("DE", "US", "BR", "JP", "IN", "FR")},
	{"status", typeString, oneOf("placed", "packed", "shipped", "delivered", "returned")},
	{"email", typeString, func(b []byte, r uint64) []byte {
		return append(strconv.AppendUint(b, r>>16, 36), "@example.com"...)
	}},
}

func oneOf(words ...string) filler {
	return func(b []byte, r uint64) []byte { return append(b, words[r%uint64(len(words))]...) }
}

// Workload is a shape, ready to make events. It is safe for concurrent use.
type Workload struct {
	Shape
	columns []Column
	padding int
	text    []byte // what padding is cut from
}

const textOffsets = 4096

// New returns the workload of a shape.
func New(shape Shape) *Workload {
	shape.Columns, shape.Size = cmp.Or(shape.Columns, 10), cmp.Or(shape.Size, 300)
	w := &Workload{Shape: shape, columns: []Column{{Name: keyColumn, Type: typeString}, {Name: serialColumn, Type: typeInt}}}
	for i := range shape.Columns - 3 {
		column := ordinary[i%len(ordinary)]
		if i >= len(ordinary) {
			column.Name += strconv.Itoa(1 + i/len(ordinary))
		}
		w.columns = append(w.columns, column)
	}
	w.columns = append(w.columns, Column{Name: paddingColumn, Type: typeString})
	if shape.Format == Raw || shape.Format == CloudWatch {
		w.columns = []Column{w.columns[1], w.columns[len(w.columns)-1]} // these carry a text, not fields
	}

	w.text = make([]byte, shape.Size+textOffsets)
	random := rand.New(rand.NewPCG(1, 2))
	for i := range w.text {
		const letters = "abcdefghijklmnopqrstuvwxyz    "
		w.text[i] = letters[random.IntN(len(letters))]
	}
	w.padding = max(0, shape.Size-len(w.appendRow(nil, 100_000)))
	return w
}

// ColumnList returns the table's columns. The first is its key.
func (w *Workload) ColumnList() []Column { return slices.Clone(w.columns) }

// DDL returns the statements that create the table.
func (w *Workload) DDL() []string {
	definitions := make([]string, len(w.columns))
	for i, c := range w.columns {
		definitions[i] = c.Name + " " + c.Type
	}
	ddl := []string{fmt.Sprintf("CREATE TABLE %s (%s) PRIMARY KEY (%s)", Table, strings.Join(definitions, ", "), w.columns[0].Name)}
	for _, c := range w.columns[len(w.columns)-1-w.Indexes:][:w.Indexes] {
		ddl = append(ddl, fmt.Sprintf("CREATE INDEX by_%s ON %s (%[1]s)", c.Name, Table))
	}
	return ddl
}

// PartitionKey returns an event's partition key, which is its row's key.
func (w *Workload) PartitionKey(serial int) string { return string(w.appendValue(nil, 0, serial)) }

func (w *Workload) bad(serial int) bool { return w.BadEvery > 0 && serial%w.BadEvery == 0 }

// keyOf numbers the keys from 0.
func (w *Workload) keyOf(serial int) int {
	if w.Keys > 0 {
		return serial % w.Keys
	}
	return serial
}

// place is where an event's key lies in the table's order.
func (w *Workload) place(serial int) uint64 { return scramble(uint64(w.keyOf(serial))) }

func (w *Workload) has(column, serial int) bool {
	return !w.Sparse || w.columns[column].fill == nil || randomFor(column, serial)>>48%5 == 0
}

// appendValue appends the text of a value, which needs no escapes in JSON.
func (w *Workload) appendValue(b []byte, column, serial int) []byte {
	switch c := &w.columns[column]; {
	case c.fill != nil:
		return c.fill(b, randomFor(column, serial))
	case c.Name == keyColumn:
		var key [8]byte
		binary.BigEndian.PutUint64(key[:], w.place(serial))
		return hex.AppendEncode(b, key[:])
	case c.Name == serialColumn:
		return strconv.AppendInt(b, int64(serial), 10)
	default:
		return append(b, w.text[randomFor(column, serial)%textOffsets:][:w.padding]...)
	}
}

func randomFor(column, serial int) uint64 { return scramble(uint64(serial)<<8 | uint64(column)) }

// scramble is SplitMix64's step, which maps no two numbers to the same one.
func scramble(x uint64) uint64 {
	x += 0x9e3779b97f4a7c15
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}
