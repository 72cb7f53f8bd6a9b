package feedtest

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/kinespan/kinespan/internal/rig"
)

// change is one thing that happened at a source.
type change struct {
	op          string // snapshot, reread, insert, update or delete
	at          int64
	before, row object
}

// history returns random changes to a few rows from firstID on, and applies them to table.
func history(random *rand.Rand, firstID int, table map[int]object) (changes []change) {
	newRow := func(id int, old object) object {
		row := object{"id": id, "name": old["name"], "qty": old["qty"]}
		for _, column := range []string{"name", "qty"} {
			switch n := random.IntN(1000); {
			case n < 250:
				row[column] = nil
			case n < 700 && column == "qty":
				row[column] = n
			case n < 700:
				row[column] = fmt.Sprint("name ", n)
			}
		}
		return row
	}
	if random.IntN(2) == 0 {
		table[firstID] = newRow(firstID, nil)
		changes = append(changes, change{"snapshot", 0, nil, table[firstID]})
	}
	for at := range int64(1 + random.IntN(10)) {
		id, other := firstID+random.IntN(2), firstID+random.IntN(3)
		old := table[id]
		c := change{"update", at + 1, old, newRow(id, old)}
		switch n := random.IntN(10); {
		case old == nil:
			c.op = "insert"
		case n < 2:
			c.op, c.row = "delete", nil
		case n < 4 && table[other] == nil:
			c.row["id"] = other
		case n == 4:
			c.op, c.row = "reread", old
		}
		if delete(table, id); c.row != nil {
			table[c.row["id"].(int)] = c.row
		}
		changes = append(changes, c)
	}
	return changes
}

func (c change) oldKey() object { return object{"id": c.before["id"]} }

func (c change) movesKey() bool { return c.op == "update" && c.before["id"] != c.row["id"] }

func asDynamoDB(c change) []string {
	switch {
	case c.op == "delete":
		return []string{dynamoDB("REMOVE", c.at, c.oldKey())}
	case c.movesKey():
		return []string{dynamoDB("REMOVE", c.at, c.oldKey()), dynamoDB("INSERT", c.at, c.row)}
	}
	names := map[string]string{"snapshot": "SNAPSHOT", "reread": "SNAPSHOT", "insert": "INSERT", "update": "MODIFY"}
	return []string{dynamoDB(names[c.op], c.at, c.row)}
}

func asDMSWithNulls(c change) []string {
	switch c.op {
	case "delete":
		return []string{dms(c.op, c.at, c.oldKey(), nil)}
	case "update":
		return []string{dms(c.op, c.at, c.row, c.oldKey())}
	case "insert":
		return []string{dms(c.op, c.at, c.row, nil)}
	}
	return []string{dms("load", c.at, c.row, nil)}
}

func asDMS(c change) []string {
	c.row = maps.Clone(c.row)
	maps.DeleteFunc(c.row, func(_ string, v any) bool { return v == nil })
	return asDMSWithNulls(c)
}

// asDebezium is PostgreSQL, where the first transaction began before the snapshot and names are TOASTed.
func asDebezium(c change) []string {
	const snapshotAt = 1000
	position := wal(snapshotAt+10*c.at-5, snapshotAt+10*c.at)
	if c.at == 1 {
		position = wal(0, snapshotAt-1)
	}
	message := func(op string, row object) string { return debezium(op, c.at, c.at, position, row) }
	switch {
	case c.op == "snapshot":
		return []string{debezium("r", 99, 0, wal(0, snapshotAt), c.row)}
	case c.op == "reread":
		return []string{debezium("r", c.at, c.at, incremental(), c.row)}
	case c.op == "insert":
		return []string{message("c", c.row)}
	case c.op == "delete":
		return []string{message("d", c.oldKey())}
	case c.movesKey():
		return []string{message("d", c.oldKey()), "", message("c", c.row)}
	}
	row := maps.Clone(c.row)
	if row["name"] != nil && row["name"] == c.before["name"] {
		row["name"] = unavailable
	}
	return []string{message("u", row)}
}

func TestShuffledAndRepeatedHistoriesEndAsTheSourceDoes(t *testing.T) {
	t.Parallel()
	const shards, histories = 3, 120
	tables := map[bool]string{
		false: "CREATE TABLE items (id INT64 NOT NULL, name STRING(MAX), qty INT64) PRIMARY KEY (id)",
		true:  "CREATE TABLE items (id bigint PRIMARY KEY, name text, qty bigint)",
	}
	for seed, c := range []struct {
		format string
		encode func(change) []string
	}{{"dynamodb", asDynamoDB}, {"dms", asDMS}, {"dms", asDMSWithNulls}, {"debezium", asDebezium}} {
		for postgres, ddl := range tables {
			t.Run(fmt.Sprint(c.format, seed, " postgres=", postgres), func(t *testing.T) {
				t.Parallel()
				random := rand.New(rand.NewPCG(uint64(seed), uint64(len(ddl))))
				source := map[int]object{}
				var records []string
				for n := range histories {
					for _, change := range history(random, 10*n, source) {
						for range 1 + random.IntN(4)/3 {
							records = append(records, c.encode(change)...)
						}
					}
				}
				random.Shuffle(len(records), func(i, j int) { records[i], records[j] = records[j], records[i] })

				r := rig.New(t, rig.Options{Shards: shards, DDL: []string{ddl}, Postgres: postgres})
				for _, record := range records {
					r.PutOn(random.IntN(shards), "%s", record)
				}
				require.NoError(t, r.Drain("RECORD_FORMAT="+c.format, "SPANNER_MAX_NUMBER_ROWS=60"))

				var want [][]any
				for _, id := range slices.Sorted(maps.Keys(source)) {
					row := []any{fmt.Sprint(id), source[id]["name"], nil}
					if qty := source[id]["qty"]; qty != nil {
						row[2] = fmt.Sprint(qty)
					}
					want = append(want, row)
				}
				require.Equal(t, want, r.DB.Rows("SELECT id, name, qty FROM items ORDER BY id"))
			})
		}
	}
}
