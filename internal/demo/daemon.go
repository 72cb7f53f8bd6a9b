package demo

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"sync"
	"sync/atomic"
)

// maxLog bounds the log that is kept of a daemon that is left running.
const maxLog = 64 << 10

// daemon is kinespan, running as a child process. Its log is a pipe to this one, so should this one be
// killed, the daemon ends when it next writes there, which it does on finding the servers gone.
type daemon struct {
	cmd    *exec.Cmd
	exited chan struct{}
	killed atomic.Bool

	mu     sync.Mutex
	output []byte
}

// startDaemon passes on nothing of this process's environment, which may name real streams and credentials.
func startDaemon(executable string, env []string) (*daemon, error) {
	d := &daemon{cmd: exec.Command(executable, "run"), exited: make(chan struct{})}
	d.cmd.Env = append([]string{
		"AWS_CONFIG_FILE=" + os.DevNull, "AWS_SHARED_CREDENTIALS_FILE=" + os.DevNull,
		"WORKER_ID=demo", "HTTP_ADDR=127.0.0.1:0",
	}, env...)
	d.cmd.Stderr = d
	if err := d.cmd.Start(); err != nil {
		return nil, fmt.Errorf("start the daemon: %w", err)
	}
	go func() {
		defer close(d.exited)
		_ = d.cmd.Wait() // failure reports the state
	}()
	return d, nil
}

// kill is kill -9, and waits for the end. Any goroutine may call it.
func (d *daemon) kill() {
	d.killed.Store(true)
	_ = d.cmd.Process.Kill() // it may have ended already
	<-d.exited
}

// failure returns an error if there is a daemon and it has ended by itself.
func (d *daemon) failure() error {
	if d == nil {
		return nil
	}
	select {
	case <-d.exited:
		if !d.killed.Load() {
			return fmt.Errorf("the daemon ended (%v); its log:\n%s", d.cmd.ProcessState, d.log())
		}
	default:
	}
	return nil
}

// Write takes the daemon's log.
func (d *daemon) Write(p []byte) (int, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.output = append(d.output, p...)
	d.output = d.output[max(0, len(d.output)-maxLog):]
	return len(p), nil
}

func (d *daemon) log() string {
	d.mu.Lock()
	defer d.mu.Unlock()
	return string(d.output)
}

var httpAddress = regexp.MustCompile(`"http":"([^"]+)"`)

// url returns the address of the status page, which the daemon logs as it starts.
func (d *daemon) url() (string, error) {
	match := httpAddress.FindStringSubmatch(d.log())
	if match == nil {
		return "", fmt.Errorf("the daemon has not logged its address:\n%s", d.log())
	}
	return "http://" + match[1] + "/", nil
}
