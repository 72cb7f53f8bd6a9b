package pipeline_test

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kinespan/kinespan/internal/fakekinesis"
	"github.com/kinespan/kinespan/internal/kpl"
	"github.com/kinespan/kinespan/internal/rig"
)

// newFixtureStream returns a rig with the stream that the fixtures' positions are in. Neither may change.
func newFixtureStream(t *testing.T) *orders {
	var filled atomic.Bool
	o := newOrders(t, rig.Options{
		Env: []string{"RECORD_MAPPING=[{table: Orders, version: data.qty}]"},
		Kinesis: fakekinesis.Options{Now: func() time.Time {
			if filled.Load() {
				return time.Now()
			}
			return time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
		}},
	})
	o.Stream.SetRetention(100 * 365 * 24 * time.Hour)
	o.PutOn(0, `{"id":0,"qty":5,"colour":"red"}`)
	o.Split(0)
	var aggregate kpl.Aggregator
	for n := 1; n <= 24; n += 2 { // each member holds two events
		aggregate.Add(kpl.Record{PartitionKey: "k", Data: fmt.Appendf(nil, `{"id":%d,"qty":5}{"id":%d,"qty":5}`, n*11%25, (n+1)*11%25)})
	}
	o.PutOn(1, "%s", slices.Clone(aggregate.Bytes()))
	filled.Store(true)
	return o
}

func (o *orders) load(fixture string) {
	text, err := os.ReadFile("testdata/" + fixture)
	require.NoError(o.t, err)
	for statement := range strings.SplitSeq(strings.TrimSuffix(string(text), ";\n"), ";\n") {
		if strings.HasPrefix(strings.TrimSpace(statement), "INSERT") {
			o.DB.Exec(statement)
		} else {
			o.DB.DDL(statement)
		}
	}
}

// The fixture is a crash inside a sorted group, inside an aggregate. It must never be edited, and every
// later release must pass this test.
func TestStateInFormat1Opens(t *testing.T) {
	o := newFixtureStream(t)
	o.load("format1.sql")
	require.Equal(t, 1, o.DB.Count("kinespan_shards WHERE event_index > 0 AND applied IS NOT NULL"))
	applied := o.DB.Rows("SELECT MIN(Id) FROM Orders")[0][0]

	require.NoError(t, o.Drain(), "an event was inserted twice")
	assert.Equal(t, 24, o.DB.Count("Orders"))

	o.PutOn(2, `{"id":%s,"qty":4}`, applied)
	require.NoError(t, o.Drain("SPANNER_WRITE_MODE=insert_or_update"))
	assert.Equal(t, 24, o.DB.Count("Orders WHERE Qty = 5"), "a stored version was not heeded")

	o.DB.DDL("ALTER TABLE Orders ADD COLUMN Colour STRING(MAX)")
	require.Zero(t, o.Command("dead-letters", "replay").Code)
	assert.Equal(t, 1, o.DB.Count("Orders WHERE Colour = 'red'"))
}

func TestStateThatCannotBeTrustedIsRefused(t *testing.T) {
	o := newOrders(t, rig.Options{})
	o.put(1)
	o.drain()
	o.DB.Exec("DELETE FROM kinespan_shards WHERE TRUE")
	require.ErrorContains(t, o.Drain(), "have been deleted")
	o.DB.Exec("UPDATE kinespan_pipelines SET format_version = 2 WHERE TRUE")
	require.ErrorContains(t, o.Drain(), "run a newer release")
}

func TestTheManualsStatementsForgetATablesVersions(t *testing.T) {
	page, err := os.ReadFile("../docs/state.md")
	require.NoError(t, err)
	for name, opts := range map[string]rig.Options{
		`STARTS_WITH\(.*\)`: {},
		`row_id >= .*bytea`: {Postgres: true, DDL: []string{`CREATE TABLE "Orders" (id bigint PRIMARY KEY, qty bigint)`}},
	} {
		t.Run(name, func(t *testing.T) {
			o := newOrders(t, opts)
			o.Put("k", `{"id":1,"qty":1}`)
			for _, pipeline := range []string{"orders", "orders2"} {
				require.NoError(t, o.Drain("PIPELINE_NAME="+pipeline, "RECORD_MAPPING=[{version: data.qty, mode: insert_or_update}]"))
			}
			assert.EqualValues(t, 1, o.DB.Exec("DELETE FROM kinespan_versions WHERE "+regexp.MustCompile(name).FindString(string(page))))
		})
	}
}
