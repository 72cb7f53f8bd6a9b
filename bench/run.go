package main

import (
	"context"
	"errors"
	"fmt"
	"net/http/httptest"
	"os"
	"slices"
	"syscall"
	"time"

	"github.com/kinespan/kinespan/bench/workload"
	"github.com/kinespan/kinespan/internal/fakekinesis"
)

// patience is how long a run may go without progress. A JVM on a busy machine can need a minute to start.
const patience = 2 * time.Minute

// run is one contender's go at one scenario, with servers of its own.
type run struct {
	scenario
	ctx       context.Context
	contender contender
	options   options
	folder    string
	keepLogs  bool

	work    *workload.Workload
	ledger  *workload.Ledger
	kinesis *fakekinesis.Server
	stream  *fakekinesis.Stream
	target  target
	leases  *httptest.Server // Bento's

	workers       []*process
	finishProfile func() error
	closers       []func()
	figures       figures
}

// measure plays a scenario and checks the rows.
func measure(ctx context.Context, s scenario, c contender, o options) (figures, error) {
	r := &run{scenario: s, ctx: ctx, contender: c, options: o, work: workload.New(s.shape), figures: figures{}}
	r.ledger = workload.NewLedger(r.work, s.events)
	defer func() {
		for _, closer := range slices.Backward(r.closers) {
			closer()
		}
	}()
	err := r.startServers()
	if err == nil {
		err = s.play(r)
	}
	if err == nil {
		err = r.check()
	}
	if err != nil && len(r.workers) > 0 && ctx.Err() == nil {
		r.keepLogs = true
		err = fmt.Errorf("%w; the logs are in %s", err, r.folder)
	}
	return r.figures, err
}

func (r *run) onClose(closer func()) { r.closers = append(r.closers, closer) }

func (r *run) startServers() (err error) {
	if r.folder, err = os.MkdirTemp("", "kinespan-bench-"); err != nil {
		return err
	}
	r.onClose(func() {
		if !r.keepLogs {
			_ = os.RemoveAll(r.folder)
		}
	})
	if r.kinesis, err = fakekinesis.Start(fakekinesis.Options{TLS: r.tls, NoReadQuotas: !r.quotas}); err != nil {
		return err
	}
	r.onClose(r.kinesis.Close)
	r.stream = r.kinesis.CreateStream("bench", r.shards)
	return r.startTarget()
}

// start starts a worker.
func (r *run) start(worker string) (*process, error) {
	argv, env, err := r.contender.command(r, worker)
	if err != nil {
		return nil, err
	}
	p, err := startProcess(r.ctx, argv, slices.Concat(r.commonEnv(), env, r.options.env), r.folder)
	if err != nil {
		return nil, err
	}
	r.workers = append(r.workers, p)
	r.onClose(func() { p.stop(syscall.SIGKILL) })
	if r.options.profiles != "" && r.contender.name == kinespan && !r.faulty {
		r.finishProfile, err = r.profile(p)
	}
	return p, err
}

// startReading starts the first worker and waits until it reads every shard.
func (r *run) startReading() (*process, error) {
	p, err := r.start("a")
	if err != nil {
		return nil, err
	}
	reading := 0
	return p, r.until("it reads every shard", func() bool {
		for ; reading < r.shards; reading++ {
			if id := fakekinesis.ShardID(reading); r.kinesis.Count(fakekinesis.GetRecords, id)+r.kinesis.Count(fakekinesis.SubscribeToShard, id) == 0 {
				return false
			}
		}
		return true
	})
}

// finish notes a worker's peak memory and ends it. Only kinespan is made to pay for a clean shutdown.
func (r *run) finish(p *process) (err error) {
	r.figures[peakRSS], err = p.peakRSS()
	if r.finishProfile != nil {
		err = errors.Join(err, r.finishProfile())
	}
	if r.contender.name != kinespan {
		p.stop(syscall.SIGKILL)
	} else if p.stop(syscall.SIGTERM); !p.cmd.ProcessState.Success() {
		err = errors.Join(err, fmt.Errorf("SIGTERM ended it with %v", p.cmd.ProcessState))
	}
	return err
}

var errStalled = errors.New("no progress")

// until waits for a condition, for as long as the workers live and rows keep coming.
func (r *run) until(what string, holds func() bool) error {
	for began := time.Now(); !holds(); {
		if totals := r.ledger.Totals(); min(time.Since(began), time.Since(totals.Last)) > patience {
			return fmt.Errorf("%w for %v, with %d of %d rows in, while waiting until %s", errStalled, patience, totals.Arrived, r.ledger.Good(), what)
		}
		if err := r.sleep(5 * time.Millisecond); err != nil {
			return err
		}
	}
	return nil
}

// sleep returns an error if the run has been interrupted or a worker has died.
func (r *run) sleep(d time.Duration) error {
	select {
	case <-time.After(d):
	case <-r.ctx.Done():
		return r.ctx.Err()
	}
	for _, p := range r.workers {
		if err := p.died(); err != nil {
			return err
		}
	}
	return nil
}

func (r *run) awaitRows(n int) error {
	return r.until("the rows are committed", func() bool { return r.ledger.Totals().Arrived >= n })
}

// awaitAll waits for every row and every dead letter.
func (r *run) awaitAll() error {
	if err := r.awaitRows(r.ledger.Good()); err != nil {
		return err
	}
	return r.until("the dead letters are committed", func() bool {
		return r.target.absorber.Count("kinespan_dead_letters") == r.events-r.ledger.Good()
	})
}

// check fails a run with any wrong row. Peers promise each row at least once, and in no order; under
// faults, what they lose is reported.
func (r *run) check() error {
	t := r.ledger.Audit()
	r.figures[lost], r.figures[repeated], r.figures[reordered] = float64(t.Lost), float64(t.Repeated), float64(t.Reordered)
	r.figures[throttled] = float64(r.kinesis.Throttled())
	strict := r.contender.name == kinespan
	if t.Altered > 0 || t.Lost > 0 && (strict || !r.faulty) || strict && t.Repeated+t.Reordered > 0 {
		return fmt.Errorf("of %d rows, %d were lost, %d altered, %d repeated and %d reordered", r.ledger.Good(), t.Lost, t.Altered, t.Repeated, t.Reordered)
	}
	return nil
}
