package reader

import (
	"context"
	"time"
)

// sharedCall lets many goroutines that need a fresh answer make do with few calls.
type sharedCall struct {
	turn  chan struct{} // guards the rest
	began time.Time
	err   error
}

func newSharedCall() sharedCall { return sharedCall{turn: make(chan struct{}, 1)} }

// do returns the outcome of a call that began after since. Calls begin at least gap apart.
func (c *sharedCall) do(ctx context.Context, since time.Time, gap time.Duration, call func() error) error {
	select {
	case c.turn <- struct{}{}:
		defer func() { <-c.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if c.began.After(since) {
		return c.err
	}
	if err := sleepUntil(ctx, c.began.Add(gap)); err != nil {
		return err
	}
	began := time.Now()
	err := call()
	if ctx.Err() != nil {
		return ctx.Err() // this caller's own affair: the next one calls again
	}
	c.began, c.err = began, err
	return err
}

func sleepUntil(ctx context.Context, t time.Time) error {
	if wait := time.Until(t); wait > 0 {
		select {
		case <-time.After(wait):
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}
