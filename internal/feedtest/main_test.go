package feedtest

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"flag"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/kinespan/kinespan/internal/rig"
)

func TestMain(m *testing.M) {
	_ = flag.Set("test.parallel", "8") // the tests mostly wait
	rig.Main(m)
}

const reportFailures = "SPANNER_FAILURE_MODE=REPORT_FAILURES"

type object = map[string]any

// feed is a rig whose records have one format.
type feed struct {
	*rig.Rig
	t *testing.T
}

func newFeed(t *testing.T, format string, ddl ...string) feed {
	t.Parallel()
	return feed{rig.New(t, rig.Options{DDL: ddl, Env: []string{"RECORD_FORMAT=" + format}}), t}
}

// send puts the records, and runs a pipeline until they are all committed.
func (f feed) send(records []string, env ...string) {
	f.t.Helper()
	f.put(records...)
	require.NoError(f.t, f.Drain(env...))
}

func (f feed) put(records ...string) {
	for _, record := range records {
		f.PutOn(0, "%s", record)
	}
}

// has compares a query's result with JSON.
func (f feed) has(query, want string) {
	f.t.Helper()
	require.JSONEq(f.t, want, text(append([][]any{}, f.DB.Rows(query)...)))
}

func text(v any) string {
	encoded, err := json.Marshal(v)
	if err != nil {
		panic(err)
	}
	return string(encoded)
}

func gzipped(data string) string {
	var out bytes.Buffer
	w, _ := gzip.NewWriterLevel(&out, gzip.BestSpeed)
	_, _ = w.Write([]byte(data))
	_ = w.Close()
	return out.String()
}

// epoch is when the sources in these tests start, in milliseconds. Their times count from it.
const epoch = 1_700_000_000_000

func dynamoDB(name string, at int64, item object) string {
	image := object{}
	for attribute, v := range item {
		switch v.(type) {
		case int:
			image[attribute] = object{"N": fmt.Sprint(v)}
		case string:
			image[attribute] = object{"S": v}
		}
	}
	change := object{"ApproximateCreationDateTime": epoch + at, "Keys": object{"id": image["id"]}}
	if name != "REMOVE" {
		change["NewImage"] = image
	}
	return text(object{"eventName": name, "tableName": "items", "dynamodb": change})
}

func dms(operation string, at int64, row, before object) string {
	record := object{"data": row, "metadata": object{
		"timestamp": time.UnixMilli(epoch + at).UTC(), "record-type": "data", "operation": operation, "schema-name": "shop", "table-name": "items",
	}}
	if before != nil {
		record["before-image"] = before
	}
	return text(record)
}

const unavailable = "__debezium_unavailable_value"

// debezium returns a change that its source made at one time and the connector sent at another.
func debezium(op string, made, sent int64, source, row object) string {
	source["table"], source["ts_ms"] = "items", epoch+made
	message := object{"op": op, "source": source, "ts_ms": epoch + sent, "before": nil, "after": row}
	if op == "d" {
		message["before"], message["after"] = row, nil
	}
	return text(message)
}

// wal is a position in PostgreSQL. Until a connector has seen a commit, lastCommit is 0.
func wal(lastCommit, lsn int64) object {
	sequence := []any{nil, fmt.Sprint(lsn)}
	if lastCommit > 0 {
		sequence[0] = fmt.Sprint(lastCommit)
	}
	return object{"lsn": lsn, "sequence": text(sequence)}
}

func binlog(file string, pos int64) object { return object{"file": file, "pos": pos, "row": 0} }

func incremental() object { return object{"snapshot": "incremental", "lsn": nil} }
