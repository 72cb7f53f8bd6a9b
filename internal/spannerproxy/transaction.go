package spannerproxy

import (
	"context"
	"crypto/rand"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"cloud.google.com/go/spanner/apiv1/spannerpb"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/structpb"
)

const (
	// After this many conflicts in a row, the next attempt keeps the turn from
	// its first read, so it cannot lose. Spanner too favours old transactions.
	maxConflicts = 2
	// forgetAfter is how long after its last call a transaction is kept.
	forgetAfter = 2 * time.Minute
)

var (
	errConflict = Aborted("Transaction was aborted: another one changed what it had read.")
	errEnded    = Aborted("Transaction was aborted: it was idle for too long, or has ended.")
)

// Aborted returns an ABORTED status that, as Spanner's do, tells the client to retry soon.
func Aborted(message string) error {
	s, _ := status.New(codes.Aborted, message).WithDetails(&errdetails.RetryInfo{RetryDelay: durationpb.New(2 * time.Millisecond)})
	return s.Err()
}

// transaction is a client's read-write transaction.
type transaction struct {
	proxy     *Proxy
	db        *database
	id        []byte
	call      Call // the one that began it, less its request
	conflicts atomic.Int32

	mu       sync.Mutex // held for the length of each call
	lastUsed time.Time

	// What it read in turns that it passed on, and the database's count of
	// changes when those reads last held.
	reads   []pastRead
	changes uint64

	// The emulator's own transaction, which is open exactly while this one has the turn.
	backendSession string
	backendID      []byte

	// Once it has ended:
	err       error // what later calls get
	committed *spannerpb.CommitResponse
}

type pastRead struct {
	rpc    rpc
	stmt   statement
	values []*structpb.Value
}

func (p *Proxy) newTransaction(call Call, options *spannerpb.TransactionOptions) *transaction {
	call.Request = nil
	t := &transaction{proxy: p, db: p.database(call.Database), id: []byte(rand.Text()), call: call, lastUsed: time.Now()}
	if previous := p.transaction(options.GetReadWrite().GetMultiplexedSessionPreviousTransactionId()); previous != nil {
		t.conflicts.Store(previous.conflicts.Load())
	}
	p.count(call, func(s *Stats) {
		s.OpenTransactions++
		s.MaxOpenTransactions = max(s.MaxOpenTransactions, s.OpenTransactions)
	})
	p.mu.Lock()
	defer p.mu.Unlock()
	p.transactions[string(t.id)] = t
	return t
}

func (p *Proxy) transaction(id []byte) *transaction {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.transactions[string(id)]
}

// abort ends the read-write transaction with this id, if it is open.
func (p *Proxy) abort(id []byte) {
	if t := p.transaction(id); t != nil {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.end(errEnded)
	}
}

func (t *transaction) run(ctx context.Context, method rpc, stmt statement) ([]proto.Message, error) {
	if err := checkReadWriteStatement(stmt); err != nil {
		return nil, err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	defer func() { t.lastUsed = time.Now() }()
	if t.err != nil {
		return nil, t.err
	}
	hadTurn := t.backendID != nil
	if err := t.takeTurn(ctx, stmt.GetSession()); err != nil {
		t.end(err)
		return nil, err
	}
	replies, err := t.forward(method, stmt)
	switch {
	case status.Code(err) == codes.Aborted:
		t.end(err)
	case hadTurn: // and keeps it
	case isDML(stmt) || t.conflicts.Load() >= maxConflicts:
		t.proxy.background.Go(t.abortWhenInTheWay)
	default:
		if err == nil {
			values, _ := valuesOf(replies)
			t.reads = append(t.reads, pastRead{method, stmt, values})
		}
		t.passTurn()
	}
	return replies, err
}

// forward runs stmt in the emulator's transaction. A strong single-use read
// would need no turn, but it sleeps until the system's clock reaches the
// emulator's, which gains a little with every call.
func (t *transaction) forward(method rpc, stmt statement) ([]proto.Message, error) {
	return t.proxy.forward(context.Background(), method, retarget(stmt, t.backendSession, t.backendID))
}

// takeTurn waits for the turn, unless the transaction has it, and checks that
// the reads so far still hold. The caller ends the transaction on an error.
func (t *transaction) takeTurn(ctx context.Context, session string) error {
	if t.backendID != nil {
		return nil
	}
	if err := t.db.takeTurn(ctx); err != nil {
		return err
	}
	begun, err := t.proxy.backend.BeginTransaction(context.Background(), &spannerpb.BeginTransactionRequest{
		Session: session,
		Options: &spannerpb.TransactionOptions{Mode: &spannerpb.TransactionOptions_ReadWrite_{ReadWrite: &spannerpb.TransactionOptions_ReadWrite{}}},
	})
	if err != nil {
		t.db.passTurn()
		return err
	}
	t.backendSession, t.backendID = session, begun.GetId()

	if t.changes != t.db.changes && slices.ContainsFunc(t.reads, t.isStale) {
		t.conflicts.Add(1)
		t.proxy.count(t.call, func(s *Stats) { s.Conflicts++ })
		return errConflict
	}
	t.changes = t.db.changes
	return nil
}

// isStale repeats a read. It counts an error as a change: the rerun then meets it.
func (t *transaction) isStale(read pastRead) bool {
	replies, err := t.forward(read.rpc, read.stmt)
	values, _ := valuesOf(replies)
	return err != nil || !sameValues(values, read.values)
}

func (t *transaction) passTurn() {
	if t.committed == nil {
		// This fails only if the emulator has dropped the transaction already.
		_, _ = t.proxy.backend.Rollback(context.Background(), &spannerpb.RollbackRequest{Session: t.backendSession, TransactionId: t.backendID})
	}
	t.backendID = nil
	t.db.passTurn()
}

// abortWhenInTheWay watches a transaction that holds the turn between calls.
func (t *transaction) abortWhenInTheWay() {
	for ended := false; !ended; {
		closing := sleep(t.proxy.life, t.proxy.idleTimeout/4) != nil
		t.mu.Lock()
		if closing || t.db.waiting.Load() > 0 && time.Since(t.lastUsed) >= t.proxy.idleTimeout {
			t.end(errEnded)
		}
		ended = t.err != nil
		t.mu.Unlock()
	}
}

// end releases all that an open transaction holds, and makes err the answer to
// later calls. The caller holds mu.
func (t *transaction) end(err error) {
	if t.err != nil {
		return
	}
	t.err, t.reads = err, nil
	t.proxy.count(t.call, func(s *Stats) { s.OpenTransactions-- })
	if t.backendID != nil {
		t.passTurn()
	}
}

func (p *Proxy) forgetOldTransactions() {
	for sleep(p.life, forgetAfter/4) == nil {
		p.mu.Lock()
		all := slices.Collect(maps.Values(p.transactions))
		p.mu.Unlock()
		for _, t := range all {
			if !t.mu.TryLock() { // in use
				continue
			}
			if time.Since(t.lastUsed) > forgetAfter {
				t.end(errEnded)
				p.mu.Lock()
				delete(p.transactions, string(t.id))
				p.mu.Unlock()
			}
			t.mu.Unlock()
		}
	}
}
