package demo

import (
	"context"
	"strings"
	"time"

	"github.com/kinespan/kinespan/internal/cli"
)

// keep sends a trickle of orders until ctx ends.
func (d *demo) keep(ctx context.Context) error {
	url, err := d.daemon.url()
	if err != nil {
		return err
	}
	d.shop.put(order{id: 1, item: "gift card", total: `"free"`, status: statuses[0]})

	s := d.screen
	s.printf("\nStill running, with a trickle of orders and one bad one. The status page is at\n\n  %s\n", s.paint(bold, url))
	s.printf("\nIn another shell, these point the other commands at it:\n\n")
	for _, variable := range d.env() {
		name, value, _ := strings.Cut(variable, "=")
		s.printf("  export %s=%s\n", name, cli.ShellWord(value))
	}
	s.printf("\n  kinespan status\n  kinespan dead-letters list\n  kinespan run    %s\n", s.paint(dim, "# a second worker, which takes its share of the shards"))
	s.printf("\nCtrl-C stops it all.\n")

	for ticks := time.Tick(200 * time.Millisecond); ; d.shop.send(2) {
		select {
		case <-ticks:
		case <-ctx.Done():
			return nil
		}
		if err := d.daemon.failure(); err != nil && ctx.Err() == nil { // Ctrl-C reaches the daemon too
			return err
		}
	}
}
