package pipeline

import (
	"context"
	"errors"
	"sync"
	"time"
)

const (
	// drainTime is how long a hurried worker goes on opening groups, which leaves as long to close them.
	drainTime = 4 * time.Second
	// graceTime is when it gives up, within the 10 seconds that an exit may take.
	graceTime = 8500 * time.Millisecond
)

var errOutOfTime = errors.New("shutdown ran out of time")

// life is the three stages by which a worker ends. Each context ends no sooner than the one before.
type life struct {
	stop  context.Context // read no more, and commit what is in hand
	hurry context.Context // ...within drainTime
	work  context.Context // give up

	endStop, endHurry context.CancelFunc
	endWork           context.CancelCauseFunc

	mu      sync.Mutex
	failure error
	done    bool // a bounded run has reached its end
}

func newLife() *life {
	l := new(life)
	l.work, l.endWork = context.WithCancelCause(context.Background())
	l.hurry, l.endHurry = context.WithCancel(l.work)
	l.stop, l.endStop = context.WithCancel(l.hurry)
	return l
}

// end stops the worker: at its leisure if err is nil, as at the end of a bounded run, or else in a hurry.
func (l *life) end(err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err == nil {
		l.done = true
		l.endStop()
		return
	}
	// What the shutdown itself cuts short is no failure.
	cutShort := l.stop.Err() != nil && errors.Is(err, context.Canceled) || l.work.Err() != nil
	if l.failure == nil && !cutShort {
		l.failure = err
		l.endHurry()
	}
}

// enforce hurries the worker when ctx ends, and ends its work graceTime after any hurry began.
func (l *life) enforce(ctx context.Context) {
	select {
	case <-ctx.Done():
		l.endHurry()
	case <-l.hurry.Done():
	}
	select {
	case <-time.After(graceTime):
		l.endWork(errOutOfTime)
	case <-l.work.Done():
	}
}

// outcome returns the first failure, and whether a bounded run has reached its end.
func (l *life) outcome() (done bool, failure error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.done, l.failure
}
