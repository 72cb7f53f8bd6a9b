package status

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/googleapis/gax-go/v2"
	"golang.org/x/time/rate"

	"github.com/kinespan/kinespan/internal/cli"
	"github.com/kinespan/kinespan/internal/database"
	"github.com/kinespan/kinespan/settings"
)

// Wait returns nil once every record that arrived before until is committed. Meanwhile it tells log how far
// the pipeline has come. A timeout of 0 is none.
func Wait(ctx context.Context, db *database.DB, s settings.Settings, until time.Time, timeout time.Duration, log io.Writer) error {
	if timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, timeout)
		defer cancel()
	}
	progress, state := rate.Sometimes{Interval: 30 * time.Second}, "Spanner has not answered"
	for pause := 100 * time.Millisecond; ; pause = min(2*pause, time.Second) {
		r, err := readProgress(ctx, db, s)
		if err == nil {
			if !r.CompleteThrough.Before(until) {
				return nil
			}
			state = fmt.Sprintf("complete through %s, with %s running", cli.Time(r.CompleteThrough), cli.Count(r.LiveWorkers(), "worker"))
			progress.Do(func() { fmt.Fprintf(log, "Waiting for %s: %s.\n", cli.Time(until), state) })
			err = gax.Sleep(ctx, pause)
		}
		if errors.Is(ctx.Err(), context.DeadlineExceeded) {
			return fmt.Errorf("gave up on %s after --timeout %v: %s", cli.Time(until), timeout, state)
		}
		if err != nil {
			return err
		}
	}
}
