package mapping

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/kinespan/kinespan/internal/convert"
	"github.com/kinespan/kinespan/internal/expr"
	"github.com/kinespan/kinespan/internal/instant"
	"github.com/kinespan/kinespan/internal/jsontree"
	"github.com/kinespan/kinespan/internal/schema"
	"github.com/kinespan/kinespan/settings"
)

// binding is a route applied to one table by one mapper. Its slices have an entry for each column.
type binding struct {
	route *route
	table *table
	feed  bool

	columns []boundColumn
	values  []jsontree.Value // of the row being made
	sourced []*boundColumn   // the columns that have an expression

	fields *fieldIndex // nil if no field is taken by name
	extra  *schema.Column
	strict bool // a field with no column is an error

	saysNull, saysKeep bool // what `absent` says for some column
}

type boundColumn struct {
	convert.Target
	from   *expr.Evaluator
	byName bool
	inKey  bool
	absent string
}

func (c *boundColumn) mapped() bool { return c.from != nil || c.byName }

// bind applies a route to a table. It fails if the route names columns that cannot be written.
func (p *Plan) bind(r *route, t *table) (*binding, error) {
	b := &binding{
		route: r, table: t, feed: p.options.Format.IsChangeFeed(),
		columns: make([]boundColumn, len(t.Columns)),
		values:  make([]jsontree.Value, len(t.Columns)),
		strict:  p.options.Func != nil || r.byName && p.options.UnknownFields != settings.IgnoreUnknownFields,
	}
	specs, err := p.specsFor(r, t)
	allFields := r.byName && (p.options.Format != settings.Raw || p.options.Func != nil)
	for i, column := range t.Columns {
		spec, listed := specs[column]
		c := &b.columns[i]
		*c = boundColumn{
			Target: convert.Target{Column: column, Dialect: p.schema.Dialect, Options: p.readingFor(r, spec, column)},
			byName: spec.from == nil && !column.Generated && (listed || allFields),
			inKey:  t.InKey(column),
			absent: cmp.Or(spec.absent, r.absent),
		}
		if spec.from != nil {
			c.from = spec.from.Evaluator()
			b.sourced = append(b.sourced, c)
		}
		if c.byName && b.fields == nil {
			b.fields = &fieldIndex{}
		}
		b.saysNull, b.saysKeep = b.saysNull || c.absent == "null", b.saysKeep || c.absent == "keep"
	}
	if allFields {
		b.fields = &fieldIndex{} // even if no column is left for a field
		err = errors.Join(err, p.bindExtra(b))
	}
	return b, err
}

// specsFor returns a route's columns by the table's. In the formats whose rows say little without meta, a
// column named like one of its fields takes that field.
func (p *Plan) specsFor(r *route, t *table) (map[*schema.Column]columnSpec, error) {
	specs := map[*schema.Column]columnSpec{}
	var faults []error
	for _, spec := range r.columns {
		column, err := checkSpec(spec, t)
		if _, twice := specs[column]; err == nil && twice {
			err = spec.fault("column %s is given twice", column.Name)
		}
		if faults = append(faults, err); err == nil {
			specs[column] = spec
		}
	}
	if format := p.options.Format; r.byName && p.options.Func == nil && (format == settings.Raw || format == settings.CloudWatch) {
		for _, name := range expr.MetaNames(format) {
			from, err := expr.Compile("meta."+name, format)
			faults = append(faults, err)
			for _, column := range t.matchColumns(name) {
				if spec := specs[column]; spec.from == nil && !column.Generated && (column.CommitTimestamp || !from.IsCommitTimestamp()) {
					spec.from = from
					specs[column] = spec
				}
			}
		}
	}
	return specs, errors.Join(faults...)
}

func checkSpec(spec columnSpec, t *table) (*schema.Column, error) {
	found := t.matchColumns(spec.name)
	if len(found) != 1 {
		return nil, spec.fault("table %s has no column %s%s", t.Name, spec.name, didYouMean(spec.name, columnNames(t.Columns)))
	}
	column := found[0]
	var problem string
	switch kind := column.Kind; {
	case column.Generated:
		problem = "is generated, so it cannot be written"
	case kind == schema.Other:
		problem = "has a type that cannot be written"
	case spec.from != nil && spec.from.IsCommitTimestamp() && !column.CommitTimestamp:
		problem = "does not allow commit timestamps"
	case spec.Unit != 0 && kind != schema.Timestamp && kind != schema.Date:
		problem = "is not a timestamp or date, so `unit` means nothing for it"
	case spec.Scaled && !slices.Contains([]schema.Kind{schema.Numeric, schema.Int64, schema.Float32, schema.Float64}, kind):
		problem = "is not a number, so `scale` means nothing for it"
	default:
		return column, nil
	}
	return nil, spec.fault("column %s %s", describe(t.Table, column), problem)
}

// readingFor merges what the column, the route, the format and the settings say, in that order.
func (p *Plan) readingFor(r *route, spec columnSpec, column *schema.Column) convert.Options {
	format := p.options.Format
	if p.options.Func != nil || spec.from != nil && !spec.from.IsPath() {
		format = settings.JSON // the value is no longer in the format's encoding
	}
	var formatUnit instant.Unit
	switch {
	case format == settings.CloudWatch:
		formatUnit = instant.Milliseconds
	case format == settings.Debezium && column.Kind == schema.Date && spec.Unit == 0:
		spec.Unit = instant.Days
	}
	options := spec.Options
	options.Unit = cmp.Or(spec.Unit, r.Unit, formatUnit, instant.Units[string(p.options.EpochUnit)])
	options.Round = spec.Round || r.Round
	options.Base64Twice = spec.Base64Twice || r.Base64Twice
	if options.Binary = cmp.Or(spec.Binary, r.Binary); options.Binary == 0 && format == settings.DMS {
		options.Binary = convert.HexIfMarked
	}
	options.ConnectDecimals = format == settings.Debezium
	form := cmp.Or(spec.jsonForm, r.jsonForm)
	options.JSONText = form == "text" || form == "" && (format == settings.DMS || format == settings.Debezium)
	return options
}

// bindExtra finds the extra column. Of the tables that a feed names by itself, only some need have it.
func (p *Plan) bindExtra(b *binding) error {
	name, t := p.options.ExtraColumn, b.table.Table
	if name == "" || p.options.Func != nil {
		return nil
	}
	switch column := t.Column(name); {
	case column == nil && b.route.table == nil:
	case column == nil:
		return b.route.fault("RECORD_EXTRA_COLUMN: table %s has no column %s%s", t.Name, name, didYouMean(name, columnNames(t.Columns)))
	case column.Kind != schema.JSON || column.Array || column.Generated:
		return b.route.fault("RECORD_EXTRA_COLUMN: column %s is not a JSON column that can be written", describe(t, column))
	case !b.columns[column.Position].byName:
		return b.route.fault("RECORD_EXTRA_COLUMN: column %s is also in the route's columns", describe(t, column))
	default:
		b.extra = column
	}
	return nil
}

// checkComplete fails if every event would fail for want of a column.
func (b *binding) checkComplete() error {
	mapped := func(c *schema.Column) bool { return b.columns[c.Position].mapped() }
	if err := b.table.checkColumns(b.route.mode, mapped, "is not mapped"); err != nil {
		return b.route.fault("%s", err.Message)
	}
	for _, part := range b.table.Key {
		c := &b.columns[part.Column.Position]
		unknown := !c.mapped() || c.from != nil && c.from.IsCommitTimestamp()
		if unknown && (b.route.version != nil || b.feed && !b.route.unversioned) {
			return b.route.fault("%s", b.table.cannotVersion().Message)
		}
	}
	return nil
}

func (b *binding) describeKeys(w io.Writer) {
	fmt.Fprintln(w, "table", strings.ToLower(b.table.Name))
	for _, part := range b.table.Key {
		c := &b.columns[part.Column.Position]
		fmt.Fprintln(w, strings.ToLower(c.Column.Name), c.byName, c.Scale, c.Base64Twice && c.Column.Kind == schema.Bytes)
		if c.from != nil {
			fmt.Fprintln(w, c.from.String())
		}
		if c.Binary == convert.Hex && c.Column.Kind == schema.Bytes {
			fmt.Fprintln(w, "hex")
		}
		if c.Column.Kind == schema.Timestamp || c.Column.Kind == schema.Date {
			fmt.Fprintln(w, c.Unit)
		}
	}
}

// describe names a column as messages do: Orders.Total (NUMERIC).
func describe(t *schema.Table, c *schema.Column) string {
	return fmt.Sprintf("%s.%s (%s)", t.Name, c.Name, c.Declared)
}
