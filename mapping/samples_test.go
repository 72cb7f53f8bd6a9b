package mapping_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kinespan/kinespan/internal/spannertest"
	"github.com/kinespan/kinespan/mapping"
	"github.com/kinespan/kinespan/settings"
)

// sampleRecords returns the records that sample files hold, without the wrapping that their publishers added.
func sampleRecords(t *testing.T, pattern string) (data []string) {
	root := os.Getenv("KINESPAN_SAMPLES")
	if root == "" {
		t.Skip("KINESPAN_SAMPLES does not name a folder of public samples")
	}
	files, _ := filepath.Glob(filepath.Join(root, pattern))
	require.NotEmpty(t, files)
	for _, file := range files {
		text, err := os.ReadFile(file)
		require.NoError(t, err)
		var lambda struct {
			Records []json.RawMessage
			AWSLogs struct{ Data []byte }
		}
		switch _ = json.Unmarshal(text, &lambda); {
		case !strings.HasSuffix(file, ".json"):
			data = append(data, slices.DeleteFunc(strings.Split(string(text), "\n"), func(line string) bool { return !strings.HasPrefix(line, "{") })...)
		case lambda.AWSLogs.Data != nil:
			data = append(data, string(lambda.AWSLogs.Data))
		case lambda.Records == nil:
			data = append(data, string(text))
		}
		for _, raw := range lambda.Records {
			var r struct{ Kinesis struct{ Data []byte } }
			if require.NoError(t, json.Unmarshal(raw, &r)); r.Kinesis.Data != nil {
				raw = r.Kinesis.Data
			}
			data = append(data, string(raw))
		}
	}
	return data
}

func TestSamples(t *testing.T) {
	const (
		customers = "CREATE TABLE customers (Id INT64, FirstName STRING(MAX), LastName STRING(MAX), Email STRING(MAX)) PRIMARY KEY (Id)"
		names     = "SELECT CONCAT(CAST(Id AS STRING), ' ', FirstName) FROM customers ORDER BY Id"
		logs      = "CREATE TABLE T (Id STRING(MAX), Timestamp TIMESTAMP, Message STRING(MAX), LogGroup STRING(MAX)) PRIMARY KEY (Id)"
	)
	format := func(f settings.Format, table, extra string) mapping.Options {
		return mapping.Options{Table: table, Record: settings.Record{Format: f, ExtraColumn: extra}}
	}
	for _, c := range []struct {
		files      string
		options    mapping.Options
		ddl, query string
		want       string
	}{
		{
			"events/*", routes("{table: T, version: data.properties.updated, columns: {Id: data.id, Mag: data.properties.mag, Time: {from: data.properties.time, unit: ms}, Whole: data}}"),
			"CREATE TABLE T (Id STRING(MAX), Mag NUMERIC, Time TIMESTAMP, Whole JSON) PRIMARY KEY (Id)",
			"SELECT COUNT(*), COUNTIF(UNIX_MILLIS(Time) = INT64(Whole.properties.time) AND Mag = CAST(JSON_VALUE(Whole.properties.mag) AS NUMERIC)) FROM T",
			`[["1707","1707"]]`,
		},
		{
			"eventbridge/*", routes(`{table: T, columns: {Source: data.source, Type: 'data["detail-type"]', Time: data.time, Detail: data.detail}}`),
			"CREATE TABLE T (Source STRING(MAX), Type STRING(MAX) NOT NULL, Time TIMESTAMP NOT NULL, Detail JSON NOT NULL) PRIMARY KEY (Source)",
			"SELECT Source FROM T ORDER BY Source", `[["aws.codebuild"],["aws.ecs"],["aws.s3"]]`,
		},
		{
			"kinesis/*", format(settings.Raw, "T", ""), "CREATE TABLE T (SequenceNumber STRING(MAX), Payload STRING(MAX)) PRIMARY KEY (SequenceNumber)",
			"SELECT Payload FROM T", `[["Hello World"],["Hello World"]]`,
		},
		{"cloudwatch-logs/kinesis*", format(settings.CloudWatch, "T", ""), logs, "SELECT COUNT(*), COUNTIF(LogGroup LIKE '/aws/lambda/%'), MIN(Timestamp) FROM T", `[["6","6","2022-11-10T15:03:23.917Z"]]`},
		{"cloudwatch-logs/lambda*", format(settings.CloudWatch, "T", ""), logs, "SELECT Id, LogGroup FROM T ORDER BY Id", `[["eventId1","testLogGroup"],["eventId2","testLogGroup"]]`},
		{
			"dynamodb/kinesis*", format(settings.DynamoDB, "T", ""), "CREATE TABLE T (Id STRING(MAX), Data STRING(MAX)) PRIMARY KEY (Id)",
			"SELECT Data FROM T ORDER BY Id", `[["data-x6aq7ckdpgk"],["data-4eompjs89n5"]]`,
		},
		{
			"dynamodb/streams*", format(settings.DynamoDB, "T", "Rest"),
			"CREATE TABLE T (Val STRING(MAX), Binary BYTES(MAX), NumberSet ARRAY<NUMERIC>, Map JSON, Rest JSON) PRIMARY KEY (Val)",
			"SELECT Binary, NumberSet, Map, Rest.List FROM T", `[["AAEqQQ==",["1234","567.8"],"{\"Age\":35,\"Name\":\"Joe\"}","[\"Cookies\",\"Coffee\",3.14159]"]]`,
		},
		{
			"dms/*", format(settings.DMS, "", ""),
			"CREATE TABLE Product (Id INT64, Name STRING(MAX), Description STRING(MAX), Weight NUMERIC, Age INT64, Address STRING(MAX)) PRIMARY KEY (Id)",
			"SELECT Id, Weight, Age, Address FROM Product ORDER BY Id",
			`[["102","8.1",null,null],["103",null,"18",null],["104","0.75",null,null],["105","0.875",null,"Beijing"],["107","5.3",null,null]]`,
		},
		{"debezium/serde-u*", format(settings.Debezium, "customers", ""), customers, names, `[["1004 Anne"]]`},
		{"debezium/serde-with*", format(settings.Debezium, "", ""), customers, names, `[["1004 Anne"]]`},
		{"debezium/risingwave-no*", format(settings.Debezium, "", ""), customers, names, `[["1001 Sally"],["1002 George"],["1003 Edward"],["1004 Anne1"],["1005 add"]]`},
		{"debezium/risingwave-with*", format(settings.Debezium, "", ""), customers, names, `[["1001 Sally"],["1002 George"],["1003 Edward"],["1004 Anne1"],["1005 add"]]`},
		{
			"debezium/seatunnel-format*", format(settings.Debezium, "", ""),
			"CREATE TABLE Products (Id INT64, Name STRING(MAX), Description STRING(MAX), Weight FLOAT32) PRIMARY KEY (Id)",
			"SELECT COUNT(*), MAX(Id), MAX(IF(Id = 106, Description, NULL)) FROM Products", `[["10","110","18oz carpenter hammer"]]`,
		},
		{
			"debezium/seatunnel-e2e*", format(settings.Debezium, "T", "Rest"),
			"CREATE TABLE T (Id INT64, FBlob BYTES(MAX), FDate DATE, FDatetime TIMESTAMP, FTime STRING(MAX), FJson JSON, Rest JSON) PRIMARY KEY (Id)",
			"SELECT FBlob, FDate, FDatetime, FTime, FJson FROM T WHERE Id = 3", `[["aGVsbG8=","2022-04-27","2022-04-27T14:30:00Z","14:30:00","{\"key\":\"value\"}"]]`,
		},
		{
			"debezium/mysql-all*", in(settings.Debezium, "{table: T, columns: {Id: data._id, Fixed: data._fixed, Big: data._big_decimal, Day: data._date, Micro: data._datetime6, Flag: data._boolean}}"),
			"CREATE TABLE T (Id INT64, Fixed STRING(MAX), Big NUMERIC, Day DATE, Micro TIMESTAMP, Flag BOOL) PRIMARY KEY (Id)", "SELECT * FROM T",
			`[["1","123456789876543212345678987654321.110","2222222222222222300000001111.123456789","2023-03-23","2023-03-23T14:30:05.123456Z",true]]`,
		},
	} {
		t.Run(c.files, func(t *testing.T) {
			data := sampleRecords(t, c.files)
			db := spannertest.New(t, c.ddl)
			write(t, db, events(t, compile(t, c.options, load(t, db)), data...))
			assert.Equal(t, c.want, marshal(db.Rows(c.query)))
		})
	}
}
