// Package live is a smoke test for the real services, which no other test touches.
package live

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"cloud.google.com/go/spanner"
	"github.com/aws/aws-sdk-go-v2/service/kinesis"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap/zaptest"

	"github.com/kinespan/kinespan/internal/database"
	"github.com/kinespan/kinespan/internal/kpl"
	"github.com/kinespan/kinespan/internal/rig"
	"github.com/kinespan/kinespan/internal/schema"
	"github.com/kinespan/kinespan/pipeline"
	"github.com/kinespan/kinespan/reader"
	"github.com/kinespan/kinespan/settings"
)

func TestMain(m *testing.M) { rig.Main(m) }

// TestLive creates a stream and a table, and deletes them. It takes a few minutes and costs a few cents.
func TestLive(t *testing.T) {
	name := os.Getenv("KINESPAN_LIVE_DATABASE")
	if name == "" {
		t.Skip("set KINESPAN_LIVE_DATABASE and AWS_REGION to run against the real services")
	}
	s := settings.Default()
	s.Spanner.Database = name
	client, err := reader.NewClient(t.Context(), s.Kinesis)
	require.NoError(t, err)
	smoke(t, client, s)
}

// TestLocal keeps the smoke test itself working.
func TestLocal(t *testing.T) {
	cfg := rig.New(t, rig.Options{}).Config()
	smoke(t, cfg.Kinesis, cfg.Settings)
}

// smoke sends orders across a split, by polling and then by fan-out, with one that Spanner must refuse.
func smoke(t *testing.T, client *kinesis.Client, s settings.Settings) {
	ctx, log := t.Context(), zaptest.NewLogger(t)
	name := "smoke_" + strings.ToLower(rand.Text()[:8])
	s.Kinesis.Stream, s.Kinesis.StopWhenCaughtUp = name, true
	s.Spanner.Table, s.Spanner.WriteMode, s.Spanner.FailureMode, s.Spanner.MaxNumberRows = name, settings.Insert, settings.ReportFailures, 20
	spannerClient, err := database.NewClient(ctx, s.Spanner, log)
	require.NoError(t, err)
	t.Cleanup(spannerClient.Close)
	createTable(t, database.New(spannerClient, s.Spanner, log), name)
	awaitActive := createStream(t, client, name)

	sent := 0
	put := func(n int) {
		for range n {
			var orders kpl.Aggregator
			for range 50 {
				sent++
				orders.Add(kpl.Record{PartitionKey: "k", Data: fmt.Appendf(nil, `{"id":%d,"qty":%d}`, sent*618033%1000003, sent-1)})
			}
			_, err := client.PutRecord(ctx, &kinesis.PutRecordInput{StreamName: &name, PartitionKey: new(rand.Text()), Data: orders.Bytes()})
			require.NoError(t, err)
		}
	}
	count := func(from string) (n int64) {
		require.NoError(t, spannerClient.Single().Query(ctx, spanner.NewStatement("SELECT COUNT(*) FROM "+from)).
			Do(func(row *spanner.Row) error { return row.Columns(&n) }))
		return n
	}
	catchUp := func() {
		require.NoError(t, pipeline.Run(ctx, pipeline.Config{Settings: s, Kinesis: client, Logger: log}))
		require.EqualValues(t, sent-1, count(name))
		require.EqualValues(t, 1, count("kinespan_dead_letters WHERE pipeline = '"+name+"'"), "only the first order, of quantity 0, is bad")
	}

	put(4)
	catchUp()
	put(2)
	_, err = client.SplitShard(ctx, &kinesis.SplitShardInput{
		StreamName: &name, ShardToSplit: new("shardId-000000000000"), NewStartingHashKey: new(kpl.HashKey{0x80}.String()),
	})
	require.NoError(t, err)
	awaitActive()
	put(4)
	catchUp()
	put(4)
	s.Kinesis.Consumer = "smoke"
	catchUp()
}

func createTable(t *testing.T, db *database.DB, name string) {
	dialect, err := schema.LoadDialect(t.Context(), db.Client)
	require.NoError(t, err)
	create := "CREATE TABLE %s (id INT64, qty INT64, CHECK (qty > 0)) PRIMARY KEY (id)"
	if dialect == schema.PostgreSQL {
		create = "CREATE TABLE %s (id bigint PRIMARY KEY, qty bigint, CHECK (qty > 0))"
	}
	require.NoError(t, db.UpdateDDL(t.Context(), "", []string{fmt.Sprintf(create, name)}))
	t.Cleanup(func() { require.NoError(t, db.UpdateDDL(context.Background(), "", []string{"DROP TABLE " + name})) })
}

func createStream(t *testing.T, client *kinesis.Client, name string) (awaitActive func()) {
	_, err := client.CreateStream(t.Context(), &kinesis.CreateStreamInput{StreamName: &name, ShardCount: new(int32(1))})
	require.NoError(t, err)
	t.Cleanup(func() {
		_, err := client.DeleteStream(context.Background(), &kinesis.DeleteStreamInput{StreamName: &name, EnforceConsumerDeletion: new(true)})
		require.NoError(t, err)
	})
	awaitActive = func() {
		require.NoError(t, kinesis.NewStreamExistsWaiter(client).Wait(t.Context(), &kinesis.DescribeStreamInput{StreamName: &name}, 5*time.Minute))
	}
	awaitActive()
	return awaitActive
}
