package mapping

import (
	"bytes"
	"errors"
	"slices"
	"time"

	"github.com/kinespan/kinespan/internal/convert"
	"github.com/kinespan/kinespan/internal/envelope"
	"github.com/kinespan/kinespan/internal/expr"
	"github.com/kinespan/kinespan/internal/jsontree"
	"github.com/kinespan/kinespan/internal/record"
	"github.com/kinespan/kinespan/internal/schema"
)

// maxShapeBytes bounds the shapes that a mapper remembers from one batch to the next.
const maxShapeBytes = 512 << 10

// Mapper is scratch space for mapping records of any shard with any plan. It is not safe for concurrent use.
type Mapper struct {
	// OmitPayloads leaves events without their Payload and PartitionKey, which saves a third of their memory.
	OmitPayloads bool

	decoder   envelope.Decoder
	scope     expr.Scope
	converter convert.Converter
	batch     *Batch // that is being filled
	batches   int    // its number, from 1
	sortKeys  []span // of the rows of the event being mapped
	changes   changes
	extras    []jsontree.Value // the fields of the row being made that have no column
	newKey    []jsontree.Value // the key of an updated row, while its old one is worked out
	version   []byte

	// All that follows is learnt under one plan.
	plan       *Plan
	routes     []*boundRoute
	tables     map[*schema.Table]*table
	shapeBytes int
	sureUntil  time.Time // the arrival up to which known fields with no column raise no doubt
}

// NewMapper returns a mapper.
func NewMapper() *Mapper { return &Mapper{batch: new(Batch)} }

// Map turns whole Kinesis records of one shard into events, and hands them to emit in batches of up to about
// half a MiB. A batch may end inside a record. Every user record gives at least one event, and how events are
// numbered depends on the bytes and the format alone. The error is emit's.
func (m *Mapper) Map(plan *Plan, shard string, records []record.Record, emit func(*Batch) error) error {
	return m.mapFrom(plan, shard, records, 0, emit)
}

// Replay is Map for a record whose data is the Payload of an event that had the given Index.
func (m *Mapper) Replay(plan *Plan, shard string, r record.Record, index int32, emit func(*Batch) error) error {
	r.More = false
	return m.mapFrom(plan, shard, []record.Record{r}, index, emit)
}

func (m *Mapper) mapFrom(plan *Plan, shard string, records []record.Record, index int32, emit func(*Batch) error) error {
	m.use(plan)
	defer m.release()
	m.scope.Shard = append(m.scope.Shard[:0], shard...)
	m.batch.reset()
	m.batches++
	var sequence, partitionKey span
	for i := range records {
		r := &records[i]
		m.scope.Record = r
		m.decoder.Reset(plan.options.Format, r.Data)
		opens := true
		for event := m.decoder.Next(); event != nil; event = m.decoder.Next() {
			// A batch goes only when another event follows, because Closes is not known before that.
			if m.batch.used() >= fullBatch {
				if err := m.flush(emit); err != nil {
					return err
				}
			}
			b := m.batch
			if index == 0 || b.Len() == 0 {
				sequence = b.arena.add(r.Sequence)
			}
			b.events = append(b.events, Header{})
			e := b.Event(b.Len() - 1)
			e.sequence, e.ArrivalMillis, e.Index, e.Opens = sequence, r.Arrival.UnixMilli(), index, opens
			if !m.OmitPayloads {
				if opens || b.Len() == 1 {
					partitionKey = b.arena.add(r.PartitionKey)
				}
				e.partitionKey, e.payload, e.frame = partitionKey, b.arena.add(event.Source), b.keepFrame(event.Frame)
			}
			m.scope.Reset(event, index)
			m.mapEvent(e, event)
			index, opens = index+1, false
		}
		if !r.More {
			m.batch.events[m.batch.Len()-1].Closes, index = true, 0
		}
	}
	if m.batch.Len() == 0 {
		return nil
	}
	return m.flush(emit)
}

func (m *Mapper) flush(emit func(*Batch) error) error {
	if m.shapeBytes > maxShapeBytes {
		for _, t := range m.tables {
			t.shapes, t.last = map[string]*shape{}, nil
		}
		m.shapeBytes = 0
	}
	done, next := m.batch.detach()
	m.batch, m.batches = next, m.batches+1
	return emit(done)
}

// mapEvent gives an event its rows, its reason to be skipped or its error.
func (m *Mapper) mapEvent(e Event, event *envelope.Event) {
	b := m.batch
	arena, keys, rows := len(b.arena), len(b.keys), len(b.rows)
	m.sortKeys = m.sortKeys[:0]
	var err *Error
	switch {
	case event.Err != nil:
		e.Skip, err = withoutRow(event)
	case m.plan.options.Func != nil:
		err = m.callFunc(event)
	default:
		err = m.followRoutes(event)
	}
	switch {
	case err != nil:
		b.arena, b.keys, b.rows = b.arena[:arena], b.keys[:keys], b.rows[:rows]
		b.Doubtful = b.Doubtful || err.dependsOnSchema()
		e.Fail(err)
	case len(b.rows) > rows:
		e.rows, e.sortKey = span{uint32(rows), uint32(len(b.rows))}, m.sharedSortKey()
	case e.Skip == 0:
		e.Skip = SkipRoute
	}
}

// sharedSortKey returns the sort key that all the event's rows have, if they do.
func (m *Mapper) sharedSortKey() span {
	for _, other := range m.sortKeys[1:] {
		if !bytes.Equal(m.batch.keys.at(other), m.batch.keys.at(m.sortKeys[0])) {
			return span{}
		}
	}
	return m.sortKeys[0]
}

func withoutRow(event *envelope.Event) (Skip, *Error) {
	switch {
	case errors.Is(event.Err, envelope.ErrEmpty):
		return SkipEmpty, nil
	case errors.Is(event.Err, envelope.ErrControl):
		return SkipControl, nil
	default:
		return 0, &Error{Cause: Undecodable, Message: event.Err.Error()}
	}
}

// use forgets what was learnt under another plan.
func (m *Mapper) use(plan *Plan) {
	if m.plan == plan {
		return
	}
	m.plan, m.routes, m.tables, m.shapeBytes = plan, nil, map[*schema.Table]*table{}, 0
	for _, r := range plan.routes {
		m.routes = append(m.routes, newBoundRoute(r))
	}
}

// release lets go of the records, and of the memory that an outsized one took.
func (m *Mapper) release() {
	m.decoder.Release()
	m.scope.Release()
	m.converter.Release()
	if cap(m.extras) > maxFields {
		m.extras = nil
	}
	clear(m.extras[:cap(m.extras)])
	clear(m.newKey[:cap(m.newKey)])
}

// UnseenPaths returns the plain paths of a plan's mapping that led nowhere in all the events that they were
// tried on, since the mapper was last used with another plan. They are probably misspelt.
func (m *Mapper) UnseenPaths(plan *Plan) (paths []string) {
	m.use(plan)
	found := map[string]bool{}
	for _, r := range m.routes {
		for _, e := range r.evaluators() {
			if e.Tried {
				found[e.String()] = found[e.String()] || e.Found
			}
		}
	}
	for path, seen := range found {
		if !seen {
			paths = append(paths, path)
		}
	}
	slices.Sort(paths)
	return paths
}
