package rig

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"go.uber.org/zap/zaptest"
	"go.uber.org/zap/zaptest/observer"

	"github.com/kinespan/kinespan/pipeline"
	"github.com/kinespan/kinespan/settings"
)

// Run is a pipeline running in this process.
type Run struct {
	Health *pipeline.Health
	Logs   *observer.ObservedLogs

	t        testing.TB
	registry *prometheus.Registry
	cancel   context.CancelFunc
	done     chan struct{}
	err      error
}

// Config returns the configuration of a pipeline on the rig, with the given NAME=value pairs set too.
func (r *Rig) Config(env ...string) pipeline.Config {
	r.t.Helper()
	s, err := settings.Parse(r.Env(env...), 0)
	require.NoError(r.t, err)
	return pipeline.Config{Settings: s, Kinesis: r.Kinesis.Client()}
}

// Start starts a pipeline, which the end of the test stops.
func (r *Rig) Start(env ...string) *Run {
	r.t.Helper()
	return r.StartConfig(r.Config(env...))
}

// StartConfig is Start for a configuration that the test has changed.
func (r *Rig) StartConfig(cfg pipeline.Config) *Run {
	ctx, cancel := context.WithCancel(context.Background())
	core, logs := observer.New(zap.DebugLevel)
	run := &Run{
		Health: new(pipeline.Health), Logs: logs,
		t: r.t, registry: prometheus.NewPedanticRegistry(), cancel: cancel, done: make(chan struct{}),
	}
	cfg.Health, cfg.Registerer = run.Health, run.registry
	cfg.Logger = zap.New(zapcore.NewTee(core, zaptest.NewLogger(r.t).Core()))
	go func() {
		defer close(run.done)
		if run.err = pipeline.Run(ctx, cfg); run.err != nil {
			r.t.Log("the pipeline ended with:", run.err)
		}
	}()
	r.t.Cleanup(func() { cancel(); <-run.done })
	return run
}

// Drain runs a pipeline until it has caught up, and returns its error.
func (r *Rig) Drain(env ...string) error {
	r.t.Helper()
	return r.Start(append(env, "KINESIS_STOP_WHEN_CAUGHT_UP=true")...).Wait()
}

// Wait waits for the pipeline to end by itself, and returns its error.
func (run *Run) Wait() error {
	run.t.Helper()
	select {
	case <-run.done:
	case <-time.After(Patience):
		require.FailNow(run.t, "the pipeline did not end")
	}
	return run.err
}

// Interrupt does what SIGTERM does, and returns the pipeline's error.
func (run *Run) Interrupt() error {
	run.t.Helper()
	run.cancel()
	return run.Wait()
}

// Stop is Interrupt, and fails the test unless the pipeline ends well.
func (run *Run) Stop() {
	run.t.Helper()
	require.NoError(run.t, run.Interrupt())
}

// Metric returns the sum of the counters or gauges of a name that have all the given label values, and
// whether there are any.
func (run *Run) Metric(name string, labelValues ...string) (sum float64, found bool) {
	run.t.Helper()
	families, err := run.registry.Gather()
	require.NoError(run.t, err)
	for _, family := range families {
		for _, series := range family.GetMetric() {
			matching := 0
			for _, label := range series.GetLabel() {
				if slices.Contains(labelValues, label.GetValue()) {
					matching++
				}
			}
			if family.GetName() == name && matching == len(labelValues) {
				sum, found = sum+series.GetCounter().GetValue()+series.GetGauge().GetValue(), true
			}
		}
	}
	return sum, found
}

// WaitForMetric waits until [Run.Metric] is want.
func (run *Run) WaitForMetric(want float64, name string, labelValues ...string) {
	run.t.Helper()
	Until(run.t, fmt.Sprint(name, labelValues, " is ", want), func() bool {
		sum, found := run.Metric(name, labelValues...)
		return found && sum == want
	})
}
