package mapping

import (
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/kinespan/kinespan/internal/schema"
	"github.com/kinespan/kinespan/internal/suggest"
)

// match returns the items that name names best: exactly, else but for case, else but for _ and - too.
func match[T any](items []T, name string, nameOf func(T) string) (found []T) {
	folded := suggest.Fold(name)
	for _, same := range []func(string) bool{
		func(other string) bool { return other == name },
		func(other string) bool { return strings.EqualFold(other, name) },
		func(other string) bool { return suggest.Fold(other) == folded },
	} {
		for _, item := range items {
			if same(nameOf(item)) {
				found = append(found, item)
			}
		}
		if found != nil {
			break
		}
	}
	return found
}

func (t *table) matchColumns(name string) []*schema.Column {
	return match(t.folded[suggest.Fold(name)], name, func(c *schema.Column) string { return c.Name })
}

// matchTable returns the table for a source's table: the one in a schema of the same name, if there is one.
// The dot that DynamoDB allows in a name counts as _ too.
func matchTable(s *schema.Schema, sourceSchema, name string) *schema.Table {
	for _, candidate := range []string{sourceSchema + "." + name, name, strings.ReplaceAll(name, ".", "_")} {
		if found := match(s.Tables, candidate, func(t *schema.Table) string { return t.Name }); len(found) == 1 && !isStateTable(found[0]) {
			return found[0]
		}
	}
	return nil
}

// isStateTable reports whether t is one of the daemon's own, which no event may name.
func isStateTable(t *schema.Table) bool {
	return strings.HasPrefix(strings.ToLower(t.Name), "kinespan_")
}

func tableNames(s *schema.Schema) (names []string) {
	for _, t := range s.Tables {
		if !isStateTable(t) {
			names = append(names, t.Name)
		}
	}
	return names
}

func columnNames(columns []*schema.Column) []string {
	names := make([]string, len(columns))
	for i, c := range columns {
		names[i] = c.Name
	}
	return names
}

// maxName is more than the length of any name in Spanner, and as much of a name as a message shows.
const maxName = 300

// didYouMean returns " (did you mean X?)" if one of the names is close to the wrong one.
func didYouMean(wrong string, names []string) string {
	if len(wrong) > maxName {
		return ""
	}
	best, bound := "", 2+len(wrong)/5
	for _, name := range names {
		_, unqualified, _ := strings.Cut(name, ".")
		if d := levenshtein.ComputeDistance(suggest.Fold(wrong), suggest.Fold(name)); d <= bound && d < len(wrong) {
			best, bound = name, d-1
		} else if best == "" && suggest.Fold(unqualified) == suggest.Fold(wrong) {
			best = name
		}
	}
	if best == "" {
		return ""
	}
	return " (did you mean " + best + "?)"
}
