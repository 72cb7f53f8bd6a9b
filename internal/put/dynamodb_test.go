package put

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kinespan/kinespan/internal/rig"
)

// blocks returns the guide's code in a language, except what is for the AWS command line.
func blocks(t *testing.T, language string) (code []string) {
	page, err := os.ReadFile("../../docs/dynamodb.md")
	require.NoError(t, err)
	for _, match := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllStringSubmatch(string(page), -1) {
		if !strings.Contains(match[1], "aws ") {
			code = append(code, match[1])
		}
	}
	return code
}

func cart(id string, total int) string {
	return fmt.Sprintf(`{"id":{"S":%q},"total":{"N":"%d"},"coupon":{"SS":["a"]}}`, id, total)
}

func TestTheMigrationGuideEndsWithTheRightRows(t *testing.T) {
	t.Parallel()
	steps := blocks(t, "sh")
	require.Len(t, steps, 5)
	settings, daemon, load, check, drain := steps[0], steps[1], steps[2], steps[3], steps[4]
	r, folder := rig.New(t, rig.Options{DDL: blocks(t, "sql")}), t.TempDir()
	stream := r.Kinesis.CreateStream("carts", 3)
	shell := func(step string) *exec.Cmd {
		cmd := exec.CommandContext(t.Context(), "sh", "-ec", settings+"SPANNER_DATABASE="+r.DB.Name+"\n"+step)
		cmd.Dir, cmd.Env, cmd.Stderr = folder, r.Env("PATH="+filepath.Dir(rig.Binary(t))), t.Output()
		return cmd
	}
	exported := time.Date(2024, 5, 1, 10, 0, 0, 0, time.UTC)
	change := func(event, id string, total int, after time.Duration) {
		image := `"NewImage":` + cart(id, total)
		if event == "REMOVE" {
			image = `"OldImage":` + cart(id, total)
		}
		stream.Put(id, fmt.Appendf(nil, `{"eventName":%q,"tableName":"carts","dynamodb":{"ApproximateCreationDateTime":%d,`+
			`"ApproximateCreationDateTimePrecision":"MICROSECOND","Keys":{"id":{"S":%q}},%s}}`, event, exported.Add(after).UnixMicro(), id, image))
	}
	// In the export, each cart's total is 1. Half of the changes arrive before it and half after.
	changes := func(half string) {
		change("MODIFY", "changed"+half, 2, time.Second)
		change("MODIFY", "just missed"+half, 2, -time.Millisecond)
		change("MODIFY", "stale"+half, 0, -2*time.Minute)
		change("REMOVE", "removed"+half, 1, time.Second)
		change("REMOVE", "back"+half, 0, -2*time.Minute)
		change("INSERT", "new"+half, 2, time.Second)
	}
	require.NoError(t, os.Mkdir(filepath.Join(folder, "data"), 0o700))
	for _, half := range []string{"A", "B"} {
		var items strings.Builder
		for _, id := range []string{"untouched", "changed", "just missed", "stale", "removed", "back"} {
			fmt.Fprintf(&items, `{"Item":%s}`+"\n", cart(id+half, 1))
		}
		require.NoError(t, os.WriteFile(filepath.Join(folder, "data", half+".json.gz"), []byte(gzipped(items.String())), 0o600))
	}
	require.NoError(t, os.WriteFile(filepath.Join(folder, "data", "empty.json.gz"), []byte(gzipped("")), 0o600))

	running := shell("exec " + daemon)
	require.NoError(t, running.Start())
	t.Cleanup(func() { _ = running.Wait() }) // after a failure, the test's context has killed it
	changes("A")
	r.DB.WaitForCount("Carts", 4)
	require.NoError(t, shell(load).Run())
	changes("B")
	require.NoError(t, shell(load).Run())

	var want [][]any
	for _, row := range [][2]string{{"back", "1"}, {"changed", "2"}, {"just missed", "2"}, {"new", "2"}, {"stale", "1"}, {"untouched", "1"}} {
		want = append(want, []any{row[0] + "A", row[1], `{"coupon":["a"]}`}, []any{row[0] + "B", row[1], `{"coupon":["a"]}`})
	}
	const all = "SELECT Id, Total, Other FROM Carts ORDER BY Id"
	r.DB.WaitForRows(all, want)
	sums, err := shell(check).Output()
	require.NoError(t, err)
	assert.JSONEq(t, `{"carts":12,"total":"18"}`, string(sums))

	require.NoError(t, running.Process.Signal(syscall.SIGTERM))
	require.NoError(t, running.Wait())
	change("REMOVE", "untouchedB", 1, time.Hour)
	require.NoError(t, shell(drain).Run())
	assert.Equal(t, want[:11], r.DB.Rows(all))
}

func TestAsOfIsAFixedTimeInThePast(t *testing.T) {
	t.Parallel()
	for _, asOf := range []string{"now", "-1h", "2999-01-01T00:00:00Z"} {
		result := rig.Launch(t, nil, nil, "put", "--dynamodb-export", "--as-of", asOf).Wait()
		assert.Equal(t, 2, result.Code)
		assert.Contains(t, result.Stderr, `for "--as-of"`)
	}
}

func TestSnapshotsNameTheirTableAndOnlyItemsAreTaken(t *testing.T) {
	f := newFixture(t, 1)
	f.PartitionKey, f.DynamoDB = "", DynamoDB{Export: true, AsOf: time.UnixMicro(1700000000123999), Table: "carts"}
	require.NoError(t, f.put(`{"Item": {"id":{"S":"a"}}}`))
	assert.JSONEq(t, `{"eventName":"SNAPSHOT","tableName":"carts","dynamodb":{"ApproximateCreationDateTime":1700000000123,"NewImage":{"id":{"S":"a"}}}}`,
		string(f.records()[0].Data))
	require.ErrorContains(t, f.put(`{"itemCount":3}`), "not its manifests")
	require.ErrorContains(t, f.put(`{"Metadata":{},"Keys":{"id":{"S":"a"}}}`), "incremental export")
}
