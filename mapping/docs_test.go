package mapping_test

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/kinespan/kinespan/internal/spannertest"
	"github.com/kinespan/kinespan/mapping"
	"github.com/kinespan/kinespan/settings"
)

// An example in the manual is a run of blocks: tables, settings, a mapping, a record, and last the result.
func TestExamplesInTheManual(t *testing.T) {
	block := regexp.MustCompile("(?s)```(\\w+)\n(.*?)\n```")
	for _, page := range []string{"types.md", "mapping.md", "formats.md"} {
		text, err := os.ReadFile("../docs/" + page)
		require.NoError(t, err)
		example, count := map[string]string{}, 0
		for _, found := range block.FindAllStringSubmatch(string(text), -1) {
			if example[found[1]] = found[2]; found[1] == "text" {
				count++
				t.Run(fmt.Sprint(page, count), func(t *testing.T) { runExample(t, example) })
				clear(example)
			}
		}
		require.NotZero(t, count, page)
		require.Empty(t, example, "%s ends in an example with no result", page)
	}
}

func runExample(t *testing.T, example map[string]string) {
	options := routes(example["yaml"])
	for setting := range strings.FieldsSeq(example["sh"]) {
		switch name, value, _ := strings.Cut(setting, "="); name {
		case "SPANNER_TABLE":
			options.Table = value
		case "RECORD_FORMAT":
			options.Format = settings.Format(value)
		case "RECORD_EXTRA_COLUMN":
			options.ExtraColumn = value
		default:
			t.Fatalf("unknown setting %s", name)
		}
	}
	db := spannertest.New(t, strings.Split(example["sql"], ";")...)
	plan := compile(t, options, load(t, db))
	expect(t, plan, example["json"], strings.Split(example["text"], "\n")...)
	write(t, db, slices.DeleteFunc(events(t, plan, example["json"]), func(e mapping.Event) bool { return e.Err() != nil }))
}
