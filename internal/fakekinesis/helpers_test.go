package fakekinesis_test

import (
	"errors"
	"strconv"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/kinesis"
	"github.com/aws/aws-sdk-go-v2/service/kinesis/types"
	"github.com/aws/smithy-go"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	fk "github.com/kinespan/kinespan/internal/fakekinesis"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	name   = "orders"
	shard0 = "shardId-000000000000"
	shard1 = "shardId-000000000001"
	mib    = 1 << 20
)

var (
	epoch     = time.UnixMilli(1_800_000_000_000)
	unlimited = fk.Options{NoReadQuotas: true, NoWriteQuotas: true}
)

// fixture is a server whose clock moves only by Advance, a stream, and a client that never retries.
type fixture struct {
	*fk.Server
	t      testing.TB
	stream *fk.Stream
	client *kinesis.Client
}

func start(t testing.TB, opts fk.Options, shards int) fixture {
	opts.Now = func() time.Time { return epoch }
	s, err := fk.Start(opts)
	require.NoError(t, err)
	t.Cleanup(s.Close)
	return fixture{s, t, s.CreateStream(name, shards), s.Client(func(o *kinesis.Options) { o.Retryer = aws.NopRetryer{} })}
}

// put adds records whose data is "0", "1" and so on, a second apart.
func (f fixture) put(n int) []fk.Record {
	records := make([]fk.Record, n)
	for i := range records {
		records[i] = f.stream.Put("k", []byte(strconv.Itoa(i)))
		f.Advance(time.Second)
	}
	return records
}

func (f fixture) split(shard string) (low, high string) {
	low, high, err := f.stream.Split(shard)
	require.NoError(f.t, err)
	return low, high
}

func (f fixture) seek(shard string, p types.StartingPosition) (*string, error) {
	out, err := f.client.GetShardIterator(f.t.Context(), &kinesis.GetShardIteratorInput{
		StreamName: new(name), ShardId: &shard, ShardIteratorType: p.Type, StartingSequenceNumber: p.SequenceNumber, Timestamp: p.Timestamp,
	})
	if err != nil {
		return nil, err
	}
	return out.ShardIterator, nil
}

func (f fixture) iterator(shard string, p types.StartingPosition) *string {
	iterator, err := f.seek(shard, p)
	require.NoError(f.t, err)
	return iterator
}

func (f fixture) tryGet(iterator *string) (*kinesis.GetRecordsOutput, error) {
	return f.client.GetRecords(f.t.Context(), &kinesis.GetRecordsInput{ShardIterator: iterator})
}

func (f fixture) get(iterator *string) *kinesis.GetRecordsOutput {
	out, err := f.tryGet(iterator)
	require.NoError(f.t, err)
	return out
}

func (f fixture) eventually(condition func() bool) {
	f.t.Helper()
	require.Eventually(f.t, condition, time.Minute, time.Millisecond)
}

var (
	oldest = types.StartingPosition{Type: types.ShardIteratorTypeTrimHorizon}
	latest = types.StartingPosition{Type: types.ShardIteratorTypeLatest}
)

func at(number string) types.StartingPosition {
	return types.StartingPosition{Type: types.ShardIteratorTypeAtSequenceNumber, SequenceNumber: &number}
}

func after(number string) types.StartingPosition {
	return types.StartingPosition{Type: types.ShardIteratorTypeAfterSequenceNumber, SequenceNumber: &number}
}

func since(t time.Time) types.StartingPosition {
	return types.StartingPosition{Type: types.ShardIteratorTypeAtTimestamp, Timestamp: &t}
}

// joined returns the records' data, back to back.
func joined(records []types.Record) (text string) {
	var all []byte
	for _, r := range records {
		all = append(all, r.Data...)
	}
	return string(all)
}

// code returns the AWS error of a call, or "" if it succeeded.
func code[T any](_ T, err error) fk.Code {
	if apiErr, ok := errors.AsType[smithy.APIError](err); ok {
		return fk.Code(apiErr.ErrorCode())
	} else if err != nil {
		return fk.Code(err.Error())
	}
	return ""
}
