// Package measure benchmarks the put and export commands as whole processes.
package measure

import (
	"fmt"
	"io"
	"os"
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
	var peakKiB int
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
				peakKiB = max(peakKiB, highWaterKiB(cmd.Process.Pid))
			}
		}
		cpu += cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
		check()
	}
	b.ReportMetric(float64(records*b.N)/cpu.Seconds(), "records/cpu-s")
	b.ReportMetric(float64(cpu.Milliseconds())/float64(b.N), "cpu-ms/op")
	if peakKiB > 0 {
		b.ReportMetric(float64(peakKiB)/1024, "peak-MiB")
	}
}

// highWaterKiB asks while the process lives, because the peak that wait reports includes its parent's.
func highWaterKiB(pid int) (kib int) {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	_, _ = fmt.Sscan(rest, &kib) // 0 once the process has ended
	return kib
}
