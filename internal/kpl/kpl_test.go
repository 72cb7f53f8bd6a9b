package kpl_test

import (
	"crypto/md5"
	"encoding/hex"
	"encoding/json"
	"math/big"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/kinespan/kinespan/internal/kpl"
)

// seal wraps a protobuf message in the magic bytes and a right digest.
func seal(message string) []byte {
	digest := md5.Sum([]byte(message))
	return slices.Concat([]byte("\xf3\x89\x9a\xc2"), []byte(message), digest[:])
}

func aggregate(records []kpl.Record) []byte {
	var a kpl.Aggregator
	for _, r := range records {
		a.Add(r)
	}
	return a.Bytes()
}

const keyK, recordOfK = "\x0a\x01k", "\x1a\x06\x08\x00\x1a\x02{}"

func TestKnownBytes(t *testing.T) {
	got := aggregate([]kpl.Record{{PartitionKey: "k", Data: []byte("{}")}})
	assert.Equal(t, "f3899ac20a016b1a0608001a027b7dd3c88a65f247640ec3879d6a44ca4841", hex.EncodeToString(got))
}

func TestRoundTrip(t *testing.T) {
	record := rapid.Custom(func(t *rapid.T) kpl.Record {
		return kpl.Record{
			PartitionKey:    rapid.OneOf(rapid.StringN(0, 2, -1), rapid.StringN(100, 256, -1)).Draw(t, "key"),
			ExplicitHashKey: rapid.StringMatching(`[0-9]{0,3}`).Draw(t, "hash key"),
			Data:            make([]byte, rapid.IntRange(0, 300).Draw(t, "size")),
		}
	})
	var a kpl.Aggregator
	rapid.Check(t, func(t *rapid.T) {
		a.Reset()
		n := rapid.SampledFrom([]int{1, 2, 10, 300}).Draw(t, "n")
		want := rapid.SliceOfN(record, n, n).Draw(t, "records")
		for i, r := range want {
			copy(r.Data, strconv.Itoa(i))
			size := a.SizeWith(r)
			a.Add(r)
			require.Equal(t, size, a.Size())
		}
		require.Equal(t, n, a.Len())
		require.Len(t, a.Bytes(), a.Size())
		got, ok := kpl.Deaggregate([]kpl.Record{{PartitionKey: "earlier"}}, a.Bytes())
		require.True(t, ok)
		require.Equal(t, append([]kpl.Record{{PartitionKey: "earlier"}}, want...), got)
	})
}

func TestUnsoundAggregatesArePlainRecords(t *testing.T) {
	good := seal(keyK + recordOfK)
	for name, data := range map[string][]byte{
		"empty":               nil,
		"JSON":                []byte(`{"long enough to hold a digest":true}`),
		"magic alone":         good[:4],
		"wrong digest":        append(slices.Clone(good[:len(good)-1]), 0),
		"empty message":       seal(""),
		"no records":          seal(keyK),
		"cut message":         seal(keyK + recordOfK + "\x1a\x06\x08"),
		"cut record":          seal(keyK + "\x1a\x07\x08\x00\x1a\x02{}\x08"),
		"key index too large": seal(keyK + recordOfK + "\x1a\x06\x08\x01\x1a\x02{}"),
		"no such hash key":    seal(keyK + "\x1a\x08\x08\x00\x10\x00\x1a\x02{}"),
		"no key index":        seal(keyK + "\x1a\x04\x1a\x02{}"),
		"no data":             seal(keyK + "\x1a\x02\x08\x00"),
	} {
		earlier := []kpl.Record{{PartitionKey: "earlier"}}
		got, ok := kpl.Deaggregate(earlier, data)
		assert.False(t, ok, name)
		assert.Equal(t, earlier, got, name)
	}
}

func TestTagsUnknownFieldsAndAnyFieldOrder(t *testing.T) {
	got, ok := kpl.Deaggregate(nil, seal("\x1a\x0b\x1a\x02{}\x22\x03\x0a\x01t\x08\x00"+"\x4d1234"+keyK))
	require.True(t, ok)
	assert.Equal(t, []kpl.Record{{PartitionKey: "k", Data: []byte("{}")}}, got)
}

func TestAllocationsDoNotGrowWithRecords(t *testing.T) {
	records := make([]kpl.Record, 1000)
	for i := range records {
		records[i] = kpl.Record{PartitionKey: strconv.Itoa(i), Data: []byte("{}")}
	}
	data := aggregate(records)
	assert.LessOrEqual(t, testing.AllocsPerRun(10, func() { kpl.Deaggregate(records[:0], data) }), 2.0)
}

func TestAmazonSample(t *testing.T) {
	dir := os.Getenv("KINESPAN_SAMPLES")
	if dir == "" {
		t.Skip("KINESPAN_SAMPLES does not name the folder of public samples")
	}
	text, err := os.ReadFile(filepath.Join(dir, "kpl", "aggregated-lambda-event.json"))
	require.NoError(t, err)
	var event struct {
		Records []struct{ Kinesis struct{ Data []byte } }
	}
	require.NoError(t, json.Unmarshal(text, &event))
	data := event.Records[0].Kinesis.Data

	records, ok := kpl.Deaggregate(nil, data)
	require.True(t, ok)
	require.Len(t, records, 100)
	assert.Equal(t, kpl.Record{
		PartitionKey:    "abc",
		ExplicitHashKey: kpl.HashPartitionKey("abc").String(),
		Data:            []byte("abcdefghijklmnopqrstuvwxyz"),
	}, records[0])
	assert.Equal(t, data, aggregate(records), "the same records give the same bytes")
}

func FuzzDeaggregate(f *testing.F) {
	f.Add(keyK + recordOfK)
	f.Add(keyK + "\x12\x017\x1a\x08\x08\x00\x10\x00\x1a\x02{}")
	f.Fuzz(func(t *testing.T, message string) {
		records, ok := kpl.Deaggregate(nil, seal(message))
		require.Equal(t, ok, len(records) > 0)
		again, _ := kpl.Deaggregate(nil, aggregate(records))
		require.Equal(t, records, again)
	})
}

func TestHashKeysAgreeWithBigIntegers(t *testing.T) {
	number := rapid.Map(rapid.SliceOfN(rapid.Byte(), 0, 16), func(b []byte) *big.Int { return new(big.Int).SetBytes(b) })
	rapid.Check(t, func(t *rapid.T) {
		x, y := number.Draw(t, "x"), number.Draw(t, "y")
		a, err := kpl.ParseHashKey(x.String())
		require.NoError(t, err)
		b, err := kpl.Record{PartitionKey: "ignored", ExplicitHashKey: y.String()}.HashKey()
		require.NoError(t, err)
		require.Equal(t, x.String(), a.String())
		require.Equal(t, x.Cmp(y), a.Compare(b))
		require.Equal(t, x.Cmp(y) <= 0, a.Within(a, b))
	})
}

func TestParseHashKeyBounds(t *testing.T) {
	_, err := kpl.ParseHashKey("340282366920938463463374607431768211455")
	require.NoError(t, err)
	for _, s := range []string{"", "-1", "+1", "1.0", "0x1", "1_0", "340282366920938463463374607431768211456"} {
		_, err := kpl.ParseHashKey(s)
		assert.Error(t, err, s)
	}
}
