package rig

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/prometheus/procfs"
	"github.com/stretchr/testify/require"
)

var binaryFolder string

var buildBinary = sync.OnceValues(func() (path string, err error) {
	if binaryFolder, err = os.MkdirTemp("", "kinespan-test-"); err != nil {
		return "", err
	}
	path = filepath.Join(binaryFolder, "kinespan")
	if out, err := exec.Command("go", "build", "-ldflags=-s", "-o", path, "github.com/kinespan/kinespan/cmd/kinespan").CombinedOutput(); err != nil {
		return "", fmt.Errorf("build kinespan: %w\n%s", err, out)
	}
	return path, nil
})

func removeBinary() { _ = os.RemoveAll(binaryFolder) }

// Binary returns the path of the real binary, which it builds once.
func Binary(t testing.TB) string {
	t.Helper()
	path, err := buildBinary()
	require.NoError(t, err)
	return path
}

// Process is the real binary, running.
type Process struct {
	t              testing.TB
	cmd            *exec.Cmd
	stdout, stderr output
	done           chan struct{}
}

// Result is how a process ended.
type Result struct {
	Code           int // -1 after a kill
	Stdout, Stderr string
}

// Launch starts the binary with exactly the given environment. The end of the test kills it.
func Launch(t testing.TB, env []string, stdin io.Reader, args ...string) *Process {
	t.Helper()
	p := &Process{t: t, cmd: exec.Command(Binary(t), args...), done: make(chan struct{})}
	p.cmd.Env = append([]string{"AWS_EC2_METADATA_DISABLED=true"}, env...)
	p.cmd.Stdin, p.cmd.Stdout, p.cmd.Stderr = stdin, &p.stdout, &p.stderr
	require.NoError(t, p.cmd.Start())
	go func() {
		defer close(p.done)
		_ = p.cmd.Wait() // the exit code says it
	}()
	t.Cleanup(func() {
		if p.Kill(); t.Failed() {
			t.Logf("kinespan %v (pid %d) wrote:\n%s", args, p.PID(), p.Stderr())
		}
	})
	return p
}

// Spawn starts the daemon on the rig, with the given NAME=value pairs set too.
func (r *Rig) Spawn(env ...string) *Process {
	r.t.Helper()
	return Launch(r.t, r.Env(env...), nil)
}

// Command runs a command on the rig to its end.
func (r *Rig) Command(args ...string) Result {
	r.t.Helper()
	return Launch(r.t, r.Env(), nil, args...).Wait()
}

// PID returns the process's id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Stdout returns what the process has written there so far.
func (p *Process) Stdout() string { return p.stdout.String() }

// Stderr returns what the process has written there so far, which for the daemon is its log.
func (p *Process) Stderr() string { return p.stderr.String() }

// Done is closed when the process has ended.
func (p *Process) Done() <-chan struct{} { return p.done }

// Signal sends a signal, unless the process has ended.
func (p *Process) Signal(signal os.Signal) { _ = p.cmd.Process.Signal(signal) }

// Kill is kill -9, and waits for the end. Any goroutine may call it.
func (p *Process) Kill() {
	p.Signal(os.Kill)
	<-p.done
}

// Terminate sends SIGTERM and waits for the end.
func (p *Process) Terminate() Result {
	p.t.Helper()
	p.Signal(syscall.SIGTERM)
	return p.Wait()
}

// Wait waits for the process to end by itself.
func (p *Process) Wait() Result {
	p.t.Helper()
	select {
	case <-p.done:
	case <-time.After(Patience):
		require.FailNow(p.t, "the process did not end")
	}
	return Result{p.cmd.ProcessState.ExitCode(), p.Stdout(), p.Stderr()}
}

var httpAddress = regexp.MustCompile(`"http":"([^"]+)"`)

// URL returns the root of the daemon's HTTP server, once it has logged it.
func (p *Process) URL() string {
	p.t.Helper()
	Until(p.t, "the daemon logs its address", func() bool { return httpAddress.MatchString(p.Stderr()) })
	return "http://" + httpAddress.FindStringSubmatch(p.Stderr())[1]
}

// Get asks the daemon for a path.
func (p *Process) Get(path string) (status int, body string) {
	p.t.Helper()
	response, err := http.Get(p.URL() + path)
	require.NoError(p.t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	require.NoError(p.t, err)
	return response.StatusCode, string(text)
}

// output can be read while a process writes it.
type output struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(p)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}

// PeakRSS returns the most memory that a running process has held, or 0 where there is no /proc. It must be
// asked while the process lives, because the peak that wait reports includes its parent's.
func PeakRSS(pid int) (bytes int64) {
	process, err := procfs.NewProc(pid)
	if err != nil {
		return 0
	}
	status, _ := process.NewStatus() // empty once the process has ended
	return int64(status.VmHWM)
}
