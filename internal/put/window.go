package put

import (
	"time"

	"github.com/kinespan/kinespan/internal/kpl"
)

// The most that is held between reading and Kinesis's receipt. One chunk may come on top.
const (
	windowRecords = 16 << 10
	windowBytes   = 8 << 20
)

// record is one line on its way to the stream.
type record struct {
	data            []byte
	partitionKey    string
	explicitHashKey string
	hash            kpl.HashKey
	at              position
	read            time.Time

	later, laterOfKey *record
	// tried: it has been in a call. doubtful: one of those may have stored it. stored: one did.
	tried, doubtful, stored bool
}

// size is what Kinesis counts towards its limits.
func (r *record) size() int { return len(r.data) + len(r.partitionKey) }

// window holds the records in the input's order, from the first that is not stored yet.
type window struct {
	first, last    *record
	records, bytes int
	// resume follows the last record that has left the window. All before it is stored.
	resume position
}

func (w *window) full() bool { return w.records >= windowRecords || w.bytes >= windowBytes }

func (w *window) push(r *record) {
	if w.first == nil {
		w.first = r
	} else {
		w.last.later = r
	}
	w.last, w.records, w.bytes = r, w.records+1, w.bytes+r.size()
}

func (w *window) advance() {
	for r := w.first; r != nil && r.stored; r = w.first {
		w.resume = position{r.at.file, r.at.line + 1}
		w.first, w.records, w.bytes = r.later, w.records-1, w.bytes-r.size()
		r.later = nil // or one stray pointer to an old record would keep all later ones alive
	}
}

// cut drops the records after the last that has been tried, and returns them.
func (w *window) cut() map[*record]bool {
	var last *record
	for r := w.first; r != nil; r = r.later {
		if r.tried {
			last = r
		}
	}
	rest := &w.first
	if w.last = last; last != nil {
		rest = &last.later
	}
	dropped := map[*record]bool{}
	for r := *rest; r != nil; r = r.later {
		dropped[r], w.records, w.bytes = true, w.records-1, w.bytes-r.size()
	}
	*rest = nil
	return dropped
}

// stop returns the first line that is not known to be stored, and how many from there on may be.
func (w *window) stop() (resume position, repeats int) {
	if w.first == nil {
		return w.resume, 0
	}
	for r := w.first; r != nil; r = r.later {
		if r.stored || r.doubtful {
			repeats++
		}
	}
	return w.first.at, repeats
}
