package proof

import (
	"cmp"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/kinespan/kinespan/internal/spannerproxy"
)

// Two writers share two shards, and rapid chooses each step: which call Spanner takes up next and what
// becomes of it, who claims what, how much is read. Time is synctest's, so backoffs cost nothing.
func TestProtocolHoldsWhenTransactionsInterleave(t *testing.T) {
	stayLocal(t)
	seen := map[string]int{}
	// Goroutines that wake together may run in any order, so rapid cannot always replay a failure to show it.
	var firstBreach error
	t.Cleanup(func() { assert.NoError(t, firstBreach) })
	rapid.Check(t, func(t *rapid.T) {
		rapid.SyncTest(t, func(t *rapid.T) {
			s := newStage(t)
			t.Cleanup(func() { firstBreach = cmp.Or(firstBreach, s.ledger.breach) })
			for step := 0; step < 600 && s.ledger.open > 0; step++ {
				s.step()
				synctest.Wait()
				require.NoError(t, s.ledger.breach)
			}
			s.finish()
			for what, n := range s.ledger.counts {
				seen[what] += n
			}
			seen["conflicts"] += s.gate.conflicts
			seen["cases"]++
		})
	})
	t.Log(seen)
	for _, what := range []string{
		"conflicts", "lanes fenced", "lost replies", "late commits that landed", "late commits that failed",
		"checkpoints inside a sorted group", "claims inside a sorted group", "dead letters", "events overtaken",
	} {
		require.Positive(t, seen[what], "no case had any %s", what)
	}
}

// step does one thing. rapid favours the first of a list, so the plain ones come first.
func (s *stage) step() {
	calls, lanes := s.gate.calls(), s.lanes()
	var moves []func()
	offer := func(weight int, possible bool, move func()) {
		if possible {
			moves = append(moves, slices.Repeat([]func(){move}, weight)...)
		}
	}
	offer(24, len(calls) > 0, func() { s.serve(choose(s.t, "call", calls)) })
	offer(4, true, s.letTimePass)
	offer(4, len(lanes) > 0, func() { choose(s.t, "lane", lanes).read(s.t, rapid.IntRange(1, 20).Draw(s.t, "records")) })
	offer(1, len(s.late) > 0, s.landLate)
	offer(1, len(calls) < 5, func() { s.claim(choose(s.t, "worker", s.workers), choose(s.t, "shard", stageShards)) })
	choose(s.t, "move", moves)()
}

func choose[T any](t *rapid.T, label string, from []T) T {
	return from[rapid.IntRange(0, len(from)-1).Draw(t, label)]
}

// letTimePass outlasts any backoff, so that jitter rarely changes what follows.
func (s *stage) letTimePass() { time.Sleep(2 * time.Second) }

func (s *stage) serve(c *call) {
	switch fate := rapid.IntRange(0, 19).Draw(s.t, "fate"); {
	case fate == 5:
		s.gate.reply(c, spannerproxy.ErrAborted)
	case fate == 6 && len(s.lanes()) > 0: // its calls stay at the gate
		choose(s.t, "crashing lane", s.lanes()).crash()
	case c.commit && fate >= 7 && fate < 11:
		s.late = append(s.late, c)
		s.gate.reply(c, spannerproxy.ErrDeadline)
	case c.commit && fate >= 11 && fate < 15:
		if c.run() == nil {
			s.ledger.count("lost replies")
		}
		s.gate.reply(c, choose(s.t, "error", []error{spannerproxy.ErrReset, spannerproxy.ErrDeadline, spannerproxy.ErrUnavailable}))
	default:
		s.gate.reply(c, c.run())
	}
}

func (s *stage) landLate() {
	c := choose(s.t, "late commit", s.late)
	s.late = slices.DeleteFunc(s.late, func(other *call) bool { return other == c })
	if c.run() == nil {
		s.ledger.count("late commits that landed")
	} else {
		s.ledger.count("late commits that failed")
	}
}

// finish has one worker commit what is left, with no more faults, and compares the table with what was sent.
func (s *stage) finish() {
	s.serveAll()
	for _, shard := range stageShards {
		s.claim(s.workers[0], shard)
		s.serveAll()
	}
	for _, l := range s.lanes() {
		l.read(s.t, len(l.records))
		l.Close()
	}
	s.serveAll()
	for len(s.late) > 0 {
		s.landLate()
	}

	require.NoError(s.t, s.ledger.breach)
	require.NoError(s.t, s.failure)
	require.Empty(s.t, s.lanes(), "lanes that never end")
	for _, shard := range s.ledger.shards {
		require.EqualValues(s.t, len(shard.events), shard.row.number("events"), "the position of %s", shard.id)
	}
	want, stored := s.ledger.table(), s.gate.tables[eventsTable].rows
	require.Len(s.t, stored, len(want))
	for _, r := range stored {
		require.Contains(s.t, want[r.number("Account")], r.number("Id"))
	}
}

// serveAll serves calls until none comes.
func (s *stage) serveAll() {
	for range 10000 {
		if synctest.Wait(); len(s.gate.calls()) == 0 {
			s.letTimePass()
			synctest.Wait()
		}
		calls := s.gate.calls()
		if len(calls) == 0 {
			return
		}
		s.gate.reply(calls[0], calls[0].run())
	}
	s.t.Fatal("the calls do not end")
}
