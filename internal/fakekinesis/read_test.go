package fakekinesis_test

import (
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/kinesis"
	"github.com/aws/aws-sdk-go-v2/service/kinesis/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	fk "github.com/kinespan/kinespan/internal/fakekinesis"
)

func TestRecordsComeBackAsPutAtAnyPageSize(t *testing.T) {
	f := start(t, unlimited, 1)
	rapid.Check(t, func(t *rapid.T) {
		stream := f.CreateStream(name, 1)
		for range rapid.IntRange(0, 8).Draw(t, "puts") {
			key, data := rapid.String().Draw(t, "key"), rapid.SliceOf(rapid.Byte()).Draw(t, "data")
			_, err := stream.PutAt("", key, data, epoch.Add(time.Duration(rapid.IntRange(-2000, 2000).Draw(t, "ms"))*time.Millisecond))
			require.NoError(t, err)
			require.NoError(t, stream.Generate(shard0, key, rapid.IntRange(0, 3).Draw(t, "generated"), func(dst []byte, i int) []byte {
				return append(dst, strings.Repeat("x", i+1)...)
			}))
		}
		var got []types.Record
		in := &kinesis.GetRecordsInput{ShardIterator: f.iterator(shard0, oldest), Limit: new(rapid.Int32Range(1, 20).Draw(t, "limit"))}
		for behind := true; behind; {
			out, err := f.client.GetRecords(t.Context(), in)
			require.NoError(t, err)
			require.LessOrEqual(t, len(out.Records), int(*in.Limit))
			got, behind, in.ShardIterator = append(got, out.Records...), *out.MillisBehindLatest > 0, out.NextShardIterator
		}
		want, previous := stream.Records(shard0), ""
		require.Len(t, got, len(want))
		for i, r := range got {
			require.Equal(t, string(want[i].Data), string(r.Data))
			require.Equal(t, want[i].PartitionKey, aws.ToString(r.PartitionKey))
			require.Equal(t, want[i].Arrival.UnixMilli(), r.ApproximateArrivalTimestamp.UnixMilli())
			require.Equal(t, want[i].SequenceNumber, *r.SequenceNumber)
			require.Len(t, *r.SequenceNumber, 56)
			require.Greater(t, *r.SequenceNumber, previous)
			previous = *r.SequenceNumber
		}
	})
}

func TestStartingPositions(t *testing.T) {
	f := start(t, unlimited, 1)
	put := f.put(3)
	for want, p := range map[string]types.StartingPosition{
		"012": oldest, "12": at(put[1].SequenceNumber), "2": after(put[1].SequenceNumber), "": since(f.Now()),
	} {
		assert.Equal(t, want, joined(f.get(f.iterator(shard0, p)).Records))
	}
	assert.Equal(t, "12", joined(f.get(f.iterator(shard0, since(put[1].Arrival))).Records))
	tip := f.iterator(shard0, latest)
	f.put(1)
	assert.Equal(t, "0", joined(f.get(tip).Records))
	assert.Equal(t, fk.InvalidArgument, code(f.seek(shard0, since(f.Now().Add(time.Second)))))
	assert.Equal(t, fk.Validation, code(f.seek(shard0, at("x"))))
	assert.Equal(t, fk.ResourceNotFound, code(f.seek(shard1, oldest)))
}

func TestNumbersAndIteratorsBelongToOneShardOfOneStream(t *testing.T) {
	f := start(t, unlimited, 2)
	r, err := f.stream.PutOn(shard0, "k", nil)
	require.NoError(t, err)
	assert.Equal(t, fk.InvalidArgument, code(f.seek(shard1, after(r.SequenceNumber))))

	iterator := f.iterator(shard0, oldest)
	again := f.CreateStream(name, 2)
	_, err = again.PutOn(shard0, "k", nil)
	require.NoError(t, err)
	assert.NotEqual(t, f.stream.Created(), again.Created())
	assert.Equal(t, fk.InvalidArgument, code(f.seek(shard0, after(r.SequenceNumber))))
	assert.Equal(t, fk.ResourceNotFound, code(f.tryGet(iterator)))
}

func TestIteratorsExpire(t *testing.T) {
	f := start(t, unlimited, 1)
	first := f.iterator(shard0, oldest)
	f.Advance(4 * time.Minute)
	second := f.get(first).NextShardIterator
	f.Advance(61 * time.Second)
	assert.Equal(t, fk.ExpiredIterator, code(f.tryGet(first)))
	f.get(second)
	f.ExpireIterators()
	assert.Equal(t, fk.ExpiredIterator, code(f.tryGet(second)))
	f.get(f.iterator(shard0, oldest))
}

func TestAgedOutRecordsAreSkippedSilently(t *testing.T) {
	f := start(t, unlimited, 1)
	put := f.put(4)
	f.stream.Trim(put[2].Arrival)
	assert.Equal(t, "23", joined(f.get(f.iterator(shard0, after(put[0].SequenceNumber))).Records))
	f.stream.SetRetention(time.Hour)
	f.Advance(time.Hour - time.Second)
	assert.Equal(t, "3", joined(f.get(f.iterator(shard0, oldest)).Records))

	f.split(shard0)
	f.Advance(time.Minute)
	assert.Len(t, f.stream.Shards(), 3, "an empty shard stays until its end has aged out")
	f.Advance(time.Hour)
	assert.Len(t, f.stream.Shards(), 2)
	assert.Equal(t, fk.ResourceNotFound, code(f.seek(shard0, oldest)))
}

func TestShardEnd(t *testing.T) {
	for _, noChildren := range []bool{false, true} {
		f := start(t, fk.Options{NoChildShards: noChildren}, 2)
		_, err := f.stream.PutOn(shard0, "k", []byte("last"))
		require.NoError(t, err)
		child, err := f.stream.Merge(shard1, shard0)
		require.NoError(t, err)

		out := f.get(f.iterator(shard0, oldest))
		assert.Equal(t, "last", joined(out.Records))
		assert.Nil(t, out.NextShardIterator)
		if noChildren {
			assert.Empty(t, out.ChildShards)
			continue
		}
		require.Len(t, out.ChildShards, 1)
		assert.Equal(t, child, *out.ChildShards[0].ShardId)
		assert.Equal(t, []string{shard1, shard0}, out.ChildShards[0].ParentShards)
	}
}

func TestPageCapsAndReadQuotas(t *testing.T) {
	f := start(t, fk.Options{}, 2)
	require.NoError(t, f.stream.Generate(shard0, "k", 10_001, func(dst []byte, i int) []byte { return strconv.AppendInt(dst, int64(i), 10) }))
	f.Advance(time.Minute)
	out := f.get(f.iterator(shard0, oldest))
	assert.Len(t, out.Records, 10_000)
	assert.EqualValues(t, 60_000, *out.MillisBehindLatest)
	for range 4 {
		assert.Equal(t, "10000", joined(f.get(out.NextShardIterator).Records))
		f.iterator(shard0, oldest)
	}
	assert.Equal(t, fk.ThroughputExceeded, code(f.tryGet(out.NextShardIterator)))
	assert.Equal(t, fk.ThroughputExceeded, code(f.seek(shard0, oldest)))

	payload := make([]byte, mib)
	for range 11 {
		_, err := f.stream.PutOn(shard1, "k", payload)
		require.NoError(t, err)
	}
	out = f.get(f.iterator(shard1, oldest))
	assert.Len(t, out.Records, 10)
	f.Advance(4900 * time.Millisecond)
	assert.Equal(t, fk.ThroughputExceeded, code(f.tryGet(out.NextShardIterator)))
	f.Advance(100 * time.Millisecond)
	assert.Len(t, f.get(out.NextShardIterator).Records, 1)

	assert.Equal(t, 3, f.Throttled())
	assert.Equal(t, 9, f.Count(fk.GetRecords, ""))
	assert.Equal(t, fk.Call{Op: fk.GetRecords, Stream: name, Shard: shard1, Time: f.Now().Add(-100 * time.Millisecond), Error: fk.ThroughputExceeded},
		f.Calls(fk.GetRecords, shard1)[1])
}

// BenchmarkGetRecords reads full pages of 300-byte records over HTTP, without decoding them.
func BenchmarkGetRecords(b *testing.B) {
	const records = 10_000
	f := start(b, unlimited, 1)
	payload := make([]byte, 300)
	for i := range records {
		f.stream.Put(strconv.Itoa(i), payload)
	}
	body := `{"ShardIterator":"` + *f.iterator(shard0, oldest) + `"}`
	for b.Loop() {
		req, err := http.NewRequest(http.MethodPost, f.URL(), strings.NewReader(body))
		require.NoError(b, err)
		req.Header.Set("X-Amz-Target", "Kinesis_20131202.GetRecords")
		resp, err := http.DefaultClient.Do(req)
		require.NoError(b, err)
		n, err := io.Copy(io.Discard, resp.Body)
		require.NoError(b, err)
		require.NoError(b, resp.Body.Close())
		require.Greater(b, n, int64(records*len(payload)))
	}
	b.ReportMetric(float64(b.N*records)/b.Elapsed().Seconds(), "records/s")
}
