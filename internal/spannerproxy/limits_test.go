package spannerproxy_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"cloud.google.com/go/spanner"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"

	"github.com/kinespan/kinespan/internal/spannerproxy"
	"github.com/kinespan/kinespan/internal/spannertest"
)

func TestMutationsAreCountedWithIndexes(t *testing.T) {
	t.Parallel()
	for _, db := range []*spannertest.DB{
		spannertest.New(t, "CREATE TABLE t (id INT64, a STRING(MAX), d INT64 DEFAULT (1)) PRIMARY KEY (id)"),
		spannertest.NewPostgres(t, "CREATE TABLE t (id bigint PRIMARY KEY, a text, d bigint DEFAULT 1)"),
	} {
		row := spanner.InsertOrUpdate("t", []string{"id", "a"}, []any{1, strings.Repeat("x", 100)})
		db.Proxy.SetMaxMutations(3)
		db.Proxy.SetMaxCommitBytes(150)
		require.NoError(t, apply(t, db.Client, row))

		db.DDL("CREATE INDEX by_a ON t (a)")
		err := apply(t, db.Client, row)
		assert.Equal(t, codes.InvalidArgument, spanner.ErrCode(err))
		assert.ErrorContains(t, err, "too many mutations: 4")
		db.Proxy.SetMaxMutations(4)
		assert.ErrorContains(t, apply(t, db.Client, row), "bytes-size: 201")
		assert.ErrorContains(t, apply(t, db.Client, spanner.Delete("t", spanner.KeySetFromKeys(spanner.Key{1}, spanner.Key{2}, spanner.Key{3}))),
			"too many mutations: 6")
		assert.Equal(t, 1, db.Count("t"))
	}
}

func TestTheDefaultLimitIs80000Mutations(t *testing.T) {
	t.Parallel()
	db := newCounters(t, 0)
	cells := make(chan int, 1)
	db.Proxy.Absorb(func(c spannerproxy.Commit) { cells <- c.Cells }, "Counters")
	var rows []*spanner.Mutation
	for id := range 40_001 {
		rows = append(rows, setCounter(id, 0))
	}
	assert.ErrorContains(t, apply(t, db.Client, rows...), "too many mutations")
	require.NoError(t, apply(t, db.Client, rows[1:]...))
	assert.Equal(t, 80_000, <-cells)
}

func TestJSONLimits(t *testing.T) {
	t.Parallel()
	google := spannertest.New(t, "CREATE SCHEMA s", "CREATE TABLE s.t (id INT64, j JSON, js ARRAY<JSON>, plain STRING(MAX)) PRIMARY KEY (id)")
	postgres := spannertest.NewPostgres(t, "CREATE TABLE t (id bigint PRIMARY KEY, j jsonb)")
	write := func(db *spannertest.DB, table, column string, value any) codes.Code {
		return spanner.ErrCode(apply(t, db.Client, spanner.InsertOrUpdate(table, []string{"id", column}, []any{1, value})))
	}
	nested := func(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }

	const ok, refused = codes.OK, codes.FailedPrecondition
	for text, want := range map[string]struct{ google, postgres codes.Code }{
		nested(80): {ok, ok},
		nested(81): {refused, refused},
		`[0.1, 1.50, 1e3, -0, 1e22, "0.12345678901234567890"]`:             {ok, ok},
		`[145688415796432521, 18446744073709551615, -9223372036854775808]`: {ok, ok},
		`{"a": 18446744073709551617}`:                                      {refused, ok},
		`0.12345678901234567890`:                                           {refused, ok},
		`1e-400`:                                                           {refused, ok},
	} {
		assert.Equal(t, want.google, write(google, "s.t", "j", text), text)
		assert.Equal(t, want.google, write(google, "s.t", "JS", []string{"1", text}), text)
		assert.Equal(t, ok, write(google, "s.t", "plain", text), text)
		assert.Equal(t, want.postgres, write(postgres, "t", "j", text), text)
	}
}

func TestRequestLimits(t *testing.T) {
	t.Parallel()
	db := newCounters(t, 0)
	run := func(sql, requestTag, transactionTag string, delay time.Duration) codes.Code {
		_, err := db.Client.ReadWriteTransactionWithOptions(t.Context(), func(ctx context.Context, txn *spanner.ReadWriteTransaction) error {
			return txn.QueryWithOptions(ctx, spanner.NewStatement(sql), spanner.QueryOptions{RequestTag: requestTag}).
				Do(func(*spanner.Row) error { return nil })
		}, spanner.TransactionOptions{TransactionTag: transactionTag, CommitOptions: spanner.CommitOptions{MaxCommitDelay: &delay}})
		return spanner.ErrCode(err)
	}
	longest := strings.Repeat("t", 50)
	const schemaQuery = "SELECT table_name FROM Information_Schema.Tables"

	assert.Equal(t, codes.OK, run("SELECT 'information_schema.tables'", longest, longest, 500*time.Millisecond))
	assert.Equal(t, codes.InvalidArgument, run("SELECT 1", longest+"t", "", 0))
	assert.Equal(t, codes.InvalidArgument, run("SELECT 1", "", "é", 0))
	assert.Equal(t, codes.InvalidArgument, run("SELECT 1", "", "", 501*time.Millisecond))
	assert.Equal(t, codes.InvalidArgument, run(schemaQuery, "", "", 0))
	assert.NotEmpty(t, db.Rows(schemaQuery))
}
