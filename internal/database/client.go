package database

import (
	"context"
	"fmt"
	"regexp"
	"time"

	"cloud.google.com/go/spanner"
	admin "cloud.google.com/go/spanner/admin/database/apiv1"
	"cloud.google.com/go/spanner/admin/database/apiv1/databasepb"
	"github.com/googleapis/gax-go/v2"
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
		// They would need a further permission, and probe for a metadata server that EKS does not have.
		DisableNativeMetrics: true,
	}, ClientOptions(s)...)
	if err != nil {
		return nil, fmt.Errorf("connect to Spanner: %w; outside Google Cloud, set GOOGLE_APPLICATION_CREDENTIALS", err)
	}
	return client, nil
}

var scheme = regexp.MustCompile(`^(https?://|passthrough:///)`)

// ClientOptions points a data or admin client at the endpoint that the settings name.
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
		return append(options, option.WithEndpoint(scheme.ReplaceAllString(s.Endpoint, "")))
	}
	return options
}

// UpdateDDL runs schema statements and waits until they have taken effect.
func (db *DB) UpdateDDL(ctx context.Context, statements []string) error {
	client, err := admin.NewDatabaseAdminClient(ctx, ClientOptions(db.settings)...)
	if err != nil {
		return err
	}
	defer client.Close()
	defer db.takeTurn()()
	operation, err := client.UpdateDatabaseDdl(ctx, &databasepb.UpdateDatabaseDdlRequest{
		Database:   db.Client.DatabaseName(),
		Statements: statements,
	})
	if err != nil {
		return err
	}
	// Wait would poll at intervals that grow to a minute.
	for pause := 10 * time.Millisecond; ; pause = min(2*pause, 2*time.Second) {
		if err := operation.Poll(ctx); err != nil || operation.Done() {
			return err
		}
		if err := gax.Sleep(ctx, pause); err != nil {
			return err
		}
	}
}
