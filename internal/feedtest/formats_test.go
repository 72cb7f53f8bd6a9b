package feedtest

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/kinespan/kinespan/internal/rig"
)

const (
	items    = "CREATE TABLE items (id INT64 NOT NULL, name STRING(MAX), qty INT64, own STRING(MAX)) PRIMARY KEY (id)"
	allItems = "SELECT * FROM items ORDER BY id"
	causes   = "SELECT cause FROM kinespan_dead_letters"
)

func TestDynamoDBTimesInMillisecondsAndMicroseconds(t *testing.T) {
	f := newFeed(t, "dynamodb", items)
	change := func(id int, at, precision string) string {
		return fmt.Sprintf(`{"eventName":"MODIFY","tableName":"items","dynamodb":{"ApproximateCreationDateTime":%s,%s
			"NewImage":{"id":{"N":"%d"},"name":{"S":%[1]q}}}}`, at, precision, id)
	}
	const micro = `"ApproximateCreationDateTimePrecision":"MICROSECOND",`
	newestFirst := []string{
		change(1, "1700000000124", ""), change(1, "1700000000123999", micro), change(1, "1700000000123", ""),
		change(2, "1700000000123002", ""), change(2, "1700000000123001", micro), change(2, "1700000000123", ""),
	}
	f.send(append(newestFirst, newestFirst...))
	f.has("SELECT name FROM items ORDER BY id", `[["1700000000124"], ["1700000000123002"]]`)
}

func TestCloudWatchAmongControlPlainAndCutOffRecords(t *testing.T) {
	f := newFeed(t, "cloudwatch", "CREATE TABLE Logs (Id STRING(64), Timestamp TIMESTAMP, Message STRING(MAX)) PRIMARY KEY (Id)")
	message := func(kind, id string) string {
		return text(object{"messageType": kind, "logEvents": []object{{"id": id, "timestamp": epoch + 123, "message": "m" + id}}})
	}
	cutOff := gzipped(message("DATA_MESSAGE", "3"))[:40]
	f.send([]string{
		gzipped(message("DATA_MESSAGE", "1")), gzipped(message("CONTROL_MESSAGE", "")), message("DATA_MESSAGE", "2"),
		cutOff, gzipped(message("DATA_MESSAGE", "4")),
	}, "SPANNER_TABLE=Logs", reportFailures)
	f.has("SELECT * FROM Logs ORDER BY Id",
		`[["1","2023-11-14T22:13:20.123Z","m1"], ["2","2023-11-14T22:13:20.123Z","m2"], ["4","2023-11-14T22:13:20.123Z","m4"]]`)
	f.has("SELECT cause, payload FROM kinespan_dead_letters", text([][]any{{"undecodable", []byte(cutOff)}}))
}

func TestADeleteNeedsOnlyTheKey(t *testing.T) {
	for name, mapping := range map[string]string{"the feed's version": "", "a column's version": "version: data.rev"} {
		t.Run(name, func(t *testing.T) {
			f := newFeed(t, "dms", "CREATE TABLE items (id INT64 NOT NULL, name STRING(9) NOT NULL, rev INT64 NOT NULL) PRIMARY KEY (id)")
			f.send([]string{
				dms("insert", 1, object{"id": 1, "name": "a", "rev": 7}, nil),
				dms("insert", 2, object{"id": 2, "name": "b", "rev": 7}, nil),
				dms("delete", 3, object{"id": 1}, nil),
			}, "RECORD_MAPPING="+mapping)
			f.has(allItems, `[["2","b","7"]]`)
		})
	}
}

func TestALateUpdateDoesNotReviveADeletedRow(t *testing.T) {
	key, row := object{"id": 1}, object{"id": 1, "name": "a"}
	for format, changes := range map[string][3]string{
		"dynamodb": {dynamoDB("INSERT", 1, row), dynamoDB("REMOVE", 3, key), dynamoDB("MODIFY", 2, row)},
		"dms":      {dms("insert", 1, row, nil), dms("delete", 3, key, nil), dms("update", 2, row, nil)},
		// The update is sent again after a restart of the connector.
		"debezium": {debezium("c", 1, 1, wal(5, 10), row), debezium("d", 3, 3, wal(25, 30), key), debezium("u", 2, 9, wal(15, 20), row)},
	} {
		t.Run(format, func(t *testing.T) {
			f := newFeed(t, format, items)
			f.send(changes[:2])
			f.put(changes[2])
			f.Start().WaitForMetric(1, "kinespan_events_skipped_total", "superseded")
			f.has(allItems, `[]`)
		})
	}
}

func TestAnEventsRowsCommitTogether(t *testing.T) {
	const stamp = "Committed TIMESTAMP OPTIONS (allow_commit_timestamp = true)"
	f := newFeed(t, "json",
		"CREATE TABLE Orders (Id INT64, "+stamp+") PRIMARY KEY (Id)",
		"CREATE TABLE Totals (Id INT64, Total INT64, "+stamp+", CHECK (Total >= 0)) PRIMARY KEY (Id)")
	f.send([]string{`{"id":1,"total":5}`, `{"id":2,"total":-1}`, `{"id":3,"total":"x"}`, `{"id":4,"total":6}`}, `RECORD_MAPPING=
- {table: Orders, columns: {Id: data.id, Committed: meta.commit_timestamp}}
- {table: Totals, columns: {Id: data.id, Total: data.total, Committed: meta.commit_timestamp}}`,
		reportFailures, "SPANNER_MAX_NUMBER_ROWS=1")
	f.has("SELECT Id, o.Committed = t.Committed FROM Orders o FULL JOIN Totals t USING (Id) ORDER BY Id", `[["1",true], ["4",true]]`)
	f.has(causes+" ORDER BY cause", `[["bad_value"], ["constraint"]]`)
}

func TestAColumnForAFieldThatWasIgnoredIsNoticedInSeconds(t *testing.T) {
	f := newFeed(t, "json", items)
	f.Start("SPANNER_TABLE=items", "RECORD_UNKNOWN_FIELDS=ignore")
	id := 0
	next := func() {
		id++
		f.put(text(object{"id": id, "colour": "red"}))
		f.DB.WaitForCount("items", id)
	}
	for range 8 { // so that every mapper has met the field
		next()
	}
	f.DB.DDL("ALTER TABLE items ADD COLUMN colour STRING(9)")
	added := time.Now()
	rig.Until(t, "records arrive three seconds after the column", func() bool { return time.Since(added) > 3*time.Second })
	next()
	require.Equal(t, 1, f.DB.Count("items WHERE colour = 'red'"))
}
