package main

import (
	"strconv"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/kinespan/kinespan/bench/absorber"
	"github.com/kinespan/kinespan/bench/workload"
	"github.com/kinespan/kinespan/checkpoint"
	"github.com/kinespan/kinespan/internal/emulator"
	"github.com/kinespan/kinespan/internal/schema"
	"github.com/kinespan/kinespan/internal/spannerproxy"
)

// target is what a contender takes for Spanner. It has either an absorber or a connection to the emulator.
type target struct {
	addr, database string
	absorber       *absorber.Server
	emulator       *grpc.ClientConn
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
		if t.emulator, err = emulator.Dial(backend.Addr); err == nil {
			r.onClose(func() { _ = t.emulator.Close() })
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
func (r *run) countStored() (int, error) {
	result, err := absorber.Query(r.ctx, r.target.emulator, r.target.database, "SELECT COUNT(*) FROM "+workload.Table)
	if err != nil {
		return 0, err
	}
	return strconv.Atoi(result.GetRows()[0].GetValues()[0].GetStringValue())
}

// readBack enters the emulator's rows in the ledger.
func (r *run) readBack() error {
	result, err := absorber.Query(r.ctx, r.target.emulator, r.target.database, "SELECT * FROM "+workload.Table)
	if err != nil {
		return err
	}
	var all absorber.Write
	for _, field := range result.GetMetadata().GetRowType().GetFields() {
		all.Columns = append(all.Columns, []byte(field.GetName()))
	}
	for _, row := range result.GetRows() {
		encoded, err := proto.Marshal(row)
		if err != nil {
			return err
		}
		all.Rows = append(all.Rows, encoded)
	}
	r.ledger.Commit([]absorber.Write{all})
	return nil
}
