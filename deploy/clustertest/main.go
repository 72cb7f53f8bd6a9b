// Command clustertest is the outside world of the script beside it. It serves a stream and a database to
// a cluster's pods and puts events until SIGTERM. Then it exits 0 if each event was applied exactly once.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log"
	"net"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"cloud.google.com/go/spanner"

	"github.com/kinespan/kinespan/internal/emulator"
	"github.com/kinespan/kinespan/internal/fakekinesis"
	"github.com/kinespan/kinespan/internal/spannerproxy"
)

// With the commit's time in the key, an event that is applied again is one more row.
const table = `CREATE TABLE Events (
  Id INT64 NOT NULL,
  CommittedAt TIMESTAMP NOT NULL OPTIONS (allow_commit_timestamp = true),
  Mapping STRING(MAX) NOT NULL
) PRIMARY KEY (Id, CommittedAt)`

const (
	streamName = "events"
	patience   = 2 * time.Minute
)

var (
	host   = flag.String("host", "127.0.0.1", "the address to serve on, which pods must be able to reach")
	values = flag.String("values", "values.json", "the file to which the chart's values are written once all is served")
	shards = flag.Int("shards", 6, "shards in the stream")
	rate   = flag.Int("rate", 500, "events a second")
)

func main() {
	flag.Parse()
	log.SetFlags(0)
	if err := run(context.Background()); err != nil {
		log.Fatal("clustertest: ", err)
	}
}

func run(ctx context.Context) error {
	loading, stop := signal.NotifyContext(ctx, syscall.SIGTERM)
	defer stop()
	addr := net.JoinHostPort(*host, "0")

	kinesis, err := fakekinesis.Start(fakekinesis.Options{Addr: addr})
	if err != nil {
		return err
	}
	defer kinesis.Close()
	stream := kinesis.CreateStream(streamName, *shards)

	backend, err := emulator.Start(ctx)
	if err != nil {
		return err
	}
	defer backend.Close()
	database, err := emulator.CreateDatabase(ctx, backend.Addr, emulator.GoogleSQL, table)
	if err != nil {
		return err
	}
	proxy, err := spannerproxy.Start(backend.Addr, spannerproxy.Options{Addr: addr})
	if err != nil {
		return err
	}
	defer proxy.Close()
	client, err := emulator.NewClient(ctx, proxy.PlainAddr(), database)
	if err != nil {
		return err
	}
	defer client.Close()

	err = writeValues(append(kinesis.Env(),
		"KINESIS_STREAM="+streamName, "SPANNER_EMULATOR_HOST="+proxy.Addr(), "SPANNER_DATABASE="+database))
	if err != nil {
		return err
	}
	return verify(ctx, client, load(loading, stream))
}

// writeValues makes the file appear whole, since the script waits for it.
func writeValues(environ []string) error {
	env := map[string]any{}
	for _, pair := range environ {
		name, value, _ := strings.Cut(pair, "=")
		env[name] = value
	}
	env["AWS_SECRET_ACCESS_KEY"] = map[string]any{"secretKeyRef": map[string]string{"name": "aws", "key": "secret"}}
	text, err := json.Marshal(map[string]any{"env": env})
	if err != nil {
		return err
	}
	if err := os.WriteFile(*values+".part", text, 0o600); err != nil {
		return err
	}
	return os.Rename(*values+".part", *values)
}

// load puts events with the ids 0, 1, 2... until ctx ends, and returns their number.
func load(ctx context.Context, stream *fakekinesis.Stream) (put int64) {
	for start := time.Now(); ctx.Err() == nil; time.Sleep(10 * time.Millisecond) {
		for due := int64(time.Since(start).Seconds() * float64(*rate)); put < due; put++ {
			stream.Put(fmt.Sprint(put), fmt.Appendf(nil, `{"id":%d}`, put))
		}
	}
	return put
}

func verify(ctx context.Context, client *spanner.Client, put int64) error {
	if err := awaitComplete(ctx, client, time.Now()); err != nil {
		return err
	}
	var rows, events, mappings int64
	count := spanner.Statement{
		SQL:    "SELECT COUNT(*), COUNT(DISTINCT IF(Id >= 0 AND Id < @put, Id, NULL)), COUNT(DISTINCT Mapping) FROM Events",
		Params: map[string]any{"put": put},
	}
	err := client.Single().Query(ctx, count).Do(func(row *spanner.Row) error { return row.Columns(&rows, &events, &mappings) })
	switch {
	case err != nil:
		return err
	case events != put || rows != put:
		return fmt.Errorf("of %d events, %d are missing, and there are %d rows too many", put, put-events, rows-events)
	case mappings != 2:
		return fmt.Errorf("the rows come from %d mappings, not from the one before the roll and the one after", mappings)
	}
	log.Printf("each of %d events was applied exactly once", put)
	return nil
}

// awaitComplete waits until the workers say that all that arrived before end is committed.
func awaitComplete(ctx context.Context, client *spanner.Client, end time.Time) error {
	progress := spanner.NewStatement("SELECT complete_through FROM kinespan_progress")
	for ; time.Since(end) < patience; time.Sleep(500 * time.Millisecond) {
		var through spanner.NullTime
		err := client.Single().Query(ctx, progress).Do(func(row *spanner.Row) error { return row.Columns(&through) })
		if err != nil || through.Time.After(end) {
			return err
		}
	}
	return errors.New("the workers did not catch up")
}
