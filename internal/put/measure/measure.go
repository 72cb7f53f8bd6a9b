// Package measure benchmarks the put and export commands as whole processes.
package measure

import (
	"io"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/kinespan/kinespan/internal/rig"
)

// Sizes are the numbers of records that each command is measured on.
var Sizes = []int{1_000, 1_000_000, 4_000_000}

// Command runs kinespan once for each iteration, and reports its records per CPU-second and, on Linux, its
// peak resident memory. check sees the end of each run.
func Command(b *testing.B, records int, env, args []string, stdout io.Writer, check func()) {
	binary := rig.Binary(b)
	var cpu time.Duration
	var peak int64
	for b.Loop() {
		var stderr strings.Builder
		cmd := exec.Command(binary, args...)
		cmd.Env, cmd.Stdout, cmd.Stderr = env, stdout, &stderr
		require.NoError(b, cmd.Start())
		done := make(chan error)
		go func() { done <- cmd.Wait() }()
		for running := true; running; {
			select {
			case err := <-done:
				require.NoError(b, err, stderr.String())
				running = false
			case <-time.After(time.Millisecond):
				peak = max(peak, rig.PeakRSS(cmd.Process.Pid))
			}
		}
		cpu += cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
		check()
	}
	b.ReportMetric(float64(records*b.N)/cpu.Seconds(), "records/cpu-s")
	b.ReportMetric(float64(cpu.Milliseconds())/float64(b.N), "cpu-ms/op")
	if peak > 0 {
		b.ReportMetric(float64(peak)/(1<<20), "peak-MiB")
	}
}
