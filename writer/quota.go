package writer

import (
	"context"

	"github.com/kinespan/kinespan/checkpoint"
	"github.com/kinespan/kinespan/mapping"
)

// quota is the number of records that a bounded run has left, as one transaction sees it. Since it commits
// with the rows, the count is exact across workers and retries. A nil quota admits everything.
type quota struct{ left, read int64 }

func (w *Writer) readQuota(ctx context.Context, tx checkpoint.Txn) (*quota, error) {
	if !w.opts.Counting {
		return nil, nil
	}
	left, err := tx.RecordsLeft(ctx)
	return &quota{left, left}, err
}

// admit counts a user record at its first event, so that the run never ends inside one.
func (q *quota) admit(e mapping.Event) bool {
	if q == nil || !e.Opens {
		return true
	}
	if q.left == 0 {
		return false
	}
	q.left--
	return true
}

func (q *quota) save(tx checkpoint.Txn) error {
	if q == nil || q.left == q.read {
		return nil
	}
	return tx.SetRecordsLeft(q.left)
}
