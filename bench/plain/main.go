// Command plain is the loop that one would write first on the stock SDKs: a goroutine for each shard,
// JSON into a map, and blind commits of 500 rows. It keeps no positions and follows no resharding.
package main

import (
	"context"
	"encoding/json"
	"log"
	"os"
	"slices"
	"strings"
	"time"

	"cloud.google.com/go/spanner"
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/kinesis"
	"github.com/aws/aws-sdk-go-v2/service/kinesis/types"
	"golang.org/x/sync/errgroup"

	"github.com/kinespan/kinespan/internal/kpl"
)

const (
	rowsPerCommit = 500
	pollInterval  = 200 * time.Millisecond // Kinesis allows five calls a second
)

type loop struct {
	source        *kinesis.Client
	target        *spanner.Client
	stream, table string
	integers      []string // the columns whose numbers are not floats
}

func main() {
	log.Fatal(run(context.Background()))
}

func run(ctx context.Context) error {
	cfg, err := config.LoadDefaultConfig(ctx)
	if err != nil {
		return err
	}
	l := loop{source: kinesis.NewFromConfig(cfg), stream: os.Getenv("KINESIS_STREAM"), table: os.Getenv("SPANNER_TABLE")}
	for column := range strings.SplitSeq(os.Getenv("COLUMNS"), ",") {
		if name, ok := strings.CutSuffix(column, " INT64"); ok {
			l.integers = append(l.integers, name)
		}
	}
	l.target, err = spanner.NewClientWithConfig(ctx, os.Getenv("SPANNER_DATABASE"), spanner.ClientConfig{DisableNativeMetrics: true})
	if err != nil {
		return err
	}
	listed, err := l.source.ListShards(ctx, &kinesis.ListShardsInput{StreamName: &l.stream})
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	for _, shard := range listed.Shards {
		group.Go(func() error { return l.follow(ctx, shard.ShardId) })
	}
	return group.Wait()
}

func (l loop) follow(ctx context.Context, shard *string) error {
	start, err := l.source.GetShardIterator(ctx, &kinesis.GetShardIteratorInput{
		StreamName: &l.stream, ShardId: shard, ShardIteratorType: types.ShardIteratorTypeTrimHorizon,
	})
	if err != nil {
		return err
	}
	for iterator := start.ShardIterator; iterator != nil; {
		next := time.Now().Add(pollInterval)
		page, err := l.source.GetRecords(ctx, &kinesis.GetRecordsInput{ShardIterator: iterator})
		if err != nil {
			return err
		}
		if err := l.write(ctx, page.Records); err != nil {
			return err
		}
		if iterator = page.NextShardIterator; aws.ToInt64(page.MillisBehindLatest) == 0 {
			time.Sleep(time.Until(next))
		}
	}
	return nil
}

func (l loop) write(ctx context.Context, records []types.Record) error {
	var events []kpl.Record
	for _, record := range records {
		var aggregate bool
		if events, aggregate = kpl.Deaggregate(events, record.Data); !aggregate {
			events = append(events, kpl.Record{Data: record.Data})
		}
	}
	for batch := range slices.Chunk(events, rowsPerCommit) {
		mutations := make([]*spanner.Mutation, len(batch))
		for i, event := range batch {
			var row map[string]any
			if err := json.Unmarshal(event.Data, &row); err != nil {
				return err
			}
			for _, name := range l.integers {
				if number, ok := row[name].(float64); ok {
					row[name] = int64(number)
				}
			}
			mutations[i] = spanner.InsertOrUpdateMap(l.table, row)
		}
		if _, err := l.target.Apply(ctx, mutations, spanner.ApplyAtLeastOnce()); err != nil {
			return err
		}
	}
	return nil
}
