package spannertest_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/kinespan/kinespan/internal/spannertest"
)

func TestMain(m *testing.M) { spannertest.Main(m) }

func TestGoogleSQLDatabase(t *testing.T) {
	t.Parallel()
	db := spannertest.New(t, "CREATE TABLE T (Id INT64, Ok BOOL) PRIMARY KEY (Id)")
	db.DDL("ALTER TABLE T ADD COLUMN Scores ARRAY<FLOAT64>")
	db.WaitForRows("SELECT * FROM T", [][]any{})

	assert.EqualValues(t, 2, db.Exec("INSERT T (Id, Ok, Scores) VALUES (1, true, [1.5]), (2, NULL, NULL)"))
	assert.Equal(t, [][]any{{"1", true, []any{1.5}}, {"2", nil, nil}}, db.Rows("SELECT * FROM T ORDER BY Id"))
	assert.Equal(t, 1, db.Count("T WHERE Ok"))
	db.WaitForCount("T", 2)
}

func TestPostgresDatabase(t *testing.T) {
	t.Parallel()
	db := spannertest.NewPostgres(t, "CREATE TABLE t (id bigint PRIMARY KEY, name text)")
	db.Exec("INSERT INTO t (id, name) VALUES (1, 'a'::text)")
	assert.Equal(t, [][]any{{"1", "a"}}, db.Rows("SELECT id, name FROM t"))
}
