package mapping_test

import (
	"bytes"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kinespan/kinespan/internal/schema"
	"github.com/kinespan/kinespan/mapping"
	"github.com/kinespan/kinespan/settings"
)

func items(more string) *schema.Schema {
	return database(table("Items", "Id INT64 key, Name STRING(MAX), Doc JSON"+more), table("shop.Carts", "Id INT64 key"), table("Carts", "Id INT64 key"))
}

func dynamoDB(name string, at int64, images string) string {
	return fmt.Sprintf(`{"eventName":%q,"tableName":"items","dynamodb":{"ApproximateCreationDateTime":%d,%s}}`, name, at, images)
}

func dms(operation, data, more string) string {
	return fmt.Sprintf(`{"data":%s%s,"metadata":{"timestamp":"2024-05-01T10:00:00.123456Z","record-type":"data",
		"operation":%q,"schema-name":"shop","table-name":"ITEMS"}}`, data, more, operation)
}

func debezium(op, before, after, position string) string {
	return fmt.Sprintf(`{"before":%s,"after":%s,"source":{"table":"items",%s},"op":%q}`, before, after, position, op)
}

func TestRaw(t *testing.T) {
	s := database(table("T", "shard_id STRING(MAX) key, SequenceNumber STRING(MAX) key, Index INT64 key, PartitionKey STRING(MAX), "+
		"ArrivalTime TIMESTAMP, Payload BYTES(MAX), CommitTimestamp TIMESTAMP commit, Other JSON"))
	plan := compile(t, in(settings.Raw, "table: T"), s)
	expect(t, plan, "\x1f\x8b\xff", `upsert T shard_id="shard-1" SequenceNumber="100" Index="0" PartitionKey="key" `+
		`ArrivalTime="2024-05-01T10:00:00.123Z" Payload="H4v/" CommitTimestamp="spanner.commit_timestamp()"`)
	expect(t, plan, "", "skip empty")

	plan = compile(t, in(settings.Raw, "{table: Items, columns: {Id: meta.index, Name: meta.payload, Doc: meta.payload}}"), items(""))
	expect(t, plan, `[1, 2]`, `upsert Items Id="0" Name="[1, 2]" Doc="[1,2]"`)
	expect(t, plan, "\xff", "bad_value: meta.payload does not fit column Items.Name (STRING(MAX)): it is not valid UTF-8")
}

const logMessage = `{"messageType":"DATA_MESSAGE","logGroup":"/app","logEvents":[{"id":"1","timestamp":1000,"message":"a"},
	{"id":"2","timestamp":2500,"message":"b"}],"logStream":"web"}`

func logsPlan(t testing.TB) *mapping.Plan {
	return compile(t, in(settings.CloudWatch, "table: L"),
		database(table("L", "Id STRING(MAX) key, Timestamp TIMESTAMP, Message STRING(MAX), LogGroup STRING(MAX), LogStream STRING(MAX)")))
}

func TestCloudWatch(t *testing.T) {
	plan := logsPlan(t)
	second := `upsert L Id="2" Timestamp="1970-01-01T00:00:02.5Z" Message="b" LogGroup="/app" LogStream="web"`
	expect(t, plan, gzipped(logMessage), `upsert L Id="1" Timestamp="1970-01-01T00:00:01Z"...`, second)
	expect(t, plan, string(events(t, plan, gzipped(logMessage))[1].Payload()), second)
	expect(t, plan, gzipped(`{"messageType":"CONTROL_MESSAGE","logEvents":[{"id":""}]}`), "skip control")
	expect(t, plan, `{"logEvents":[]}`, "skip empty")
	expect(t, plan, `{"id":"1"}`, "undecodable: the event is not a CloudWatch Logs message: it has no logEvents array")
	expect(t, plan, gzipped(logMessage)[:40], "undecodable: the record's gzip data is cut off or damaged")
}

func TestDynamoDB(t *testing.T) {
	plan := compile(t, in(settings.DynamoDB, ""), items(", Raw BYTES(MAX), Sizes ARRAY<NUMERIC>"))
	expect(t, plan, dynamoDB("INSERT", 1700000000123, `"NewImage":{"id":{"N":"1"},"name":{"NULL":true},"raw":{"B":"aGk="},"sizes":{"NS":["1.50","+2"]},
		"doc":{"M":{"l":{"L":[{"BOOL":true},{"N":"145688415796432520"},{"M":{}}]},"s":{"SS":["a"]},"b":{"BS":["aGk="]}}}}`),
		`upsert Items Id="1" Name=null Doc="{\"l\":[true,145688415796432520,{}],\"s\":[\"a\"],\"b\":[\"aGk=\"]}" Raw="aGk=" Sizes=["1.5","2"]`)
	expect(t, plan, dynamoDB("MODIFY", 1700000000123, `"NewImage":{"id":{"N":"1"},"doc":{"S":"{}"}}`),
		`upsert Items Id="1" Name=null Doc="\"{}\"" Raw=null Sizes=null`)
	expect(t, plan, dynamoDB("REMOVE", 1700000000123, `"Keys":{"id":{"N":"1"}}`), `delete Items Id="1"`)
	for _, attribute := range []string{`1`, `{}`, `{"N":"x"}`, `{"S":1}`, `{"S":"a","N":"1"}`, `{"M":[]}`, `{"NS":"1"}`, `{"X":"1"}`} {
		expect(t, plan, dynamoDB("INSERT", 1, `"NewImage":{"id":`+attribute+`}`), "undecodable: the event is not a DynamoDB change: an attribute...")
	}
	expect(t, plan, dynamoDB("MODIFY", 1, `"Keys":{"id":{"N":"1"}}`), "undecodable...")
	expect(t, plan, `{"eventName":"INSERT","tableName":"itemz","dynamodb":{"ApproximateCreationDateTime":1,"NewImage":{}}}`,
		`unknown_table: the database has no table "itemz" (did you mean Items?)...`)
}

func TestEventsCannotNameTheStateTables(t *testing.T) {
	plan := compile(t, in(settings.Debezium, ""), database(table("kinespan_shards", "Id INT64 key")))
	expect(t, plan, `{"__table":"KinespanShards","id":1}`, "unknown_table...")
}

func TestDMS(t *testing.T) {
	plan := compile(t, in(settings.DMS, ""), items(""))
	expect(t, plan, dms("load", `{"id":1,"doc":"{\"a\": 1}"}`, ""), `upsert Items Id="1" Name=null Doc="{\"a\":1}"`)
	expect(t, plan, dms("update", `{"id":1,"name":null}`, `,"before-image":{}`), `upsert Items Id="1" Name=null`)
	expect(t, plan, dms("update", `{"id":1}`, `,"before-image":{"id":1.0}`), `upsert Items Id="1" Name=null Doc=null`)
	expect(t, plan, dms("update", `{"id":2}`, `,"was":{"id":1}`), `delete Items Id="1"`, `upsert Items Id="2"...`)
	expect(t, plan, dms("update", `{"id":2,"BI_id":1,"BI_name":null}`, ""), `delete Items Id="1"`, `upsert Items Id="2" Name=null Doc=null`)
	expect(t, plan, dms("delete", `{"id":1}`, ""), `delete Items Id="1"`)
	expect(t, plan, dms("truncate-table", `null`, ""), `unsupported: the source truncated table "ITEMS"...`)
	expect(t, plan, `{"control":{},"metadata":{"record-type":"control","operation":"create-table","schema-name":""}}`, "skip control")
	expect(t, plan, `{"data":{},"metadata":{"record-type":"data","operation":"insert","table-name":"awsdms_status"}}`, "skip control")
	expect(t, plan, `{"id":1}`, "undecodable: the event is not a DMS record...")
	for source, want := range map[string]string{"shop": "shop.Carts", "other": "Carts"} {
		expect(t, plan, `{"data":{"id":1},"metadata":{"timestamp":"2024-05-01 10:00:00","operation":"insert","table-name":"carts","schema-name":"`+source+`"}}`,
			"upsert "+want+` Id="1"`)
	}

	keep := compile(t, in(settings.DMS, "{by_name: true, columns: {Doc: {absent: keep}}}"), items(""))
	expect(t, keep, dms("update", `{"id":1}`, ""), `upsert Items Id="1" Name=null`)
	paths := compile(t, in(settings.DMS, "{table: Items, columns: {Id: data.n + 10, Name: data.s}}"), items(""))
	expect(t, paths, dms("update", `{"n":2,"BI_n":1}`, ""), `delete Items Id="11"`, `upsert Items Id="12" Name=null`)
	skipped := compile(t, in(settings.DMS, "- when: meta.table == 'carts'\n- {skip: true}"), items(""))
	expect(t, skipped, dms("truncate-table", `null`, ""), "skip route")
}

func withSchema(fields, after string) string {
	return `{"schema":{"type":"struct","fields":[{"type":"struct","field":"after","fields":[` + fields + `]}]},"payload":` +
		debezium("c", "null", after, `"lsn":1`) + `}`
}

func TestDebeziumTypes(t *testing.T) {
	const connect, own = `"name":"org.apache.kafka.connect.data.`, `"name":"io.debezium.`
	for _, c := range [][4]string{
		{connect + `Decimal","parameters":{"scale":"2"}`, `"B88="`, "NUMERIC", `"19.99"`},
		{connect + `Decimal","parameters":{"scale":"2"}`, `"/w=="`, "NUMERIC", `"-0.01"`},
		{connect + `Decimal","parameters":{"scale":"0"}`, `"/wAAAAAAAAAA"`, "NUMERIC", `"-18446744073709551616"`},
		{connect + `Decimal","parameters":{"scale":"2"}`, `19.99`, "NUMERIC", `"19.99"`},
		{own + `data.VariableScaleDecimal"`, `{"scale":3,"value":"B88="}`, "FLOAT64", `1.999`},
		{own + `time.Date"`, `19723`, "DATE", `"2024-01-01"`},
		{own + `time.Date"`, `null`, "DATE", `null`},
		{own + `time.Timestamp"`, `-1`, "TIMESTAMP", `"1969-12-31T23:59:59.999Z"`},
		{own + `time.MicroTimestamp"`, `1704067200000001`, "TIMESTAMP", `"2024-01-01T00:00:00.000001Z"`},
		{own + `time.MicroTimestamp"`, `9223372036825200000`, "STRING(MAX)", `"infinity"`},
		{own + `time.NanoTimestamp"`, `1`, "TIMESTAMP", `"1970-01-01T00:00:00.000000001Z"`},
		{own + `time.ZonedTimestamp"`, `"2024-01-01T01:00:00+01:00"`, "TIMESTAMP", `"2024-01-01T00:00:00Z"`},
		{own + `time.MicroTime"`, `3723500000`, "STRING(MAX)", `"01:02:03.5"`},
		{own + `time.Time"`, `-360000000`, "STRING(MAX)", `"-100:00:00"`},
		{own + `data.Json"`, `"{\"a\": 1}"`, "JSON", `"{\"a\":1}"`},
		{`"items":{` + own + `time.Date"}`, `[0,null]`, "ARRAY<DATE>", `["1970-01-01",null]`},
		{`"type":"int32"`, `19723`, "DATE", `"2024-01-01"`},
		{`"type":"struct"`, `{"scale":2,"value":"B88="}`, "NUMERIC", `"19.99"`},
	} {
		plan := compile(t, in(settings.Debezium, ""), items(", V "+c[2]))
		expect(t, plan, withSchema(`{"field":"v",`+c[0]+`}`, `{"v":`+c[1]+`,"id":1}`), `upsert Items Id="1" V=`+c[3])
	}
	bare := debezium("c", "null", `{"id":1,"v":"B88="}`, `"lsn":1`)
	expect(t, compile(t, in(settings.Debezium, ""), items(", V NUMERIC")), bare,
		"bad_value: field \"v\" does not fit column Items.V (NUMERIC): it is not a number (for a decimal in base64, give `scale` in the mapping)")
	scaled := compile(t, in(settings.Debezium, "{by_name: true, columns: {V: {scale: 2}}}"), items(", V NUMERIC"))
	expect(t, scaled, bare, `upsert Items Id="1" V="19.99"`)
	expect(t, scaled, withSchema(`{"field":"v",`+connect+`Decimal","parameters":{"scale":"2"}}`, `{"id":1,"v":"B88="}`), `upsert Items Id="1" V="19.99"`)
}

func TestDebezium(t *testing.T) {
	plan := compile(t, in(settings.Debezium, ""), items(", Body BYTES(MAX) required"))
	const lsn, unsent = `"lsn":1`, `"__debezium_unavailable_value"`
	expect(t, plan, debezium("d", `{"id":1,"name":null,"body":""}`, "null", lsn), `delete Items Id="1"`)
	expect(t, plan, debezium("u", `{"id":1}`, `{"id":2,"body":""}`, lsn), `delete Items Id="1"`, `upsert Items Id="2" Body=""`)
	expect(t, plan, debezium("u", "null", `{"id":1,"name":`+unsent+`,"body":""}`, lsn), `upsert Items Id="1" Body=""`)
	expect(t, plan, debezium("u", "null", `{"id":1,"body":"X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ=="}`, lsn), `update Items Id="1"`)
	expect(t, plan, debezium("c", "null", `{"id":1,"name":`+unsent+`,"body":""}`, lsn), "unsupported: the feed did not send column Items.Name...")
	expect(t, plan, debezium("t", "null", "null", lsn), "unsupported: the source truncated...")
	expect(t, plan, debezium("d", "null", "null", lsn), "undecodable...")
	expect(t, plan, `{"id":1,"body":"","__table":"items","__deleted":"false"}`, `upsert Items Id="1" Body=""`)
	expect(t, plan, `{"id":1,"__table":"items","__deleted":"true"}`, `delete Items Id="1"`)
	expect(t, plan, `{"id":1}`, "unknown_table: the event names no table; set SPANNER_TABLE")
	for _, tombstone := range []string{``, `null`, `{"schema":null,"payload":null}`} {
		expect(t, plan, tombstone, "skip empty")
	}
	for _, message := range []string{
		`{"ts_ms":1}`, `{"schema":{},"payload":{"ts_ms":1}}`, `{"source":{},"ddl":"DROP TABLE x"}`,
		`{"status":"END","id":"571","event_count":2}`, debezium("m", "null", "null", lsn),
	} {
		expect(t, plan, message, "skip control")
	}

	audit := compile(t, in(settings.Debezium, "{table: Items, on_delete: write, version: none, columns: {Id: data.id, Name: meta.op}}"), items(""))
	expect(t, audit, debezium("d", `{"id":1}`, "null", lsn), `upsert Items Id="1" Name="delete"`)
	assert.Nil(t, events(t, audit, debezium("d", `{"id":1}`, "null", lsn))[0].Rows(nil)[0].Version)
}

func versionOf(t require.TestingT, plan *mapping.Plan, data string) []byte {
	e := events(t, plan, data)[0]
	require.Nil(t, e.Err(), data)
	return e.Rows(nil)[0].Version
}

func TestVersionsRise(t *testing.T) {
	item := func(name string, at int64) string { return dynamoDB(name, at, `"NewImage":{"id":{"N":"1"}}`) }
	change := func(op, position string) string { return debezium(op, "null", `{"id":1}`, position) }
	own := func(values ...string) (all []string) {
		for _, v := range values {
			all = append(all, `{"id":1,"v":`+v+`}`)
		}
		return all
	}
	byField := routes("{table: Items, version: data.v, columns: {Id: data.id}}")
	for _, c := range []struct {
		options mapping.Options
		rising  []string
	}{
		{byField, own(`-10`, `-9.5`, `"-9"`, `0`, `0.05`, `"0.5"`, `1`, `1.25`, `"1.5"`, `"9"`, `1e1`, `9007199254740992`, `9007199254740993`)},
		{byField, own(`"00ff"`, `"0100"`, `"1e10"`, `"2000"`, `"200a"`, `"a000"`)},
		{byField, own(`"1969-01-01"`, `"2024-05-01T12:00:00+03:00"`, `"2024-05-01T10:00:00Z"`, `"2024-05-01 10:00:00.5"`)},
		{byField, own(`[1]`, `[1,null]`, `[1,2]`, `[1,10]`, `[2,0]`)},
		{in(settings.DynamoDB, ""), []string{
			item("INSERT", 1700000000), item("SNAPSHOT", 1700000000123), item("MODIFY", 1700000000123),
			item("MODIFY", 1700000000123001), item("MODIFY", 1700000000124), item("MODIFY", 1700000001),
		}},
		{in(settings.DMS, ""), []string{dms("load", `{"id":1}`, ""), dms("update", `{"id":1}`, "")}},
		{in(settings.Debezium, ""), []string{
			change("c", `"lsn":99,"ts_ms":9`), change("r", `"lsn":100`), change("u", `"lsn":100,"sequence":"[null,\"100\"]"`),
			change("u", `"lsn":95,"sequence":"[\"110\",\"95\"]"`), change("u", `"lsn":96,"sequence":"[\"110\",\"96\"]"`), change("u", `"lsn":120`),
		}},
		{in(settings.Debezium, ""), []string{
			change("r", `"file":"","pos":0,"row":0`), change("r", `"file":"bin.999999","pos":99,"row":0`), change("u", `"file":"bin.999999","pos":99,"row":0`),
			change("u", `"file":"bin.999999","pos":99,"row":1`), change("u", `"file":"bin.999999","pos":100,"row":0`),
			change("u", `"file":"bin.1000000","pos":4,"row":0`),
		}},
		{in(settings.Debezium, ""), []string{
			change("r", `"commit_lsn":"00000027:00000758:0005","change_lsn":null`), change("u", `"commit_lsn":"00000027:00000758:0005","change_lsn":"00000027:00000758:0003"`),
			change("u", `"commit_lsn":"00000027:00000ac0:0001","change_lsn":"00000027:00000700:0001"`),
		}},
		{in(settings.Debezium, ""), []string{change("r", `"scn":"99"`), change("u", `"scn":"98","commit_scn":"100"`)}},
		{in(settings.Debezium, ""), []string{change("u", `"ts_ms":1`), change("u", `"ts_ms":1,"ts_us":1001`), change("u", `"ts_ms":2`)}},
	} {
		plan := compile(t, c.options, items(""))
		var previous []byte
		for _, data := range c.rising {
			current := versionOf(t, plan, data)
			assert.Negative(t, bytes.Compare(previous, current), data)
			previous = current
		}
	}

	plan := compile(t, byField, items(""))
	assert.Equal(t, []byte("\x04\x0212\x00\x01"), versionOf(t, plan, own(`"12"`)[0]), "stored versions must keep their meaning")
	assert.Equal(t, versionOf(t, plan, own(`"12"`)[0]), versionOf(t, plan, own(`1.20e1`)[0]))
	expect(t, plan, `{"id":1}`, "missing_value: the version data.v has no value")
	expect(t, plan, own(`true`)[0], "bad_value: data.v cannot be a version: it is a boolean...")
	assert.Nil(t, versionOf(t, compile(t, in(settings.Debezium, ""), items("")), change("r", `"snapshot":"incremental","lsn":null`)))
}

func TestDeleteThatHoldsOnlyTheKeyNeedsNoVersion(t *testing.T) {
	plan := compile(t, in(settings.Debezium, "version: data.rev"), items(", Rev INT64 required"))
	for _, before := range []string{`{"id":1}`, `{"id":1,"rev":null}`, `{"id":1,"rev":0}`} {
		expect(t, plan, debezium("d", before, "null", `"lsn":1`), `delete Items Id="1"`)
		assert.Nil(t, versionOf(t, plan, debezium("d", before, "null", `"lsn":1`)))
	}
	assert.NotNil(t, versionOf(t, plan, debezium("d", `{"id":1,"rev":3}`, "null", `"lsn":1`)))
}
