package spannerproxy

import (
	"context"
	"slices"
	"strings"
	"time"

	"cloud.google.com/go/spanner/apiv1/spannerpb"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

var errCommitted = status.Error(codes.FailedPrecondition, "Transaction has already been committed.")

// Commit is a commit that landed.
type Commit struct {
	Database       string
	Timestamp      time.Time
	TransactionTag string
	// Request has the request options and the commit delay. It must not be changed.
	Request *spannerpb.CommitRequest
	// Mutations are all of the request's for OnCommit, and the absorbed ones
	// for Absorb. Changes made by DML are not among them.
	Mutations []*spannerpb.Mutation
	// Cells is what the whole commit counted against the mutation limit.
	Cells int
}

// Writes reports whether the commit has a mutation for table, in any letter case.
func (c Commit) Writes(table string) bool { return writes(c.Mutations, table) }

// OnCommit calls audit for each commit that lands, before its client hears of
// it. A database's commits are reported one at a time, in commit order, and
// hold its turn meanwhile: audit may read the database but must not write to it.
func (p *Proxy) OnCommit(audit func(Commit)) (remove func()) { return p.auditors.add(audit) }

// Absorb keeps mutations for the named tables from the emulator, which is slow.
// The rest of each commit is forwarded, and if it lands, sink gets what was
// kept back before the client is answered. Calls of sink may overlap. A later
// Absorb replaces this one.
func (p *Proxy) Absorb(sink func(Commit), tables ...string) {
	p.absorber.Store(&absorber{sink, tables})
}

type absorber struct {
	sink   func(Commit)
	tables []string
}

func (a *absorber) split(mutations []*spannerpb.Mutation) (forwarded, absorbed []*spannerpb.Mutation) {
	if a == nil {
		return mutations, nil
	}
	for _, m := range mutations {
		if slices.ContainsFunc(a.tables, func(table string) bool { return strings.EqualFold(table, TableOf(m)) }) {
			absorbed = append(absorbed, m)
		} else {
			forwarded = append(forwarded, m)
		}
	}
	return forwarded, absorbed
}

// commit takes no context: as in Spanner, a commit that has arrived goes ahead
// whatever becomes of its client.
func (p *Proxy) commit(call Call, req *spannerpb.CommitRequest) (*spannerpb.CommitResponse, error) {
	t := p.transaction(req.GetTransactionId())
	if options := req.GetSingleUseTransaction(); options != nil {
		t = p.newTransaction(call, options)
	} else if t == nil {
		return nil, errEnded
	}
	var absorb *absorber
	if call.observed {
		absorb = p.absorber.Load()
	}
	forwarded, absorbed := absorb.split(req.GetMutations())

	t.mu.Lock()
	defer t.mu.Unlock()
	t.lastUsed = time.Now()
	if t.committed != nil { // the client is resending after a lost reply
		return t.committed, nil
	}
	if t.err != nil {
		return nil, t.err
	}
	landed, err := t.land(call, req, forwarded)
	if err != nil {
		t.end(err)
		return nil, err
	}
	if call.observed {
		p.count(call, func(s *Stats) { s.Commits++ })
		for _, audit := range p.auditors.all() {
			(*audit)(landed)
		}
	}
	t.end(errCommitted)
	if len(absorbed) > 0 {
		landed.Mutations = absorbed
		absorb.sink(landed)
	}
	return t.committed, nil
}

// land checks req and commits the forwarded part of its mutations.
func (t *transaction) land(call Call, req *spannerpb.CommitRequest, forwarded []*spannerpb.Mutation) (Commit, error) {
	p := t.proxy
	if err := t.takeTurn(p.life, req.GetSession()); err != nil {
		return Commit{}, err
	}
	var err error
	if t.db.schema == nil && len(req.GetMutations()) > 0 {
		if t.db.schema, err = p.loadSchema(p.life, req.GetSession()); err != nil {
			return Commit{}, err
		}
	}
	cells, err := p.checkCommit(t.db.schema, req)
	if err != nil {
		return Commit{}, err
	}

	t.db.changes++
	t.committed, err = p.backend.Commit(context.Background(), &spannerpb.CommitRequest{
		Session:     t.backendSession,
		Transaction: &spannerpb.CommitRequest_TransactionId{TransactionId: t.backendID},
		Mutations:   forwarded,
	})
	if err != nil {
		return Commit{}, err
	}
	return Commit{
		Database:       call.Database,
		Timestamp:      t.committed.GetCommitTimestamp().AsTime(),
		TransactionTag: call.TransactionTag,
		Request:        req,
		Mutations:      req.GetMutations(),
		Cells:          cells,
	}, nil
}
