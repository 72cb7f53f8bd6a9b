package fakekinesis_test

import (
	"crypto/tls"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/kinesis"
	"github.com/aws/aws-sdk-go-v2/service/kinesis/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	fk "github.com/kinespan/kinespan/internal/fakekinesis"
)

func TestStreamLifecycle(t *testing.T) {
	f, ctx := start(t, fk.Options{}, 1), t.Context()
	create := &kinesis.CreateStreamInput{StreamName: new("s"), ShardCount: new(int32(1))}
	require.Empty(t, code(f.client.CreateStream(ctx, create)))
	assert.Equal(t, fk.ResourceInUse, code(f.client.CreateStream(ctx, create)))
	arn := new(f.Stream("s").ARN())

	split := &kinesis.SplitShardInput{StreamARN: arn, ShardToSplit: new(shard0), NewStartingHashKey: new("10")}
	require.Empty(t, code(f.client.SplitShard(ctx, split)))
	assert.Equal(t, fk.ResourceInUse, code(f.client.SplitShard(ctx, split)))
	merge := &kinesis.MergeShardsInput{StreamARN: arn, ShardToMerge: new(shard1), AdjacentShardToMerge: new(shard1)}
	assert.Equal(t, fk.InvalidArgument, code(f.client.MergeShards(ctx, merge)))
	merge.AdjacentShardToMerge = new(fk.ShardID(2))
	require.Empty(t, code(f.client.MergeShards(ctx, merge)))

	described, err := f.client.DescribeStream(ctx, &kinesis.DescribeStreamInput{StreamName: new("s")})
	require.NoError(t, err)
	shards := described.StreamDescription.Shards
	require.Len(t, shards, 4)
	assert.Equal(t, "9", *shards[1].HashKeyRange.EndingHashKey)
	assert.Equal(t, "340282366920938463463374607431768211455", *shards[3].HashKeyRange.EndingHashKey)
	assert.Equal(t, []string{shard1, fk.ShardID(2)}, []string{*shards[3].ParentShardId, *shards[3].AdjacentParentShardId})
	assert.NotNil(t, shards[2].SequenceNumberRange.EndingSequenceNumber)
	assert.Nil(t, shards[3].SequenceNumberRange.EndingSequenceNumber)

	elsewhere := strings.Replace(*arn, fk.Region, "eu-west-1", 1)
	assert.Equal(t, fk.ResourceNotFound, code(f.client.ListShards(ctx, &kinesis.ListShardsInput{StreamARN: &elsewhere})))
	require.Empty(t, code(f.client.DeleteStream(ctx, &kinesis.DeleteStreamInput{StreamARN: arn})))
	assert.Equal(t, fk.ResourceNotFound, code(f.client.ListShards(ctx, &kinesis.ListShardsInput{StreamARN: arn})))
}

func TestSummaryAndItsQuota(t *testing.T) {
	f := start(t, fk.Options{}, 2)
	f.split(shard0)
	f.stream.SetRetention(48 * time.Hour)
	f.stream.SetDistributionStrategy(types.RecordDistributionStrategyAuto)
	in := &kinesis.DescribeStreamSummaryInput{StreamName: new(name)}
	for range 20 {
		out, err := f.client.DescribeStreamSummary(t.Context(), in)
		require.NoError(t, err)
		d := out.StreamDescriptionSummary
		require.Equal(t, []any{f.stream.ARN(), epoch.UTC(), int32(48), int32(3), types.RecordDistributionStrategyAuto},
			[]any{*d.StreamARN, *d.StreamCreationTimestamp, *d.RetentionPeriodHours, *d.OpenShardCount, d.RecordDistributionStrategy})
	}
	in.StreamName = new(f.CreateStream("other", 1).Name())
	assert.Equal(t, fk.LimitExceeded, code(f.client.DescribeStreamSummary(t.Context(), in)))
}

func TestListShardsPages(t *testing.T) {
	f, ctx := start(t, fk.Options{}, 1266), t.Context()
	f.split(fk.ShardID(1200))
	open := &types.ShardFilter{Type: types.ShardFilterTypeAtLatest}
	first, err := f.client.ListShards(ctx, &kinesis.ListShardsInput{StreamName: new(name), ShardFilter: open, MaxResults: new(int32(5000))})
	require.NoError(t, err)
	assert.Len(t, first.Shards, 1000)
	for _, in := range []kinesis.ListShardsInput{{StreamName: new(name)}, {StreamARN: new(f.stream.ARN())}, {ShardFilter: open}} {
		in.NextToken = first.NextToken
		assert.Equal(t, fk.InvalidArgument, code(f.client.ListShards(ctx, &in)))
	}
	next := &kinesis.ListShardsInput{NextToken: first.NextToken}
	second, err := f.client.ListShards(ctx, next)
	require.NoError(t, err)
	assert.Len(t, second.Shards, 267, "the token carries the filter")
	assert.Nil(t, second.NextToken)
	f.Advance(301 * time.Second)
	assert.Equal(t, fk.ExpiredNextToken, code(f.client.ListShards(ctx, next)))
}

func TestShardFilters(t *testing.T) {
	f := start(t, fk.Options{}, 1)
	f.put(10)
	f.split(shard0)
	between := f.Now().Add(time.Second)
	_, err := f.stream.PutOn(shard1, "k", nil)
	require.NoError(t, err)
	f.Advance(time.Minute)
	f.split(shard1)
	list := func(filter types.ShardFilter) (numbers string) {
		out, err := f.client.ListShards(t.Context(), &kinesis.ListShardsInput{StreamName: new(name), ShardFilter: &filter})
		require.NoError(t, err)
		var digits []byte
		for _, sh := range out.Shards {
			digits = append(digits, (*sh.ShardId)[len(shard0)-1])
		}
		return string(digits)
	}
	assert.Equal(t, "01234", list(types.ShardFilter{Type: "FROM_TRIM_HORIZON"}))
	assert.Equal(t, "0", list(types.ShardFilter{Type: "AT_TRIM_HORIZON"}))
	assert.Equal(t, "234", list(types.ShardFilter{Type: "AT_LATEST"}))
	assert.Equal(t, "12", list(types.ShardFilter{Type: "AT_TIMESTAMP", Timestamp: &between}))
	assert.Equal(t, "1234", list(types.ShardFilter{Type: "FROM_TIMESTAMP", Timestamp: &between}))
	assert.Equal(t, "34", list(types.ShardFilter{Type: "AFTER_SHARD_ID", ShardId: new(fk.ShardID(2))}))

	f.stream.Trim(between.Add(-time.Second))
	assert.Equal(t, "12", list(types.ShardFilter{Type: "AT_TRIM_HORIZON"}))
	assert.Equal(t, []string{shard0}, f.stream.Shards()[0].Parents, "children still name an expired parent")
}

func TestEnvPointsAStockClientAtTLS(t *testing.T) {
	f := start(t, fk.Options{TLS: true}, 1)
	for _, pair := range slices.Concat(f.Env(), []string{"AWS_CONFIG_FILE=none", "AWS_SHARED_CREDENTIALS_FILE=none", "AWS_PROFILE="}) {
		key, value, _ := strings.Cut(pair, "=")
		t.Setenv(key, value)
	}
	cfg, err := config.LoadDefaultConfig(t.Context())
	require.NoError(t, err)
	consumer := f.register()
	f.put(1)
	f.client = kinesis.NewFromConfig(cfg)
	assert.Equal(t, "0", joined(f.next(f.subscribe(consumer, oldest)).Records), "HTTP/2 is negotiated")

	_, err = f.client.ListShards(t.Context(), &kinesis.ListShardsInput{StreamName: new(name)}, func(o *kinesis.Options) {
		o.HTTPClient, o.RetryMaxAttempts = &http.Client{Transport: &http.Transport{}}, 1
	})
	assert.ErrorAs(t, err, new(*tls.CertificateVerificationError))
}
