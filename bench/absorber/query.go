package absorber

import (
	"context"

	"cloud.google.com/go/spanner/apiv1/spannerpb"
	"google.golang.org/grpc"
)

// Query runs a query on the emulator. It uses the bare stub, because a spanner.Client looks for Google's
// metadata server unless SPANNER_EMULATOR_HOST is set in its process.
func Query(ctx context.Context, emulator grpc.ClientConnInterface, database, sql string) (*spannerpb.ResultSet, error) {
	stub := spannerpb.NewSpannerClient(emulator)
	session, err := stub.CreateSession(ctx, &spannerpb.CreateSessionRequest{Database: database})
	if err != nil {
		return nil, err
	}
	return stub.ExecuteSql(ctx, &spannerpb.ExecuteSqlRequest{Session: session.GetName(), Sql: sql})
}
