package commandtest

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kinespan/kinespan/internal/rig"
)

var comment = regexp.MustCompile(`(?m)^--.*$`)

// apply runs the statements that a command prints, and returns all that it printed.
func (w world) apply(words ...string) string {
	w.t.Helper()
	result := w.launch(words...).Wait()
	require.Zero(w.t, result.Code, result.Stderr)
	statements := strings.Split(comment.ReplaceAllString(result.Stdout, ""), ";")
	w.DB.DDL(statements[:len(statements)-1]...)
	return result.Stdout
}

func TestDDLSparesTheDaemonAnySchemaChange(t *testing.T) {
	inBothDialects(t, 1, func(t *testing.T, w world) {
		printed := w.apply("ddl")
		w.Put("key", `{"id":1}`)
		w.drain()
		assert.Equal(t, 1, w.DB.Count("orders"))
		assert.Zero(t, w.DB.Proxy.Stats().Calls["UpdateDatabaseDdl"])

		dialect := map[bool]string{false: "GoogleSQL", true: "PostgreSQL"}[w.postgres]
		assert.Equal(t, printed, rig.Launch(t, nil, nil, "ddl", "--dialect", dialect).Wait().Stdout, "with no settings at all")
	})
}

func TestAnInferredTableTakesItsRecordsExactly(t *testing.T) {
	inBothDialects(t, 1, func(t *testing.T, w world) {
		w.Put("key", `{"eventId":"a","select":true,"price":2,"ratio":0.12345678901234,"big":123456789012345678901234567890123,`+
			`"day":"2024-05-01","at":"2024-05-01T10:00:00+02:00","tags":["x"],"user-name":"n","shape":{"a":1},"mixed":1,"code":7,"_v":1,"none":null}`)
		w.Put("key", `{"event_id":"b","price":19.99,"ratio":1,"big":1,"tags":[],"mixed":[1],"code":"A7","odd name;\n--":1}`)
		const table = "SPANNER_TABLE=events"
		assert.Contains(t, w.apply(table, "ddl", "--infer"), "RECORD_EXTRA_COLUMN=extra")
		w.drain(table, "RECORD_EXTRA_COLUMN=extra")

		assert.Equal(t, [][]any{{0.12345678901234, "123456789012345678901234567890123", "2024-05-01", []any{"x"}, "7"}},
			w.DB.Rows("SELECT ratio, big, day, tags, code FROM events WHERE price = 2"))
		assert.Equal(t, 1, w.DB.Count("events WHERE price > 19.98 AND price < 20"))
		assert.Equal(t, 1, w.DB.Count("information_schema.columns WHERE table_name = 'events' AND LOWER(spanner_type) LIKE 'timestamp%'"))
	})
}

func TestAnInferredKeyLosesNoEvent(t *testing.T) {
	inBothDialects(t, 1, func(t *testing.T, w world) {
		const table = "SPANNER_TABLE=clicks"
		sample := file(t, `[{"user_id":1,"page":"a"}, {"user_id":2,"page":"a"}]`)
		w.apply(table, "ddl", "--infer", "--sample", sample)
		w.Put("key", `{"user_id":1,"page":"a"} {"user_id":1,"page":"b"}`)
		w.drain(table)
		assert.Equal(t, 2, w.DB.Count("clicks"))

		assert.Regexp(t, `PRIMARY KEY \(.user_id., .page.\)`, w.run(0, table, "ddl", "--infer", "--sample", sample, "--key", "UserID, page"))
		assert.Contains(t, w.run(1, "ddl", "--infer", "--sample", sample, "--key", "nope"), `"nope"`)
		assert.Contains(t, w.run(1, "ddl", "--infer", "--sample", file(t, "id,page\n1,a\n")), "line 1")
		assert.Contains(t, w.run(2, "ddl", "--sample", sample), "--infer")
	})
}

func TestInferSaysWhereAnotherTypeMayBeMeant(t *testing.T) {
	t.Parallel()
	sample := strings.NewReader(`{"day":"01/02/2024","price":"12.50","seen":1714557600000,"zip":"01234"}`)
	out := rig.Launch(t, nil, sample, "ddl", "--infer", "--sample", "-").Wait().Stdout
	for _, want := range []string{"-- day: these look like dates", "-- price: these are numbers", "-- seen: if this is a time", "`day` STRING(MAX)"} {
		assert.Contains(t, out, want)
	}
	assert.NotContains(t, out, "-- zip")
}

func TestInferFollowsTheFormat(t *testing.T) {
	inBothDialects(t, 1, func(t *testing.T, w world) {
		for format, sample := range map[string]string{
			"raw":        "plain text\n",
			"cloudwatch": `{"messageType":"DATA_MESSAGE","logEvents":[{"id":"1","timestamp":1714557600000,"message":"m"}]}`,
			"dynamodb": `{"eventName":"INSERT","tableName":"shop.Carts","dynamodb":{"ApproximateCreationDateTime":1714557600000,` +
				`"Keys":{"pk":{"S":"a"}},"NewImage":{"n":{"N":"1.5"},"pk":{"S":"a"}}}}`,
			"debezium": `{"op":"c","after":{"name":"x","id":1},"source":{"connector":"postgresql","table":"people","lsn":5,"ts_ms":1714557600000}}`,
		} {
			env := []string{"RECORD_FORMAT=" + format, "KINESIS_STREAM=", "SPANNER_TABLE="}
			if format == "raw" || format == "cloudwatch" {
				env[2] += format + "_events"
			}
			path := file(t, sample)
			w.apply(append(env, "ddl", "--infer", "--sample", path)...)
			assertLine(t, w.run(0, append(env, "check", "--sample", path)...), "ok", "records", "1 row,")
		}
	})
}

func TestAnInferredTableTakesPublicEarthquakes(t *testing.T) {
	path := rig.Sample(t, "events/usgs-earthquakes.jsonl")
	w := inGoogleSQL(t, 1)
	w.apply("SPANNER_TABLE=quakes", "ddl", "--infer", "--sample", path)
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	w.Stream.Put("key", data)
	w.drain("SPANNER_TABLE=quakes")
	assert.Equal(t, strings.Count(string(data), "\n"), w.DB.Count("quakes"))
}
