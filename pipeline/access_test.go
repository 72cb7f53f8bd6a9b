package pipeline_test

import (
	"fmt"
	"sync"
	"testing"

	"cloud.google.com/go/spanner/admin/database/apiv1/databasepb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/kinespan/kinespan/internal/rig"
	"github.com/kinespan/kinespan/internal/spannerproxy"
)

func isDDL(c spannerproxy.Call) bool { return c.Method == "UpdateDatabaseDdl" }

func TestCredentialsMayLapseOnlyAfterTheyHaveWorked(t *testing.T) {
	o := newOrders(t, rig.Options{})
	o.put(3)
	lapsed := spannerproxy.Fault{Err: status.Error(codes.Unauthenticated, "per-RPC creds failed")}
	end := o.DB.Proxy.Intercept(func(spannerproxy.Call) *spannerproxy.Fault { return &lapsed })
	require.ErrorContains(t, o.Drain(), "GOOGLE_APPLICATION_CREDENTIALS")
	end()
	o.DB.Proxy.Intercept(spannerproxy.First(3, writesOrders, lapsed))
	o.drain()
}

func TestAPassingErrorShowsNoValues(t *testing.T) {
	o := newOrders(t, rig.Options{})
	o.put(1)
	o.afterCommits(0, spannerproxy.Fault{Err: status.Error(codes.Internal, "failed at key hush")})
	run := o.Start("SPANNER_MAX_CUMULATIVE_BACKOFF=2s")
	err := run.Wait()
	require.ErrorContains(t, err, "Internal")
	assert.NotContains(t, fmt.Sprint(err, run.Logs.All()), "hush")
}

func TestInstallingOutlastsOtherSchemaChangesAndIsNotNeededAgain(t *testing.T) {
	o := newOrders(t, rig.Options{})
	o.put(1)
	end := o.DB.Proxy.Intercept(spannerproxy.First(1<<30, isDDL, spannerproxy.Fault{Err: errDenied}))
	require.ErrorContains(t, o.Drain(), "kinespan ddl")
	end()

	o.DB.Proxy.Intercept(spannerproxy.First(2, isDDL, spannerproxy.Fault{Err: status.Error(codes.FailedPrecondition, "not now")}))
	o.drain()

	o.DB.Proxy.Intercept(spannerproxy.First(1<<30, isDDL, spannerproxy.Fault{Err: errDenied}))
	o.put(1)
	o.drain()
}

func TestWorkersAskForTheSameSchemaChangeAndForAnotherIfItDidNotHelp(t *testing.T) {
	o := newOrders(t, rig.Options{})
	var mu sync.Mutex
	var ids []string
	o.DB.Proxy.Intercept(func(c spannerproxy.Call) *spannerproxy.Fault {
		request, ok := c.Request.(*databasepb.UpdateDatabaseDdlRequest)
		if !ok {
			return nil
		}
		mu.Lock()
		defer mu.Unlock()
		if ids = append(ids, request.OperationId); len(ids) == 1 {
			return &spannerproxy.Fault{Err: status.Error(codes.AlreadyExists, "the operation exists")}
		}
		return nil
	})
	o.drain()
	assert.Regexp(t, `^\[kinespan_\d+_1 kinespan_\d+_2\]$`, fmt.Sprint(ids))
}
