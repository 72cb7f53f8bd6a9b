// Package mapping turns records into events, and events into typed rows of Spanner's tables. It does no I/O.
//
// [Compile] checks the settings and routes against a schema and gives a [Plan], with which a [Mapper] turns
// records into batches of events. A [Func] can take the place of routes.
package mapping

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/kinespan/kinespan/internal/instant"
	"github.com/kinespan/kinespan/internal/schema"
	"github.com/kinespan/kinespan/settings"
)

// Options say how records become rows.
type Options struct {
	// Record has the routes as text in Mapping. MappingFile only names them in messages.
	settings.Record
	// Table and Mode are those of routes that name none.
	Table string
	Mode  settings.WriteMode
	// Func, if set, takes the place of routes.
	Func Func
}

// Plan is options that have been checked against a schema. It is immutable, and any number of mappers may share it.
type Plan struct {
	options Options
	schema  *schema.Schema
	routes  []*route
	tables  []*schema.Table
	keys    string
}

// ErrNoTable is among the errors of [Compile] if a table that the options name is missing.
var ErrNoTable = errors.New("the database has no table")

// Compile checks options against a schema. Its error lists all that is wrong, with the lines of a mapping.
func Compile(options Options, s *schema.Schema) (*Plan, error) {
	options.Format = cmp.Or(options.Format, settings.JSON)
	options.Mode = cmp.Or(options.Mode, settings.InsertOrUpdate)
	p := &Plan{options: options, schema: s}
	var faults []error
	switch hasMapping := strings.TrimSpace(options.Mapping) != "" || options.MappingFile != ""; {
	case options.Func != nil && hasMapping:
		return nil, errors.New("a function takes the place of a mapping: give one or the other")
	case hasMapping:
		p.routes, faults = parseRoutes(options)
	default:
		p.routes = []*route{{byName: true}}
	}
	fingerprint := sha256.New()
	for _, r := range p.routes {
		if !r.skip {
			faults = append(faults, p.resolve(r, fingerprint))
		}
	}
	if err := errors.Join(faults...); err != nil {
		return nil, err
	}
	p.keys = hex.EncodeToString(fingerprint.Sum(nil)[:8])
	return p, nil
}

// Schema returns the schema that the plan was checked against.
func (p *Plan) Schema() *schema.Schema { return p.schema }

// Tables returns the tables that the options name. A change feed or a function may write others too.
func (p *Plan) Tables() []*schema.Table { return slices.Clone(p.tables) }

// Deletes reports whether events may delete rows of a table, and whether all those deletes leave a version.
func (p *Plan) Deletes(t *schema.Table) (may, versioned bool) {
	versioned = true
	feed := p.options.Format.IsChangeFeed()
	for _, r := range p.routes {
		if !r.skip && (r.table == nil || r.table == t) && (r.mode == settings.Delete || feed && !r.writeDeletes) {
			may, versioned = true, versioned && !r.unversioned && (feed || len(r.version) > 0)
		}
	}
	return may, versioned
}

// Keys returns a short fingerprint of what decides an event's tables and keys. Other columns, skip routes,
// white space and comments do not change it.
func (p *Plan) Keys() string { return p.keys }

// resolve finds a route's table, checks the route against it, and describes its keys.
func (p *Plan) resolve(r *route, keys io.Writer) error {
	r.mode = cmp.Or(r.mode, p.options.Mode)
	name := cmp.Or(r.tableName, p.options.Table)
	switch {
	case name != "":
		if r.table = p.schema.Table(name); r.table == nil {
			return r.fault("%w %s%s", ErrNoTable, name, didYouMean(name, tableNames(p.schema)))
		}
		if !slices.Contains(p.tables, r.table) {
			p.tables = append(p.tables, r.table)
		}
	case p.options.Func != nil || p.options.Format.IsChangeFeed():
	case r.place == "":
		return errors.New("SPANNER_TABLE is required, unless a mapping or a change format names the tables")
	default:
		return r.fault("the route needs a `table`, or SPANNER_TABLE")
	}
	if p.options.Func != nil {
		fmt.Fprintln(keys, "func")
		return nil
	}
	fmt.Fprintln(keys, "when", r.when, r.writeDeletes)
	if r.table == nil {
		fmt.Fprintln(keys, "any table", r.byName, cmp.Or(r.Unit, instant.Units[string(p.options.EpochUnit)]))
		p.describeAnyKeys(r, keys)
		return nil
	}
	b, err := p.bind(r, newTable(r.table))
	if err != nil {
		return err
	}
	b.describeKeys(keys)
	return b.checkComplete()
}

// describeAnyKeys describes the columns of a route that are part of some table's key.
func (p *Plan) describeAnyKeys(r *route, keys io.Writer) {
	var lines []string
	for _, spec := range r.columns {
		if slices.ContainsFunc(p.schema.Tables, func(t *schema.Table) bool { return t.InKey(t.Column(spec.name)) }) {
			lines = append(lines, fmt.Sprintln(strings.ToLower(spec.name), spec.from, spec.Unit, spec.Scale))
		}
	}
	slices.Sort(lines)
	fmt.Fprint(keys, lines)
}
