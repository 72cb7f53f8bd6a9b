package mapping

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/kinespan/kinespan/internal/convert"
	"github.com/kinespan/kinespan/internal/envelope"
	"github.com/kinespan/kinespan/internal/jsontree"
	"github.com/kinespan/kinespan/settings"
)

// addRow adds the binding's values to the batch as a row.
func (m *Mapper) addRow(b *binding, mode settings.WriteMode, version []byte) *Error {
	s, batch := m.shapeOf(b, mode), m.batch
	if s.err != nil {
		return s.err
	}
	if s.batch != m.batches {
		s.batch, s.listed, batch.extra = m.batches, batch.shapes.add(&s.Shape), batch.extra+s.size
	}
	arena, start, starts := batch.arena, len(batch.arena), b.table.cells
	for _, at := range s.positions {
		var err error
		position := int(at)
		starts[position] = len(arena)
		if arena, err = m.converter.Append(arena, &b.columns[position].Target, b.values[position]); err != nil {
			return b.badValue(position, err)
		}
		if len(arena) > maxEventBytes {
			return b.badValue(position, errors.New("it makes the event's rows larger than 256 MiB"))
		}
	}
	batch.arena = arena
	row := packedRow{shape: s.listed, values: arena.since(start)}
	var sortKey span
	if s.hasKey {
		var err *Error
		if row.key, sortKey, err = m.addKey(b); err != nil {
			return err
		}
	}
	if len(version) > 0 {
		if row.key == (span{}) {
			return b.table.cannotVersion()
		}
		row.version = batch.arena.add(version)
	}
	batch.rows, m.sortKeys = append(batch.rows, row), append(m.sortKeys, sortKey)
	return nil
}

func (m *Mapper) shapeOf(b *binding, mode settings.WriteMode) *shape {
	s, made := b.table.shapeOf(mode, b.values)
	if made {
		m.shapeBytes += s.size
	}
	return s
}

// addKey makes a row's key from its cells. The sort key is the table's prefix and the start of that key.
func (m *Mapper) addKey(b *binding) (key, sortKey span, err *Error) {
	t, batch := b.table, m.batch
	keys, total := batch.keys, 0
	keys = append(keys, t.prefix[:]...)
	start := len(keys)
	sortKey = keys.since(len(batch.keys))
	for i, part := range t.Key {
		position := part.Column.Position
		if b.values[position].Kind() == jsontree.CommitTime {
			return span{}, span{}, nil
		}
		var size int
		keys, size = m.converter.AppendKey(keys, part, batch.arena[t.cells[position]:])
		if total += size; total > convert.MaxKeyBytes {
			return span{}, span{}, b.badValue(position, errors.New("it makes the key larger than 8 KiB"))
		}
		if i < t.rootParts {
			sortKey.end = uint32(len(keys))
		}
	}
	if batch.keys = keys; !t.sortable {
		sortKey = span{}
	}
	return keys.since(start), sortKey, nil
}

func (b *binding) badValue(position int, reason error) *Error {
	c := &b.columns[position]
	source := fmt.Sprintf("field %.*q", maxName, b.values[position].Name())
	if c.from != nil {
		source = c.from.String()
	} else if c.Column == b.extra {
		source = "the object of the fields with no column"
	}
	if errors.Is(reason, convert.ErrNull) {
		return errorf(MissingValue, "%s is null, and column %s is NOT NULL", source, describe(b.table.Table, c.Column))
	}
	return errorf(BadValue, "%s does not fit column %s: %v", source, describe(b.table.Table, c.Column), reason)
}

// addChange adds the row of a feed's insert, update or snapshot, after a delete if the row's key has changed.
func (m *Mapper) addChange(b *binding, event *envelope.Event, mode settings.WriteMode, version []byte, c *change) *Error {
	c.omitsNulls, c.omitsLOBs, c.updates = event.AbsentIsNull || event.OmitsLOBs, event.OmitsLOBs, event.Op == envelope.Update
	unsent, err := b.fillAbsent(event.AbsentIsNull, c)
	if err != nil {
		return err
	}
	partial := event.Op == envelope.Update && (unsent != nil || !event.AbsentIsNull || b.saysKeep)
	if partial && mode == settings.InsertOrUpdate && m.shapeOf(b, mode).err != nil {
		mode = settings.Update // which alone may leave out a NOT NULL column
	}
	if err := m.addRow(b, mode, version); err != nil {
		return err
	}
	moved := false
	if event.Before != nil && !b.route.writeDeletes {
		if moved, err = m.deleteOldRow(b, event, version); err != nil {
			return err
		}
	}
	if unsent != nil && !b.route.writeDeletes && (moved || event.Op != envelope.Update || mode == settings.Replace) {
		return errorf(Unsupported, "the feed did not send column %s, and this row has no stored value to keep; set REPLICA IDENTITY FULL at the source",
			describe(b.table.Table, unsent))
	}
	return nil
}

// deleteOldRow puts a delete before the row just added, if the before image has another key. Parts of the
// key that the image lacks have not changed.
func (m *Mapper) deleteOldRow(b *binding, event *envelope.Event, version []byte) (moved bool, err *Error) {
	m.newKey = m.newKey[:0]
	for _, part := range b.table.Key {
		m.newKey = append(m.newKey, b.values[part.Column.Position])
	}
	clear(b.values)
	if b.fields != nil {
		if err := m.takeByName(b, event.Before, true); err != nil {
			return false, err
		}
	}
	m.scope.Data = event.Before
	for i, part := range b.table.Key {
		old := &b.values[part.Column.Position]
		if from := b.columns[part.Column.Position].from; from != nil {
			*old, _ = from.Eval(&m.scope) // it fails on what the image lacks
		}
		if !old.Present() || old.Kind() == jsontree.Unavailable {
			*old = m.newKey[i]
		}
		moved = moved || !bytes.Equal(old.Text(), m.newKey[i].Text())
	}
	if m.scope.Data = event.Value; !moved {
		return false, nil
	}
	if err := m.addRow(b, settings.Delete, version); err != nil {
		return false, err
	}
	batch := m.batch
	pair := batch.rows[len(batch.rows)-2:]
	if bytes.Equal(batch.keys.at(pair[0].key), batch.keys.at(pair[1].key)) { // spelt in two ways
		batch.rows = batch.rows[:len(batch.rows)-1]
		return false, nil
	}
	pair[0], pair[1] = pair[1], pair[0]
	return true, nil
}
