package emulator

import (
	"context"
	"math"
	"os"

	"cloud.google.com/go/spanner"
	"cloud.google.com/go/spanner/admin/instance/apiv1/instancepb"
	"google.golang.org/api/option"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
)

// nowhere is a value of SPANNER_EMULATOR_HOST that names no emulator.
const nowhere = "127.0.0.1:1"

// ClientOptions points a Spanner data or admin client at the emulator, or a
// proxy for it, at addr, with no credential look-up. They win over
// SPANNER_EMULATOR_HOST, which it sets for this process if it is unset:
// nothing else keeps a data client from probing Google's metadata server.
func ClientOptions(addr string) []option.ClientOption {
	if os.Getenv(hostVariable) == "" {
		_ = os.Setenv(hostVariable, nowhere) // fails only for a wrong name
	}
	return []option.ClientOption{
		option.WithEndpoint(target(addr)),
		option.WithGRPCDialOption(grpc.WithTransportCredentials(insecure.NewCredentials())),
		option.WithGRPCDialOption(grpc.WithNoProxy()),
		option.WithoutAuthentication(),
	}
}

// NewClient returns a client for database that talks to addr and to nothing else.
func NewClient(ctx context.Context, addr, database string) (*spanner.Client, error) {
	return spanner.NewClientWithConfig(ctx, database, spanner.ClientConfig{DisableNativeMetrics: true}, ClientOptions(addr)...)
}

// Dial returns a bare gRPC connection to addr that takes replies of any size.
func Dial(addr string) (*grpc.ClientConn, error) {
	return grpc.NewClient(target(addr),
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithNoProxy(),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(math.MaxInt32)))
}

func target(addr string) string { return "passthrough:///" + addr }

func ping(ctx context.Context, addr string) error {
	conn, err := Dial(addr)
	if err != nil {
		return err
	}
	defer conn.Close()
	_, err = instancepb.NewInstanceAdminClient(conn).ListInstanceConfigs(ctx, &instancepb.ListInstanceConfigsRequest{Parent: project})
	return err
}
