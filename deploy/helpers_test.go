package deploy_test

import (
	"bytes"
	"errors"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/kinespan/kinespan/internal/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

func newRig(t *testing.T) *rig.Rig {
	t.Helper()
	return rig.New(t, rig.Options{
		Shards: 2,
		DDL:    []string{"CREATE TABLE Orders (Id INT64 NOT NULL) PRIMARY KEY (Id)"},
		Env:    []string{"SPANNER_TABLE=Orders", "SPANNER_FAILURE_MODE=REPORT_FAILURES"},
	})
}

// tool returns the path of a program, or skips the test.
func tool(t *testing.T, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		t.Skipf("%s is not on PATH; .ci/run installs it", name)
	}
	return path
}

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(text)
}

// load decodes a file of YAML or JSON.
func load[T any](t *testing.T, path string) (value T) {
	t.Helper()
	require.NoError(t, yaml.Unmarshal([]byte(read(t, path)), &value))
	return value
}

type rules struct {
	Groups []struct {
		Rules []struct {
			Alert, Expr         string
			Labels, Annotations map[string]string
		}
	}
}

// object has the fields that the tests look at, of all the chart's kinds.
type object struct {
	Kind string
	Data map[string]string
	Spec struct {
		Rules    rules `yaml:",inline"`
		Replicas *int
		Triggers []struct{ Metadata struct{ Query string } }
		Template struct {
			Metadata struct{ Annotations map[string]string }
			Spec     struct {
				Containers []struct {
					Image string
					Env   []struct {
						Name, Value string
						ValueFrom   map[string]map[string]string `yaml:"valueFrom"`
					}
				}
			}
		}
	}
}

// helm renders the chart as the release "orders" in "shop", with values on top of the GKE example's.
func helm(t *testing.T, values string) ([]byte, error) {
	t.Helper()
	cmd := exec.Command(tool(t, "helm"), "template", "orders", "chart", "--namespace=shop", "--values=examples/gke.yaml", "--values=-")
	cmd.Stdin = strings.NewReader(values)
	out, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		err = errors.New(string(exit.Stderr))
	}
	return out, err
}

// render returns the first object of a kind.
func render(t *testing.T, kind, values string) object {
	t.Helper()
	out, err := helm(t, values)
	require.NoError(t, err)
	for documents := yaml.NewDecoder(bytes.NewReader(out)); ; {
		var o object
		err := documents.Decode(&o)
		require.NotErrorIs(t, err, io.EOF, "the chart has no %s", kind)
		require.NoError(t, err)
		if o.Kind == kind {
			return o
		}
	}
}
