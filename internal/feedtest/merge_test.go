package feedtest

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/kinespan/kinespan/internal/rig"
)

func TestAnAbsentColumnBecomesNullUnlessItsValueIsNotTheFeeds(t *testing.T) {
	full, bare := object{"id": 1, "name": "a", "qty": 1}, object{"id": 1, "qty": 2}
	for format, changes := range map[string][]string{
		"dynamodb": {dynamoDB("INSERT", 1, full), dynamoDB("MODIFY", 2, bare)},
		"dms":      {dms("load", 1, full, nil), dms("update", 2, bare, nil)},
	} {
		t.Run(format, func(t *testing.T) {
			f := newFeed(t, format, items)
			f.send(changes[:1])
			f.DB.Exec("UPDATE items SET own = 'mine' WHERE TRUE")
			f.send(changes)
			f.has(allItems, `[["1",null,"2","mine"]]`)
			f.has("SELECT expires_at > TIMESTAMP '3000-01-01' FROM kinespan_versions", `[[true]]`)
		})
	}
}

func TestDMSDoesNotGuessWhetherALargeValueIsGone(t *testing.T) {
	large := strings.Repeat("x", 3000)
	load := dms("load", 1, object{"id": 1, "name": large, "qty": 1}, nil)
	update := dms("update", 2, object{"id": 1, "qty": 2}, nil)
	const lengths = "SELECT id, LENGTH(name), qty FROM items"

	for answer, want := range map[string]string{"keep": `[["1","3000","2"]]`, "null": `[["1",null,"2"]]`} {
		t.Run("stops until told "+answer, func(t *testing.T) {
			f := newFeed(t, "dms", items)
			f.put(load, update)
			require.ErrorContains(t, f.Drain(), "lacks column items.name (STRING(MAX)), which had a large value")
			f.has(lengths, `[["1","3000","1"]]`)
			f.send(nil, "RECORD_MAPPING={by_name: true, columns: {name: {absent: "+answer+"}}}")
			f.has(lengths, want)
		})
	}
	t.Run("looks at a row that was loaded by other means", func(t *testing.T) {
		f := newFeed(t, "dms", items)
		f.DB.Exec("INSERT INTO items (id, name, qty) VALUES (1, '" + large + "', 1), (2, 'small', 1), (3, '" + large + "', 1)")
		f.send([]string{
			update, dms("update", 2, object{"id": 2, "qty": 2}, nil), dms("update", 2, object{"id": 3, "name": "new"}, nil),
			dms("update", 2, object{"id": 4, "qty": 2}, nil),
		}, reportFailures)
		f.has(lengths+" ORDER BY id", `[["1","3000","1"],["2",null,"2"],["3","3",null],["4",null,"2"]]`)
		f.has("SELECT cause, CAST(payload AS STRING) FROM kinespan_dead_letters", text([][]any{{"missing_value", update}}))
	})
	for name, changes := range map[string][]string{
		"at once":         {dms("update", 2, object{"id": 2, "qty": nil}, object{"id": 1})},
		"after an update": {dms("update", 2, object{"id": 1, "qty": nil}, nil), dms("update", 3, object{"id": 2, "qty": 2}, object{"id": 1})},
	} {
		t.Run("sets aside a key change of a row that was loaded by other means, "+name, func(t *testing.T) {
			f := newFeed(t, "dms", items)
			f.DB.Exec("INSERT INTO items (id, name) VALUES (1, '" + large + "')")
			f.send(changes, reportFailures)
			f.has(lengths, `[["1","3000",null]]`)
			f.has("SELECT CAST(payload AS STRING) FROM kinespan_dead_letters", text([][]any{{changes[len(changes)-1]}}))
		})
	}
	t.Run("counts the commit as refused, which is no outage", func(t *testing.T) {
		f := newFeed(t, "dms", items)
		f.put(load, update)
		run := f.Start(reportFailures)
		run.WaitForMetric(1, "kinespan_events_dead_lettered_total", "missing_value")
		refused, _ := run.Metric("kinespan_commits_total", "refused")
		failed, _ := run.Metric("kinespan_commits_total", "failed")
		require.Positive(t, refused)
		require.Zero(t, failed)
	})
	t.Run("replays the letter once told", func(t *testing.T) {
		f := newFeed(t, "dms", items)
		f.send([]string{load, update}, reportFailures)
		rig.Launch(t, f.Env(), nil, "dead-letters", "replay").Wait()
		f.has(causes, `[["missing_value"]]`)
		require.Zero(t, rig.Launch(t, f.Env("RECORD_MAPPING=absent: keep"), nil, "dead-letters", "replay").Wait().Code)
		f.has(causes, `[]`)
		f.has(lengths, `[["1","3000","2"]]`)
	})
	t.Run("keeps it where nulls are sent", func(t *testing.T) {
		f := newFeed(t, "dms", items)
		f.send([]string{dms("update", 2, object{"id": 1, "qty": nil}, nil), load})
		f.has(lengths, `[["1","3000",null]]`)
	})
	for cause, changes := range map[string][]string{
		"missing_value": {update, load},
		"unsupported":   {load, dms("update", 2, object{"id": 2, "qty": nil}, object{"id": 1})},
	} {
		t.Run("sets aside an overtaken load or a key change: "+cause, func(t *testing.T) {
			f := newFeed(t, "dms", items)
			f.send(changes, reportFailures)
			f.has("SELECT id FROM items", `[["1"]]`)
			f.has("SELECT cause, CAST(payload AS STRING) FROM kinespan_dead_letters", text([][]any{{cause, changes[1]}}))
		})
	}
}

func TestDebeziumOrder(t *testing.T) {
	f := newFeed(t, "debezium", items)
	var records []string
	var want [][]any
	// Each case is a row of its own, whose changes arrive in the order given.
	expect := func(name string, changes func(right, wrong object) []string) {
		id := len(want)
		records = append(records, changes(object{"id": id, "name": name}, object{"id": id, "name": "not " + name})...)
		want = append(want, []any{name})
	}
	expect("a transaction that was open during the snapshot", func(right, wrong object) []string {
		return []string{debezium("r", 50, 60, wal(0, 1000), wrong), debezium("u", 10, 61, wal(0, 900), right)}
	})
	expect("the same, overtaking the snapshot", func(right, wrong object) []string {
		return []string{debezium("u", 10, 61, wal(0, 900), right), debezium("r", 50, 60, wal(0, 1000), wrong)}
	})
	expect("a failover", func(right, wrong object) []string {
		return []string{debezium("u", 1, 2, binlog("old.000900", 4), wrong), debezium("u", 5000, 5001, binlog("new.000001", 4), right)}
	})
	expect("a snapshot after an upgrade", func(right, wrong object) []string {
		return []string{debezium("u", 1, 2, wal(8000, 9000), wrong), debezium("r", 5000, 5001, wal(0, 100), right)}
	})
	expect("a statement that waited for a lock", func(right, wrong object) []string {
		return []string{debezium("u", 2000, 3000, binlog("b.1", 4), wrong), debezium("u", 1000, 3001, binlog("b.1", 9), right)}
	})
	expect("the same, overtaking the holder", func(right, wrong object) []string {
		return []string{debezium("u", 1000, 3001, binlog("b.1", 9), right), debezium("u", 2000, 3000, binlog("b.1", 4), wrong)}
	})
	expect("a change that overtook an incremental snapshot", func(right, wrong object) []string {
		return []string{debezium("u", 5, 11, wal(10, 20), right), debezium("r", 10, 10, incremental(), wrong)}
	})
	expect("an incremental snapshot that overtook a change", func(right, wrong object) []string {
		return []string{debezium("r", 10, 10, incremental(), right), debezium("u", 5, 6, wal(10, 20), wrong)}
	})
	expect("a value that was overtaken by an update without it", func(right, wrong object) []string {
		return []string{
			debezium("u", 3, 3, wal(25, 30), object{"id": right["id"], "name": unavailable}),
			debezium("u", 2, 2, wal(15, 20), right), debezium("c", 1, 1, wal(5, 10), wrong),
		}
	})
	f.send(records)
	f.has("SELECT name FROM items ORDER BY id", text(want))
}
