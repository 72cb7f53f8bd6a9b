package spannertest

import (
	"context"
	"reflect"
	"slices"
	"strconv"
	"time"

	"cloud.google.com/go/spanner"
	"github.com/stretchr/testify/require"

	"github.com/kinespan/kinespan/internal/emulator"
)

// patience is how long a helper waits. It is generous for a loaded machine.
const patience = time.Minute

// DDL runs schema statements and waits until they have taken effect.
func (db *DB) DDL(statements ...string) {
	db.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	require.NoError(db.t, emulator.UpdateDDL(ctx, db.Proxy.PlainAddr(), db.Name, statements...))
}

// Exec commits one DML statement and returns the number of rows it changed.
func (db *DB) Exec(dml string) (rows int64) {
	db.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	_, err := db.Check.ReadWriteTransaction(ctx, func(ctx context.Context, txn *spanner.ReadWriteTransaction) (err error) {
		rows, err = txn.Update(ctx, spanner.NewStatement(dml))
		return err
	})
	require.NoError(db.t, err, dml)
	return rows
}

// Rows returns a query's result as wire values: nil for NULL, bool, float64,
// []any for an array, and a string for all else (INT64 in decimal, BYTES in
// base64, TIMESTAMP in RFC 3339). It is nil when there are no rows.
func (db *DB) Rows(query string) [][]any {
	db.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	var rows [][]any
	err := db.Check.Single().Query(ctx, spanner.NewStatement(query)).Do(func(row *spanner.Row) error {
		values := make([]any, row.Size())
		for i := range values {
			values[i] = row.ColumnValue(i).AsInterface()
		}
		rows = append(rows, values)
		return nil
	})
	require.NoError(db.t, err, query)
	return rows
}

// Count returns the number of rows in table. The name goes into the query as
// written, so a WHERE clause may follow it.
func (db *DB) Count(table string) int {
	db.t.Helper()
	n, err := strconv.Atoi(db.Rows("SELECT COUNT(*) FROM " + table)[0][0].(string))
	require.NoError(db.t, err)
	return n
}

// WaitForCount waits until [DB.Count] of table is want.
func (db *DB) WaitForCount(table string, want int) {
	db.t.Helper()
	db.WaitForRows("SELECT COUNT(*) FROM "+table, [][]any{{strconv.Itoa(want)}})
}

// WaitForRows waits until [DB.Rows] of query is want.
func (db *DB) WaitForRows(query string, want [][]any) {
	db.t.Helper()
	deadline := time.Now().Add(patience)
	for pause := 5 * time.Millisecond; ; pause = min(2*pause, 100*time.Millisecond) {
		got := db.Rows(query)
		if slices.EqualFunc(got, want, func(a, b []any) bool { return reflect.DeepEqual(a, b) }) {
			return
		}
		if time.Now().After(deadline) {
			require.Equal(db.t, want, got, "after %v: %s", patience, query)
		}
		time.Sleep(pause)
	}
}
