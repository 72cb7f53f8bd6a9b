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
	"google.golang.org/protobuf/types/known/timestamppb"
)

const (
	// After this many conflicts in a row, the next attempt takes the turn
	// before it reads, so it cannot lose. Spanner too favours old transactions.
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

	// Until it has the turn:
	reads    []pastRead
	snapshot *timestamppb.Timestamp // when the first read was served
	turns    uint64                 // the database's count before that read

	hasTurn bool
	// The emulator's own transaction, if the turn was taken before the commit.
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
	if !t.hasTurn {
		if !isDML(stmt) && t.conflicts.Load() < maxConflicts {
			return t.readSnapshot(ctx, method, stmt)
		}
		if err := t.beginOnBackend(ctx, stmt.GetSession()); err != nil {
			t.end(err)
			return nil, err
		}
	}
	replies, err := t.proxy.forward(context.WithoutCancel(ctx), method, retarget(stmt, t.backendSession, byID(t.backendID)))
	if status.Code(err) == codes.Aborted {
		t.end(err)
	}
	return replies, err
}

// readSnapshot serves all of a transaction's reads as of its first, so that
// even one that is going to abort sees a consistent database.
func (t *transaction) readSnapshot(ctx context.Context, method rpc, stmt statement) ([]proto.Message, error) {
	if t.snapshot == nil {
		t.turns = t.db.turns.Load()
	}
	replies, err := t.proxy.forward(ctx, method, retarget(stmt, stmt.GetSession(), singleRead(t.snapshot)))
	if metadata := metadataOf(replies); metadata != nil {
		t.snapshot = metadata.GetTransaction().GetReadTimestamp()
		metadata.Transaction = nil
		values, _ := valuesOf(replies)
		t.reads = append(t.reads, pastRead{method, stmt, values})
	}
	return replies, err
}

// singleRead selects a single-use read at a time, or a strong one for nil.
func singleRead(at *timestamppb.Timestamp) *spannerpb.TransactionSelector {
	bound := &spannerpb.TransactionOptions_ReadOnly{
		TimestampBound:      &spannerpb.TransactionOptions_ReadOnly_Strong{Strong: true},
		ReturnReadTimestamp: true,
	}
	if at != nil {
		bound.TimestampBound = &spannerpb.TransactionOptions_ReadOnly_ReadTimestamp{ReadTimestamp: at}
	}
	return &spannerpb.TransactionSelector{Selector: &spannerpb.TransactionSelector_SingleUse{
		SingleUse: &spannerpb.TransactionOptions{Mode: &spannerpb.TransactionOptions_ReadOnly_{ReadOnly: bound}},
	}}
}

func readWrite() *spannerpb.TransactionOptions {
	return &spannerpb.TransactionOptions{Mode: &spannerpb.TransactionOptions_ReadWrite_{ReadWrite: &spannerpb.TransactionOptions_ReadWrite{}}}
}

// takeTurn waits for the turn and checks that the reads so far still hold.
// The caller ends the transaction on an error.
func (t *transaction) takeTurn(ctx context.Context) error {
	if t.hasTurn {
		return nil
	}
	if err := t.db.takeTurn(ctx); err != nil {
		return err
	}
	t.hasTurn = true
	if t.turns == t.db.turns.Load() {
		return nil
	}
	for _, read := range t.reads {
		replies, err := t.proxy.forward(ctx, read.rpc, retarget(read.stmt, read.stmt.GetSession(), singleRead(nil)))
		// After an error, the rerun meets it itself.
		if values, _ := valuesOf(replies); err != nil || !sameValues(values, read.values) {
			t.conflicts.Add(1)
			t.proxy.count(t.call, func(s *Stats) { s.Conflicts++ })
			return errConflict
		}
	}
	return nil
}

func (t *transaction) beginOnBackend(ctx context.Context, session string) error {
	if err := t.takeTurn(ctx); err != nil {
		return err
	}
	begun, err := t.proxy.backend.BeginTransaction(context.WithoutCancel(ctx),
		&spannerpb.BeginTransactionRequest{Session: session, Options: readWrite()})
	if err != nil {
		return err
	}
	t.backendSession, t.backendID = session, begun.GetId()
	t.proxy.background.Go(t.abortWhenInTheWay)
	return nil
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
	if t.backendID != nil && t.committed == nil {
		// It fails only if the emulator has dropped the transaction already.
		_, _ = t.proxy.backend.Rollback(context.Background(), &spannerpb.RollbackRequest{Session: t.backendSession, TransactionId: t.backendID})
	}
	t.proxy.count(t.call, func(s *Stats) { s.OpenTransactions-- })
	if t.hasTurn {
		t.hasTurn = false
		t.db.passTurn()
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
