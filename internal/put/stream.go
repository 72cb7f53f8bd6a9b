package put

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/service/kinesis"
	"github.com/aws/aws-sdk-go-v2/service/kinesis/types"

	"github.com/kinespan/kinespan/reader"
	"github.com/kinespan/kinespan/settings"
)

// stream is the stream that records go to.
type stream struct {
	*reader.Stream
	client    *kinesis.Client
	name, arn *string // whichever the user gave

	maxRecord   int
	ignoresKeys bool
	shards      []reader.Shard // at the start
}

func openStream(ctx context.Context, client *kinesis.Client, k settings.Kinesis) (*stream, error) {
	opened, err := reader.Open(ctx, client, reader.Options{Kinesis: k})
	if err != nil {
		return nil, err
	}
	s := &stream{Stream: opened, client: client, name: &k.Stream}
	if arn.IsARN(k.Stream) {
		s.name, s.arn = nil, s.name
	}
	if err := s.describe(ctx); err != nil {
		s.Close()
		return nil, fmt.Errorf("describe the stream: %w", err)
	}
	return s, nil
}

func (s *stream) describe(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	out, err := s.client.DescribeStreamSummary(ctx, &kinesis.DescribeStreamSummaryInput{StreamName: s.name, StreamARN: s.arn})
	if err != nil {
		return err
	}
	summary := cmp.Or(out.StreamDescriptionSummary, &types.StreamDescriptionSummary{})
	s.maxRecord = int(cmp.Or(aws.ToInt32(summary.MaxRecordSizeInKiB), 1024)) << 10
	s.ignoresKeys = summary.RecordDistributionStrategy == types.RecordDistributionStrategyAuto
	s.shards, err = s.Shards(ctx)
	return err
}

// watch sends a listing at each interval, unless that is 0, and soon after it is asked for one.
// A listing that fails leaves the last in use: whatever is wrong with the stream shows in the calls.
func (s *stream) watch(ctx context.Context, interval time.Duration, asked <-chan struct{}, listings chan<- []reader.Shard) {
	for due := time.Tick(interval); ; {
		select {
		case <-due:
		case <-asked:
		case <-ctx.Done():
			return
		}
		if shards, err := s.Shards(ctx); err == nil {
			select {
			case listings <- shards:
			case <-ctx.Done():
			}
		}
	}
}
