package status

import "time"

const (
	// rateWindow evens out commits, which come in bursts.
	rateWindow = 10 * time.Second
	// forgetAfter is the age at which a reading says nothing of the present rate.
	forgetAfter = 2 * time.Minute
)

// meter works out events a second from the change in the shards' positions.
type meter struct {
	readings []reading // oldest first
	started  time.Time // of the pipeline; a reset changes it, and numbers the events anew
}

type reading struct {
	at     time.Time
	events map[string]int64
}

func (m *meter) add(r *Report) {
	now := reading{r.Time, make(map[string]int64, len(r.Shards))}
	for _, shard := range r.Shards {
		now.events[shard.ID] = shard.Events
	}
	if n := len(m.readings); n > 0 && r.Time.Sub(m.readings[n-1].at) > forgetAfter || !r.Stored.Started.Equal(m.started) {
		m.readings, m.started = nil, r.Stored.Started
	}
	m.readings = append(m.readings, now)
	for len(m.readings) > 2 && r.Time.Sub(m.readings[0].at) > rateWindow {
		m.readings = m.readings[1:]
	}
}

// rates returns each shard's, or nil until there have been two readings.
func (m *meter) rates() map[string]float64 {
	if len(m.readings) < 2 {
		return nil
	}
	first, last := m.readings[0], m.readings[len(m.readings)-1]
	rates := make(map[string]float64, len(last.events))
	for id, events := range last.events {
		rates[id] = float64(max(events-first.events[id], 0)) / max(last.at.Sub(first.at), time.Millisecond).Seconds()
	}
	return rates
}
