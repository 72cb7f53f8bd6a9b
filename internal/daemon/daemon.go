// Package daemon is the process around a pipeline: its log, its HTTP endpoints and its garbage collector.
package daemon

import (
	"context"
	"fmt"
	"net"
	"os"
	"strconv"

	"go.uber.org/zap"

	"github.com/kinespan/kinespan/internal/buildinfo"
	"github.com/kinespan/kinespan/internal/database"
	"github.com/kinespan/kinespan/pipeline"
	"github.com/kinespan/kinespan/settings"
)

// Needs is the settings that the daemon requires.
const Needs = settings.NeedStream | settings.NeedDatabase | settings.NeedTable

// Run serves HTTP and runs a pipeline until it ends.
func Run(ctx context.Context, s settings.Settings, log *zap.Logger) error {
	resolved, err := s.Resolve(Needs)
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", s.Process.HTTPAddr)
	if err != nil {
		return fmt.Errorf("%w; choose another HTTP_ADDR", err)
	}
	defer listener.Close()
	if s.Process.WorkerID == "" {
		host, err := os.Hostname()
		if err != nil {
			return fmt.Errorf("%w; set WORKER_ID", err)
		}
		s.Process.WorkerID = host + ":" + strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
	}
	log.Info("starting", zap.String("version", buildinfo.Version()), zap.Stringer("http", listener.Addr()))
	defer paceCollector(int64(s.Pipeline.MaxBufferBytes))()

	client, err := database.NewClient(ctx, resolved.Spanner, log)
	if err != nil {
		return err
	}
	defer func() { go client.Close() }() // should it hang, the run's error must still be reported
	registry, health := newRegistry(), new(pipeline.Health)
	defer serve(listener, endpoints(resolved, client, registry, health), log)()
	return pipeline.Run(ctx, pipeline.Config{Settings: s, Spanner: client, Logger: log, Registerer: registry, Health: health})
}
