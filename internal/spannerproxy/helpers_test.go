package spannerproxy_test

import (
	"context"
	"testing"

	"cloud.google.com/go/spanner"
	"github.com/stretchr/testify/require"

	"github.com/kinespan/kinespan/internal/spannertest"
)

func TestMain(m *testing.M) { spannertest.Main(m) }

const countersDDL = "CREATE TABLE Counters (Id INT64, N INT64) PRIMARY KEY (Id)"

// newCounters returns a database whose counters 0 to n-1 stand at zero.
func newCounters(t testing.TB, n int, moreDDL ...string) *spannertest.DB {
	db := spannertest.New(t, append(moreDDL, countersDDL)...)
	for id := range n {
		require.NoError(t, apply(t, db.Check, setCounter(id, 0)))
	}
	return db
}

func setCounter(id int, n int64) *spanner.Mutation {
	return spanner.InsertOrUpdate("Counters", []string{"Id", "N"}, []any{id, n})
}

type rowReader interface {
	ReadRow(ctx context.Context, table string, key spanner.Key, columns []string) (*spanner.Row, error)
}

func readCounter(ctx context.Context, txn rowReader, id int) (n int64, err error) {
	row, err := txn.ReadRow(ctx, "Counters", spanner.Key{id}, []string{"N"})
	if err != nil {
		return 0, err
	}
	return n, row.Column(0, &n)
}

func firstCounter(t testing.TB, db *spannertest.DB) int64 {
	t.Helper()
	n, err := readCounter(t.Context(), db.Check.Single(), 0)
	require.NoError(t, err)
	return n
}

func increment(ctx context.Context, client *spanner.Client, id int, more ...*spanner.Mutation) error {
	_, err := client.ReadWriteTransaction(ctx, func(ctx context.Context, txn *spanner.ReadWriteTransaction) error {
		n, err := readCounter(ctx, txn, id)
		if err != nil {
			return err
		}
		return txn.BufferWrite(append([]*spanner.Mutation{setCounter(id, n+1)}, more...))
	})
	return err
}

func incrementByDML(ctx context.Context, client *spanner.Client) error {
	_, err := client.ReadWriteTransaction(ctx, func(ctx context.Context, txn *spanner.ReadWriteTransaction) error {
		n, err := readCounter(ctx, txn, 0)
		if err != nil {
			return err
		}
		_, err = txn.Update(ctx, spanner.Statement{
			SQL:    "/* a comment */ -- and another\n update Counters SET N = @n WHERE Id = 0",
			Params: map[string]any{"n": n + 1},
		})
		return err
	})
	return err
}

func apply(t testing.TB, client *spanner.Client, mutations ...*spanner.Mutation) error {
	_, err := client.Apply(t.Context(), mutations)
	return err
}

// begin opens a transaction that the test drives step by step.
func begin(t *testing.T, client *spanner.Client) *spanner.ReadWriteStmtBasedTransaction {
	t.Helper()
	txn, err := spanner.NewReadWriteStmtBasedTransaction(t.Context(), client)
	require.NoError(t, err)
	return txn
}
