package reader

import (
	"fmt"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/kinesis"
	"github.com/aws/aws-sdk-go-v2/service/kinesis/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	fake "github.com/kinespan/kinespan/internal/fakekinesis"
	"github.com/kinespan/kinespan/internal/fakekinesis/thirdparty"
	"github.com/kinespan/kinespan/internal/kpl"
	"github.com/kinespan/kinespan/settings"
)

// TestContract takes a stream through its life on each server, by the public API alone.
func TestContract(t *testing.T) {
	t.Parallel()
	for name, start := range map[string]func(testing.TB) string{
		"fakekinesis":   func(t testing.TB) string { return newRig(t, 1, func(o *fake.Options) { o.NoReadQuotas = false }).URL() },
		"kinesalite":    thirdparty.Kinesalite,
		"kinesis-local": thirdparty.KinesisLocal,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			testContract(t, fake.ClientFor(start(t), stockHTTP))
		})
	}
}

func testContract(t *testing.T, client *kinesis.Client) {
	ctx, name, sent := t.Context(), "contract", 0
	put := func(n int) (data []string) {
		in := &kinesis.PutRecordsInput{StreamName: &name}
		for range n {
			sent++
			data = append(data, fmt.Sprintf("record %d \xff\xfe", sent))
			in.Records = append(in.Records, types.PutRecordsRequestEntry{
				Data: []byte(data[len(data)-1]), PartitionKey: new("key"), ExplicitHashKey: new("1"),
			})
		}
		out, err := client.PutRecords(ctx, in)
		require.NoError(t, err)
		require.Zero(t, *out.FailedRecordCount)
		return data
	}
	options := Options{Kinesis: settings.Kinesis{Stream: name, RequestRecordsLimit: 10}}
	_, err := Open(ctx, client, options)
	require.ErrorIs(t, err, ErrStreamGone)
	thirdparty.CreateStream(t, client, name, 1)
	s, err := Open(ctx, client, options)
	require.NoError(t, err)
	t.Cleanup(s.Close)
	assert.Equal(t, 24*time.Hour, s.Info().Retention)

	want := put(25)
	parent := startReading(t, s, shard0, Start{})
	parent.expect(want)
	await(t, func() bool { return !parent.caughtUp().IsZero() })

	var aggregate kpl.Aggregator
	for _, data := range []string{"first member", "second member"} {
		aggregate.Add(kpl.Record{PartitionKey: "key", Data: []byte(data)})
		want = append(want, data)
	}
	_, err = client.PutRecord(ctx, &kinesis.PutRecordInput{StreamName: &name, PartitionKey: new("key"), Data: aggregate.Bytes()})
	require.NoError(t, err)
	want = append(want, put(3)...)
	_, err = client.SplitShard(ctx, &kinesis.SplitShardInput{StreamName: &name, ShardToSplit: &shard0, NewStartingHashKey: new("1000")})
	require.NoError(t, err)
	thirdparty.WaitActive(t, client, name)
	parent.expectEnd(want)

	aggregated := parent.records()[25]
	startReading(t, s, shard0, Start{Sequence: string(aggregated.Sequence), Inclusive: true}).expectEnd(want[25:])
	startReading(t, s, shard0, Start{Sequence: string(aggregated.Sequence)}).expectEnd(want[27:])
	startReading(t, s, shard0, Start{At: aggregated.Arrival.Add(-ms)}).expectEnd(want[25:])

	shards, err := s.Shards(ctx)
	require.NoError(t, err)
	require.Len(t, shards, 3)
	assert.True(t, shards[0].Closed)
	assert.False(t, shards[1].Closed)
	assert.Equal(t, []string{shard0}, shards[1].Parents)
	want = put(3)
	child := startReading(t, s, shard1, Start{})
	child.expect(want)

	_, err = client.DeleteStream(ctx, &kinesis.DeleteStreamInput{StreamName: &name})
	require.NoError(t, err)
	assert.ErrorIs(t, child.wait(), ErrStreamGone)
}
