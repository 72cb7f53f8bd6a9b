package export_test

import (
	"regexp"
	"strings"
	"testing"
	"time"

	"cloud.google.com/go/spanner"
	"cloud.google.com/go/spanner/apiv1/spannerpb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kinespan/kinespan/internal/rig"
	"github.com/kinespan/kinespan/internal/spannerproxy"
)

func TestMain(m *testing.M) { rig.Main(m) }

func bothDialects(t *testing.T, test func(t *testing.T, postgres bool)) {
	t.Parallel()
	for name, postgres := range map[string]bool{"GoogleSQL": false, "PostgreSQL": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, postgres)
		})
	}
}

// newItems returns a rig with a table of one row, and when that was committed.
func newItems(t *testing.T) (*rig.Rig, time.Time) {
	t.Parallel()
	r := rig.New(t, rig.Options{DDL: []string{"CREATE TABLE Items (Id INT64 NOT NULL) PRIMARY KEY (Id)"}})
	return r, insert(t, r, 1)
}

func insert(t *testing.T, r *rig.Rig, id int) time.Time {
	at, err := r.DB.Check.Apply(t.Context(), []*spanner.Mutation{spanner.Insert("Items", []string{"Id"}, []any{id})})
	assert.NoError(t, err)
	return at
}

var readingAt = regexp.MustCompile(`Reading at (\S+)\.`)

func export(t *testing.T, r *rig.Rig, args ...string) (output string, at time.Time) {
	t.Helper()
	result := r.Command(append([]string{"export"}, args...)...)
	require.Zero(t, result.Code, result.Stderr)
	at, err := time.Parse(time.RFC3339Nano, readingAt.FindStringSubmatch(result.Stderr)[1])
	require.NoError(t, err)
	return result.Stdout, at
}

func isPartition(c spannerproxy.Call) bool {
	request, _ := c.Request.(*spannerpb.ExecuteSqlRequest)
	return request.GetPartitionToken() != nil
}

func TestEachBoundReachesSpannerAndTheRowsAreThoseOfThePrintedTime(t *testing.T) {
	r, first := newItems(t)
	second := insert(t, r, 2)
	asked := make(chan *spannerpb.TransactionOptions_ReadOnly, 100)
	r.DB.Proxy.Intercept(func(c spannerproxy.Call) *spannerproxy.Fault {
		if request, _ := c.Request.(*spannerpb.ExecuteSqlRequest); request.GetSql() == "SELECT 1" {
			asked <- request.GetTransaction().GetSingleUse().GetReadOnly()
		}
		return nil
	})
	type bound = *spannerpb.TransactionOptions_ReadOnly
	for flag, matches := range map[string]func(bound) bool{
		"--strong": func(b bound) bool { return b.GetStrong() },
		"--read-timestamp=" + first.Format(time.RFC3339Nano):      func(b bound) bool { return b.GetReadTimestamp().AsTime().Equal(first) },
		"--min-read-timestamp=" + second.Format(time.RFC3339Nano): func(b bound) bool { return b.GetMinReadTimestamp().AsTime().Equal(second) },
		"--exact-staleness=1ms":                                   func(b bound) bool { return b.GetExactStaleness().AsDuration() == time.Millisecond },
		"--max-staleness=2ms":                                     func(b bound) bool { return b.GetMaxStaleness().AsDuration() == 2*time.Millisecond },
	} {
		for _, batching := range []string{"--no-batching=false", "--no-batching"} {
			output, at := export(t, r, "--table", "Items", flag, batching)
			assert.True(t, matches(<-asked), flag)
			want := []string{`{"Id":1}`, `{"Id":2}`}
			if strings.HasPrefix(flag, "--read-timestamp") {
				require.True(t, at.Equal(first))
			}
			if at.Before(second) {
				want = want[:1]
			}
			assert.ElementsMatch(t, want, strings.Fields(output), flag)
		}
	}
}

func TestPartitionsShareASnapshotThroughWritesAndRetries(t *testing.T) {
	r, _ := newItems(t)
	r.DB.Proxy.Intercept(spannerproxy.First(1, isPartition, spannerproxy.Fault{Before: func() { insert(t, r, 2) }, Err: spannerproxy.ErrUnavailable}))
	r.DB.Proxy.Intercept(func(c spannerproxy.Call) *spannerproxy.Fault {
		if isPartition(c) {
			assert.True(t, c.Request.(*spannerpb.ExecuteSqlRequest).GetDataBoostEnabled())
		}
		return nil
	})
	output, _ := export(t, r, "--table", "Items", "--data-boost")
	assert.Equal(t, `{"Id":1}`+"\n", output)
	assert.Equal(t, 2, r.DB.Count("Items"))
}

func TestAQueryThatCannotBePartitioned(t *testing.T) {
	r, _ := newItems(t)
	const sql = "SELECT COUNT(*), ARRAY(SELECT AS STRUCT 1 AS a, 'x') AS `the \"list\"` FROM Items"
	result := r.Command("export", "--sql", sql)
	assert.Equal(t, 1, result.Code)
	assert.Contains(t, result.Stderr, "cannot be partitioned; run it with --no-batching")
	output, _ := export(t, r, "--sql", sql, "--no-batching")
	assert.Equal(t, `{"_1":1,"the \"list\"":[{"a":1,"_2":"x"}]}`+"\n", output)
}

func TestNamesAreQuotedAndMatchedInAnyCase(t *testing.T) {
	bothDialects(t, func(t *testing.T, postgres bool) {
		ddl := "CREATE TABLE `Order` (`Order` INT64 NOT NULL, `From` INT64 AS (`Order` + 1) STORED) PRIMARY KEY (`Order`)"
		if postgres {
			ddl = `CREATE TABLE "Order" ("Order" bigint PRIMARY KEY, "From" bigint GENERATED ALWAYS AS ("Order" + 1) STORED)`
		}
		r := rig.New(t, rig.Options{Postgres: postgres, DDL: []string{ddl}, Env: []string{"SPANNER_TABLE=ORDER"}})
		_, err := r.DB.Check.Apply(t.Context(), []*spanner.Mutation{spanner.Insert("Order", []string{"Order"}, []any{1})})
		require.NoError(t, err)
		output, _ := export(t, r)
		assert.Equal(t, `{"Order":1}`+"\n", output)
		output, _ = export(t, r, "--table", "order", "--columns", "from, ORDER")
		assert.Equal(t, `{"From":2,"Order":1}`+"\n", output)
	})
}

func TestMistakesAreNamed(t *testing.T) {
	r, _ := newItems(t)
	for want, c := range map[string]struct {
		code int
		args []string
	}{
		"did you mean Items?":       {1, []string{"--table", "Item"}},
		"has no table":              {1, []string{"--table", "Items WHERE true"}},
		"; it has Id":               {1, []string{"--table", "Items", "--columns", "Id + 1"}},
		"names Id twice":            {1, []string{"--table", "Items", "--columns", "id,ID"}},
		"rename one with AS":        {1, []string{"--sql", "SELECT Id, Id FROM Items"}},
		"timestamp: Syntax error":   {1, []string{"--sql", "SELEC 1"}},
		"say what to export":        {2, nil},
		"needs a flag before it":    {2, []string{"Items"}},
		"conflicts with":            {2, []string{"--table", "Items", "--data-boost", "--no-batching"}},
		"is in the future":          {2, []string{"--table", "Items", "--read-timestamp", "2999-01-01T00:00:00Z"}},
		"a time with its zone":      {2, []string{"--table", "Items", "--read-timestamp", "2024-01-01 00:00:00"}},
		"none of the others can be": {2, []string{"--table", "Items", "--strong", "--max-staleness", "1s"}},
	} {
		result := r.Command(append([]string{"export"}, c.args...)...)
		assert.Equal(t, c.code, result.Code, want)
		assert.Contains(t, result.Stderr, want)
		assert.Empty(t, result.Stdout)
	}
	assert.Equal(t, 1, r.Command("export", "--no-batching", "--sql", "DELETE FROM Items WHERE true").Code)
	assert.Equal(t, 1, r.DB.Count("Items"))
}

func TestASilentPartitionEndsTheExport(t *testing.T) {
	r, _ := newItems(t)
	r.DB.Proxy.Intercept(spannerproxy.First(1, isPartition, spannerproxy.Fault{Hold: t.Context().Done()}))
	result := r.Command("export", "--table", "Items", "--idle-timeout", "300ms")
	assert.Equal(t, 1, result.Code)
	assert.Contains(t, result.Stderr, "no row from Spanner for 300ms")
}
