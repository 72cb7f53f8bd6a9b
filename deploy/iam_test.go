package deploy_test

import (
	"cmp"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"cloud.google.com/go/spanner/apiv1/spannerpb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kinespan/kinespan/internal/fakekinesis"
	"github.com/kinespan/kinespan/internal/spannerproxy"
)

func awsActions(t *testing.T, name string) (actions []string) {
	t.Helper()
	for _, statement := range load[struct {
		Statement []struct {
			Action []string `yaml:"Action"`
		} `yaml:"Statement"`
	}](t, "iam/aws-"+name+".json").Statement {
		actions = append(actions, statement.Action...)
	}
	return actions
}

func googlePermissions(t *testing.T, name string) []string {
	t.Helper()
	return load[struct {
		Permissions []string `yaml:"includedPermissions"`
	}](t, "iam/google-"+name+".yaml").Permissions
}

// A run may miss a rare call, which the source cannot.
func TestThePoliciesNameEachCallInTheReadersSource(t *testing.T) {
	files, err := filepath.Glob("../reader/*.go")
	require.NoError(t, err)
	var called needs
	for _, file := range slices.DeleteFunc(files, func(name string) bool { return strings.HasSuffix(name, "_test.go") }) {
		for _, match := range regexp.MustCompile(`\bkinesis\.(\w+)Input\b`).FindAllStringSubmatch(read(t, file), -1) {
			called.add("kinesis:" + match[1])
		}
	}
	assert.ElementsMatch(t, append(awsActions(t, "read"), awsActions(t, "fan-out")...), called.take())
}

func TestThePoliciesAllowWhatTheDaemonDoesAndNoMore(t *testing.T) {
	r := newRig(t)
	var aws, google needs
	r.Kinesis.Intercept(func(call fakekinesis.Call) *fakekinesis.Fault {
		if call.Op != fakekinesis.SubscriptionEvent {
			aws.add("kinesis:" + string(call.Op))
		}
		return nil
	})
	r.DB.Proxy.Intercept(func(call spannerproxy.Call) *spannerproxy.Fault {
		google.add(permissionsFor(call)...)
		return nil
	})
	rows := 0
	run := func(env ...string) {
		rows++
		r.Put("key", "a dead letter")
		r.Put("key", `{"Id":%d}`, rows)
		daemon := r.Spawn(env...)
		r.DB.WaitForCount("Orders", rows)
		require.Zero(t, daemon.Terminate().Code)
	}
	polling, writing := awsActions(t, "read"), googlePermissions(t, "write")

	run()
	assert.ElementsMatch(t, polling, aws.take(), "polling")
	assert.ElementsMatch(t, slices.Concat(writing, googlePermissions(t, "install")), google.take(), "the first start")

	run("KINESIS_CONSUMER=kinespan")
	fanOut := aws.take()
	assert.Subset(t, fanOut, awsActions(t, "fan-out"))
	assert.Subset(t, slices.Concat(polling, awsActions(t, "fan-out")), fanOut)
	assert.ElementsMatch(t, writing, google.take(), "a later start")

	// The runbook has these run with the pod's credentials.
	for _, command := range []string{"check", "status", "dead-letters list", "dead-letters replay", "dead-letters drop --yes", "reset --to trim_horizon --yes"} {
		r.Command(strings.Fields(command)...) // check and replay exit 1, for the dead letters
		used := google.take()
		assert.NotEmpty(t, used, command)
		assert.Subset(t, writing, used, command)
		assert.Subset(t, polling, aws.take(), command)
	}
}

// permissionsFor follows Spanner's reference of audit logs, which lists each method's permissions.
func permissionsFor(call spannerproxy.Call) []string {
	permissions, known := map[string][]string{
		"CreateSession":       {"spanner.sessions.create"},
		"BeginTransaction":    {},
		"TestIamPermissions":  {},
		"StreamingRead":       {"spanner.databases.read"},
		"ExecuteStreamingSql": {"spanner.databases.select"},
		"Commit":              {"spanner.databases.write"},
		"Rollback":            {"spanner.databases.beginOrRollbackReadWriteTransaction"},
		// Unlike the emulator, Spanner answers before the change is done, and must be asked again.
		"UpdateDatabaseDdl": {"spanner.databases.updateDdl", "spanner.databaseOperations.get"},
		"GetOperation":      {"spanner.databaseOperations.get"},
	}[call.Method]
	if !known {
		return []string{"whatever " + call.Method + " needs"}
	}
	var begun *spannerpb.TransactionOptions
	switch request := call.Request.(type) {
	case *spannerpb.BeginTransactionRequest:
		begun = request.GetOptions()
	case interface {
		GetTransaction() *spannerpb.TransactionSelector
	}:
		begun = cmp.Or(request.GetTransaction().GetBegin(), request.GetTransaction().GetSingleUse())
	}
	switch {
	case begun.GetReadOnly() != nil:
		return append(permissions, "spanner.databases.beginReadOnlyTransaction")
	case begun.GetReadWrite() != nil:
		return append(permissions, "spanner.databases.beginOrRollbackReadWriteTransaction")
	case begun.GetPartitionedDml() != nil:
		return append(permissions, "spanner.databases.beginPartitionedDmlTransaction")
	}
	return permissions
}

// needs is a set of permissions that servers' goroutines fill.
type needs struct {
	mu   sync.Mutex
	list []string
}

func (n *needs) add(permissions ...string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.list = append(n.list, permissions...)
}

// take empties the set.
func (n *needs) take() []string {
	n.mu.Lock()
	defer n.mu.Unlock()
	taken := n.list
	n.list = nil
	slices.Sort(taken)
	return slices.Compact(taken)
}
