package convert

import (
	"encoding/binary"
	"math"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
)

// The tags of google.protobuf.ListValue's one field, and of the fields of google.protobuf.Value.
const (
	tagElement = 1<<3 | byte(protowire.BytesType)

	tagNull   = 1<<3 | byte(protowire.VarintType)
	tagNumber = 2<<3 | byte(protowire.Fixed64Type)
	tagString = 3<<3 | byte(protowire.BytesType)
	tagBool   = 4<<3 | byte(protowire.VarintType)
	tagList   = 6<<3 | byte(protowire.BytesType)
)

// maxCellOverhead bounds by how much a cell's tags and spelling can exceed what Spanner stores for it.
const maxCellOverhead = 48

func appendNull(dst []byte) []byte { return append(dst, tagElement, 2, tagNull, 0) }

func appendTruth(dst []byte, truth bool) []byte {
	return append(dst, tagElement, 2, tagBool, byte(protowire.EncodeBool(truth)))
}

func appendNumber(dst []byte, f float64) []byte {
	switch {
	case math.IsNaN(f):
		return appendText(dst, []byte("NaN"))
	case math.IsInf(f, 1):
		return appendText(dst, []byte("Infinity"))
	case math.IsInf(f, -1):
		return appendText(dst, []byte("-Infinity"))
	}
	return binary.LittleEndian.AppendUint64(append(dst, tagElement, 9, tagNumber), math.Float64bits(f))
}

func appendText(dst, text []byte) []byte {
	return append(appendHeader(dst, tagString, len(text)), text...)
}

// wrapList turns the cells from start on into one cell that lists them.
func wrapList(dst []byte, start int) []byte {
	var space [12]byte
	return slices.Insert(dst, start, appendHeader(space[:0], tagList, len(dst)-start)...)
}

func appendHeader(dst []byte, tag byte, length int) []byte {
	if length+2 < 0x80 {
		return append(dst, tagElement, byte(length+2), tag, byte(length))
	}
	dst = protowire.AppendVarint(append(dst, tagElement), uint64(1+protowire.SizeBytes(length)))
	return protowire.AppendVarint(append(dst, tag), uint64(length))
}

// openCell returns the tag and contents of the cell at the start of cells.
func openCell(cells []byte) (tag byte, contents []byte) {
	value, _ := protowire.ConsumeBytes(cells[1:])
	if value[0] != tagString {
		return value[0], value[1:]
	}
	contents, _ = protowire.ConsumeBytes(value[1:])
	return tagString, contents
}
