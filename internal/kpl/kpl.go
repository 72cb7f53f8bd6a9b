// Package kpl reads and writes the aggregate format of the Kinesis Producer
// Library, which packs many user records into one Kinesis record: four magic
// bytes, a protobuf message and that message's MD5. It also has the 128-bit
// hash keys by which Kinesis routes records to shards.
package kpl

import (
	"crypto/md5"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"
)

const magic = "\xf3\x89\x9a\xc2"

// Field numbers of the aggregate, then of each record in it.
const (
	fieldPartitionKeys protowire.Number = 1
	fieldHashKeys      protowire.Number = 2
	fieldRecords       protowire.Number = 3

	fieldPartitionKeyIndex protowire.Number = 1
	fieldHashKeyIndex      protowire.Number = 2
	fieldData              protowire.Number = 3
)

// Record is one user record.
type Record struct {
	PartitionKey    string
	ExplicitHashKey string // decimal; empty if the partition key routes the record
	Data            []byte
}

// HashKey returns the key that routes r: the explicit one if there is one, else
// the hash of the partition key.
func (r Record) HashKey() (HashKey, error) {
	if r.ExplicitHashKey != "" {
		return ParseHashKey(r.ExplicitHashKey)
	}
	return HashPartitionKey(r.PartitionKey), nil
}

// MayBeAggregate reports whether data starts as an aggregate does.
func MayBeAggregate(data []byte) bool {
	return len(data) > len(magic) && string(data[:len(magic)]) == magic
}

// Deaggregate appends the user records in data to dst. Their Data aliases data;
// their keys are copies. If data is not a sound aggregate of at least one
// record, it is a plain record: ok is false and dst is returned as it came.
func Deaggregate(dst []Record, data []byte) (records []Record, ok bool) {
	if !MayBeAggregate(data) || len(data) <= len(magic)+md5.Size {
		return dst, false
	}
	message, digest := data[len(magic):len(data)-md5.Size], data[len(data)-md5.Size:]
	if md5.Sum(message) != [md5.Size]byte(digest) {
		return dst, false
	}
	partitionKeys, hashKeys, ok := readKeys(message)
	if !ok {
		return dst, false
	}
	records = dst
	for f := (fields{rest: message}); f.next(); {
		if !f.is(fieldRecords, protowire.BytesType) {
			continue
		}
		record, ok := readRecord(f.bytes, partitionKeys, hashKeys)
		if !ok {
			return dst, false
		}
		records = append(records, record)
	}
	return records, len(records) > len(dst)
}

// readKeys returns both key tables, in two allocations however many keys there are.
func readKeys(message []byte) (partitionKeys, hashKeys []string, ok bool) {
	var nPartition, nHash, size int
	f := fields{rest: message}
	for f.next() {
		switch {
		case f.is(fieldPartitionKeys, protowire.BytesType):
			nPartition++
			size += len(f.bytes)
		case f.is(fieldHashKeys, protowire.BytesType):
			nHash++
			size += len(f.bytes)
		}
	}
	if f.broken {
		return nil, nil, false
	}
	var text strings.Builder
	text.Grow(size)
	keep := func(key []byte) string {
		text.Write(key)
		return text.String()[text.Len()-len(key):]
	}
	tables := make([]string, nPartition+nHash)
	partitionKeys, hashKeys = tables[:0:nPartition], tables[nPartition:nPartition]
	for f = (fields{rest: message}); f.next(); {
		switch {
		case f.is(fieldPartitionKeys, protowire.BytesType):
			partitionKeys = append(partitionKeys, keep(f.bytes))
		case f.is(fieldHashKeys, protowire.BytesType):
			hashKeys = append(hashKeys, keep(f.bytes))
		}
	}
	return partitionKeys, hashKeys, true
}

func readRecord(message []byte, partitionKeys, hashKeys []string) (r Record, ok bool) {
	var hasKey, hasData bool
	f := fields{rest: message}
	for f.next() {
		switch {
		case f.is(fieldPartitionKeyIndex, protowire.VarintType):
			if f.varint >= uint64(len(partitionKeys)) {
				return r, false
			}
			r.PartitionKey, hasKey = partitionKeys[f.varint], true
		case f.is(fieldHashKeyIndex, protowire.VarintType):
			if f.varint >= uint64(len(hashKeys)) {
				return r, false
			}
			r.ExplicitHashKey = hashKeys[f.varint]
		case f.is(fieldData, protowire.BytesType):
			// Clipped, so that an append cannot overwrite the next record.
			r.Data, hasData = f.bytes[:len(f.bytes):len(f.bytes)], true
		}
	}
	return r, hasKey && hasData && !f.broken
}

// fields steps through the fields of a protobuf message.
type fields struct {
	rest   []byte
	broken bool

	number protowire.Number
	kind   protowire.Type
	varint uint64
	bytes  []byte
}

func (f *fields) next() bool {
	if len(f.rest) == 0 {
		return false
	}
	var n int
	if f.number, f.kind, n = protowire.ConsumeTag(f.rest); !f.skip(n) {
		return false
	}
	switch f.kind {
	case protowire.VarintType:
		f.varint, n = protowire.ConsumeVarint(f.rest)
	case protowire.BytesType:
		f.bytes, n = protowire.ConsumeBytes(f.rest)
	default:
		n = protowire.ConsumeFieldValue(f.number, f.kind, f.rest)
	}
	return f.skip(n)
}

func (f *fields) skip(n int) bool {
	if f.broken = n < 0; !f.broken {
		f.rest = f.rest[n:]
	}
	return !f.broken
}

func (f *fields) is(number protowire.Number, kind protowire.Type) bool {
	return f.number == number && f.kind == kind
}
