package mapping

import (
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
const maxShapeBytes = 1 << 20

// Mapper is scratch space for mapping records of any shard with any plan. It is not safe for concurrent use.
type Mapper struct {
	// OmitPayloads leaves events without their Payload, which saves a third of their memory.
	OmitPayloads bool

	decoder   envelope.Decoder
	scope     expr.Scope
	converter convert.Converter
	batch     batchBuilder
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
func NewMapper() *Mapper { return &Mapper{} }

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
	b := &m.batch
	b.reset()
	var sequence, partitionKey span
	for i := range records {
		r := &records[i]
		m.scope.Record = r
		m.decoder.Reset(plan.options.Format, r.Data)
		opens := true
		for event := m.decoder.Next(); event != nil; event = m.decoder.Next() {
			// A batch goes only when another event follows, because Closes is not known before that.
			if b.size() >= fullBatch {
				if err := m.flush(emit); err != nil {
					return err
				}
			}
			if index == 0 || len(b.events) == 0 {
				sequence = b.keep(r.Sequence)
			}
			if opens || len(b.events) == 0 {
				partitionKey = b.keep(r.PartitionKey)
			}
			b.events = append(b.events, draftEvent{})
			draft := &b.events[len(b.events)-1]
			draft.sequence, draft.arrivalMillis, draft.index, draft.opens = sequence, r.Arrival.UnixMilli(), index, opens
			if draft.partitionKey = partitionKey; !m.OmitPayloads {
				draft.payload, draft.frame = b.keep(event.Source), b.keepFrame(event.Frame)
			}
			m.scope.Reset(event, index)
			m.mapEvent(draft, event)
			index, opens = index+1, false
		}
		if !r.More {
			b.events[len(b.events)-1].closes, index = true, 0
		}
	}
	if len(b.events) == 0 {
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
	return emit(m.batch.finish())
}

// mapEvent gives an event its rows, its reason to be skipped or its error.
func (m *Mapper) mapEvent(draft *draftEvent, event *envelope.Event) {
	b := &m.batch
	arena, rows := len(b.arena), len(b.rows)
	switch {
	case event.Err != nil:
		draft.skip, draft.err = withoutRow(event)
	case m.plan.options.Func != nil:
		draft.err = m.callFunc(event)
	default:
		draft.err = m.followRoutes(event)
	}
	switch {
	case draft.err != nil:
		b.arena, b.rows = b.arena[:arena], b.rows[:rows]
		b.extra += len(draft.err.Message) + errorSize
		b.doubtful = b.doubtful || draft.err.dependsOnSchema()
	case len(b.rows) > rows:
		draft.rows, draft.sortKey = len(b.rows)-rows, b.sortKeyOf(b.rows[rows:])
	case draft.skip == 0:
		draft.skip = SkipRoute
	}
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
	m.batch.release()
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
