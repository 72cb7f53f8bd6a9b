package demo

import (
	"context"
	"slices"
	"time"

	"cloud.google.com/go/spanner"
	"go.uber.org/zap"

	"github.com/kinespan/kinespan/checkpoint"
	"github.com/kinespan/kinespan/internal/database"
	"github.com/kinespan/kinespan/internal/emulator"
	"github.com/kinespan/kinespan/internal/fakekinesis"
	"github.com/kinespan/kinespan/internal/spannerproxy"
	"github.com/kinespan/kinespan/settings"
)

const (
	streamName  = "orders"
	firstShards = 2
)

// servers is both ends of the pipeline.
type servers struct {
	kinesis *fakekinesis.Server
	stream  *fakekinesis.Stream

	source string // of the emulator
	proxy  *spannerproxy.Proxy
	client *spanner.Client
	store  *checkpoint.Store

	closers []func()
}

func startServers(ctx context.Context) (_ *servers, err error) {
	s := new(servers)
	defer func() {
		if err != nil {
			s.close()
		}
	}()
	if err := s.startSpanner(ctx); err != nil {
		return nil, err
	}
	if s.kinesis, err = fakekinesis.Start(fakekinesis.Options{}); err != nil {
		return nil, err
	}
	s.closers = append(s.closers, s.kinesis.Close)
	s.stream = s.kinesis.CreateStream(streamName, firstShards)
	return s, nil
}

func (s *servers) startSpanner(ctx context.Context) error {
	backend, err := emulator.Start(ctx)
	if err != nil {
		return err
	}
	s.source, s.closers = backend.Source, append(s.closers, backend.Close)

	name, err := emulator.CreateDatabase(ctx, backend.Addr, emulator.GoogleSQL, tables...)
	if err != nil {
		return err
	}
	s.closers = append(s.closers, func() { // the emulator may be the user's, and live on
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
		defer cancel()
		_ = emulator.DropDatabase(ctx, backend.Addr, name)
	})

	if s.proxy, err = spannerproxy.Start(backend.Addr, spannerproxy.Options{}); err != nil {
		return err
	}
	s.closers = append(s.closers, s.proxy.Close)
	if s.client, err = emulator.NewClient(ctx, s.proxy.PlainAddr(), name); err != nil {
		return err
	}
	s.closers = append(s.closers, s.client.Close)

	limits := settings.Default().Spanner
	limits.MaxCumulativeBackoff = time.Second
	s.store = checkpoint.NewStore(database.New(s.client, limits, zap.NewNop()), streamName)
	return nil
}

func (s *servers) close() {
	for _, closer := range slices.Backward(s.closers) {
		closer()
	}
}

// env returns the variables that point kinespan at the servers.
func (s *servers) env() []string {
	return append([]string{
		"KINESIS_STREAM=" + streamName,
		"SPANNER_DATABASE=" + s.client.DatabaseName(),
		"SPANNER_EMULATOR_HOST=" + s.proxy.Addr(),
		"SPANNER_FAILURE_MODE=REPORT_FAILURES",
		"RECORD_MAPPING=" + routes,
	}, s.kinesis.Env()...)
}
