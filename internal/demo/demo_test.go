package demo_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/kinespan/kinespan/internal/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

func startDemo(t *testing.T, args ...string) *rig.Process {
	// Settings that would break the daemon, were they passed on to it.
	env := append(os.Environ(), "KINESIS_STREAM=production", "SPANNER_WRITE_MODE=delete", "AWS_PROFILE=production")
	return rig.Launch(t, env, nil, append([]string{"demo"}, args...)...)
}

func awaitOutput(t *testing.T, p *rig.Process, text string) {
	rig.Until(t, "the demo prints "+text, func() bool {
		select {
		case <-p.Done():
			require.Contains(t, p.Stdout(), text)
		default:
		}
		return strings.Contains(p.Stdout(), text)
	})
}

// children returns the processes that p has started. It finds none where there is no /proc.
func children(p *rig.Process) (pids []int) {
	files, _ := filepath.Glob("/proc/[0-9]*/status")
	for _, file := range files {
		if status, _ := os.ReadFile(file); strings.Contains(string(status), fmt.Sprintf("PPid:\t%d\n", p.PID())) {
			pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(file)))
			pids = append(pids, pid)
		}
	}
	return pids
}

// interrupt signals the demo alone, so it is up to the demo to end its children.
func interrupt(t *testing.T, p *rig.Process) rig.Result {
	started := children(p)
	p.Signal(syscall.SIGINT)
	result := p.Wait()
	for _, pid := range started {
		require.NoDirExists(t, fmt.Sprint("/proc/", pid))
	}
	return result
}

func TestDemoEndsWithAGoodVerdict(t *testing.T) {
	t.Parallel()
	result := startDemo(t).Wait()
	require.Zero(t, result.Code)
	require.Regexp(t, `(?s)Split shard 0.*kill -9.*Restarted.*1001 .* delivered.*✓ 0 of [\d,]{5} events lost.*Exactly once and in order`, result.Stdout)
	require.NotContains(t, result.Stdout, "\x1b", "a pipe gets plain lines")
	require.Empty(t, result.Stderr)
}

func TestInterruptedDemoLeavesNothingRunning(t *testing.T) {
	t.Parallel()
	p := startDemo(t)
	awaitOutput(t, p, "Split shard 0")
	result := interrupt(t, p)
	require.Equal(t, 1, result.Code)
	require.Contains(t, result.Stderr, "interrupted")
}

func TestKeptDemoServesItsStatusAndOtherCommands(t *testing.T) {
	t.Parallel()
	p := startDemo(t, "--keep")
	awaitOutput(t, p, "Ctrl-C")

	page := regexp.MustCompile(`(?m)^  (http://\S+)$`).FindStringSubmatch(p.Stdout())[1]
	response, err := http.Get(page)
	require.NoError(t, err)
	require.NoError(t, response.Body.Close())
	require.Equal(t, http.StatusOK, response.StatusCode)

	env := []string{"HTTP_ADDR=127.0.0.1:0", "KINESIS_MAX_READ_TIME=1s"}
	for _, export := range regexp.MustCompile(`(?m)^  export (\w+=)'?(.*?)'?$`).FindAllStringSubmatch(p.Stdout(), -1) {
		env = append(env, export[1]+export[2])
	}
	second := rig.Launch(t, env, nil, "run").Wait()
	require.Zero(t, second.Code)
	require.Contains(t, second.Stderr, "resuming from the stored positions")

	require.Zero(t, interrupt(t, p).Code)
}
