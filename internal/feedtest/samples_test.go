package feedtest

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/kinesis"
	"github.com/aws/aws-sdk-go-v2/service/kinesis/types"
	"github.com/stretchr/testify/require"

	"github.com/kinespan/kinespan/internal/fakekinesis"
	"github.com/kinespan/kinespan/internal/fakekinesis/thirdparty"
	"github.com/kinespan/kinespan/internal/rig"
	"github.com/kinespan/kinespan/internal/spannertest"
)

const untilCaughtUp = "KINESIS_STOP_WHEN_CAUGHT_UP=true"

// readers say, for each folder of samples, how kinespan is set up, and read the records without its code.
var readers = map[string]struct {
	env  []string
	read func(t *testing.T, records []string, into *table)
}{
	"cloudwatch-logs": {[]string{"RECORD_FORMAT=cloudwatch"}, readLogs},
	"debezium":        {[]string{"RECORD_FORMAT=debezium"}, readDebezium},
	"dms":             {[]string{"RECORD_FORMAT=dms"}, readDMS},
	"dynamodb":        {[]string{"RECORD_FORMAT=dynamodb"}, readDynamoDB},
	"eventbridge":     {nil, readEventBridge},
	"events":          {[]string{quakeMapping}, readQuakes},
	"kinesis":         {[]string{"RECORD_FORMAT=raw", "RECORD_MAPPING=columns: {id: meta.partition_key, payload: meta.payload}"}, readRaw},
	"kpl":             {[]string{"RECORD_FORMAT=raw", "RECORD_MAPPING=columns: {id: meta.index, payload: meta.payload}"}, readAggregate},
}

func TestEverySampleGoesThroughTheBinary(t *testing.T) {
	t.Parallel()
	files, err := filepath.Glob(rig.Sample(t, "*/*"))
	require.NoError(t, err)
	require.NotEmpty(t, files)
	for _, file := range files {
		folder := filepath.Base(filepath.Dir(file))
		t.Run(folder+"/"+filepath.Base(file), func(t *testing.T) {
			t.Parallel()
			require.Contains(t, readers, folder)
			records, want := recordsOf(t, file), newTable()
			readers[folder].read(t, records, want)

			r := rig.New(t, rig.Options{DDL: []string{want.ddl()}, Env: readers[folder].env})
			for i, record := range records {
				r.Put(fmt.Sprint(i), "%s", record)
			}
			require.Zero(t, r.Spawn("SPANNER_TABLE=T", untilCaughtUp).Wait().Code)
			want.requireIn(t, r.DB)
		})
	}
}

func TestEarthquakesFromKinesalite(t *testing.T) {
	t.Parallel()
	records, want := recordsOf(t, rig.Sample(t, "events/usgs-earthquakes.jsonl")), newTable()
	readQuakes(t, records, want)
	require.Len(t, want.rows, 1707)

	url := thirdparty.Kinesalite(t)
	client := fakekinesis.ClientFor(url)
	thirdparty.CreateStream(t, client, "quakes", 3)
	var entries []types.PutRecordsRequestEntry
	for i, record := range records {
		entries = append(entries, types.PutRecordsRequestEntry{PartitionKey: aws.String(fmt.Sprint(i)), Data: []byte(record)})
	}
	for chunk := range slices.Chunk(entries, 500) {
		out, err := client.PutRecords(t.Context(), &kinesis.PutRecordsInput{StreamName: aws.String("quakes"), Records: chunk})
		require.NoError(t, err)
		require.Zero(t, aws.ToInt32(out.FailedRecordCount))
	}

	db := spannertest.New(t, want.ddl())
	env := []string{"KINESIS_STREAM=quakes", "SPANNER_TABLE=T", "HTTP_ADDR=127.0.0.1:0", "KINESIS_MAX_NUM_RECORDS=1707", quakeMapping}
	require.Zero(t, rig.Launch(t, slices.Concat(fakekinesis.EnvFor(url), db.Env(), env), nil).Wait().Code)
	want.requireIn(t, db)
}

// recordsOf returns the records in a file, without the wrapping that its publisher added.
func recordsOf(t *testing.T, file string) (records []string) {
	content, err := os.ReadFile(file)
	require.NoError(t, err)
	if filepath.Ext(file) != ".json" {
		return slices.DeleteFunc(strings.Split(string(content), "\n"), func(line string) bool { return !strings.HasPrefix(line, "{") })
	}
	var lambda struct {
		Records []json.RawMessage
		AWSLogs struct{ Data []byte }
	}
	require.NoError(t, json.Unmarshal(content, &lambda))
	switch {
	case lambda.AWSLogs.Data != nil:
		return []string{string(lambda.AWSLogs.Data)}
	case lambda.Records == nil:
		return []string{string(content)}
	}
	for _, record := range lambda.Records {
		var wrapped struct{ Kinesis struct{ Data []byte } }
		if require.NoError(t, json.Unmarshal(record, &wrapped)); wrapped.Kinesis.Data != nil {
			record = wrapped.Kinesis.Data
		}
		records = append(records, string(record))
	}
	return records
}

func decode(t *testing.T, record string) (o object) {
	decoder := json.NewDecoder(strings.NewReader(record))
	decoder.UseNumber()
	require.NoError(t, decoder.Decode(&o))
	return o
}

func whole(v any) int64 {
	n, _ := v.(json.Number).Int64()
	return n
}

const quakeMapping = `RECORD_MAPPING=
- version: data.properties.updated
  columns:
    id: data.id
    mag: data.properties.mag
    felt: data.properties.felt
    place: data.properties.place
    time: {from: data.properties.time, unit: ms}
    depth: data.geometry.coordinates[2]
    event: data`

func readQuakes(t *testing.T, records []string, into *table) {
	for _, record := range records {
		event := decode(t, record)
		p := event["properties"].(object)
		into.put(object{
			"id": event["id"], "mag": p["mag"], "felt": p["felt"], "place": p["place"], "time": time.UnixMilli(whole(p["time"])),
			"depth": event["geometry"].(object)["coordinates"].([]any)[2], "event": event,
		})
	}
}

func readEventBridge(t *testing.T, records []string, into *table) {
	event := decode(t, records[0])
	at, err := time.Parse(time.RFC3339, event["time"].(string))
	require.NoError(t, err)
	event["time"] = at
	into.put(event)
}

func readRaw(_ *testing.T, records []string, into *table) {
	for i, record := range records {
		into.put(object{"id": fmt.Sprint(i), "payload": []byte(record)})
	}
}

// readAggregate finds the members by their tag and length, since each is an alphabet.
func readAggregate(t *testing.T, records []string, into *table) {
	members := strings.Split(records[0], "\x10\x00\x1a\x1a")[1:]
	require.Len(t, members, 100)
	for i, member := range members {
		into.put(object{"id": fmt.Sprint(i), "payload": member[:26]})
	}
}

func readLogs(t *testing.T, records []string, into *table) {
	for _, record := range records {
		inflated, err := gzip.NewReader(bytes.NewReader([]byte(record)))
		require.NoError(t, err)
		content, err := io.ReadAll(inflated)
		require.NoError(t, err)
		message := decode(t, string(content))
		for _, event := range message["logEvents"].([]any) {
			row := event.(object)
			row["timestamp"], row["log_group"], row["log_stream"] = time.UnixMilli(whole(row["timestamp"])), message["logGroup"], message["logStream"]
			into.put(row)
		}
	}
}

func readDMS(t *testing.T, records []string, into *table) {
	for _, record := range records {
		change := decode(t, record)
		row := change["data"].(object)
		maps.DeleteFunc(row, func(name string, _ any) bool { return strings.HasPrefix(name, "BI_") })
		if into.put(row); change["metadata"].(object)["operation"] == "delete" {
			into.remove(row)
		}
	}
}

func readDynamoDB(t *testing.T, records []string, into *table) {
	for _, record := range records {
		change := decode(t, record)["dynamodb"].(object)
		into.key = slices.Min(slices.Collect(maps.Keys(change["Keys"].(object))))
		into.put(untyped(object{"M": change["NewImage"]}).(object))
	}
}

func untyped(attribute any) any {
	for kind, v := range attribute.(object) {
		switch kind {
		case "NULL":
			return nil
		case "N":
			return json.Number(v.(string))
		case "B":
			return fromBase64(v)
		case "M":
			fields := object{}
			for name, field := range v.(object) {
				fields[name] = untyped(field)
			}
			return fields
		case "L", "SS", "NS", "BS":
			list := []any{}
			for _, element := range v.([]any) {
				if kind != "L" {
					element = object{kind[:1]: element}
				}
				list = append(list, untyped(element))
			}
			return list
		default:
			return v
		}
	}
	panic("an attribute has no type")
}
