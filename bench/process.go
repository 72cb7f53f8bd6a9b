package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
)

// process is a running contender.
type process struct {
	cmd     *exec.Cmd
	log     string // the file that has its output
	started time.Time
	done    chan struct{}
	stopped bool // by the benchmark
}

func startProcess(ctx context.Context, argv, env []string, folder string) (*process, error) {
	output, err := os.CreateTemp(folder, "*.log")
	if err != nil {
		return nil, err
	}
	defer output.Close()
	p := &process{cmd: exec.CommandContext(ctx, argv[0], argv[1:]...), log: output.Name(), started: time.Now(), done: make(chan struct{})}
	p.cmd.Env, p.cmd.Stdout, p.cmd.Stderr = env, output, output
	if err := p.cmd.Start(); err != nil {
		return nil, err
	}
	go func() {
		defer close(p.done)
		_ = p.cmd.Wait() // ProcessState says it
	}()
	return p, nil
}

func (p *process) signal(s syscall.Signal) { _ = p.cmd.Process.Signal(s) }

// stop signals the process and waits for its end.
func (p *process) stop(s syscall.Signal) {
	p.stopped = true
	p.signal(s)
	select {
	case <-p.done:
	case <-time.After(patience):
		p.signal(syscall.SIGKILL)
		<-p.done
	}
}

// died returns an error if the process has ended by itself.
func (p *process) died() error {
	select {
	case <-p.done:
		if !p.stopped {
			return fmt.Errorf("it ended with %v", p.cmd.ProcessState)
		}
	default:
	}
	return nil
}

func (p *process) output() []byte {
	text, _ := os.ReadFile(p.log)
	return text
}

// cpu returns the user and system time that the process has used: exactly once it has ended, and to 10 ms before.
func (p *process) cpu() time.Duration {
	select {
	case <-p.done:
		return p.cmd.ProcessState.UserTime() + p.cmd.ProcessState.SystemTime()
	default:
	}
	var stat procfs.ProcStat
	proc, err := procfs.NewProc(p.cmd.Process.Pid)
	if err == nil {
		stat, err = proc.Stat()
	}
	if err != nil { // it has just ended
		<-p.done
		return p.cpu()
	}
	return time.Duration(stat.CPUTime() * float64(time.Second))
}

// peakRSS returns the running process's peak in MiB. The figure in rusage would not do: it starts at the parent's.
func (p *process) peakRSS() (float64, error) {
	proc, err := procfs.NewProc(p.cmd.Process.Pid)
	if err != nil {
		return 0, err
	}
	status, err := proc.NewStatus()
	if err == nil && status.VmHWM == 0 {
		err = fmt.Errorf("/proc has no VmHWM for process %d", proc.PID)
	}
	return float64(status.VmHWM) / mib, err
}

// ownCPU is what the benchmark's own process, which holds the servers, has used.
func ownCPU() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // it fails only on wrong arguments
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
