package demo

import (
	"context"
	"errors"
	"fmt"
	"math/big"
	"time"

	"cloud.google.com/go/spanner"
)

// change is one event: an order's move to a status.
type change struct {
	order  int64
	status string
}

// stored is what Spanner holds.
type stored struct {
	orders  map[int64]order
	history map[change][]time.Time // the times of the commits that held each event
}

// verdict is how what is stored differs from what was sent.
type verdict struct {
	events, orders            int // sent
	lost, repeated, reordered int // events
	wrong                     int // rows of Orders
	sample                    []order
}

func (d *demo) inspect(ctx context.Context) (verdict, error) {
	found := stored{map[int64]order{}, map[change][]time.Time{}}
	read := func(table string, columns []string, take func(*spanner.Row) error) error {
		return d.client.Single().Read(ctx, table, spanner.AllKeys(), columns).Do(take)
	}
	err := errors.Join(
		read(ordersTable, []string{"OrderId", "Item", "Total", "Status"}, func(row *spanner.Row) error {
			var o order
			var total big.Rat
			err := row.Columns(&o.id, &o.item, &total, &o.status)
			digits, _ := total.FloatPrec()
			o.total = total.FloatString(max(digits, 2))
			found.orders[o.id] = o
			return err
		}),
		read(historyTable, []string{"OrderId", "Status", "CommittedAt"}, func(row *spanner.Row) error {
			var c change
			var at time.Time
			err := row.Columns(&c.order, &c.status, &at)
			found.history[c] = append(found.history[c], at)
			return err
		}))
	if err != nil {
		return verdict{}, fmt.Errorf("read the tables back: %w", err)
	}
	return compare(d.shop.orders, found), nil
}

// compare takes orders that have all been delivered.
func compare(sent []*order, found stored) verdict {
	const sampleRows = 5
	v := verdict{orders: len(sent), events: len(sent) * len(statuses), wrong: len(found.orders)}
	for _, want := range sent {
		var previous time.Time
		for _, status := range statuses {
			commits := found.history[change{want.id, status}]
			if len(commits) == 0 {
				v.lost++
				continue
			}
			if v.repeated += len(commits) - 1; commits[0].Before(previous) {
				v.reordered++
			}
			previous = commits[0]
		}
		switch got, exists := found.orders[want.id]; {
		case !exists:
			v.wrong++
		case got == *want:
			v.wrong--
			if len(v.sample) < sampleRows {
				v.sample = append(v.sample, got)
			}
		}
	}
	return v
}

// show prints the verdict, and returns an error if it is bad.
func (v verdict) show(s *screen) error {
	s.printf("\n%s\n", s.paint(dim, "  OrderId  Item            Total  Status"))
	for _, o := range v.sample {
		s.printf("  %7d  %-14s %6s  %s\n", o.id, o.item, o.total, o.status)
	}
	s.printf("%s\n\n", s.paint(dim, "      ..."))

	sound := true
	for _, check := range []struct {
		faults, of int
		what       string
	}{
		{v.lost, v.events, "events lost"},
		{v.repeated, v.events, "events repeated"},
		{v.reordered, v.events, "events out of order"},
		{v.wrong, v.orders, "orders differ from what was sent"},
	} {
		mark := s.paint(green, "✓")
		if check.faults > 0 {
			mark, sound = s.paint(red, "✗"), false
		}
		s.printf("  %s %s of %s %s\n", mark, count(check.faults), count(check.of), check.what)
	}
	if !sound {
		return errors.New("the tables do not hold what was sent")
	}
	s.printf("\n%s\n", s.paint(bold, "Exactly once and in order, through a split and a crash."))
	return nil
}
