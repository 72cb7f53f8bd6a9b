package mapping

import (
	"slices"

	"github.com/kinespan/kinespan/internal/envelope"
	"github.com/kinespan/kinespan/internal/expr"
	"github.com/kinespan/kinespan/internal/jsontree"
	"github.com/kinespan/kinespan/internal/schema"
	"github.com/kinespan/kinespan/internal/version"
	"github.com/kinespan/kinespan/settings"
)

// boundRoute is a route as one mapper follows it.
type boundRoute struct {
	*route
	condition *expr.Evaluator
	parts     []*expr.Evaluator // of the version

	fixed    *binding                  // if the route has a table
	bindings map[string]bindingOrError // by the name that events give their table
	name     []byte                    // scratch
}

type bindingOrError struct {
	*binding
	err *Error
}

func newBoundRoute(r *route) *boundRoute {
	bound := &boundRoute{route: r, bindings: map[string]bindingOrError{}}
	if r.when != nil {
		bound.condition = r.when.Evaluator()
	}
	for _, part := range r.version {
		bound.parts = append(bound.parts, part.from.Evaluator())
	}
	return bound
}

func (r *boundRoute) evaluators() []*expr.Evaluator {
	all := slices.Clone(r.parts)
	if r.condition != nil {
		all = append(all, r.condition)
	}
	for _, b := range r.bindings {
		if b.err == nil {
			for _, c := range b.sourced {
				all = append(all, c.from)
			}
		}
	}
	return all
}

var errNoRoute = &Error{Cause: NoRoute, Message: "no route takes the event; add one for it, or one with `skip: true`"}

// followRoutes adds the rows of every route that takes the event.
func (m *Mapper) followRoutes(event *envelope.Event) *Error {
	taken := false
	for _, r := range m.routes {
		if r.condition != nil {
			holds, err := r.condition.Holds(&m.scope)
			if err != nil {
				return errorf(Expression, "%s: `when` failed: %v", r.place, err)
			}
			if !holds {
				continue
			}
		}
		if taken = true; !r.skip {
			if err := m.follow(r, event); err != nil {
				return err
			}
		}
	}
	if !taken {
		return errNoRoute
	}
	return nil
}

func (m *Mapper) follow(r *boundRoute, event *envelope.Event) (err *Error) {
	b := r.fixed
	if b == nil {
		if b, err = m.bindingFor(r, event.Schema, event.Table); err != nil {
			return err
		}
	}
	if event.Op == envelope.Truncate {
		return truncated(event, b.table.Name)
	}
	mode := r.mode
	if event.Op == envelope.Delete && !r.writeDeletes {
		mode = settings.Delete
	}
	rowVersion, err := m.versionOf(r, event, mode)
	if err != nil {
		return err
	}
	defer clear(b.values)
	if err := m.evaluate(b, mode == settings.Delete); err != nil {
		return err
	}
	if !b.feed {
		if b.saysNull && mode != settings.Delete {
			_, _ = b.fillAbsent(false, m.changes.start()) // only a feed's event can fail here
		}
		return m.addRow(b, mode, rowVersion)
	}
	c := m.changes.start()
	if !r.unversioned && r.parts == nil {
		c.Clocks = event.Clocks
	}
	first := len(m.batch.rows)
	if mode == settings.Delete {
		err = m.addRow(b, mode, rowVersion)
	} else {
		err = m.addChange(b, event, mode, rowVersion, c)
	}
	m.changes.attach(m.batch, first)
	return err
}

// bindingFor returns the route's binding for its own table or, if it has none, for the one named.
func (m *Mapper) bindingFor(r *boundRoute, sourceSchema, name []byte) (*binding, *Error) {
	r.name = append(append(append(r.name[:0], sourceSchema[:min(len(sourceSchema), maxName)]...), 0), name[:min(len(name), maxName)]...)
	found, known := r.bindings[string(r.name)]
	if !known {
		if len(r.bindings) >= maxFields {
			clear(r.bindings)
		}
		found.binding, found.err = m.newBinding(r, string(sourceSchema), string(name))
		r.bindings[string(r.name)] = found
	}
	return found.binding, found.err
}

func (m *Mapper) newBinding(r *boundRoute, sourceSchema, name string) (*binding, *Error) {
	fixed := r.table != nil && m.plan.options.Func == nil
	t := r.table
	if !fixed && name != "" {
		t = matchTable(m.plan.schema, sourceSchema, name)
	}
	if t == nil {
		return nil, unknownTable(m.plan.schema, name)
	}
	if m.tables[t] == nil {
		m.tables[t] = newTable(t)
	}
	b, err := m.plan.bind(r.route, m.tables[t])
	if err != nil {
		return nil, errorf(UnknownField, "%v", err)
	}
	if fixed {
		r.fixed = b
	}
	return b, nil
}

func truncated(event *envelope.Event, table string) *Error {
	return errorf(Unsupported, "the source truncated table %.*q, which no row's mutation can do: delete the rows of %s yourself, then skip this event",
		maxName, event.Table, table)
}

func unknownTable(s *schema.Schema, name string) *Error {
	if name == "" {
		return errorf(UnknownTable, "the event names no table; set SPANNER_TABLE")
	}
	return errorf(UnknownTable, "the database has no table %.*q%s; create it, or give the event a route", maxName, name, didYouMean(name, tableNames(s)))
}

// evaluate fills the binding's values from the scope's data.
func (m *Mapper) evaluate(b *binding, keyOnly bool) *Error {
	if b.fields != nil {
		if err := m.takeByName(b, m.scope.Data, keyOnly); err != nil {
			return err
		}
	}
	for _, c := range b.sourced {
		if keyOnly && !c.inKey {
			continue
		}
		v, err := c.from.Eval(&m.scope)
		if err != nil {
			return errorf(Expression, "%s failed for column %s: %v", c.from, describe(b.table.Table, c.Column), err)
		}
		b.values[c.Column.Position] = v
	}
	return nil
}

// versionOf returns the route's version of the event, else the feed's, or nil.
func (m *Mapper) versionOf(r *boundRoute, event *envelope.Event, mode settings.WriteMode) ([]byte, *Error) {
	if r.unversioned {
		return nil, nil
	}
	if r.parts == nil {
		return event.Version, nil
	}
	m.version = m.version[:0]
	for i, part := range r.parts {
		v, err := part.Eval(&m.scope)
		switch {
		case i == 0 && mode == settings.Delete && event.Op == envelope.Delete && isBlank(v):
			return nil, nil // the delete holds only the key
		case err != nil:
			return nil, errorf(Expression, "the version %s failed: %v", part, err)
		case i == 0 && !v.Present():
			return nil, errorf(MissingValue, "the version %s has no value", part)
		}
		if m.version, err = version.Append(m.version, v, r.version[i].unit); err != nil {
			return nil, errorf(BadValue, "%s cannot be a version: %v", part, err)
		}
	}
	return m.endVersion(event)
}

func (m *Mapper) endVersion(event *envelope.Event) ([]byte, *Error) {
	const maxVersionBytes = 1024
	if m.version = version.End(m.version, event.Op == envelope.Snapshot); len(m.version) > maxVersionBytes {
		m.version = nil
		return nil, errorf(BadValue, "the version is longer than %d bytes", maxVersionBytes)
	}
	return m.version, nil
}

// isBlank reports whether v is absent, or is what Debezium puts in a NOT NULL column that it knows nothing of.
func isBlank(v jsontree.Value) bool {
	text := string(v.Text())
	return !v.Present() || text == "" || text == "0" || text == "1970-01-01" || text == "1970-01-01T00:00:00Z" ||
		text == "1970-01-01T00:00:00.000000Z"
}
