package spannerproxy_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"cloud.google.com/go/spanner"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/kinespan/kinespan/internal/emulator"
	"github.com/kinespan/kinespan/internal/spannerproxy"
	"github.com/kinespan/kinespan/internal/spannertest"
)

func TestConcurrentWritersCountExactlyThroughSchemaChanges(t *testing.T) {
	t.Parallel()
	db := newCounters(t, 2)
	var times []time.Time
	db.Proxy.OnCommit(func(c spannerproxy.Commit) { times = append(times, c.Timestamp) })

	var writers errgroup.Group
	for writer := range 8 {
		writers.Go(func() (err error) {
			for i := 0; i < 20 && err == nil; i++ {
				if writer == 0 {
					err = incrementByDML(t.Context(), db.Client)
				} else {
					err = increment(t.Context(), db.Client, writer%2)
				}
			}
			return err
		})
	}
	for i := range 3 {
		require.NoError(t, emulator.UpdateDDL(t.Context(), db.Addr, db.Name, fmt.Sprintf("ALTER TABLE Counters ADD COLUMN C%d BOOL", i)))
	}
	require.NoError(t, writers.Wait())

	assert.Equal(t, [][]any{{"80"}, {"80"}}, db.Rows("SELECT N FROM Counters"))
	assert.Len(t, times, 160)
	assert.IsIncreasing(t, times)
	assert.Zero(t, db.Proxy.Stats().OpenTransactions)
}

func TestOnlyTransactionsWhoseReadsChangedAbort(t *testing.T) {
	t.Parallel()
	db, ctx := newCounters(t, 2), t.Context()
	loser, bystander, phantom := begin(t, db.Client), begin(t, db.Client), begin(t, db.Client)
	_, err := readCounter(ctx, loser, 0)
	require.NoError(t, err)
	_, err = readCounter(ctx, bystander, 1)
	require.NoError(t, err)
	_, err = readCounter(ctx, phantom, 7)
	require.ErrorIs(t, err, spanner.ErrRowNotFound)

	require.NoError(t, increment(ctx, db.Client, 0, setCounter(7, 0)))

	_, err = readCounter(ctx, loser, 1)
	assert.Equal(t, codes.Aborted, spanner.ErrCode(err), "a transaction's reads must agree with each other")
	for txn, want := range map[*spanner.ReadWriteStmtBasedTransaction]codes.Code{phantom: codes.Aborted, bystander: codes.OK} {
		require.NoError(t, txn.BufferWrite([]*spanner.Mutation{setCounter(1, 5)}))
		_, err = txn.Commit(ctx)
		assert.Equal(t, want, spanner.ErrCode(err))
	}
	stats := db.Proxy.Stats()
	assert.Equal(t, 4, stats.MaxOpenTransactions)
	assert.Equal(t, 2, stats.Conflicts)
	assert.Equal(t, 2, stats.Commits)
	assert.Equal(t, 3, stats.Calls["Commit"])
	assert.Equal(t, 3, stats.RowsRead)
}

func TestATransactionThatKeepsLosingGetsThrough(t *testing.T) {
	t.Parallel()
	db := newCounters(t, 1)
	attempts := 0
	_, err := db.Client.ReadWriteTransaction(t.Context(), func(ctx context.Context, txn *spanner.ReadWriteTransaction) error {
		attempts++
		require.Less(t, attempts, 10)
		// The clock makes this result differ on every run.
		if err := txn.Query(ctx, spanner.NewStatement("SELECT CURRENT_TIMESTAMP()")).Do(func(*spanner.Row) error { return nil }); err != nil {
			return err
		}
		if attempts <= 2 {
			return increment(t.Context(), db.Check, 0)
		}
		// The turn is this transaction's now, so a rival cannot get in.
		rival, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
		defer cancel()
		assert.Error(t, increment(rival, db.Check, 0))
		return nil
	})
	require.NoError(t, err)
	assert.Equal(t, 2, db.Proxy.Stats().Conflicts)
}

func TestAnIdleHolderIsAbortedForOthers(t *testing.T) {
	t.Parallel()
	db, ctx := newCounters(t, 1), t.Context()
	idle := begin(t, db.Client)
	_, err := idle.Update(ctx, spanner.NewStatement("UPDATE Counters SET N = 100 WHERE TRUE"))
	require.NoError(t, err)
	n, err := readCounter(ctx, idle, 0)
	require.NoError(t, err)
	assert.EqualValues(t, 100, n, "it reads its own DML")

	require.NoError(t, increment(ctx, db.Client, 0))

	_, err = idle.Commit(ctx)
	assert.Equal(t, codes.Aborted, spanner.ErrCode(err))
	_, told := spanner.ExtractRetryDelay(err)
	assert.True(t, told)
	assert.EqualValues(t, 1, firstCounter(t, db))
}

func TestReadOnlyAndPartitionedTransactionsWorkBesideWriters(t *testing.T) {
	t.Parallel()
	db, ctx := newCounters(t, 3), t.Context()
	snapshot := db.Client.ReadOnlyTransaction()
	defer snapshot.Close()
	_, err := readCounter(ctx, snapshot, 0)
	require.NoError(t, err)
	batch, err := db.Client.BatchReadOnlyTransaction(ctx, spanner.StrongRead())
	require.NoError(t, err)
	defer batch.Close()
	partitions, err := batch.PartitionQuery(ctx, spanner.NewStatement("SELECT Id FROM Counters WHERE N = 0"), spanner.PartitionOptions{})
	require.NoError(t, err)

	require.NoError(t, incrementByDML(ctx, db.Client))
	changed, err := db.Client.PartitionedUpdate(ctx, spanner.NewStatement("UPDATE Counters SET N = 9 WHERE Id > 0"))
	require.NoError(t, err)
	assert.EqualValues(t, 2, changed)

	n, err := readCounter(ctx, snapshot, 1)
	require.NoError(t, err)
	assert.Zero(t, n)
	rows := 0
	for _, partition := range partitions {
		require.NoError(t, batch.Execute(ctx, partition).Do(func(*spanner.Row) error { rows++; return nil }))
	}
	assert.Equal(t, 3, rows)
	assert.Equal(t, 2, db.Proxy.Stats().ReadOnlyTransactions)
}

func TestFailuresLeaveTheDatabaseFree(t *testing.T) {
	t.Parallel()
	db, ctx := newCounters(t, 1), t.Context()
	duplicate := spanner.Insert("Counters", []string{"Id"}, []any{0})
	assert.Equal(t, codes.AlreadyExists, spanner.ErrCode(increment(ctx, db.Client, 0, duplicate)))
	_, err := db.Client.Apply(ctx, []*spanner.Mutation{duplicate}, spanner.ApplyAtLeastOnce())
	assert.Equal(t, codes.AlreadyExists, spanner.ErrCode(err))
	batch := func(dml string) error {
		_, err := db.Client.ReadWriteTransaction(ctx, func(ctx context.Context, txn *spanner.ReadWriteTransaction) error {
			_, err := txn.BatchUpdate(ctx, []spanner.Statement{{SQL: dml}})
			return err
		})
		return err
	}
	assert.Equal(t, codes.AlreadyExists, spanner.ErrCode(batch("INSERT Counters (Id) VALUES (0)")))
	assert.Zero(t, db.Proxy.Stats().OpenTransactions)

	require.NoError(t, batch("UPDATE Counters SET N = N + 1 WHERE TRUE"))
	assert.EqualValues(t, 1, firstCounter(t, db))
}

func TestAdminCallsAndErrorsPassThrough(t *testing.T) {
	t.Parallel()
	db, ctx := spannertest.New(t), t.Context()
	name, err := emulator.CreateDatabase(ctx, db.Addr, emulator.GoogleSQL, countersDDL)
	require.NoError(t, err)
	require.NoError(t, emulator.DropDatabase(ctx, db.Addr, name))

	missing := func(addr string) *status.Status {
		return status.Convert(emulator.UpdateDDL(ctx, addr, name, countersDDL))
	}
	want, got := missing(spannertest.EmulatorAddr(t)), missing(db.Addr)
	assert.Equal(t, codes.NotFound, got.Code())
	assert.NotEmpty(t, got.Details())
	assert.Equal(t, want.Proto().String(), got.Proto().String())
}
