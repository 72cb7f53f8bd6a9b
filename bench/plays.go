package main

import (
	"errors"
	"fmt"
	"runtime"
	"syscall"
	"time"

	"github.com/kinespan/kinespan/internal/fakekinesis"
)

// drain starts a worker on a backlog.
func drain(r *run) error {
	size, err := r.fill()
	if err != nil {
		return err
	}
	serversBefore := ownCPU()
	p, err := r.start("a")
	if err != nil {
		return err
	}
	if r.emulator {
		return drainIntoEmulator(r, p)
	}
	if r.contender.name == beam {
		if err := r.noteWarmRate(p); err != nil {
			return err
		}
	}
	if err := r.finishBacklog(p, size); err != nil {
		return err
	}
	t := r.ledger.Totals()
	elapsed := t.Last.Sub(p.started).Seconds()
	r.figures[firstRow] = t.First.Sub(p.started).Seconds()
	r.figures[perSecond], r.figures[mibPerSecond] = float64(r.events)/elapsed, size/mib/elapsed
	r.figures[coreShare] = 100 * p.cpu().Seconds() / elapsed
	r.figures[machineShare] = 100 * (p.cpu() + ownCPU() - serversBefore).Seconds() / elapsed / float64(runtime.NumCPU())
	r.figures[rangesPerCommit], r.figures[rowsPerCommit] = float64(t.Ranges)/float64(t.Commits), float64(t.Arrived)/float64(t.Commits)
	return nil
}

// noteWarmRate measures late in the run, which spares a JVM its start and most of its compiling.
func (r *run) noteWarmRate(p *process) error {
	var rows [2]int
	var cpu [2]time.Duration
	for i, percent := range []int{50, 90} {
		if err := r.awaitRows(r.events * percent / 100); err != nil {
			return err
		}
		rows[i], cpu[i] = r.ledger.Totals().Arrived, p.cpu()
	}
	if cpu[1] > cpu[0] {
		r.figures[warmPerCPU] = float64(rows[1]-rows[0]) / (cpu[1] - cpu[0]).Seconds()
	}
	return nil
}

func (r *run) finishBacklog(p *process, size float64) error {
	if err := r.awaitAll(); err != nil {
		return err
	}
	err := r.finish(p)
	r.figures[perCPU], r.figures[nanosPerByte] = float64(r.events)/p.cpu().Seconds(), float64(p.cpu().Nanoseconds())/size
	return err
}

// drainIntoEmulator shows that Spanner takes what the contender sends. The emulator sets the pace.
func drainIntoEmulator(r *run, p *process) (err error) {
	for stored, moved := 0, time.Now(); stored < r.events; {
		before := stored
		if stored, err = r.countStored(); stored > before {
			moved = time.Now()
		} else if time.Since(moved) > patience {
			return fmt.Errorf("%w, with %d of %d rows in", errStalled, stored, r.events)
		}
		if err := errors.Join(err, r.sleep(100*time.Millisecond)); err != nil {
			return err
		}
	}
	r.figures[perSecond] = float64(r.events) / time.Since(p.started).Seconds()
	return errors.Join(r.finish(p), r.readBack())
}

// outage gives a running worker a backlog while Spanner is down, and then brings Spanner back.
func outage(r *run) error {
	p, err := r.startReading()
	if err != nil {
		return err
	}
	r.target.absorber.SetDown(true)
	size, err := r.fill()
	if err := errors.Join(err, r.sleep(r.lasts)); err != nil {
		return err
	}
	if r.figures[outageRSS], err = p.peakRSS(); err != nil {
		return err
	}
	r.target.absorber.SetDown(false)
	return r.finishBacklog(p, size)
}

// live feeds a running worker at a steady rate. The first fifth warms it up.
func live(r *run) error {
	p, err := r.startReading()
	if err != nil {
		return err
	}
	f := feed{run: r}
	if err := f.flow(r.lasts / 5); err != nil {
		return err
	}
	from, began, cpu := len(f.arrivals), time.Now(), p.cpu()
	if err := errors.Join(f.flow(r.lasts*4/5), f.rest()); err != nil {
		return err
	}
	r.figures[coreShare] = 100 * (p.cpu() - cpu).Seconds() / time.Since(began).Seconds()
	if err := r.awaitAll(); err != nil {
		return err
	}
	f.noteLatency(from)
	return r.finish(p)
}

// crash kills the worker three times, each after it has been writing for a while, and starts it again at once.
func crash(r *run) error {
	p, err := r.startReading()
	f := feed{run: r}
	for i := 0; i < 3 && err == nil; i++ {
		if err = errors.Join(f.flow(r.lasts/8), f.settle(), f.flow(r.lasts/8)); err == nil {
			p.stop(syscall.SIGKILL)
			p, err = r.start("a")
		}
	}
	if err != nil {
		return err
	}
	return f.finishFaults(p)
}

// reshard merges two shards and splits another while they still hold records, and goes on writing the same keys.
func reshard(r *run) error {
	p, err := r.startReading()
	if err != nil {
		return err
	}
	f := feed{run: r}
	if err := errors.Join(f.flow(r.lasts/10), f.burst(r.events*6/10)); err != nil {
		return err
	}
	_, mergeErr := r.stream.Merge(fakekinesis.ShardID(0), fakekinesis.ShardID(1))
	_, _, splitErr := r.stream.Split(fakekinesis.ShardID(2))
	if err := errors.Join(mergeErr, splitErr); err != nil {
		return err
	}
	return f.finishFaults(p)
}

// pause freezes the first of two workers for long enough that the second takes over, and then lets it go on.
func pause(r *run) error {
	first, err := r.startReading()
	if err != nil {
		return err
	}
	second, err := r.start("b")
	f := feed{run: r}
	if err := errors.Join(err, f.flow(r.lasts/4)); err != nil {
		return err
	}
	first.signal(syscall.SIGSTOP)
	err = f.flow(r.lasts / 2)
	if first.signal(syscall.SIGCONT); err != nil {
		return err
	}
	return f.finishFaults(second)
}

// settle waits for the rows of all events so far. Those that never come are left to the check.
func (f *feed) settle() error {
	if err := f.awaitRows(len(f.arrivals)); !errors.Is(err, errStalled) {
		return err
	}
	return nil
}

func (f *feed) finishFaults(p *process) error {
	const lateRepeats = 2 * time.Second
	if err := errors.Join(f.rest(), f.settle(), f.sleep(lateRepeats)); err != nil {
		return err
	}
	f.noteLatency(0)
	return f.finish(p)
}
