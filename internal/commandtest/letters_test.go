package commandtest

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kinespan/kinespan/internal/fakekinesis"
	"github.com/kinespan/kinespan/internal/spannerproxy"
)

func TestOneBadRecordIn500IsKeptAndReplayedAfterAFix(t *testing.T) {
	inBothDialects(t, 1, func(t *testing.T, w world) {
		w.DB.DDL("ALTER TABLE orders ADD CONSTRAINT positive CHECK (amount > 0)")
		var bad fakekinesis.Record
		for id := range 500 {
			if id == 250 {
				bad = w.Put("customer", `{"id":250,"amount":-1}`)
			} else {
				w.Put("customer", `{"id":%d,"amount":1}`, id)
			}
		}
		w.drain(reportFailures)
		require.Equal(t, 499, w.DB.Count("orders"))

		letter := decode[map[string]any](t, w.run(0, "dead-letters", "list", "--payloads"))
		assert.Equal(t, []any{bad.Shard, bad.SequenceNumber, "customer", "constraint", string(bad.Data)},
			[]any{letter["shard_id"], letter["sequence_number"], letter["partition_key"], letter["cause"], letter["payload"]})
		assert.Contains(t, w.run(1, "dead-letters", "replay"), "Still failing: 1 dead letter (1 constraint)")

		w.DB.DDL("ALTER TABLE orders DROP CONSTRAINT positive")
		assert.Contains(t, w.run(0, "dead-letters", "replay"), "Applied 1 dead letter.")
		assert.Equal(t, [][]any{{"-1"}}, w.DB.Rows("SELECT amount FROM orders WHERE id = 250"))
		assert.Contains(t, w.run(0, "dead-letters", "replay"), "There are no dead letters.")
	})
}

func TestListAndDropSelectTheSameLetters(t *testing.T) {
	inBothDialects(t, 2, func(t *testing.T, w world) {
		old, err := w.Stream.PutAt(fakekinesis.ShardID(0), "\x1b[2J\u009b\u202e", []byte("\xff\x1b[31m"), time.Now().Add(-2*time.Hour))
		require.NoError(t, err)
		w.PutOn(0, `{"id":1,"\u001b[31mred":1}`)
		w.PutOn(1, `{"id":2,"colour":"red"}`)
		w.drain(reportFailures)

		for want, filters := range map[int][][]string{
			3: {{}, {"--since", "-1d"}},
			2: {{"--cause", "Unknown-Field"}, {"--shard", "0"}, {"--since", "-1h"}},
			1: {{"--shard", "SHARDID-000000000001"}, {"--until", "-1h"}, {"--sequence", old.SequenceNumber}},
			0: {{"--shard", "1", "--cause", "undecodable"}, {"--cause", "x' OR '1'='1"}},
		} {
			for _, filter := range filters {
				assert.Equal(t, want, strings.Count(w.run(0, append([]string{"dead-letters", "list", "--json"}, filter...)...), "\n"), filter)
			}
		}
		table, whole := w.run(0, "dead-letters", "list"), w.run(0, "dead-letters", "list", "--payloads", "--until", "-1h")
		assert.Contains(t, table, "3 dead letters (1 undecodable, 2 unknown_field)")
		assert.False(t, strings.ContainsAny(table+whole, "\x1b\u009b\u202e"))
		letter := decode[struct {
			Key     string `json:"partition_key"`
			Payload []byte `json:"payload_base64"`
		}](t, whole)
		assert.Equal(t, old.PartitionKey, letter.Key)
		assert.Equal(t, old.Data, letter.Payload)

		assert.Contains(t, w.run(2, "dead-letters", "drop"), "--yes")
		w.run(2, "dead-letters", "drop", "--yes", "--cause", "")
		w.run(2, "dead-letters", "dorp")
		require.Len(t, w.causes(), 3)
		assert.Contains(t, w.run(0, "dead-letters", "drop", "--yes", "--cause", "unknown_field"), "Dropped 2 dead letters.")
		assert.Equal(t, [][]any{{"undecodable"}}, w.causes())
	})
}

func TestListAndDropGoPastOnePageAndKeepToTheirPipeline(t *testing.T) {
	w := inGoogleSQL(t, 1)
	w.Put("key", "%s", strings.Repeat("1\n", 2100))
	w.drain(reportFailures, "PIPELINE_NAME=orders2", "KINESIS_INITIAL_POSITION=LATEST")
	w.drain(reportFailures)
	w.Put("key", "broken")
	w.drain(reportFailures, "PIPELINE_NAME=orders2")

	assert.Contains(t, w.run(0, "dead-letters", "list"), "2,100 dead letters")
	w.run(0, "dead-letters", "drop", "--yes")
	assert.Equal(t, [][]any{{"orders2"}}, w.DB.Rows("SELECT pipeline FROM kinespan_dead_letters"))
}

func TestSkipGetsAStoppedPipelinePastOneRecord(t *testing.T) {
	inBothDialects(t, 1, func(t *testing.T, w world) {
		first := w.Put("key", `{"id":1}`)
		w.Put("key", `{"id":"two"} {"id":3}`)
		w.Put("key", `{"id":"four"}`)
		command := strings.Fields(strings.Split(w.Drain().Error(), "`kinespan ")[1])
		command[3] = strings.TrimSuffix(command[3], "`")
		w.run(0, command[:4]...)

		require.ErrorContains(t, w.Drain(), "bad event", "the next bad record stops it again")
		assert.Equal(t, [][]any{{"1", nil}, {"3", nil}}, w.notes())
		assert.Equal(t, [][]any{{"bad_value"}}, w.causes())
		assert.Contains(t, w.run(1, "dead-letters", "skip", "0", first.SequenceNumber), "already past")
		assert.Contains(t, w.run(1, "dead-letters", "skip", "7", first.SequenceNumber), "no shard")
		assert.Contains(t, w.run(2, "dead-letters", "skip", "0", "4.9e55"), "not a sequence number")
	})
}

func TestReplayWithoutVersionsLeavesRowsThatExist(t *testing.T) {
	inBothDialects(t, 1, func(t *testing.T, w world) {
		w.PutOn(0, `{"id":1,"note":"old","colour":"red"}`)
		w.PutOn(0, `{"id":1,"note":"new"}`)
		w.PutOn(0, `{"id":2,"note":"first","colour":"red"}`)
		w.PutOn(0, `{"id":2,"note":"second","colour":"red"}`)
		w.PutOn(0, `{"id":3,"colour":"red"}`+"\n"+`{"id":"four","colour":"red"}`)
		w.Split(0)
		w.PutOn(2, `{"id":2,"note":"third","colour":"red"}`)
		w.drain(reportFailures)
		w.addColumn("colour")

		assert.Contains(t, w.run(1, "dead-letters", "replay"), "Applied 4 dead letters.")
		assert.Equal(t, [][]any{{"1", "new"}, {"2", "third"}, {"3", nil}}, w.notes())
		assert.Equal(t, [][]any{{"held"}, {"bad_value"}}, w.causes())

		w.run(0, "dead-letters", "replay", "--cause", "held", "--overwrite")
		assert.Equal(t, []any{"1", "old"}, w.notes()[0])
		assert.Equal(t, [][]any{{"bad_value"}}, w.causes())
	})
}

func TestReplayDoesNotBringBackADeletedRow(t *testing.T) {
	t.Parallel()
	const routes = "RECORD_MAPPING=[{when: '!has(data.gone)', version: %s}, {when: has(data.gone), mode: delete, version: %s}]"
	bothHeld := [][]any{{"held"}, {"held"}}
	for name, c := range map[string]struct {
		ofWrites, ofDeletes string
		age                 time.Duration
		code                int
		rows, stays         [][]any
	}{
		"versions":              {"data.amount", "data.amount", 0, 0, [][]any{{"2", nil}}, [][]any{{"superseded"}}},
		"no versions":           {"none", "none", 0, 1, nil, bothHeld},
		"deletes have none":     {"data.amount", "none", 0, 1, nil, bothHeld},
		"versions have expired": {"data.amount", "data.amount", 30 * 24 * time.Hour, 1, nil, bothHeld},
	} {
		t.Run(name, func(t *testing.T) {
			w, mapping := inGoogleSQL(t, 1), fmt.Sprintf(routes, c.ofWrites, c.ofDeletes)
			w.Put("key", `{"id":1,"amount":1,"colour":"red"} {"id":1,"amount":2,"gone":true} {"id":2,"amount":1,"colour":"red"}`)
			w.drain(reportFailures, mapping)
			if c.age > 0 {
				w.DB.Exec(fmt.Sprintf("UPDATE kinespan_dead_letters SET arrival_time = '%s' WHERE TRUE", time.Now().Add(-c.age).Format(time.RFC3339)))
				w.DB.Exec("DELETE FROM kinespan_versions WHERE TRUE")
			}
			w.run(c.code, mapping, ignoreUnknown, "dead-letters", "replay")
			assert.ElementsMatch(t, c.rows, w.notes())
			assert.Equal(t, c.stays, w.causes())

			w.run(0, mapping, ignoreUnknown, "dead-letters", "replay", "--overwrite")
			assert.Equal(t, 2, w.DB.Count("orders"))
		})
	}
}

func TestReplayLeavesARowThatChangesBetweenItsLetters(t *testing.T) {
	w := inGoogleSQL(t, 1)
	w.Put("key", `{"id":1,"note":"first","colour":"red"} {"id":1,"note":"second","colour":"red"}`)
	w.drain(reportFailures)
	var writes atomic.Int64
	w.DB.Proxy.Intercept(func(c spannerproxy.Call) *spannerproxy.Fault {
		if c.Writes("orders") && writes.Add(1) == 2 {
			return &spannerproxy.Fault{Before: func() { w.DB.Exec("UPDATE orders SET note = 'live' WHERE id = 1") }}
		}
		return nil
	})
	w.run(1, ignoreUnknown, "dead-letters", "replay")
	assert.Equal(t, [][]any{{"1", "live"}}, w.notes())
	assert.Equal(t, [][]any{{"held"}}, w.causes())
}

func TestReplayComparesVersions(t *testing.T) {
	inBothDialects(t, 1, func(t *testing.T, w world) {
		const versioned = "RECORD_MAPPING=[{version: data.amount}]"
		for id, stored := range map[int]int{1: 4, 2: 6, 3: 5} {
			w.Put("key", `{"id":%d,"amount":5,"note":"letter","colour":"red"}`, id)
			w.Put("key", `{"id":%d,"amount":%d,"note":"stored"}`, id, stored)
		}
		w.Put("key", `{"id":4,"amount":5,"note":"letter","colour":"red"}`)
		w.drain(reportFailures, versioned)
		w.DB.Exec("INSERT INTO orders (id, note) VALUES (4, 'no version')")

		w.run(1, versioned, ignoreUnknown, "dead-letters", "replay")
		assert.Equal(t, [][]any{{"1", "letter"}, {"2", "stored"}, {"3", "stored"}, {"4", "no version"}}, w.notes())
		assert.ElementsMatch(t, [][]any{{"superseded"}, {"held"}, {"held"}}, w.causes())

		w.run(0, versioned, ignoreUnknown, "dead-letters", "replay", "--overwrite")
		w.Put("key", `{"id":1,"amount":4,"note":"older than the letter"}`)
		w.Put("key", `{"id":2,"amount":5,"note":"older than what the letter overwrote"}`)
		w.drain(versioned)
		assert.Equal(t, [][]any{{"1", "letter"}, {"2", "letter"}, {"3", "letter"}, {"4", "letter"}}, w.notes())
	})
}

func TestReplayKeepsTheOriginalMeta(t *testing.T) {
	w := inGoogleSQL(t, 2)
	w.DB.DDL("CREATE TABLE seen (shard STRING(MAX), sequence STRING(MAX), n INT64, who STRING(MAX), arrived TIMESTAMP) PRIMARY KEY (n)")
	put := w.PutOn(1, `{"id":1} {"id":2} {"wrong":3}`)
	w.drain(reportFailures)
	w.run(0, "RECORD_MAPPING=[{table: seen, columns: {shard: meta.shard_id, sequence: meta.sequence_number, n: meta.index, "+
		"who: meta.partition_key, arrived: meta.arrival_time}}]", "dead-letters", "replay")
	assert.Equal(t, [][]any{{put.Shard, put.SequenceNumber, "2", "key", fmt.Sprint(put.Arrival.UnixMilli())}},
		w.DB.Rows("SELECT shard, sequence, n, who, UNIX_MILLIS(arrived) FROM seen"))
}

func TestReplayAppliesEachLetterOnceThroughRivalsAndLostReplies(t *testing.T) {
	w := inGoogleSQL(t, 3)
	w.DB.DDL("CREATE TABLE log (row_id STRING(36) DEFAULT (GENERATE_UUID()), n INT64) PRIMARY KEY (row_id)")
	for n := range 30 {
		w.PutOn(n%3, `{"n":%d}`, n)
	}
	w.drain(reportFailures)
	writes := func(c spannerproxy.Call) bool { return c.Writes("log") }
	w.DB.Proxy.Intercept(spannerproxy.First(3, writes, spannerproxy.Fault{LoseReply: spannerproxy.ErrReset}))
	w.DB.Proxy.Intercept(spannerproxy.First(6, writes, spannerproxy.Fault{LoseReply: spannerproxy.ErrDeadline}))

	replay := []string{"SPANNER_TABLE=log", "SPANNER_MAX_CONCURRENT_COMMITS=3", "dead-letters", "replay"}
	rival := w.launch(replay...)
	w.run(0, replay...)
	require.Zero(t, rival.Wait().Code)
	assert.Equal(t, [][]any{{"30", "30"}}, w.DB.Rows("SELECT COUNT(*), COUNT(DISTINCT n) FROM log"))
	assert.Empty(t, w.causes())
}

func TestReplayLeavesARowWhoseKeySpannerComputes(t *testing.T) {
	w := inGoogleSQL(t, 1)
	w.DB.DDL("CREATE TABLE spread (id INT64 NOT NULL, bucket INT64 NOT NULL AS (MOD(id, 8)) STORED, note STRING(MAX)) PRIMARY KEY (bucket, id)")
	w.Put("key", `{"id":1,"note":"old","colour":"red"} {"id":1,"note":"new"} {"id":2,"note":"only","colour":"red"}`)
	w.drain(reportFailures, "SPANNER_TABLE=spread")
	w.run(1, "SPANNER_TABLE=spread", ignoreUnknown, "dead-letters", "replay")
	assert.Equal(t, [][]any{{"new"}, {"only"}}, w.DB.Rows("SELECT note FROM spread ORDER BY id"))
	assert.Equal(t, [][]any{{"held"}}, w.causes())
}

func TestReplayWritesAChildAfterItsParentAndNotOverALaterLetter(t *testing.T) {
	w := inGoogleSQL(t, 1)
	w.DB.DDL("CREATE TABLE items (id INT64 NOT NULL, item INT64, note STRING(MAX)) PRIMARY KEY (id, item), INTERLEAVE IN PARENT orders")
	w.Put("key", `{"id":1,"item":1,"note":"early","x":0} {"id":1,"item":2,"note":"only","x":0} {"id":1,"x":0} {"id":1,"item":1,"note":"late","x":0}`)
	w.drain(reportFailures)
	w.run(0, "RECORD_MAPPING=[{table: items, when: has(data.item)}, {table: orders, when: '!has(data.item)'}]", ignoreUnknown,
		"dead-letters", "replay", "--overwrite")
	assert.Equal(t, [][]any{{"late"}, {"only"}}, w.DB.Rows("SELECT note FROM items ORDER BY item"))
	assert.Equal(t, [][]any{{"superseded"}}, w.causes())
}

func TestA10MiBRecordIsKeptWhole(t *testing.T) {
	w := inGoogleSQL(t, 1)
	const frame = `{"id":1,"padding":""}`
	put := w.Put("key", `{"id":1,"padding":"%s"}`, strings.Repeat("x", 10<<20-len(frame)))
	w.drain(reportFailures)

	letter := decode[struct{ Payload string }](t, w.run(0, "dead-letters", "list", "--payloads"))
	assert.True(t, letter.Payload == string(put.Data), "got %d bytes", len(letter.Payload))
	w.run(0, ignoreUnknown, "dead-letters", "replay")
	assert.Equal(t, [][]any{{"1", nil}}, w.notes())
}
