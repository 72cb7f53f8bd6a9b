// Package wire writes the cells and rows of Spanner's mutations in protobuf's wire format, which spares the
// dozens of allocations that building them as messages takes for each row. A cell is one element of a
// google.protobuf.ListValue, and a row is a run of cells.
package wire

import (
	"encoding/binary"
	"math"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
)

// Kind is the tag of a field of google.protobuf.Value.
type Kind byte

// The kinds of cell.
const (
	Null   = 1<<3 | Kind(protowire.VarintType)
	Number = 2<<3 | Kind(protowire.Fixed64Type)
	Text   = 3<<3 | Kind(protowire.BytesType)
	Bool   = 4<<3 | Kind(protowire.VarintType)
	List   = 6<<3 | Kind(protowire.BytesType)
)

const (
	cellTag = 1<<3 | byte(protowire.BytesType) // ListValue.values
	keyTag  = 1<<3 | byte(protowire.BytesType) // KeySet.keys
	rowTag  = 3<<3 | byte(protowire.BytesType) // Mutation.Write.values
)

// MaxCellOverhead bounds by how much a cell's tags and spelling can exceed what Spanner stores for it.
const MaxCellOverhead = 48

// AppendRow appends a row to the unknown fields of a Mutation.Write.
func AppendRow(dst, cells []byte) []byte { return protowire.AppendBytes(append(dst, rowTag), cells) }

// AppendKey appends a key to the unknown fields of a KeySet.
func AppendKey(dst, cells []byte) []byte { return protowire.AppendBytes(append(dst, keyTag), cells) }

// AppendNull appends a NULL.
func AppendNull(dst []byte) []byte { return append(dst, cellTag, 2, byte(Null), 0) }

// AppendBool appends a BOOL.
func AppendBool(dst []byte, truth bool) []byte {
	return append(dst, cellTag, 2, byte(Bool), byte(protowire.EncodeBool(truth)))
}

// AppendNumber appends a FLOAT32 or FLOAT64.
func AppendNumber(dst []byte, f float64) []byte {
	switch {
	case math.IsNaN(f):
		return AppendText(dst, "NaN")
	case math.IsInf(f, 1):
		return AppendText(dst, "Infinity")
	case math.IsInf(f, -1):
		return AppendText(dst, "-Infinity")
	}
	return binary.LittleEndian.AppendUint64(append(dst, cellTag, 9, byte(Number)), math.Float64bits(f))
}

// AppendText appends a value of any other scalar type, in its spelling.
func AppendText[T string | []byte](dst []byte, text T) []byte {
	return append(appendHeader(dst, Text, len(text)), text...)
}

// WrapList turns the cells from start on into one cell that lists them.
func WrapList(dst []byte, start int) []byte {
	var space [12]byte
	return slices.Insert(dst, start, appendHeader(space[:0], List, len(dst)-start)...)
}

func appendHeader(dst []byte, kind Kind, length int) []byte {
	if length+2 < 0x80 {
		return append(dst, cellTag, byte(length+2), byte(kind), byte(length))
	}
	dst = protowire.AppendVarint(append(dst, cellTag), uint64(1+protowire.SizeBytes(length)))
	return protowire.AppendVarint(append(dst, byte(kind)), uint64(length))
}

// Open returns the kind and contents of the first of the cells.
func Open(cells []byte) (kind Kind, contents []byte) {
	value, _ := protowire.ConsumeBytes(cells[1:])
	if kind, contents = Kind(value[0]), value[1:]; kind == Text {
		contents, _ = protowire.ConsumeBytes(contents)
	}
	return kind, contents
}
