package spannerproxy_test

import (
	"context"
	"testing"
	"time"

	"cloud.google.com/go/spanner"
	"cloud.google.com/go/spanner/apiv1/spannerpb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/kinespan/kinespan/internal/spannerproxy"
)

func TestFaultsOnACommit(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		fault      spannerproxy.Fault
		code       codes.Code
		increments int
	}{
		"unavailable is resent":         {spannerproxy.Fault{Err: spannerproxy.ErrUnavailable}, codes.OK, 1},
		"aborted is rerun":              {spannerproxy.Fault{Err: spannerproxy.ErrAborted}, codes.OK, 1},
		"denied":                        {spannerproxy.Fault{Err: status.Error(codes.PermissionDenied, "no")}, codes.PermissionDenied, 0},
		"lost reply":                    {spannerproxy.Fault{LoseReply: spannerproxy.ErrDeadline}, codes.DeadlineExceeded, 1},
		"a resent commit lands once":    {spannerproxy.Fault{LoseReply: spannerproxy.ErrUnavailable}, codes.OK, 1},
		"a reset stream reruns success": {spannerproxy.Fault{LoseReply: spannerproxy.ErrReset}, codes.OK, 2},
	} {
		for how, write := range map[string]func(context.Context, *spanner.Client) error{
			"mutation": func(ctx context.Context, c *spanner.Client) error { return increment(ctx, c, 0) },
			"DML":      incrementByDML,
		} {
			t.Run(name+"/"+how, func(t *testing.T) {
				t.Parallel()
				db := newCounters(t, 1)
				db.Proxy.Intercept(spannerproxy.First(1, spannerproxy.Call.IsCommit, tc.fault))
				assert.Equal(t, tc.code, spanner.ErrCode(write(t.Context(), db.Client)))
				assert.EqualValues(t, tc.increments, firstCounter(t, db))
				assert.Equal(t, tc.increments, db.Proxy.Stats().Commits)
				assert.Zero(t, db.Proxy.Stats().OpenTransactions)
			})
		}
	}
}

func TestALateCommitLandsUnlessOvertaken(t *testing.T) {
	t.Parallel()
	for overtaken, want := range map[bool]codes.Code{false: codes.OK, true: codes.Aborted} {
		db := newCounters(t, 1)
		release, outcome := make(chan struct{}), make(chan error, 1)
		db.Proxy.Intercept(spannerproxy.First(1, spannerproxy.Call.IsCommit, spannerproxy.Fault{Late: true, Hold: release, Done: func(err error) { outcome <- err }}))

		assert.Equal(t, codes.DeadlineExceeded, spanner.ErrCode(increment(t.Context(), db.Client, 0)))
		assert.Zero(t, firstCounter(t, db))
		if overtaken {
			require.NoError(t, increment(t.Context(), db.Client, 0))
		}
		close(release)

		assert.Equal(t, want, status.Code(<-outcome))
		assert.EqualValues(t, 1, firstCounter(t, db))
	}
}

func TestHooksSurroundACommitWhoseClientHasGone(t *testing.T) {
	t.Parallel()
	db := newCounters(t, 1)
	ctx, kill := context.WithCancel(t.Context())
	defer kill()
	var seen []int64
	look := func() {
		n, err := readCounter(t.Context(), db.Check.Single(), 0)
		assert.NoError(t, err)
		seen = append(seen, n)
	}
	gone, outcome := make(chan struct{}), make(chan error, 1)
	db.Proxy.Intercept(spannerproxy.First(1, func(c spannerproxy.Call) bool { return c.Writes("counters") }, spannerproxy.Fault{
		Before: func() { kill(); <-gone; look() },
		After:  look,
		Done:   func(err error) { outcome <- err },
	}))

	assert.Equal(t, codes.Canceled, spanner.ErrCode(increment(ctx, db.Client, 0)))
	close(gone)
	require.NoError(t, <-outcome)
	assert.Equal(t, []int64{0, 1}, seen)
}

func TestAHeldCommitBlocksNobodyAndIsDroppedWithItsClient(t *testing.T) {
	t.Parallel()
	db := newCounters(t, 2)
	ctx, giveUp := context.WithCancel(t.Context())
	defer giveUp()
	held, outcome := make(chan struct{}), make(chan error, 1)
	remove := db.Proxy.Intercept(func(c spannerproxy.Call) *spannerproxy.Fault {
		if !c.IsCommit() {
			return nil
		}
		close(held)
		return &spannerproxy.Fault{Hold: make(chan struct{}), Done: func(err error) { outcome <- err }}
	})
	go func() { _ = increment(ctx, db.Client, 0) }()
	<-held
	remove()

	require.NoError(t, increment(t.Context(), db.Client, 1))
	giveUp()
	assert.Equal(t, codes.Canceled, status.Code(<-outcome))
	assert.Zero(t, firstCounter(t, db))
}

func TestOutageAndLatencySpareTheCheckClient(t *testing.T) {
	t.Parallel()
	db := newCounters(t, 1)
	require.NoError(t, increment(t.Context(), db.Client, 0))
	stalled := func() {
		ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
		defer cancel()
		assert.Error(t, increment(ctx, db.Client, 0))
		require.NoError(t, increment(t.Context(), db.Check, 0))
	}

	end := db.Proxy.Outage()
	stalled()
	end()
	db.Proxy.SetLatency(time.Hour)
	stalled()
	db.Proxy.SetLatency(time.Millisecond)

	require.NoError(t, increment(t.Context(), db.Client, 0))
	assert.EqualValues(t, 4, firstCounter(t, db))
}

func TestTheAuditHasTagsOptionsAndMutations(t *testing.T) {
	t.Parallel()
	db := newCounters(t, 0)
	commits, calls := make(chan spannerproxy.Commit, 2), make(chan spannerproxy.Call, 1)
	db.Proxy.OnCommit(func(c spannerproxy.Commit) { commits <- c })
	db.Proxy.Intercept(func(c spannerproxy.Call) *spannerproxy.Fault {
		if c.IsCommit() {
			calls <- c
		}
		return nil
	})

	require.NoError(t, apply(t, db.Check, setCounter(1, 1)))
	at, err := db.Client.Apply(t.Context(), []*spanner.Mutation{setCounter(0, 1)},
		spanner.TransactionTag("batch"), spanner.Priority(spannerpb.RequestOptions_PRIORITY_LOW))
	require.NoError(t, err)

	require.Len(t, commits, 1)
	commit, call := <-commits, <-calls
	assert.True(t, at.Equal(commit.Timestamp))
	assert.Equal(t, "batch", commit.TransactionTag)
	assert.Equal(t, spannerpb.RequestOptions_PRIORITY_LOW, commit.Request.GetRequestOptions().GetPriority())
	assert.True(t, commit.Writes("Counters"))
	assert.Equal(t, db.Name, call.Database)
	assert.False(t, call.Writes("Other"))
}

func TestAbsorbedRowsReachTheSinkOnlyIfTheRestLands(t *testing.T) {
	t.Parallel()
	db := newCounters(t, 1, "CREATE TABLE Events (Id INT64) PRIMARY KEY (Id)")
	ids := make(chan string, 3)
	db.Proxy.Absorb(func(c spannerproxy.Commit) {
		for _, m := range c.Mutations {
			ids <- spannerproxy.WriteOf(m).GetValues()[0].GetValues()[0].GetStringValue()
		}
	}, "events")
	event := func(id int) *spanner.Mutation { return spanner.Insert("Events", []string{"Id"}, []any{id}) }

	require.NoError(t, increment(t.Context(), db.Client, 0, event(1)))
	require.Error(t, apply(t, db.Client, event(2), spanner.Insert("Counters", []string{"Id"}, []any{0})))
	require.NoError(t, apply(t, db.Client, event(3)))

	require.Len(t, ids, 2)
	assert.Equal(t, []string{"1", "3"}, []string{<-ids, <-ids})
	assert.Zero(t, db.Count("Events"))
	assert.EqualValues(t, 1, firstCounter(t, db))
}
