package mapping

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/kinespan/kinespan/internal/convert"
	"github.com/kinespan/kinespan/internal/expr"
	"github.com/kinespan/kinespan/internal/instant"
	"github.com/kinespan/kinespan/settings"
)

// routeParser reads a mapping's YAML, and collects all that is wrong with it.
type routeParser struct {
	source string
	lines  []string
	format settings.Format
	faults []error
}

// keys says what to do with each key that a YAML map may have.
type keys map[string]func(value *yaml.Node)

func parseRoutes(options Options) (routes []*route, faults []error) {
	p := &routeParser{source: cmp.Or(options.MappingFile, "RECORD_MAPPING"), lines: strings.Split(options.Mapping, "\n"), format: options.Format}
	decoder := yaml.NewDecoder(strings.NewReader(options.Mapping))
	for {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, []error{fmt.Errorf("%s is not valid YAML: %s", p.source, strings.TrimPrefix(err.Error(), "yaml: "))}
		}
		for _, node := range items(document.Content[0]) {
			before := len(p.faults)
			if r := p.route(node); len(p.faults) == before {
				routes = append(routes, r)
			}
		}
	}
	if len(routes)+len(p.faults) == 0 {
		return nil, []error{fmt.Errorf("%s has no routes", p.source)}
	}
	return routes, p.faults
}

// items returns the items of a list, and takes any other value for a list of one.
func items(node *yaml.Node) []*yaml.Node {
	switch node = unalias(node); {
	case node.Kind == yaml.SequenceNode:
		return node.Content
	case node.Tag == "!!null":
		return nil
	}
	return []*yaml.Node{node}
}

func unalias(node *yaml.Node) *yaml.Node { return cmp.Or(node.Alias, node) }

func (p *routeParser) place(node *yaml.Node) place {
	return place(fmt.Sprintf("%s, line %d", p.source, node.Line))
}

func (p *routeParser) fail(node *yaml.Node, format string, args ...any) {
	p.faults = append(p.faults, p.place(node).fault(format, args...))
}

func (p *routeParser) route(node *yaml.Node) *route {
	r := &route{place: p.place(node)}
	var byName *bool
	known := p.readingKeys(&r.reading)
	maps.Copy(known, keys{
		"table":     func(n *yaml.Node) { r.tableName = p.scalar(n) },
		"when":      func(n *yaml.Node) { r.when = p.condition(n) },
		"skip":      func(n *yaml.Node) { r.skip = p.flag(n) },
		"mode":      func(n *yaml.Node) { r.mode = p.mode(n) },
		"on_delete": func(n *yaml.Node) { r.writeDeletes = p.choice(n, "delete", "write") == "write" },
		"columns":   func(n *yaml.Node) { r.columns = p.columns(n) },
		"by_name":   func(n *yaml.Node) { byName = new(p.flag(n)) },
		"version":   func(n *yaml.Node) { p.version(r, n) },
	})
	p.object(node, known)
	if r.byName = r.columns == nil; byName != nil {
		r.byName = *byName
	}
	if r.skip && (r.tableName != "" || r.columns != nil) {
		p.fail(node, "a skip route writes nothing, so it cannot have a table or columns")
	}
	return r
}

var binaryForms = map[string]convert.Binary{"base64": convert.Base64, "hex": convert.Hex}

func (p *routeParser) readingKeys(r *reading) keys {
	return keys{
		"unit":   func(n *yaml.Node) { r.Unit = p.unit(n) },
		"round":  func(n *yaml.Node) { r.Round = p.flag(n) },
		"base64": func(n *yaml.Node) { r.Base64Twice = p.choice(n, "once", "twice") == "twice" },
		"bytes":  func(n *yaml.Node) { r.Binary = binaryForms[p.choice(n, "base64", "hex")] },
		"json":   func(n *yaml.Node) { r.jsonForm = p.choice(n, "value", "text") },
		"absent": func(n *yaml.Node) { r.absent = p.choice(n, "keep", "null") },
	}
}

func (p *routeParser) columns(node *yaml.Node) (columns []columnSpec) {
	p.entries(node, func(key, value *yaml.Node) {
		spec := columnSpec{place: p.place(key), name: key.Value}
		if value.Kind != yaml.MappingNode {
			spec.from = p.expression(value)
		} else {
			known := p.readingKeys(&spec.reading)
			known["from"] = func(n *yaml.Node) { spec.from = p.expression(n) }
			known["scale"] = func(n *yaml.Node) { spec.Scale, spec.Scaled = p.scale(n), true }
			p.object(value, known)
		}
		columns = append(columns, spec)
	})
	if columns == nil && node.Kind == yaml.MappingNode {
		p.fail(node, "`columns` is empty; leave it out to fill columns by name")
	}
	return columns
}

func (p *routeParser) version(r *route, node *yaml.Node) {
	if r.unversioned = strings.EqualFold(node.Value, "none"); r.unversioned {
		return
	}
	for _, item := range items(node) {
		var part versionPart
		if item = unalias(item); item.Kind != yaml.MappingNode {
			part.from = p.expression(item)
		} else if p.object(item, keys{
			"from": func(n *yaml.Node) { part.from = p.expression(n) },
			"unit": func(n *yaml.Node) { part.unit = p.unit(n) },
		}); part.from == nil {
			p.fail(item, "a version needs `from`")
		}
		if part.from != nil && part.from.IsCommitTimestamp() {
			p.fail(item, "a version is needed before the commit, so it cannot be meta.commit_timestamp")
		}
		r.version = append(r.version, part)
	}
	if r.version == nil {
		p.fail(node, "expected an expression, a list of them, or none")
	}
}

// entries calls f for each entry of a map.
func (p *routeParser) entries(node *yaml.Node, f func(key, value *yaml.Node)) {
	if node = unalias(node); node.Kind != yaml.MappingNode {
		p.fail(node, "expected `key: value` pairs")
		return
	}
	seen := map[string]bool{}
	for pair := range slices.Chunk(node.Content, 2) {
		if key := pair[0]; seen[strings.ToLower(key.Value)] {
			p.fail(key, "%s is given twice", key.Value)
		} else {
			seen[strings.ToLower(key.Value)] = true
			f(key, unalias(pair[1]))
		}
	}
}

func (p *routeParser) object(node *yaml.Node, known keys) {
	names := slices.Sorted(maps.Keys(known))
	p.entries(node, func(key, value *yaml.Node) {
		if found := match(names, key.Value, func(name string) string { return name }); found != nil {
			known[found[0]](value)
		} else {
			p.fail(key, "unknown key %s%s; the keys here are %s", key.Value, didYouMean(key.Value, names), strings.Join(names, ", "))
		}
	})
}

func (p *routeParser) scalar(node *yaml.Node) string {
	switch {
	case node.Kind != yaml.ScalarNode:
		p.fail(node, "expected one value (an expression that starts with [ or {, or holds \": \", needs quotes)")
	case p.startsWithTag(node):
		p.fail(node, "YAML takes a leading ! for a tag: put the expression in quotes")
	case strings.TrimSpace(node.Value) == "":
		p.fail(node, "a value is missing")
	default:
		return strings.TrimSpace(node.Value)
	}
	return ""
}

// startsWithTag looks at the text, because the parser drops a lone ! without a trace, and with it a negation.
func (p *routeParser) startsWithTag(node *yaml.Node) bool {
	if node.Line > len(p.lines) {
		return false
	}
	line := []rune(p.lines[node.Line-1])
	return node.Column <= len(line) && line[node.Column-1] == '!'
}

func (p *routeParser) choice(node *yaml.Node, choices ...string) string {
	word := strings.ToLower(p.scalar(node))
	if word != "" && !slices.Contains(choices, word) {
		p.fail(node, "%q is not one of %s", word, strings.Join(choices, ", "))
	}
	return word
}

func (p *routeParser) flag(node *yaml.Node) bool {
	word := p.choice(node, "true", "false", "yes", "no")
	return word == "true" || word == "yes"
}

func (p *routeParser) unit(node *yaml.Node) instant.Unit {
	return instant.Units[p.choice(node, "s", "ms", "us", "ns", "days")]
}

func (p *routeParser) scale(node *yaml.Node) int {
	scale, err := strconv.Atoi(node.Value)
	if err != nil || scale < -1000 || scale > 1000 {
		p.fail(node, "a scale is a whole number from -1000 to 1000")
	}
	return scale
}

func (p *routeParser) mode(node *yaml.Node) (mode settings.WriteMode) {
	if err := mode.UnmarshalText([]byte(node.Value)); err != nil {
		p.fail(node, "%v", err)
	}
	return mode
}

func (p *routeParser) expression(node *yaml.Node) *expr.Expr {
	text := p.scalar(node)
	if text == "" {
		return nil
	}
	if instant.IsDate([]byte(text)) {
		p.fail(node, `%s would be a subtraction: write the date as '"%[1]s"'`, text)
	}
	e, err := expr.Compile(text, p.format)
	if err != nil {
		p.fail(node, "%v", err)
		return nil
	}
	return e
}

func (p *routeParser) condition(node *yaml.Node) *expr.Expr {
	e := p.expression(node)
	if e != nil && !e.MayBeBool() {
		p.fail(node, "`when` must give true or false")
	}
	return e
}
