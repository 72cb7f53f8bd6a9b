package database

import (
	"context"
	"errors"
	"time"

	admin "cloud.google.com/go/spanner/admin/database/apiv1"
	"cloud.google.com/go/spanner/admin/database/apiv1/databasepb"
	"github.com/googleapis/gax-go/v2"
	"go.uber.org/zap"
	"google.golang.org/grpc/codes"
)

// ErrOthersChange means that a schema change of the same id had been asked for already, and has ended
// one way or the other.
var ErrOthersChange = errors.New("the schema change is another's")

// UpdateDDL runs schema statements and waits until they have taken effect. Spanner runs schema changes one
// after another and slowly, so callers that want the same one give the same id, and only the first runs it.
// The id may be empty.
func (db *DB) UpdateDDL(ctx context.Context, id string, statements []string) (err error) {
	client, err := admin.NewDatabaseAdminClient(ctx, ClientOptions(db.settings)...)
	if err != nil {
		return err
	}
	defer client.Close()
	defer db.takeTurn()()
	name := db.Client.DatabaseName()
	db.log.Info("changing the schema, which can take minutes", zap.String("operation", id))
	defer func() {
		if Refusal(err) != codes.OK {
			db.log.Warn("Spanner has refused the schema change", zap.Error(err))
		}
	}()
	operation, err := client.UpdateDatabaseDdl(ctx, &databasepb.UpdateDatabaseDdlRequest{Database: name, Statements: statements, OperationId: id})
	switch {
	case id != "" && code(err) == codes.AlreadyExists:
		operation = client.UpdateDatabaseDdlOperation(name + "/operations/" + id)
		if err := await(ctx, operation); !operation.Done() && code(err) != codes.NotFound {
			return err
		}
		return ErrOthersChange
	case err != nil:
		return err
	}
	return await(ctx, operation)
}

// await is the operation's Wait, which would poll at intervals that grow to a minute. Each poll draws on the
// project's quota of administrative calls, which all workers share.
func await(ctx context.Context, operation *admin.UpdateDatabaseDdlOperation) error {
	for pause := 10 * time.Millisecond; ; pause = min(2*pause, 15*time.Second) {
		if err := operation.Poll(ctx); err != nil || operation.Done() {
			return err
		}
		if err := gax.Sleep(ctx, pause); err != nil {
			return err
		}
	}
}
