package infer

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kinespan/kinespan/internal/cli"
	"github.com/kinespan/kinespan/internal/envelope"
	"github.com/kinespan/kinespan/internal/jsontree"
	"github.com/kinespan/kinespan/internal/suggest"
)

// sourceKey returns the key that a DynamoDB change states. The other feeds state none.
func sourceKey(e *envelope.Event) (names []string) {
	var parser jsontree.Parser
	change, _ := parser.Parse(e.Source) // nil has no fields
	for part := range change.Get("dynamodb").Get("Keys").Children() {
		names = append(names, string(part.Name()))
	}
	return names
}

// key returns the columns of the primary key, if there are any fit for it, and why those.
func (t *table) key(o Options) (key []*column, why string, err error) {
	names, why := o.Key, ""
	if len(names) == 0 {
		names, why = t.sourceKey, "The key is the source table's; put its partition key first."
	}
	for _, name := range names {
		c := t.byName[suggest.Fold(strings.TrimSpace(name))]
		switch {
		case c == nil:
			return nil, "", fmt.Errorf("no event of %s has the key's field %q", cli.Printable(t.name), name)
		case c.whole == document || slices.Contains(key, c):
			return nil, "", fmt.Errorf("field %q cannot be in the key: it is named twice, or holds arrays, objects or mixed types", name)
		}
		key = append(key, c)
	}
	if key != nil {
		return key, why, nil
	}

	fit := slices.DeleteFunc(slices.Clone(t.columns), func(c *column) bool {
		return c.values == nil || c.present < t.events || c.whole != integer && c.whole != text
	})
	own := []string{"id", strings.TrimSuffix(suggest.Fold(t.name), "s") + "id", "eventid", "uuid"}
	unique := func(c *column) bool { return len(c.values) == t.events }
	for _, name := range own {
		if c := t.byName[name]; slices.Contains(fit, c) && (unique(c) || o.Format.IsChangeFeed()) {
			return []*column{c}, "The key is a guess, from its name: events with the same key fill the same row. --key chooses another.", nil
		}
	}
	if !o.Format.IsChangeFeed() { // any other id may be unique by chance, and as the key would lose events
		return nil, "No field is plainly each event's own id, so each gets a row of its own. --key chooses a key.", nil
	}
	if len(fit) == 0 {
		fit = slices.DeleteFunc(slices.Clone(t.columns), func(c *column) bool { return c.present < t.events || c.whole == document })
	}
	if len(fit) == 0 {
		return nil, "", fmt.Errorf("no field of %s looks like its key; name it with --key", cli.Printable(t.name))
	}
	return fit[:1], "The key is a GUESS, since the feed does not state it: it must be the source table's. --key chooses another.", nil
}
