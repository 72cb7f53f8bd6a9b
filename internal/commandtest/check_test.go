package commandtest

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/kinesis"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/kinespan/kinespan/internal/fakekinesis"
	"github.com/kinespan/kinespan/internal/rig"
	"github.com/kinespan/kinespan/internal/spannerproxy"
)

var errDenied = status.Error(codes.PermissionDenied, "denied")

func assertLine(t *testing.T, out, verdict, name, pattern string) {
	t.Helper()
	assert.Regexp(t, "(?m)^"+verdict+" +"+name+" .*"+pattern, out)
}

func TestCheckPassesShowsRowsAndWritesNothing(t *testing.T) {
	inBothDialects(t, 2, func(t *testing.T, w world) {
		_, err := w.Stream.PutAt(fakekinesis.ShardID(0), "key", []byte(`{"id":7}`), time.Now().Add(-5*time.Hour))
		require.NoError(t, err)
		w.Split(0)
		w.PutOn(1, `{"id":1,"note":"\u001b[2J\u202eclean"}`)

		out := w.run(0, "KINESIS_CONSUMER=new", "check")
		for _, name := range []string{"settings", "credentials", "stream", "database", "permissions", "schema", "mapping", "state", "keys"} {
			assertLine(t, out, "ok", name, "")
		}
		assertLine(t, out, "warn", "consumer", "not registered")
		assertLine(t, out, "ok", "records", "2 events, 2 rows")
		assert.Contains(t, out, `"\x1b[2J\u202eclean"`)
		assert.Zero(t, w.DB.Proxy.Stats().Commits)
		assert.False(t, w.hasState())
		assert.Zero(t, w.Kinesis.Count(fakekinesis.RegisterStreamConsumer, "")+w.Kinesis.Count(fakekinesis.SubscribeToShard, ""))
	})
}

func TestCheckShowsErrorsPathsAndHotSpotsOfASample(t *testing.T) {
	w := inGoogleSQL(t, 1)
	var lines strings.Builder
	for id := range 30 {
		fmt.Fprintf(&lines, "{\"id\":%d,\"note\":\"n\"}\r\n", id)
	}
	sample := file(t, "\ufeff"+lines.String()+"\r\n{\"id\":\"x\"}\r\n{\"id\":\"y\"}\r\n")
	const routes = "RECORD_MAPPING=[{columns: {id: data.id, note: data.ntoe}}]"

	out := w.run(1, "KINESIS_STREAM=", routes, "check", "--sample", sample)
	assertLine(t, out, "FAIL", "records", "30 rows, 0 skipped, 2 bad")
	assert.Contains(t, out, "line 32 and 1 more: bad_value")
	assertLine(t, out, "warn", "paths", `data\.ntoe`)
	assertLine(t, out, "warn", "keys", "come in order")
	assert.Zero(t, w.Kinesis.Count("", ""))
	assertLine(t, w.run(0, reportFailures, "check", "--sample", sample), "warn", "records", "dead letters")

	w.DB.DDL("CREATE TABLE ticks (seen TIMESTAMP) PRIMARY KEY (seen)")
	assertLine(t, w.run(0, "SPANNER_TABLE=ticks", "check"), "warn", "keys", "starts with a time")
}

func TestCheckNamesWhatFails(t *testing.T) {
	w := inGoogleSQL(t, 1)
	assert.Contains(t, w.run(2, "SPANNER_WRITE_MODE=upsret", "check"), "SPANNER_WRITE_MODE")
	for _, c := range [][3]string{
		{"AWS_ACCESS_KEY_ID=", "credentials", ""},
		{"KINESIS_STREAM=other", "stream", "does not exist"},
		{"SPANNER_DATABASE=" + w.DB.Name + "x", "database", "SPANNER_DATABASE"},
		{"SPANNER_TABLE=odrers", "schema", "no table odrers"},
		{"RECORD_MAPPING=[{columns: {id: data.id, nope: data.x}}]", "mapping", "nope"},
	} {
		assertLine(t, w.run(1, c[0], "check"), "FAIL", c[1], c[2])
	}
	assertLine(t, w.run(1, "check", "--sample", file(t, " \n")), "FAIL", "records", "holds no records")

	remove := w.DB.Proxy.Intercept(func(c spannerproxy.Call) *spannerproxy.Fault {
		if c.TransactionTag == "kinespan-check" {
			return &spannerproxy.Fault{Err: errDenied}
		}
		return nil
	})
	assertLine(t, w.run(1, "check"), "FAIL", "permissions", "roles/spanner.databaseUser")
	remove()

	w.drain()
	w.Kinesis.Advance(time.Second)
	w.Kinesis.CreateStream(rig.StreamName, 1)
	assertLine(t, w.run(1, "check"), "FAIL", "state", "kinespan reset")
}

func TestCheckFindsAStreamThatMayNotBeRead(t *testing.T) {
	w := inGoogleSQL(t, 1)
	w.Kinesis.Inject(fakekinesis.GetRecords, "", fakekinesis.Always, fakekinesis.Fault{Error: fakekinesis.KMSAccessDenied})
	assertLine(t, w.run(1, "check"), "FAIL", "stream", "kms:Decrypt")
}

func TestCheckTriesAConsumerWithoutSubscribing(t *testing.T) {
	t.Parallel()
	w := world{t: t, Rig: rig.New(t, rig.Options{
		DDL: []string{"CREATE TABLE orders (id INT64) PRIMARY KEY (id)"}, Env: []string{"SPANNER_TABLE=orders", "KINESIS_CONSUMER=reader"},
		Kinesis: fakekinesis.Options{TLS: true, ConsumerActivation: time.Nanosecond},
	})}
	_, err := w.Kinesis.Client().RegisterStreamConsumer(t.Context(),
		&kinesis.RegisterStreamConsumerInput{StreamARN: aws.String(w.Stream.ARN()), ConsumerName: aws.String("reader")})
	require.NoError(t, err)

	assertLine(t, w.run(0, "check"), "ok", "consumer", "is active")
	calls := w.Kinesis.Calls(fakekinesis.SubscribeToShard, "")
	require.Len(t, calls, 1)
	assert.Equal(t, fakekinesis.DryRunOperation, calls[0].Error)

	w.Kinesis.Inject(fakekinesis.SubscribeToShard, "", fakekinesis.Always, fakekinesis.Fault{Error: fakekinesis.AccessDenied})
	assertLine(t, w.run(1, "check"), "FAIL", "consumer", "SubscribeToShard")
}
