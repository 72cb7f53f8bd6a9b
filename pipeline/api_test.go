package pipeline_test

import (
	"context"
	"regexp"
	"runtime/pprof"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/kinesis"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kinespan/kinespan/internal/fakekinesis"
	"github.com/kinespan/kinespan/internal/rig"
	"github.com/kinespan/kinespan/internal/spannerproxy"
	"github.com/kinespan/kinespan/pipeline"
	"github.com/kinespan/kinespan/ratelimit"
	"github.com/kinespan/kinespan/settings"
	"github.com/kinespan/kinespan/watermark"
)

func TestAFunctionInPlaceOfTheMappingKeepsThePromises(t *testing.T) {
	o := newOrders(t, rig.Options{DDL: []string{ordersDDL, interleaved}})
	for id := range 60 {
		o.Put("k", `{"id":%d,"note":"n","lines":[1,2]}`, scatter(id))
	}
	o.Put("k", `{"id":"none"}`)
	o.Put("k", `{"id":1,"lines":[3,3]}`)
	o.DB.Proxy.Intercept(spannerproxy.First(3, writesOrders, spannerproxy.Fault{LoseReply: spannerproxy.ErrReset}))

	cfg := o.Config("SPANNER_TABLE=", "KINESIS_STOP_WHEN_CAUGHT_UP=true", report, tens)
	cfg.Map = orderRows
	require.NoError(t, o.StartConfig(cfg).Wait())
	assert.Equal(t, 60, o.DB.Count("Orders WHERE Note = 'N'"))
	assert.Equal(t, 60, o.DB.Count("Orders"))
	assert.Equal(t, 120, o.DB.Count("Lines"))
	assert.Equal(t, [][]any{{"expression"}, {"row_exists"}}, o.DB.Rows("SELECT cause FROM kinespan_dead_letters ORDER BY 1"))
}

func TestCustomPolicies(t *testing.T) {
	o := newOrders(t, rig.Options{})
	o.Put("k", `{"id":1,"qty":1700000000} {"id":2,"qty":1700000100} {"id":3,"qty":1700000050}`)
	var asked atomic.Int64
	cfg := o.Config()
	cfg.Watermark = watermark.EventTime(watermark.JSONField(time.Second, "qty"), time.Minute, 100*365*24*time.Hour)
	cfg.RateLimit = ratelimit.Dynamic(func() time.Duration { asked.Add(1); return time.Hour })
	run := o.StartConfig(cfg)
	run.WaitForMetric(1700000040, streamWatermark)
	run.Stop()
	assert.Equal(t, int64(1), asked.Load())
	assert.Equal(t, [][]any{{"2023-11-14T22:14:00Z"}}, o.DB.Rows("SELECT watermark FROM kinespan_progress"))
}

func TestTheCallersClientsAndRegistryOutliveARun(t *testing.T) {
	o := newOrders(t, rig.Options{})
	s := settings.Default()
	s.Kinesis.Stream, s.Kinesis.StopWhenCaughtUp = rig.StreamName, true
	s.Spanner.Table, s.Spanner.EmulatorHost = "Orders", o.DB.Addr // the state tables are created through a client of Run's own
	cfg := pipeline.Config{Settings: s, Kinesis: o.Kinesis.Client(), Spanner: o.DB.Client, Registerer: prometheus.NewRegistry()}
	for range 2 {
		o.put(3)
		require.NoError(t, pipeline.Run(t.Context(), cfg))
		assert.Equal(t, o.next, o.DB.Count("Orders"))
	}

	var wrong *settings.Error
	require.ErrorAs(t, pipeline.Run(t.Context(), pipeline.Config{}), &wrong)
}

func TestNoGoroutineOutlivesItsShardOrTheRun(t *testing.T) {
	o := newOrders(t, rig.Options{Shards: 8})
	// Goroutines inherit labels, which tells this run's from those of parallel tests.
	ours := func(function string) (n int) {
		var profile strings.Builder
		require.NoError(t, pprof.Lookup("goroutine").WriteTo(&profile, 1))
		for stack := range strings.SplitSeq(profile.String(), "\n\n") {
			if strings.Contains(stack, t.Name()+`"`) && strings.Contains(stack, function) {
				count, err := strconv.Atoi(stackCount.FindStringSubmatch(stack)[1])
				require.NoError(t, err)
				n += count
			}
		}
		return n
	}
	cfg := o.Config()
	cfg.Kinesis = kinesis.New(kinesis.Options{Region: fakekinesis.Region, BaseEndpoint: new(o.Kinesis.URL()), Credentials: cfg.Kinesis.Options().Credentials})
	var run *rig.Run
	pprof.Do(t.Context(), pprof.Labels("test", t.Name()), func(context.Context) { run = o.StartConfig(cfg) })
	perShard := func() int { return ours("pipeline.(*worker).serve") }
	rig.Until(t, "each shard has a reader and a lane", func() bool { return perShard() == 2*8 })

	for n := 0; n < 8; n += 2 {
		o.Merge(n, n+1)
	}
	o.DB.WaitForCount("kinespan_shards WHERE state = 'finished'", 8)
	run.WaitForMetric(4, "kinespan_shards_owned")
	rig.Until(t, "only the children have goroutines", func() bool { return perShard() == 2*4 })
	run.Stop()
	rig.Until(t, "none is left", func() bool { return ours("") == 0 })
}

var stackCount = regexp.MustCompile(`(?m)^(\d+) @`)
