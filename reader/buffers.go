package reader

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"math/bits"
	"slices"
	"sync"

	"github.com/kinespan/kinespan/internal/budget"
)

const (
	// smallReply needs no budget, so that idle shards go on proving that they are caught up while busy ones wait.
	smallReply = 4 << 10
	// maxReply is above the largest that Kinesis sends: 10 MiB in base64, and the keys of 10,000 records.
	maxReply = 32 << 20
)

var errTooLarge = fmt.Errorf("the reply is larger than %d MiB", maxReply>>20)

// buffers lends memory for replies against the budget. It keeps returned buffers for reuse,
// but never holds more, lent and idle together, than the budget has granted at one time.
type buffers struct {
	budget    *budget.Budget
	overdraft chan struct{} // held by the one reply of unknown length that may outgrow its loan

	mu               sync.Mutex
	idle             [][]byte // least recently used first
	lent, kept, peak int
	sizes            map[int]int // how many buffers there are of each
}

func newBuffers(b *budget.Budget) *buffers {
	return &buffers{budget: b, overdraft: make(chan struct{}, 1), sizes: map[int]int{}}
}

// loan is memory that must be given back with release.
type loan struct {
	bytes     []byte
	reserved  []byte // the buffer that the budget paid for, if any
	overdrawn bool
}

// borrow waits for n bytes.
func (b *buffers) borrow(ctx context.Context, n int) (loan, error) {
	if n <= smallReply {
		return loan{bytes: make([]byte, n)}, nil
	}
	if n > maxReply {
		return loan{}, errTooLarge
	}
	size := b.sizeFor(n)
	if err := b.budget.Acquire(ctx, size); err != nil {
		return loan{}, err
	}
	buffer := b.take(size)
	if buffer == nil {
		buffer = make([]byte, size)
	}
	return loan{bytes: buffer[:n], reserved: buffer}, nil
}

// sizeFor returns the size of the largest buffer, idle or lent, that holds n bytes without wasting half of
// itself: under backlog each goes from one reply straight to the next, so the fewer sizes the better. If there is
// none, it rounds n up by at most an eighth.
func (b *buffers) sizeFor(n int) (best int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for size := range b.sizes {
		if n <= size && size < 2*n {
			best = max(best, size)
		}
	}
	step := 1 << (bits.Len(uint(n)) - 4)
	return cmp.Or(best, (n+step-1)/step*step)
}

// take returns an idle buffer of that size, or else makes room for a new one and returns nil.
func (b *buffers) take(size int) []byte {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.lent += size
	b.peak = max(b.peak, b.lent)
	for i, buffer := range slices.Backward(b.idle) {
		if len(buffer) == size {
			b.idle, b.kept = slices.Delete(b.idle, i, i+1), b.kept-size
			return buffer
		}
	}
	dropped := 0
	for ; b.lent+b.kept > b.peak; dropped++ {
		old := len(b.idle[dropped])
		if b.kept, b.sizes[old] = b.kept-old, b.sizes[old]-1; b.sizes[old] == 0 {
			delete(b.sizes, old)
		}
	}
	b.idle = slices.Delete(b.idle, 0, dropped)
	b.sizes[size]++
	return nil
}

func (b *buffers) release(l loan) {
	if l.overdrawn {
		<-b.overdraft
	}
	if size := len(l.reserved); size > 0 {
		b.mu.Lock()
		b.idle, b.lent, b.kept = append(b.idle, l.reserved), b.lent-size, b.kept+size
		b.mu.Unlock()
		b.budget.Release(size)
	}
}

// readAll reads a body of the given length, or of unknown length (-1) for which guess is likely to do.
// The loan must be released even if there is an error.
func (b *buffers) readAll(ctx context.Context, body io.Reader, length int64, guess int) (l loan, err error) {
	if length >= 0 {
		if l, err = b.borrow(ctx, int(min(length, maxReply+1))); err == nil {
			_, err = io.ReadFull(body, l.bytes)
		}
		return l, err
	}
	head, ended, err := fill(make([]byte, 0, smallReply), body)
	if ended || err != nil {
		return loan{bytes: head}, err
	}
	if l, err = b.borrow(ctx, min(max(guess, 16*smallReply), maxReply)); err != nil {
		return l, err
	}
	if l.bytes, ended, err = fill(append(l.bytes[:0], head...), body); ended || err != nil {
		return l, err
	}
	// To wait for more budget while holding some could deadlock. The overdraft's holder waits for none.
	select {
	case b.overdraft <- struct{}{}:
		l.overdrawn = true
	case <-ctx.Done():
		return l, ctx.Err()
	}
	for !ended && err == nil {
		if len(l.bytes) >= maxReply {
			return l, errTooLarge
		}
		l.bytes, ended, err = fill(slices.Grow(l.bytes, min(len(l.bytes), maxReply-len(l.bytes))), body)
	}
	return l, err
}

// fill reads into the spare capacity of buffer, until that or the body ends.
func fill(buffer []byte, body io.Reader) (filled []byte, ended bool, err error) {
	for len(buffer) < cap(buffer) && err == nil {
		var n int
		n, err = body.Read(buffer[len(buffer):cap(buffer)])
		buffer = buffer[:len(buffer)+n]
	}
	if err == io.EOF {
		return buffer, true, nil
	}
	return buffer, false, err
}
