package spannerproxy

import (
	"maps"
	"sync"
)

// Stats counts what clients did since the start or [Proxy.ResetStats].
type Stats struct {
	// Calls counts calls by [Call.Method], failed ones included.
	Calls map[string]int
	// RowsRead counts the rows that reads and queries returned.
	RowsRead int
	// Commits counts the commits that landed, and Conflicts the transactions
	// aborted because what they had read was changed.
	Commits, Conflicts int
	// OpenTransactions is the number of read-write transactions open now, and
	// MaxOpenTransactions the greatest at once. One that its client abandons
	// without a rollback may stay open for two minutes.
	OpenTransactions, MaxOpenTransactions int
	// ReadOnlyTransactions counts the multi-use read-only transactions begun.
	// Clients do not tell when those end.
	ReadOnlyTransactions int
}

type counters struct {
	mu    sync.Mutex
	stats Stats
}

// Stats returns a copy of the counts.
func (p *Proxy) Stats() Stats {
	p.counters.mu.Lock()
	defer p.counters.mu.Unlock()
	stats := p.counters.stats
	stats.Calls = maps.Clone(stats.Calls)
	return stats
}

// ResetStats starts the counts afresh.
func (p *Proxy) ResetStats() {
	p.counters.mu.Lock()
	defer p.counters.mu.Unlock()
	open := p.counters.stats.OpenTransactions
	p.counters.stats = Stats{Calls: map[string]int{}, OpenTransactions: open, MaxOpenTransactions: open}
}

func (p *Proxy) count(call Call, update func(*Stats)) {
	if call.observed {
		p.counters.mu.Lock()
		defer p.counters.mu.Unlock()
		update(&p.counters.stats)
	}
}
