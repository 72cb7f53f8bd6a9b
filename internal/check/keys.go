package check

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kinespan/kinespan/internal/schema"
)

// trend follows a table's keys in the order of their arrival.
type trend struct {
	last     []byte
	up, down int
}

func (t *trend) add(key []byte) {
	switch order := bytes.Compare(key, t.last); {
	case key == nil || t.last == nil:
	case order > 0:
		t.up++
	case order < 0:
		t.down++
	}
	t.last = key
}

// steady reports whether keys keep to one direction, as random ones would not once in thousands of samples.
func (t *trend) steady() bool {
	steps := t.up + t.down
	return steps >= 12 && max(t.up, t.down)*10 >= steps*9
}

// checkKeys warns of keys that send all writes to one end of a table or index, and so to one server.
func (c *checker) checkKeys(trends map[*schema.Table]*trend) {
	if len(trends) == 0 {
		return
	}

	var hot []string
	for _, table := range slices.SortedFunc(maps.Keys(trends), func(a, b *schema.Table) int { return strings.Compare(a.Name, b.Name) }) {
		switch {
		case len(table.Key) == 0:
		case table.Key[0].Column.Kind == schema.Timestamp:
			hot = append(hot, fmt.Sprintf("the key of %s starts with a time, %s", table.Name, table.Key[0].Column.Name))
		case trends[table].steady():
			hot = append(hot, fmt.Sprintf("the keys of %s (%s) come in order in the sample", table.Name, strings.Join(table.KeyNames(), ", ")))
		}
		for _, index := range table.Indexes {
			if len(index.Columns) > 0 && index.Columns[0].Kind == schema.Timestamp {
				hot = append(hot, fmt.Sprintf("index %s starts with a time, %s", index.Name, index.Columns[0].Name))
			}
		}
	}
	if len(hot) == 0 {
		c.say(pass, "keys", "no sign of a hot spot")
		return
	}
	c.say(warn, "keys", "hot spot: %s\none Spanner server would take all those writes; start the key with a well-spread column, such as a random id or a hash",
		strings.Join(hot, "; "))
}
