package database

import (
	"context"
	"fmt"
	"regexp"
	"time"

	"cloud.google.com/go/spanner"
	"go.uber.org/zap"
	"google.golang.org/api/option"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/kinespan/kinespan/settings"
)

// NewClient returns a client for the database that the settings name. It makes no call yet, so a
// missing database shows at first use.
func NewClient(ctx context.Context, s settings.Spanner, log *zap.Logger) (*spanner.Client, error) {
	client, err := spanner.NewClientWithConfig(ctx, s.Database, spanner.ClientConfig{
		DatabaseRole: s.DatabaseRole,
		UserAgent:    "kinespan",
		Logger:       zap.NewStdLog(log),
		// They would need a further permission.
		DisableNativeMetrics: true,
	}, ClientOptions(s)...)
	if err != nil {
		return nil, fmt.Errorf("connect to Spanner: %w; outside Google Cloud, set GOOGLE_APPLICATION_CREDENTIALS", err)
	}
	return client, nil
}

var scheme = regexp.MustCompile(`^(https?://|passthrough:///)`)

// ClientOptions points a data or admin client at the endpoint that the resolved settings name.
func ClientOptions(s settings.Spanner) []option.ClientOption {
	// By default gRPC waits up to two minutes between attempts to reconnect. After an outage that would
	// make some workers look dead to those that were back first.
	reconnect := backoff.DefaultConfig
	reconnect.BaseDelay, reconnect.MaxDelay = 100*time.Millisecond, time.Second
	options := []option.ClientOption{
		option.WithGRPCDialOption(grpc.WithConnectParams(grpc.ConnectParams{Backoff: reconnect, MinConnectTimeout: 10 * time.Second})),
		// A commit leaves in one write, and fixed windows spare the pings by which gRPC would size them.
		option.WithGRPCDialOption(grpc.WithWriteBufferSize(256 << 10)),
		option.WithGRPCDialOption(grpc.WithStaticStreamWindowSize(2 << 20)),
		option.WithGRPCDialOption(grpc.WithStaticConnWindowSize(8 << 20)),
		option.WithTelemetryDisabled(),
	}
	switch {
	case s.EmulatorHost != "":
		return append(options,
			option.WithEndpoint("passthrough:///"+scheme.ReplaceAllString(s.EmulatorHost, "")),
			option.WithoutAuthentication(),
			option.WithGRPCDialOption(grpc.WithTransportCredentials(insecure.NewCredentials())))
	case s.Endpoint != "":
		return append(options, option.WithEndpoint(s.Endpoint))
	}
	return options
}
