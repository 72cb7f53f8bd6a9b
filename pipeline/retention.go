package pipeline

import (
	"context"
	"fmt"
	"time"

	"go.uber.org/zap"

	"github.com/kinespan/kinespan/settings"
	"github.com/kinespan/kinespan/writer"
)

// horizonSlack is the lead over the trim horizon at which a first start counts as clear of it.
const horizonSlack = 10 * time.Minute

// DataLossError is how [Run] says that records may have expired unread.
type DataLossError struct {
	Shard string
	// Sequence is that of the last record committed, if any.
	Sequence string
	// From and To bound the arrival times of the records that may be lost.
	From, To time.Time
}

func (e *DataLossError) Error() string {
	return fmt.Sprintf("records of %s that arrived between %s and %s (after sequence number %q) may have expired unread; "+
		"to go on without them, run with KINESIS_ON_DATA_LOSS=continue until the lag is within the retention, or use `kinespan reset`",
		e.Shard, e.From.UTC().Format(time.RFC3339), e.To.UTC().Format(time.RFC3339), e.Sequence)
}

func (s *shard) horizon(now time.Time) time.Time {
	return now.Add(-s.w.stream.ClockAhead() - s.w.stream.Info().Retention)
}

// checkRetention finds out whether the trim horizon has overtaken the shard. Kinesis would not say: it
// just goes on with the oldest record that it has.
func (s *shard) checkRetention(now time.Time) error {
	safe := s.read.ReadThrough
	if !s.read.PastHorizon && safe.Before(s.Pipeline.Started) {
		safe = s.Pipeline.Started // a first start answers only for what has arrived since
	}
	if horizon := s.horizon(now); safe.After(horizon) || s.Pipeline.StreamCreated.After(horizon) {
		s.lossReported = s.lossReported && safe.Before(horizon.Add(horizonSlack)) // once for each time behind
		return nil
	}
	return s.reportLoss(safe, now)
}

// loseAnchor deals with the expiry of a record from which the stored progress counts.
func (s *shard) loseAnchor(ctx context.Context) error {
	if s.PastHorizon {
		if err := s.reportLoss(s.ReadThrough, time.Now()); err != nil {
			return err
		}
	}
	if s.Scattered() {
		s.w.log.Warn("the shard stopped inside a sorted group that has partly expired; the rest of it may be applied again", zap.String("shard", s.ID))
	}
	if err := s.w.store.Unanchor(ctx, s.Shard); err != nil {
		return err
	}
	return writer.ErrRewind
}

func (s *shard) reportLoss(from, now time.Time) error {
	if s.lossReported {
		return nil
	}
	s.lossReported = true
	s.w.metrics.DataLoss.Inc()
	loss := &DataLossError{Shard: s.ID, Sequence: s.lane.Progress().Sequence, From: from, To: s.horizon(now)}
	if loss.To.Before(from) { // the retention has been shorter in the meantime
		loss.To = now
	}
	if s.w.settings.Kinesis.OnDataLoss == settings.FailOnDataLoss {
		return loss
	}
	s.w.log.Error("records may have expired unread; going on, as KINESIS_ON_DATA_LOSS says",
		zap.String("shard", loss.Shard), zap.String("sequence", loss.Sequence), zap.Time("from", loss.From), zap.Time("to", loss.To))
	return nil
}
