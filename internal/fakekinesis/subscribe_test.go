package fakekinesis_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/kinesis"
	"github.com/aws/aws-sdk-go-v2/service/kinesis/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	fk "github.com/kinespan/kinespan/internal/fakekinesis"
)

type events = *kinesis.SubscribeToShardEventStream

// noIdleEvents makes every event a result of what the test does.
var noIdleEvents = fk.Options{IdleEventInterval: time.Hour}

func (f fixture) tryRegister() (*kinesis.RegisterStreamConsumerOutput, error) {
	return f.client.RegisterStreamConsumer(f.t.Context(), &kinesis.RegisterStreamConsumerInput{StreamARN: new(f.stream.ARN()), ConsumerName: new("c")})
}

// register returns the ARN of an active consumer.
func (f fixture) register() string {
	out, err := f.tryRegister()
	require.NoError(f.t, err)
	f.Advance(time.Second)
	return *out.Consumer.ConsumerARN
}

func (f fixture) trySubscribe(consumer string, p types.StartingPosition, optFns ...func(*kinesis.Options)) (*kinesis.SubscribeToShardOutput, error) {
	// A client of its own, because the SDK decodes all of a client's subscriptions in one buffer, unguarded.
	return f.Client(func(o *kinesis.Options) { o.Retryer = aws.NopRetryer{} }).SubscribeToShard(f.t.Context(), &kinesis.SubscribeToShardInput{ConsumerARN: &consumer, ShardId: new(shard0), StartingPosition: &p}, optFns...)
}

func (f fixture) subscribe(consumer string, p types.StartingPosition) events {
	out, err := f.trySubscribe(consumer, p)
	require.NoError(f.t, err)
	f.t.Cleanup(func() { _ = out.GetStream().Close() })
	return out.GetStream()
}

func (f fixture) next(stream events) types.SubscribeToShardEvent {
	event, ok := <-stream.Events()
	require.True(f.t, ok, "the subscription has ended: %v", stream.Err())
	return event.(*types.SubscribeToShardEventStreamMemberSubscribeToShardEvent).Value
}

// drain returns the data that is still to come, and how the subscription ends.
func drain(stream events) (string, error) {
	var records []types.Record
	for event := range stream.Events() {
		records = append(records, event.(*types.SubscribeToShardEventStreamMemberSubscribeToShardEvent).Value.Records...)
	}
	return joined(records), stream.Err()
}

func TestConsumerLifecycle(t *testing.T) {
	f, ctx := start(t, noIdleEvents, 1), t.Context()
	registered, err := f.tryRegister()
	require.NoError(t, err)
	arn := *registered.Consumer.ConsumerARN
	assert.Equal(t, types.ConsumerStatusCreating, registered.Consumer.ConsumerStatus)
	assert.Equal(t, fk.ResourceInUse, code(f.tryRegister()))
	assert.Equal(t, fk.ResourceInUse, code(f.trySubscribe(arn, oldest)))

	f.Advance(time.Second)
	described, err := f.client.DescribeStreamConsumer(ctx, &kinesis.DescribeStreamConsumerInput{StreamARN: new(f.stream.ARN()), ConsumerName: new("c")})
	require.NoError(t, err)
	assert.Equal(t, types.ConsumerStatusActive, described.ConsumerDescription.ConsumerStatus)
	listed, err := f.client.ListStreamConsumers(ctx, &kinesis.ListStreamConsumersInput{StreamARN: new(f.stream.ARN())})
	require.NoError(t, err)
	require.Len(t, listed.Consumers, 1)
	assert.Equal(t, arn, *listed.Consumers[0].ConsumerARN)
	assert.Equal(t, fk.UnknownOperation, code(f.trySubscribe(arn, oldest, func(o *kinesis.Options) {
		o.HTTPClient = &http.Client{Transport: &http.Transport{}}
	})), "HTTP/1.1")

	stream := f.subscribe(arn, oldest)
	require.Empty(t, code(f.client.DeregisterStreamConsumer(ctx, &kinesis.DeregisterStreamConsumerInput{ConsumerARN: &arn})))
	assert.Equal(t, fk.ResourceNotFound, code(drain(stream)))
	assert.NotEqual(t, arn, f.register())
	assert.Equal(t, fk.ResourceNotFound, code(f.trySubscribe(arn, oldest)))
}

func TestSubscriptionPushesRecordsUntilTheShardEnds(t *testing.T) {
	f := start(t, noIdleEvents, 1)
	f.put(2)
	stream := f.subscribe(f.register(), oldest)
	assert.Equal(t, "01", joined(f.next(stream).Records))
	assert.Equal(t, 1, f.Subscriptions())
	f.put(1)
	assert.Equal(t, "0", joined(f.next(stream).Records))

	f.split(shard0)
	last := f.next(stream)
	assert.Nil(t, last.ContinuationSequenceNumber)
	assert.Len(t, last.ChildShards, 2)
	assert.Empty(t, code(drain(stream)))
	f.eventually(func() bool { return f.Subscriptions() == 0 })
}

func TestIdleEventsAdvanceTheContinuation(t *testing.T) {
	f := start(t, fk.Options{IdleEventInterval: time.Millisecond}, 1)
	stream := f.subscribe(f.register(), latest)
	first, second := f.next(stream), f.next(stream)
	assert.Greater(t, *second.ContinuationSequenceNumber, *first.ContinuationSequenceNumber)
	f.put(2)
	assert.Equal(t, "01", joined(f.get(f.iterator(shard0, after(*second.ContinuationSequenceNumber))).Records))
}

func TestContinuationResumesExactlyMidBacklog(t *testing.T) {
	f := start(t, noIdleEvents, 1)
	f.put(3)
	f.Inject(fk.SubscriptionEvent, shard0, 1, fk.Fault{EmptyPage: true})
	f.Inject(fk.SubscriptionEvent, shard0, 1, fk.Fault{MaxRecords: 1})
	stream := f.subscribe(f.register(), oldest)
	for _, rest := range []string{"012", "12"} {
		number := *f.next(stream).ContinuationSequenceNumber
		assert.Equal(t, rest, joined(f.get(f.iterator(shard0, at(number))).Records))
		assert.Equal(t, rest, joined(f.get(f.iterator(shard0, after(number))).Records))
	}
}

func TestSecondSubscribeIsRefusedAndLaterEvicts(t *testing.T) {
	f := start(t, noIdleEvents, 1)
	consumer := f.register()
	first := f.subscribe(consumer, oldest)
	f.Advance(4500 * time.Millisecond)
	assert.Equal(t, fk.ResourceInUse, code(f.trySubscribe(consumer, oldest)))
	f.Advance(500 * time.Millisecond)
	assert.Equal(t, fk.LimitExceeded, code(f.trySubscribe(consumer, oldest)))
	f.Advance(time.Second)
	f.subscribe(consumer, oldest)
	assert.Equal(t, fk.ResourceInUse, code(drain(first)))
}

func TestSubscriptionLifetime(t *testing.T) {
	f := start(t, fk.Options{SubscriptionLifetime: 20 * time.Millisecond}, 1)
	assert.Empty(t, code(drain(f.subscribe(f.register(), oldest))))
}

func TestFaultsStrikeOpenSubscriptions(t *testing.T) {
	strike := func(fault fk.Fault) (fixture, events) {
		f := start(t, noIdleEvents, 1)
		stream := f.subscribe(f.register(), oldest)
		f.next(stream)
		f.Inject(fk.SubscriptionEvent, shard0, 1, fault)
		return f, stream
	}
	_, stream := strike(fk.Fault{Body: fk.EndSubscription})
	assert.Empty(t, code(drain(stream)))

	_, stream = strike(fk.Fault{Error: fk.KMSAccessDenied})
	_, err := drain(stream)
	assert.ErrorAs(t, err, new(*types.KMSAccessDeniedException))

	_, stream = strike(fk.Fault{Body: fk.CutBody})
	_, err = drain(stream)
	assert.ErrorContains(t, err, "INTERNAL_ERROR")

	f, stream := strike(fk.Fault{Body: fk.StallSubscription})
	f.put(1)
	f.eventually(func() bool { return f.Count(fk.SubscriptionEvent, shard0) == 2 })
	assert.Equal(t, 1, f.Subscriptions())
	f.Close()
	data, _ := drain(stream)
	assert.Empty(t, data)
}
