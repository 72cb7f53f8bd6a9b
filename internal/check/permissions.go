package check

import (
	"context"
	"errors"
	"slices"
	"strings"

	"cloud.google.com/go/iam/apiv1/iampb"
	"cloud.google.com/go/spanner"
	admin "cloud.google.com/go/spanner/admin/database/apiv1"
	"google.golang.org/grpc/codes"

	"github.com/kinespan/kinespan/checkpoint"
	"github.com/kinespan/kinespan/internal/database"
)

var errRollBack = errors.New("only a trial")

func (c *checker) checkPermissions(ctx context.Context) {
	if c.db == nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, callTime)
	defer cancel()
	err := c.db.Update(ctx, "check", func(ctx context.Context, tx *spanner.ReadWriteTransaction) error {
		if err := tx.Query(ctx, spanner.NewStatement("SELECT 1")).Do(func(*spanner.Row) error { return nil }); err != nil {
			return err
		}
		return errRollBack
	})
	if !errors.Is(err, errRollBack) {
		c.say(fail, "permissions", "begin a read-write transaction: %v", err)
		return
	}
	c.checkGrants(ctx, checkpoint.Installed(c.db.Schema))
}

// checkGrants asks IAM about what a trial transaction does not use.
func (c *checker) checkGrants(ctx context.Context, hasStateTables bool) {
	const updateDDL = "spanner.databases.updateDdl"
	needed := []string{"spanner.databases.read", "spanner.databases.write"}
	if c.settings.Spanner.DatabaseRole != "" { // whose grants take the place of those
		needed = []string{"spanner.databases.useRoleBasedAccess"}
	}
	if !hasStateTables {
		needed = append(needed, updateDDL)
	}
	switch missing, err := c.lacking(ctx, needed); {
	case spanner.ErrCode(err) == codes.Unimplemented:
		c.say(pass, "permissions", "a read-write transaction began and was rolled back; the server does not list permissions")
	case err != nil:
		c.say(warn, "permissions", "a read-write transaction began, but IAM did not say whether it grants %s: %v", strings.Join(needed, ", "), err)
	case slices.Equal(missing, []string{updateDDL}):
		c.say(fail, "permissions", "creating the state tables needs %s\ngrant it, or have an administrator run what `kinespan ddl` prints", updateDDL)
	case len(missing) > 0:
		c.say(fail, "permissions", "missing %s\ngrant roles/spanner.databaseUser on the database, or roles/spanner.fineGrainedAccessUser for a database role", strings.Join(missing, ", "))
	default:
		c.say(pass, "permissions", "a read-write transaction began and was rolled back; granted: %s", strings.Join(needed, ", "))
	}
}

// lacking returns those of the permissions that IAM does not grant.
func (c *checker) lacking(ctx context.Context, permissions []string) ([]string, error) {
	client, err := admin.NewDatabaseAdminClient(ctx, database.ClientOptions(c.settings.Spanner)...)
	if err != nil {
		return nil, err
	}
	defer client.Close()
	granted, err := client.TestIamPermissions(ctx, &iampb.TestIamPermissionsRequest{Resource: c.settings.Spanner.Database, Permissions: permissions})
	return slices.DeleteFunc(slices.Clone(permissions), func(p string) bool { return slices.Contains(granted.GetPermissions(), p) }), err
}
