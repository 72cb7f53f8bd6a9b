package fakekinesis

import (
	"time"

	"golang.org/x/time/rate"
)

const (
	mib = 1 << 20

	readBytesPerSecond  = 2 * mib
	writeBytesPerSecond = mib
)

func perSecond(n int) *rate.Limiter { return rate.NewLimiter(rate.Limit(n), n) }

// overQuota takes one call from a read quota, or reports that none is left.
func (s *Server) overQuota(quota *rate.Limiter) bool {
	return !s.opts.NoReadQuotas && !quota.AllowN(s.Now(), 1)
}

// byteQuota lets a transfer of any size through and then refuses others until
// it is paid for.
type byteQuota struct {
	perSecond int
	paidAt    time.Time
}

func (q *byteQuota) inDebt(now time.Time) bool { return now.Before(q.paidAt) }

// spend charges n bytes. Small transfers draw on up to a second of unused
// quota; one larger than a second's worth is paid for in full.
func (q *byteQuota) spend(now time.Time, n int) {
	from := now
	if n <= q.perSecond {
		from = now.Add(-time.Second)
	}
	if q.paidAt.After(from) {
		from = q.paidAt
	}
	q.paidAt = from.Add(time.Duration(n) * time.Second / time.Duration(q.perSecond))
}
