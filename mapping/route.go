package mapping

import (
	"fmt"

	"github.com/kinespan/kinespan/internal/convert"
	"github.com/kinespan/kinespan/internal/expr"
	"github.com/kinespan/kinespan/internal/instant"
	"github.com/kinespan/kinespan/internal/schema"
	"github.com/kinespan/kinespan/settings"
)

// route is one entry of a mapping, or the one that stands in for a missing mapping.
type route struct {
	place
	when *expr.Expr // nil always holds
	skip bool

	tableName    string
	table        *schema.Table // nil if each event names its own
	mode         settings.WriteMode
	writeDeletes bool // a feed's deletes are rows like any other

	columns []columnSpec
	byName  bool
	reading // for all its columns

	version     []versionPart
	unversioned bool
}

// columnSpec is an entry of a route's columns.
type columnSpec struct {
	place
	name string
	from *expr.Expr // nil for the field of that name
	reading
}

type versionPart struct {
	from *expr.Expr
	unit instant.Unit
}

// reading says how to read values. Its zero fields leave that to the route, then to the settings and format.
type reading struct {
	convert.Options
	jsonForm string // "text" or "value"
	absent   string // "null" or "keep"
}

// place is a line of a mapping, as a message names it. It is empty where there is no mapping.
type place string

func (p place) fault(format string, args ...any) error {
	if p == "" {
		return fmt.Errorf(format, args...)
	}
	return fmt.Errorf("%s: %w", p, fmt.Errorf(format, args...))
}
