package proof

import (
	"bytes"
	"fmt"
	"maps"
	"time"

	"cloud.google.com/go/spanner/apiv1/spannerpb"
)

// The promises that commits can break, and the guard against stale workers.
const (
	exactlyOnce     = "exactly once"
	inOrder         = "in order"
	nothingVanishes = "nothing vanishes"
	trueWatermark   = "the watermark is true"
	nothingStale    = "nothing stale"
)

func (l *ledger) broken(promise, format string, args ...any) {
	if l.breach == nil {
		l.breach = fmt.Errorf("BROKEN %q: %s", promise, fmt.Sprintf(format, args...))
	}
}

// audit checks a commit that has landed. Commits must come in the order in which they did.
func (l *ledger) audit(commit *spannerpb.CommitRequest) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.counts["commits"]++
	for _, r := range written(commit, workersTable) {
		l.workers[commit.GetSession()] = r.text("worker_id")
	}

	touched := map[*shardLog]bool{}
	for _, r := range written(commit, eventsTable) {
		if e := l.find(r.number("Id")); e != nil {
			l.write(e, r)
			touched[e.shard] = true
		}
	}
	for _, r := range written(commit, lettersTable) {
		id := int64(-1)
		_, _ = fmt.Fscanf(bytes.NewReader(r.bytes("payload")), `{"id":%d`, &id) // find reports a failure
		if e := l.find(id); e != nil {
			l.setAside(e, r)
			touched[e.shard] = true
		}
	}
	for s := range touched {
		s.rowCommits = append(s.rowCommits, time.Now())
	}

	rows := written(commit, shardsTable)
	for _, r := range rows {
		s := l.shard(r.text("shard_id"))
		l.checkHolder(s, r, commit.GetSession())
		l.checkProgress(s, r)
		maps.Copy(s.row, r)
		delete(touched, s)
	}
	for s := range touched {
		l.broken(exactlyOnce, "events of %s were committed without its checkpoint", s.id)
	}
	if len(rows) > 0 {
		l.followStreamMarks()
	}
}

func (l *ledger) find(id int64) *event {
	if id < 0 || id >= int64(len(l.events)) {
		l.broken(exactlyOnce, "event %d was committed, but never sent", id)
		return nil
	}
	return l.events[id]
}

func (l *ledger) write(e *event, r row) {
	l.settle(e, "events written")
	if e.flaw != sound || r.number("Account") != e.account || r.number("Version") != e.version {
		l.broken(nothingVanishes, "%v was written with other values than it was sent with", e)
	}
	if last := l.latest[e.account]; last != nil && l.precedes(e, last) {
		l.broken(inOrder, "%v was written over %v", e, last)
	}
	l.latest[e.account] = e
}

func (l *ledger) precedes(a, b *event) bool {
	if l.versioned {
		return a.version < b.version || a.version == b.version && a.shard == b.shard && a.id < b.id
	}
	return a.id < b.id
}

func (l *ledger) setAside(e *event, letter row) {
	l.settle(e, "dead letters")
	if e.flaw == sound {
		l.broken(nothingVanishes, "%v is sound, but became a dead letter: %s", e, letter.text("message"))
	}
	if !bytes.Equal(letter.bytes("payload"), e.json()) || letter.text("shard_id") != e.shard.id {
		l.broken(nothingVanishes, "the dead letter of %v does not hold its bytes and its shard", e)
	}
}

// settle checks an event against all that was claimed before its commit. As every event comes here in
// the end, no false mark escapes, not even one that was stored before the event was sent.
func (l *ledger) settle(e *event, fate string) {
	if e.settled {
		l.broken(exactlyOnce, "%v was committed again", e)
		return
	}
	e.settled = true
	e.shard.open--
	l.open--
	l.counts[fate]++
	if parent := e.shard.behind(); parent != nil {
		l.broken(inOrder, "%v was committed while its parent %s had %d events to go", e, parent.id, parent.open)
	}
	if e.arrival.Before(e.shard.row.time("watermark")) || e.arrival.Before(l.watermark) {
		l.broken(trueWatermark, "%v arrived at %v, behind its shard's watermark %v or the stream's, %v",
			e, e.arrival, e.shard.row.time("watermark"), l.watermark)
	}
	if complete := e.shard.row.time("complete_through"); e.arrival.Before(complete) {
		l.broken(trueWatermark, "%v arrived at %v, behind its shard's complete_through %v", e, e.arrival, complete)
	}
	if e.sent.Before(e.shard.row.time("read_through")) || e.sent.Before(l.readThrough) {
		l.broken(trueWatermark, "%v was there at %v, behind its shard's read_through %v or the stream's, %v",
			e, e.sent, e.shard.row.time("read_through"), l.readThrough)
	}
}

// checkHolder tells workers apart by their Spanner sessions, so it does not rest on the epochs that it checks.
func (l *ledger) checkHolder(s *shardLog, r row, session string) {
	if _, changesHands := r["owner"]; !changesHands {
		if session != s.holder {
			l.broken(nothingStale, "worker %q wrote to %s, which it had lost", l.workers[session], s.id)
		}
		return
	}
	if s.holder = ""; r.text("owner") != "" {
		s.holder = session
		l.counts["claims"]++
		if r.number("epoch") <= s.row.number("epoch") {
			l.broken(nothingStale, "%s was claimed under an epoch that it has had", s.id)
		}
	}
}

// checkProgress checks that a shard's new row covers exactly the events that commits have held.
func (l *ledger) checkProgress(s *shardLog, r row) {
	from := s.row.number("events")
	if to := r.number("events"); to < from || to > int64(len(s.events)) {
		l.broken(exactlyOnce, "the position of %s went from %d to %d, of %d events", s.id, from, to, len(s.events))
		return
	}
	covers := r.coverage()
	for i, e := range s.events[from:] {
		switch covered, last := covers(from+int64(i)), l.latest[e.account]; {
		case covered == e.settled:
		case !covered:
			l.broken(exactlyOnce, "%v is committed, but its checkpoint does not cover it", e)
		case l.versioned && last != nil && e.version < last.version:
			l.settle(e, "events overtaken")
		default:
			l.broken(nothingVanishes, "the checkpoint covers %v, which no commit has held", e)
		}
	}
	if r.text("applied") != "" {
		l.counts["checkpoints inside a sorted group"]++
	}
	if r.text("state") == "finished" && s.open > 0 {
		l.broken(nothingVanishes, "%s finished with %d events to go", s.id, s.open)
	}
	if parent := s.behind(); parent != nil && r.text("state") == "ready" {
		l.broken(inOrder, "%s is ready while its parent %s has %d events to go", s.id, parent.id, parent.open)
	}
	for _, mark := range []string{"watermark", "read_through"} {
		if r.time(mark).Before(s.row.time(mark)) {
			l.broken(trueWatermark, "the %s of %s fell from %v to %v", mark, s.id, s.row.time(mark), r.time(mark))
		}
	}
}

func (l *ledger) followStreamMarks() {
	for column, mark := range map[string]*time.Time{"watermark": &l.watermark, "read_through": &l.readThrough} {
		least, found := time.Time{}, false
		for _, s := range l.shards {
			if s.row.text("state") == "ready" && (!found || s.row.time(column).Before(least)) {
				least, found = s.row.time(column), true
			}
		}
		if least.Before(*mark) {
			l.broken(trueWatermark, "the stream's %s fell from %v to %v", column, *mark, least)
		}
		*mark = least
	}
}
