package check

import (
	"context"
	"net"
	"slices"
	"strings"
	"testing"

	"cloud.google.com/go/iam/apiv1/iampb"
	"cloud.google.com/go/spanner/admin/database/apiv1/databasepb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/kinespan/kinespan/settings"
)

const testDatabase = "projects/p/instances/i/databases/d"

// iam answers the one call that Google's emulator lacks.
type iam struct {
	databasepb.UnimplementedDatabaseAdminServer
	granted string // without the prefix spanner.databases.
	refusal codes.Code
}

func (i *iam) TestIamPermissions(_ context.Context, r *iampb.TestIamPermissionsRequest) (*iampb.TestIamPermissionsResponse, error) {
	reply := &iampb.TestIamPermissionsResponse{}
	for name := range strings.FieldsSeq(i.granted) {
		if name = "spanner.databases." + name; r.GetResource() == testDatabase && slices.Contains(r.GetPermissions(), name) {
			reply.Permissions = append(reply.Permissions, name)
		}
	}
	return reply, status.Error(i.refusal, "refused")
}

func (i *iam) serve(t *testing.T) (addr string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	server := grpc.NewServer()
	databasepb.RegisterDatabaseAdminServer(server, i)
	go server.Serve(listener) //nolint:errcheck // it ends with Stop
	t.Cleanup(server.Stop)
	return listener.Addr().String()
}

func TestGrantsAreHeldAgainstWhatTheDaemonNeeds(t *testing.T) {
	for name, c := range map[string]struct {
		iam
		role       string
		firstStart bool
		want       string
	}{
		"all granted":     {iam: iam{granted: "read write"}, want: `^ok .*granted: \S+read, \S+write\n`},
		"no write":        {iam: iam{granted: "read updateDdl"}, want: `^FAIL .*missing \S+write\n.*roles/spanner.databaseUser`},
		"first start":     {iam: iam{granted: "read write updateDdl"}, firstStart: true, want: `^ok .*updateDdl`},
		"no DDL":          {iam: iam{granted: "read write"}, firstStart: true, want: `^FAIL .*updateDdl\n.*kinespan ddl`},
		"a role":          {iam: iam{granted: "useRoleBasedAccess"}, role: "writer", want: `^ok .*useRoleBasedAccess`},
		"no use of roles": {iam: iam{granted: "read write"}, role: "writer", want: `^FAIL .*missing \S+useRoleBasedAccess`},
		"an emulator":     {iam: iam{refusal: codes.Unimplemented}, want: `^ok .*does not list`},
		"no answer":       {iam: iam{refusal: codes.Internal}, want: `^warn .*did not say`},
	} {
		t.Run(name, func(t *testing.T) {
			var out strings.Builder
			s := settings.Spanner{Database: testDatabase, DatabaseRole: c.role, EmulatorHost: c.serve(t)}
			t.Setenv("SPANNER_EMULATOR_HOST", s.EmulatorHost)
			checker := &checker{settings: settings.Settings{Spanner: s}, out: &out}
			checker.checkGrants(t.Context(), !c.firstStart)
			assert.Regexp(t, c.want, out.String())
			assert.Equal(t, strings.HasPrefix(c.want, "^FAIL"), len(checker.failed) > 0)
		})
	}
}
