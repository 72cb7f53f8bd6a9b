package pipeline_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kinespan/kinespan/internal/rig"
)

func TestTheManualsProgramRunsFromAnotherModule(t *testing.T) {
	o := newOrders(t, rig.Options{})
	checkout, err := filepath.Abs("..")
	require.NoError(t, err)
	read := func(name string) string {
		text, err := os.ReadFile(filepath.Join(checkout, name))
		require.NoError(t, err)
		return string(text)
	}
	const module = "github.com/kinespan/kinespan"
	folder := t.TempDir()
	for name, text := range map[string]string{
		"main.go": regexp.MustCompile("(?s)```go\n(.*?)```").FindStringSubmatch(read("docs/go-api.md"))[1],
		"go.sum":  read("go.sum"),
		"go.mod": strings.Replace(read("go.mod"), module, "example.com/outside", 1) +
			"require " + module + " v0.0.0\nreplace " + module + " => " + checkout + "\n",
	} {
		require.NoError(t, os.WriteFile(filepath.Join(folder, name), []byte(text), 0o600))
	}
	build := exec.Command("go", "build", "-ldflags=-s", "-o", "program")
	build.Dir = folder
	out, err := build.CombinedOutput()
	require.NoError(t, err, string(out))

	o.Put("k", `{"id":7,"boxes":3,"perBox":12}`)
	program := exec.CommandContext(t.Context(), filepath.Join(folder, "program"))
	program.Env = o.Env("SPANNER_TABLE=", "KINESIS_STOP_WHEN_CAUGHT_UP=true")
	out, err = program.CombinedOutput()
	require.NoError(t, err, string(out))
	assert.Equal(t, [][]any{{"7", "36"}}, o.DB.Rows("SELECT Id, Qty FROM Orders"))
}
