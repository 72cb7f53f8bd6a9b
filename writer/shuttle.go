package writer

import (
	"context"
	"sync"
	"time"
)

// shuttle commits the partial batches of several lanes together. Its trips are at least the flush
// interval apart, so an event that finds it at rest does not wait.
type shuttle struct {
	w      *Writer
	called signal

	mu   sync.Mutex
	next *trip
}

// trip is one departure. Each lane that boards it then calls either carry or alight.
type trip struct {
	leaving chan struct{}
	aboard  sync.WaitGroup

	mu      sync.Mutex
	parcels []parcel
}

type parcel struct {
	*part
	outcome chan<- outcome
}

type outcome struct {
	err    error
	shared bool // the commit held other lanes' parts
}

// boardingTime lets lanes that are woken together, as idle ones are to store their marks, travel together.
const boardingTime = 2 * time.Millisecond

func newShuttle(w *Writer) *shuttle { return &shuttle{w: w, called: newSignal()} }

func (s *shuttle) board() *trip {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.next == nil {
		s.next = &trip{leaving: make(chan struct{})}
		s.called.raise()
	}
	s.next.aboard.Add(1)
	return s.next
}

func (t *trip) alight() { t.aboard.Done() }

func (t *trip) carry(p *part) <-chan outcome {
	defer t.aboard.Done()
	result := make(chan outcome, 1)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.parcels = append(t.parcels, parcel{p, result})
	return result
}

func (s *shuttle) run(ctx context.Context) {
	var commits sync.WaitGroup
	defer commits.Wait()
	interval := s.w.opts.Settings.FlushInterval
	for last := (time.Time{}); ; last = time.Now() {
		select {
		case <-s.called:
		case <-ctx.Done():
			return
		}
		select {
		case <-time.After(max(time.Until(last.Add(interval)), min(boardingTime, interval))):
		case <-ctx.Done():
			return
		}
		for parcels := s.depart(); len(parcels) > 0; {
			together := parcels[:s.fitting(parcels)]
			parcels = parcels[len(together):]
			commits.Go(func() { s.deliver(ctx, together) })
		}
	}
}

func (s *shuttle) depart() []parcel {
	s.mu.Lock()
	t := s.next
	s.next = nil
	s.mu.Unlock()
	close(t.leaving)
	t.aboard.Wait()
	return t.parcels
}

// fitting returns how many of the parcels fit in one commit.
func (s *shuttle) fitting(parcels []parcel) int {
	var sum load
	for i, p := range parcels {
		if sum = sum.plus(p.load()); sum.exceeds(s.w.limits) {
			return max(i, 1)
		}
		sum.bookkeeping += checkpointCells
	}
	return len(parcels)
}

func (s *shuttle) deliver(ctx context.Context, parcels []parcel) {
	parts := make([]*part, len(parcels))
	for i, p := range parcels {
		parts[i] = p.part
	}
	err := s.w.commit(ctx, parts)
	for _, p := range parcels {
		p.outcome <- outcome{err, len(parcels) > 1}
	}
}
