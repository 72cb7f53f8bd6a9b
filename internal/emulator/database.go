package emulator

import (
	"context"
	"crypto/rand"
	"fmt"
	"strings"

	admin "cloud.google.com/go/spanner/admin/database/apiv1"
	"cloud.google.com/go/spanner/admin/database/apiv1/databasepb"
	"cloud.google.com/go/spanner/admin/instance/apiv1/instancepb"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

const (
	project    = "projects/kinespan"
	instanceID = "emulator"
	instance   = project + "/instances/" + instanceID
)

// Dialect is a database's SQL dialect.
type Dialect = databasepb.DatabaseDialect

// The dialects.
const (
	GoogleSQL  = databasepb.DatabaseDialect_GOOGLE_STANDARD_SQL
	PostgreSQL = databasepb.DatabaseDialect_POSTGRESQL
)

// CreateDatabase creates a uniquely named database at addr, and its instance
// if need be, runs ddl in it, and returns its full name.
func CreateDatabase(ctx context.Context, addr string, dialect Dialect, ddl ...string) (string, error) {
	if err := createInstance(ctx, addr); err != nil {
		return "", fmt.Errorf("creating the emulator's instance: %w", err)
	}
	id := "db" + uniqueSuffix()
	err := withAdmin(ctx, addr, func(client *admin.DatabaseAdminClient) error {
		op, err := client.CreateDatabase(ctx, &databasepb.CreateDatabaseRequest{
			Parent: instance, CreateStatement: "CREATE DATABASE " + id, DatabaseDialect: dialect,
		})
		if err != nil {
			return err
		}
		_, err = op.Wait(ctx)
		return err
	})
	if err != nil {
		return "", fmt.Errorf("creating a database: %w", err)
	}
	// PostgreSQL databases take no statements at creation.
	name := instance + "/databases/" + id
	if err := UpdateDDL(ctx, addr, name, ddl...); err != nil {
		return "", err
	}
	return name, nil
}

// UpdateDDL runs ddl, one statement a string, and waits until it has taken effect.
func UpdateDDL(ctx context.Context, addr, database string, ddl ...string) error {
	if len(ddl) == 0 {
		return nil
	}
	return withAdmin(ctx, addr, func(client *admin.DatabaseAdminClient) error {
		op, err := client.UpdateDatabaseDdl(ctx, &databasepb.UpdateDatabaseDdlRequest{Database: database, Statements: ddl})
		if err != nil {
			return err
		}
		return op.Wait(ctx)
	})
}

// DropDatabase deletes database.
func DropDatabase(ctx context.Context, addr, database string) error {
	return withAdmin(ctx, addr, func(client *admin.DatabaseAdminClient) error {
		return client.DropDatabase(ctx, &databasepb.DropDatabaseRequest{Database: database})
	})
}

func withAdmin(ctx context.Context, addr string, use func(*admin.DatabaseAdminClient) error) error {
	client, err := admin.NewDatabaseAdminClient(ctx, ClientOptions(addr)...)
	if err != nil {
		return err
	}
	defer client.Close()
	return use(client)
}

func createInstance(ctx context.Context, addr string) error {
	conn, err := Dial(addr)
	if err != nil {
		return err
	}
	defer conn.Close()
	// The emulator finishes the operation before it replies.
	_, err = instancepb.NewInstanceAdminClient(conn).CreateInstance(ctx, &instancepb.CreateInstanceRequest{
		Parent:     project,
		InstanceId: instanceID,
		Instance:   &instancepb.Instance{Config: project + "/instanceConfigs/emulator-config", DisplayName: instanceID, NodeCount: 1},
	})
	if status.Code(err) == codes.AlreadyExists {
		return nil
	}
	return err
}

func uniqueSuffix() string { return strings.ToLower(rand.Text()[:12]) }
