package kpl

import (
	"crypto/md5"

	"google.golang.org/protobuf/encoding/protowire"
)

// Every field number in the format has a one-byte tag.
const tagSize = 1

// Aggregator builds an aggregate record by record. Its zero value is empty and
// ready for use.
type Aggregator struct {
	partitionKeys, hashKeys keyTable
	records                 []byte
	count                   int
}

// Len returns the number of records added.
func (a *Aggregator) Len() int { return a.count }

// Size returns the length that Bytes would have.
func (a *Aggregator) Size() int {
	return len(magic) + len(a.partitionKeys.encoded) + len(a.hashKeys.encoded) + len(a.records) + md5.Size
}

// SizeWith returns what Size would be after Add(r).
func (a *Aggregator) SizeWith(r Record) int {
	key, growth := a.partitionKeys.find(r.PartitionKey)
	size := a.Size() + growth
	var hashKey uint64
	if r.ExplicitHashKey != "" {
		hashKey, growth = a.hashKeys.find(r.ExplicitHashKey)
		size += growth
	}
	return size + tagSize + protowire.SizeBytes(recordSize(r, key, hashKey))
}

// Add appends a copy of r.
func (a *Aggregator) Add(r Record) {
	key := a.partitionKeys.add(fieldPartitionKeys, r.PartitionKey)
	var hashKey uint64
	if r.ExplicitHashKey != "" {
		hashKey = a.hashKeys.add(fieldHashKeys, r.ExplicitHashKey)
	}
	b := protowire.AppendTag(a.records, fieldRecords, protowire.BytesType)
	b = protowire.AppendVarint(b, uint64(recordSize(r, key, hashKey)))
	b = protowire.AppendTag(b, fieldPartitionKeyIndex, protowire.VarintType)
	b = protowire.AppendVarint(b, key)
	if r.ExplicitHashKey != "" {
		b = protowire.AppendTag(b, fieldHashKeyIndex, protowire.VarintType)
		b = protowire.AppendVarint(b, hashKey)
	}
	b = protowire.AppendTag(b, fieldData, protowire.BytesType)
	a.records = protowire.AppendBytes(b, r.Data)
	a.count++
}

// Bytes returns the aggregate in a new slice, which stays valid after Add and Reset.
func (a *Aggregator) Bytes() []byte {
	b := append(make([]byte, 0, a.Size()), magic...)
	b = append(b, a.partitionKeys.encoded...)
	b = append(b, a.hashKeys.encoded...)
	b = append(b, a.records...)
	digest := md5.Sum(b[len(magic):])
	return append(b, digest[:]...)
}

// Reset empties the aggregator and keeps its memory.
func (a *Aggregator) Reset() {
	a.partitionKeys.reset()
	a.hashKeys.reset()
	a.records, a.count = a.records[:0], 0
}

func recordSize(r Record, key, hashKey uint64) int {
	size := tagSize + protowire.SizeVarint(key) + tagSize + protowire.SizeBytes(len(r.Data))
	if r.ExplicitHashKey != "" {
		size += tagSize + protowire.SizeVarint(hashKey)
	}
	return size
}

// keyTable holds each distinct key once.
type keyTable struct {
	indexes map[string]uint64
	encoded []byte
}

// find returns the index that key has or would get, and the bytes that adding it would take.
func (t *keyTable) find(key string) (index uint64, growth int) {
	if index, ok := t.indexes[key]; ok {
		return index, 0
	}
	return uint64(len(t.indexes)), tagSize + protowire.SizeBytes(len(key))
}

func (t *keyTable) add(field protowire.Number, key string) uint64 {
	index, growth := t.find(key)
	if growth > 0 {
		if t.indexes == nil {
			t.indexes = map[string]uint64{}
		}
		t.indexes[key] = index
		t.encoded = protowire.AppendString(protowire.AppendTag(t.encoded, field, protowire.BytesType), key)
	}
	return index
}

func (t *keyTable) reset() {
	clear(t.indexes)
	t.encoded = t.encoded[:0]
}
