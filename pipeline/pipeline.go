// Package pipeline streams a Kinesis stream into Spanner, exactly once and in order. It is all that the
// kinespan daemon does, less signals and HTTP, and the entry point for programs that bring their own
// policies, clients or mapping.
package pipeline

import (
	"context"
	"errors"
	"sync/atomic"

	"cloud.google.com/go/spanner"
	"github.com/aws/aws-sdk-go-v2/service/kinesis"
	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/zap"

	"github.com/kinespan/kinespan/mapping"
	"github.com/kinespan/kinespan/ratelimit"
	"github.com/kinespan/kinespan/settings"
	"github.com/kinespan/kinespan/watermark"
)

// Config configures [Run]. Only Settings is required.
type Config struct {
	// Settings starts from [settings.Default] or [settings.FromEnv]. Of Settings.Process, only WorkerID is
	// used; if it is empty, each run has an id of its own.
	Settings settings.Settings

	// Kinesis and Spanner replace the clients that Run would make from the settings. Run does not close them.
	Kinesis *kinesis.Client
	Spanner *spanner.Client

	// Logger gets the log. Without it there is none.
	Logger *zap.Logger
	// Registerer has the pipeline's metrics for as long as it runs.
	Registerer prometheus.Registerer
	// Health is kept up to date for as long as the pipeline runs.
	Health *Health

	// Watermark and RateLimit replace the policies that the settings name.
	Watermark watermark.Factory
	RateLimit ratelimit.Factory
	// Map replaces the mapping. It is called from several goroutines, and again for an event that is read
	// again, so it must depend on its input alone.
	Map mapping.Func
}

// ErrInterrupted means that a bounded run was stopped before its end, and so must not pass for complete.
var ErrInterrupted = errors.New("the bounded run was stopped before its end; run it again to go on")

// Run runs one worker of a pipeline until ctx ends, and then takes up to 9 seconds to commit what it has read
// and hand back its shards. A bounded run returns nil only at its own end, and otherwise [ErrInterrupted].
// Wrong settings give a [*settings.Error]. Whatever the error, nothing has been skipped, and a later run resumes.
func Run(ctx context.Context, cfg Config) error {
	s, err := resolve(cfg)
	if err != nil {
		return err
	}
	w := newWorker(cfg, s)
	defer w.close()
	if err := w.open(ctx, cfg); ctx.Err() != nil {
		return w.outcome()
	} else if err != nil {
		return err
	}
	if cfg.Registerer != nil {
		registerer := prometheus.WrapRegistererWith(prometheus.Labels{"pipeline": w.settings.Pipeline.Name}, cfg.Registerer)
		if err := registerer.Register(w.metrics); err != nil {
			return err
		}
		defer registerer.Unregister(w.metrics)
	}
	if cfg.Health != nil {
		cfg.Health.worker.Store(w)
		defer cfg.Health.worker.Store(nil)
	}
	return w.run(ctx)
}

// Health tells whether a pipeline is doing its job. The zero value is ready to be put in a [Config].
type Health struct{ worker atomic.Pointer[worker] }

// Err returns nil if the pipeline is running and both services answer it, or else what is amiss.
func (h *Health) Err() error {
	switch w := h.worker.Load(); {
	case w == nil:
		return errors.New("not running")
	case w.life.stop.Err() != nil:
		return errors.New("shutting down")
	case !w.coordinator.Alive():
		return errors.New("heartbeats are not reaching Spanner")
	default:
		return w.stream.Trouble()
	}
}
