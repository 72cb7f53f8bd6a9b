package kpl

import (
	"bytes"
	"crypto/md5"
	"errors"
	"math/big"
)

// HashKey is an unsigned 128-bit number, most significant byte first. Each
// shard of a stream owns a range of them.
type HashKey [16]byte

var errHashKey = errors.New("a hash key must be a decimal number from 0 to 2^128-1")

// HashPartitionKey returns the hash key that Kinesis gives a partition key.
func HashPartitionKey(key string) HashKey { return md5.Sum([]byte(key)) }

// ParseHashKey parses the decimal form that the Kinesis API uses.
func ParseHashKey(s string) (HashKey, error) {
	const maxDigits = 39
	var key HashKey
	if s == "" || len(s) > maxDigits || s[0] == '+' || s[0] == '-' {
		return key, errHashKey
	}
	n, ok := new(big.Int).SetString(s, 10)
	if !ok || n.BitLen() > 8*len(key) {
		return key, errHashKey
	}
	n.FillBytes(key[:])
	return key, nil
}

// Compare returns -1, 0 or +1 as k is less than, equal to or greater than other.
func (k HashKey) Compare(other HashKey) int { return bytes.Compare(k[:], other[:]) }

// Within reports whether first <= k <= last.
func (k HashKey) Within(first, last HashKey) bool {
	return k.Compare(first) >= 0 && k.Compare(last) <= 0
}

// String returns the decimal form.
func (k HashKey) String() string { return new(big.Int).SetBytes(k[:]).String() }
