package emulator

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os/exec"
	"runtime"
	"strings"
	"time"
)

var errExited = errors.New("it exited")

// launch runs the command that argv builds for a free loopback address, and
// waits until an emulator answers there.
func launch(ctx context.Context, timeout time.Duration, argv func(addr string) []string) (e *Emulator, err error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	// Another process can take the port before the emulator binds it, and a
	// binary just written is busy while a child forked meanwhile has it open.
	for range 3 {
		var addr string
		if addr, err = freeAddr(); err != nil {
			return nil, err
		}
		if e, err = launchAt(ctx, addr, argv(addr)); !errors.Is(err, errExited) {
			break
		}
	}
	return e, err
}

func launchAt(ctx context.Context, addr string, argv []string) (*Emulator, error) {
	life, kill := context.WithCancel(context.Background())
	var output tail
	cmd := exec.CommandContext(life, argv[0], argv[1:]...)
	cmd.Stderr = &output
	cmd.SysProcAttr = dieWithParent()
	cmd.WaitDelay = time.Second

	var runErr error
	exited := make(chan struct{})
	go func() {
		// Linux signals the child when the thread that started it ends, so
		// that thread is kept from other goroutines for the child's life.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		runErr = cmd.Run()
		close(exited)
	}()
	stop := func() { kill(); <-exited }

	for {
		attempt, cancel := context.WithTimeout(ctx, answerTimeout)
		err := ping(attempt, addr)
		cancel()
		if err == nil {
			return &Emulator{Addr: addr, stop: stop}, nil
		}
		select {
		case <-exited:
			stop()
			return nil, fmt.Errorf("%w (%s): %s", errExited, fmt.Sprint(runErr), &output)
		case <-ctx.Done():
			stop()
			return nil, fmt.Errorf("it did not answer (%w): %s", ctx.Err(), &output)
		case <-time.After(20 * time.Millisecond):
		}
	}
}

func freeAddr() (string, error) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	return l.Addr().String(), l.Close()
}

// tail keeps the end of a process's output, which says why it failed.
type tail struct{ last []byte }

func (t *tail) Write(p []byte) (int, error) {
	const keep = 1 << 10
	t.last = append(t.last, p...)
	t.last = t.last[max(0, len(t.last)-keep):]
	return len(p), nil
}

func (t *tail) String() string { return strings.TrimSpace(string(t.last)) }
