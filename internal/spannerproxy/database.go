package spannerproxy

import (
	"context"
	"sync/atomic"

	"golang.org/x/sync/semaphore"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
)

// database orders the writers of one database. Only the holder of its turn may
// have a read-write transaction on the emulator, and it passes the turn on
// only after the emulator has answered. The emulator carries on with a
// cancelled call, so a holder's calls are never cancelled.
type database struct {
	turn    *semaphore.Weighted // first in, first out
	waiting atomic.Int32

	// Guarded by the turn:
	changes uint64 // while it stands still, no read's result can change
	schema  schema // nil until needed
}

func (p *Proxy) database(name string) *database {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.databases[name] == nil {
		p.databases[name] = &database{turn: semaphore.NewWeighted(1)}
	}
	return p.databases[name]
}

func (d *database) takeTurn(ctx context.Context) error {
	d.waiting.Add(1)
	defer d.waiting.Add(-1)
	return status.FromContextError(d.turn.Acquire(ctx, 1)).Err()
}

func (d *database) passTurn() { d.turn.Release(1) }

// forwardInTurn forwards a schema change or partitioned DML, which the emulator
// completes before it replies.
func (p *Proxy) forwardInTurn(ctx context.Context, call Call, req proto.Message) ([]proto.Message, error) {
	db := p.database(call.Database)
	if err := db.takeTurn(ctx); err != nil {
		return nil, err
	}
	defer db.passTurn()
	db.changes++
	db.schema = nil
	return p.forward(context.WithoutCancel(ctx), call.rpc, req)
}
