package main

import (
	"cloud.google.com/go/spanner"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/kinespan/kinespan/bench/absorber"
	"github.com/kinespan/kinespan/bench/workload"
	"github.com/kinespan/kinespan/checkpoint"
	"github.com/kinespan/kinespan/internal/emulator"
	"github.com/kinespan/kinespan/internal/schema"
	"github.com/kinespan/kinespan/internal/spannerproxy"
)

// target is what a contender takes for Spanner. It has either an absorber or a client.
type target struct {
	addr, database string
	absorber       *absorber.Server
	client         *spanner.Client
}

func (r *run) startTarget() error {
	backend, err := emulator.Start(r.ctx) // a new one, because it slows with use
	if err != nil {
		return err
	}
	r.onClose(backend.Close)
	t := &r.target
	ddl := append(r.work.DDL(), checkpoint.DDL(schema.GoogleSQL)...)
	if t.database, err = emulator.CreateDatabase(r.ctx, backend.Addr, emulator.GoogleSQL, ddl...); err != nil {
		return err
	}

	if r.emulator {
		proxy, err := spannerproxy.Start(backend.Addr, spannerproxy.Options{})
		if err != nil {
			return err
		}
		r.onClose(proxy.Close)
		t.addr = proxy.Addr()
		if t.client, err = emulator.NewClient(r.ctx, proxy.PlainAddr(), t.database); err == nil {
			r.onClose(t.client.Close)
		}
		return err
	}

	t.absorber, err = absorber.Start(r.ctx, absorber.Options{
		Emulator: backend.Addr, Database: t.database, Table: workload.Table, Sink: r.ledger.Commit, Latency: r.latency,
	})
	if err == nil {
		r.onClose(t.absorber.Close)
		t.addr = t.absorber.Addr()
	}
	return err
}

// countStored returns the number of rows in the emulator.
func (r *run) countStored() (n int64, err error) {
	err = r.target.client.Single().Query(r.ctx, spanner.NewStatement("SELECT COUNT(*) FROM "+workload.Table)).
		Do(func(row *spanner.Row) error { return row.Columns(&n) })
	return n, err
}

// readBack enters the emulator's rows in the ledger.
func (r *run) readBack() error {
	var all absorber.Write
	for _, c := range r.work.ColumnList() {
		all.Columns = append(all.Columns, []byte(c.Name))
	}
	err := r.target.client.Single().Query(r.ctx, spanner.NewStatement("SELECT * FROM "+workload.Table)).Do(func(row *spanner.Row) error {
		list := new(structpb.ListValue)
		for i := range row.Size() {
			list.Values = append(list.Values, row.ColumnValue(i))
		}
		encoded, err := proto.Marshal(list)
		all.Rows = append(all.Rows, encoded)
		return err
	})
	r.ledger.Commit([]absorber.Write{all})
	return err
}
