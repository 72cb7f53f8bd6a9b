// Package demo shows kinespan at work on one machine: it streams orders through the real daemon, between
// a local Kinesis and Google's Spanner emulator, does its worst to it, and checks the result.
package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/kinespan/kinespan/internal/fakekinesis"
	"github.com/kinespan/kinespan/internal/spannerproxy"
)

const (
	tick = 50 * time.Millisecond
	// An act sends actTicks times eventsPerTick events.
	actTicks      = 40
	eventsPerTick = 40
	// patience is how long the daemon may commit nothing before the demo stops waiting for it.
	patience = 15 * time.Second
)

// Options configures [Run].
type Options struct {
	// Executable is the kinespan binary to run as the daemon.
	Executable string
	// Keep leaves it all running after the verdict, until the context ends.
	Keep bool

	Out io.Writer
	// Live redraws the progress in place, and Color colours the text. Both need a terminal.
	Live, Color bool
}

type demo struct {
	Options
	*servers
	screen *screen
	shop   *shop
	daemon *daemon // nil while it is down

	committed int       // events, by the stored positions
	moved     time.Time // when that last changed, or the daemon started
}

// Run runs the demo, and returns an error unless Spanner ends up with exactly what was sent. It leaves
// nothing running.
func Run(ctx context.Context, opts Options) error {
	d := &demo{Options: opts, screen: newScreen(opts)}
	err := d.run(ctx)
	if d.screen.settle(); err != nil && ctx.Err() != nil {
		return errors.New("the demo was interrupted")
	}
	return err
}

func (d *demo) run(ctx context.Context) (err error) {
	d.screen.printf("\n%s\n\n", d.screen.paint(bold, "kinespan demo: Kinesis into Spanner, exactly once and in order"))
	d.screen.step("Starting Google's Spanner emulator. A first run may have to download it.")
	if d.servers, err = startServers(ctx); err != nil {
		return err
	}
	defer d.close()
	defer d.killDaemon()
	d.shop = newShop(d.stream)
	d.screen.step("Spanner is up (%s), and so is a local Kinesis with %d shards.", d.source, firstShards)

	for _, act := range []func(context.Context) error{d.open, d.split, d.crash, d.restart} {
		if err := act(ctx); err != nil {
			return err
		}
	}
	d.screen.settle()
	result, err := d.inspect(ctx)
	if err != nil {
		return err
	}
	if err := result.show(d.screen); err != nil {
		return err
	}
	if d.Keep {
		return d.keep(ctx)
	}
	d.screen.printf("\nRun it with --keep to look around, with the status page and the other commands.\n")
	return nil
}

func (d *demo) open(ctx context.Context) error {
	if err := d.startDaemon(); err != nil {
		return err
	}
	d.screen.step("The daemon is running. Each order is placed, paid, shipped and delivered.")
	return d.trade(ctx)
}

func (d *demo) split(ctx context.Context) error {
	if _, _, err := d.stream.Split(fakekinesis.ShardID(0)); err != nil {
		return err
	}
	d.screen.step("%s Its children wait until all of it is committed.", d.screen.paint(yellow, "Split shard 0."))
	return d.trade(ctx)
}

func (d *demo) crash(ctx context.Context) error {
	victim := d.daemon
	remove := d.proxy.Intercept(func(call spannerproxy.Call) *spannerproxy.Fault {
		if !call.Writes(historyTable) {
			return nil
		}
		return &spannerproxy.Fault{After: victim.kill}
	})
	defer remove()
	err := d.until(ctx, func() bool {
		d.shop.send(eventsPerTick)
		return victim.killed.Load()
	})
	if err != nil {
		return err
	}
	d.killDaemon()
	d.screen.step("%s just after a commit landed, before the daemon could hear of it.", d.screen.paint(red, "kill -9,"))
	return d.trade(ctx)
}

func (d *demo) restart(ctx context.Context) error {
	if err := d.startDaemon(); err != nil {
		return err
	}
	d.screen.step("%s It has only Spanner to tell it where it was.", d.screen.paint(green, "Restarted."))
	if err := d.trade(ctx); err != nil {
		return err
	}
	d.shop.deliverAll()
	if err := d.until(ctx, func() bool { return d.committed >= d.shop.sent }); err != nil {
		return err
	}
	d.screen.step("Caught up.")
	return nil
}

// trade sends an act's events.
func (d *demo) trade(ctx context.Context) error {
	ticks := 0
	return d.until(ctx, func() bool {
		d.shop.send(eventsPerTick)
		ticks++
		return ticks == actTicks
	})
}

// until shows the progress and calls step, tick after tick, until that returns true.
func (d *demo) until(ctx context.Context, step func() (done bool)) error {
	for ticks := time.Tick(tick); ; {
		d.showProgress(ctx)
		if step() {
			return nil
		}
		if err := d.daemon.failure(); err != nil {
			return err
		}
		if d.daemon != nil && time.Since(d.moved) > patience {
			return fmt.Errorf("the daemon is stuck at %d of %d events; its log:\n%s", d.committed, d.shop.sent, d.daemon.log())
		}
		select {
		case <-ticks:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (d *demo) showProgress(ctx context.Context) {
	// There is nothing to read until the daemon has created its tables, and a lasting failure shows as a stall.
	rows, _ := d.store.Shards(ctx)
	shards, committed := make([]shardProgress, len(rows)), 0
	for i, row := range rows {
		shards[i] = shardProgress{state: row.State, committed: int(row.Events), sent: d.shop.sentTo[row.ID]}
		committed += shards[i].committed
	}
	if committed > d.committed {
		d.committed, d.moved = committed, time.Now()
	}
	d.screen.progress(shards, d.committed, d.shop.sent)
}

func (d *demo) startDaemon() (err error) {
	d.daemon, err = startDaemon(d.Executable, d.env())
	d.moved = time.Now()
	return err
}

func (d *demo) killDaemon() {
	if d.daemon != nil {
		d.daemon.kill()
		d.daemon = nil
	}
}
