package pipeline

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"time"

	"go.uber.org/zap"

	"github.com/kinespan/kinespan/checkpoint"
	"github.com/kinespan/kinespan/internal/budget"
	"github.com/kinespan/kinespan/internal/coordinator"
	"github.com/kinespan/kinespan/internal/database"
	"github.com/kinespan/kinespan/internal/metrics"
	"github.com/kinespan/kinespan/mapping"
	"github.com/kinespan/kinespan/reader"
	"github.com/kinespan/kinespan/settings"
	"github.com/kinespan/kinespan/watermark"
	"github.com/kinespan/kinespan/writer"
)

func resolve(cfg Config) (settings.Settings, error) {
	s, needs := cfg.Settings, settings.NeedStream|settings.NeedDatabase
	if cfg.Map == nil {
		needs |= settings.NeedTable
	}
	if cfg.Spanner != nil {
		s.Spanner.Database = cfg.Spanner.DatabaseName()
	}
	s.Spanner.EmulatorHost = cmp.Or(s.Spanner.EmulatorHost, os.Getenv("SPANNER_EMULATOR_HOST")) // as the client does
	if s.Process.WorkerID == "" {
		host, _ := os.Hostname() // only a help to whoever reads the id
		s.Process.WorkerID = host + "-" + rand.Text()[:8]
	}
	return s.Resolve(needs)
}

func newWorker(cfg Config, s settings.Settings) *worker {
	// Replies and rows have separate shares, so that a reply can wait for rows to be committed and the rows
	// never wait for it. At the default size, the replies' share holds the largest that Kinesis sends. The
	// last eighth is for the scratch space of decoding, mapping and sending.
	eighth := int64(s.Pipeline.MaxBufferBytes) / 8
	w := &worker{
		settings:    s,
		log:         cmp.Or(cfg.Logger, zap.NewNop()).With(zap.String("pipeline", s.Pipeline.Name), zap.String("worker", s.Process.WorkerID)),
		started:     time.Now(),
		life:        newLife(),
		replyBudget: budget.New(3 * eighth),
		rowBudget:   budget.New(4 * eighth),
		mappers:     make(chan *mapping.Mapper, budget.Turns()),
		watermark:   cfg.Watermark,
		showData:    cfg.Watermark != nil,
		shards:      map[string]*shard{},
	}
	w.metrics = metrics.New(w.state)
	for range cap(w.mappers) {
		w.mappers <- mapping.NewMapper()
	}
	if w.watermark == nil {
		w.watermark = watermark.ArrivalTime(s.Kinesis.WatermarkIdleDurationThreshold)
		if s.Kinesis.WatermarkPolicy == settings.ProcessingTime {
			w.watermark = watermark.ProcessingTime()
		}
	}
	return w
}

// open checks the settings against both services, sets up the stored state, and wires the stages.
func (w *worker) open(ctx context.Context, cfg Config) (err error) {
	s, client := w.settings, cfg.Spanner
	if client == nil {
		if client, err = database.NewClient(ctx, s.Spanner, w.log); err != nil {
			return err
		}
		w.closers = append(w.closers, client.Close)
	}
	db := database.New(client, s.Spanner, w.log)
	db.OnRetry = w.metrics.Retries.WithLabelValues("spanner").Inc
	schemas := database.NewSchemas(db)
	w.store = checkpoint.NewStore(db, s.Pipeline.Name)
	w.plans = &plans{schemas: schemas, options: mapping.Options{
		Record: s.Record, Table: s.Spanner.Table, Mode: s.Spanner.WriteMode, Func: cfg.Map,
	}}

	// Nothing is written until both ends are known to be right.
	plan, err := w.plans.first(ctx)
	if err != nil {
		return err
	}
	if err := w.openStream(ctx, cfg); err != nil {
		return err
	}
	if err := checkpoint.Install(ctx, db, schemas); err != nil {
		return err
	}
	if err := w.begin(ctx); err != nil {
		return err
	}
	if s.Kinesis.Consumer != "" {
		if err := w.stream.Register(ctx); err != nil {
			return err
		}
	}

	w.writer = writer.New(writer.Options{
		Settings: s.Spanner, Capacity: s.Kinesis.MaxCapacityPerShard, Counting: s.Kinesis.MaxNumRecords > 0,
		Retention: func() time.Duration { return w.stream.Info().Retention },
		DB:        db, Store: w.store, Schemas: schemas, Budget: w.rowBudget, Metrics: w.metrics, Logger: w.log,
	})
	w.coordinator = coordinator.New(coordinator.Options{
		ID: s.Process.WorkerID, Records: s.Kinesis.MaxNumRecords,
		Layout: checkpoint.Layout{Format: string(s.Record.Format), Keys: plan.Keys()},
		Serve:  w.serve, Stop: w.life.end,
		DB: db, Store: w.store, Logger: w.log,
	})
	return nil
}

func (w *worker) openStream(ctx context.Context, cfg Config) (err error) {
	client := cfg.Kinesis
	if client == nil {
		if client, err = reader.NewClient(ctx, w.settings.Kinesis); err != nil {
			return err
		}
	}
	w.stream, err = reader.Open(ctx, client, reader.Options{
		Kinesis: w.settings.Kinesis, RateLimiter: cfg.RateLimit, Budget: w.replyBudget, Logger: w.log, Observer: w.metrics,
	})
	if err == nil {
		w.closers = append(w.closers, w.stream.Close)
	}
	return err
}

func (w *worker) close() {
	for _, closer := range w.closers {
		closer()
	}
}

// identity returns the pipeline as this worker would begin it.
func (w *worker) identity() checkpoint.Pipeline {
	info, k := w.stream.Info(), w.settings.Kinesis
	p := checkpoint.Pipeline{
		StreamARN: info.ARN, StreamCreated: info.Created, Table: w.settings.Spanner.Table,
		StartAt: k.InitialTimestamp.Time, Started: w.started,
	}
	if k.InitialPosition == settings.Latest {
		p.StartAt = w.started
	}
	return p
}

// begin stores the first start, or makes sure that the stored one is of this stream and table.
func (w *worker) begin(ctx context.Context) error {
	shards, err := w.stream.Shards(ctx)
	if err != nil {
		return err
	}
	w.started = w.started.Add(-w.stream.ClockAhead()).Truncate(time.Millisecond)
	info, wanted, listed := w.stream.Info(), w.identity(), lineage(shards)
	stored, err := w.store.Begin(ctx, wanted, listed)
	if err != nil {
		return fmt.Errorf("read the pipeline's state: %w", err)
	}
	if err := stored.Admits(wanted); err != nil {
		return err
	}
	if stored.Started.Equal(wanted.Started) {
		w.log.Info("first start", zap.String("stream", info.ARN), zap.String("position", string(w.settings.Kinesis.InitialPosition)), zap.Int("shards", len(listed)))
		return nil
	}
	w.log.Info("resuming from the stored positions, which win over KINESIS_INITIAL_POSITION",
		zap.String("stream", info.ARN), zap.Time("first_start", stored.Started))
	return w.store.Add(ctx, info.Created, listed)
}
