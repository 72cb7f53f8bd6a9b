package fakekinesis_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/kinesis"
	"github.com/aws/aws-sdk-go-v2/service/kinesis/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	fk "github.com/kinespan/kinespan/internal/fakekinesis"
)

func (f fixture) putRecords(n int, key string, data []byte) (*kinesis.PutRecordsOutput, error) {
	entries := slices.Repeat([]types.PutRecordsRequestEntry{{PartitionKey: &key, Data: data}}, n)
	return f.client.PutRecords(f.t.Context(), &kinesis.PutRecordsInput{StreamName: new(name), Records: entries})
}

func TestPutRecordRoutesByHashKey(t *testing.T) {
	f := start(t, fk.Options{}, 2)
	put := func(key string, hashKey *string) string {
		out, err := f.client.PutRecord(t.Context(), &kinesis.PutRecordInput{StreamName: new(name), PartitionKey: &key, ExplicitHashKey: hashKey, Data: []byte("x")})
		require.NoError(t, err)
		records := f.stream.Records(*out.ShardId)
		require.Equal(t, *out.SequenceNumber, records[len(records)-1].SequenceNumber)
		return *out.ShardId
	}
	assert.Equal(t, shard0, put("a", nil)) // MD5 0cc1...
	assert.Equal(t, shard1, put("b", nil)) // MD5 92eb...
	assert.Equal(t, shard0, put("b", new("170141183460469231731687303715884105727")))
	assert.Equal(t, shard1, put("a", new("170141183460469231731687303715884105728")))
	f.stream.SetDistributionStrategy(types.RecordDistributionStrategyAuto)
	assert.NotEqual(t, put("a", nil), put("a", nil))
}

func TestPutRecordsLimits(t *testing.T) {
	f := start(t, unlimited, 1)
	assert.Equal(t, fk.Validation, code(f.putRecords(501, "k", []byte("x"))))
	assert.Equal(t, fk.Validation, code(f.putRecords(1, "", []byte("x"))))
	assert.Equal(t, fk.Validation, code(f.putRecords(1, strings.Repeat("k", 257), []byte("x"))))
	assert.Equal(t, fk.Validation, code(f.putRecords(1, "k", make([]byte, mib))))
	assert.Equal(t, fk.InvalidArgument, code(f.putRecords(11, "k", make([]byte, mib-1))))
	assert.Empty(t, f.stream.Records(shard0))
}

func TestWriteQuotas(t *testing.T) {
	f := start(t, fk.Options{}, 1)
	failed := func(n, size int) int {
		out, err := f.putRecords(n, "k", make([]byte, size))
		require.NoError(t, err)
		return int(*out.FailedRecordCount)
	}
	assert.Equal(t, []int{0, 0, 200}, []int{failed(400, 1), failed(400, 1), failed(400, 1)})
	assert.Equal(t, fk.ThroughputExceeded, code(f.client.PutRecord(t.Context(), &kinesis.PutRecordInput{StreamName: new(name), PartitionKey: new("k"), Data: []byte("x")})))
	f.Advance(time.Minute)
	assert.Equal(t, 2, failed(6, mib/4))
	assert.Equal(t, 3, f.Throttled())
	assert.Len(t, f.stream.Records(shard0), 1004)
}

func TestFailedEntries(t *testing.T) {
	f := start(t, unlimited, 1)
	f.Inject(fk.PutRecords, "", 1, fk.Fault{FailEntry: func(i int, _ string) fk.Code { return []fk.Code{"", fk.InternalFailure, ""}[i] }})
	out, err := f.putRecords(3, "k", []byte("x"))
	require.NoError(t, err)
	assert.EqualValues(t, 1, *out.FailedRecordCount)
	assert.Equal(t, "InternalFailure", *out.Records[1].ErrorCode)
	assert.Nil(t, out.Records[1].SequenceNumber)
	assert.Equal(t, f.stream.Records(shard0)[1].SequenceNumber, *out.Records[2].SequenceNumber)
}
