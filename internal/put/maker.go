package put

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"unicode/utf8"

	"github.com/kinespan/kinespan/internal/decimal"
	"github.com/kinespan/kinespan/internal/envelope"
	"github.com/kinespan/kinespan/internal/expr"
	"github.com/kinespan/kinespan/internal/jsontree"
	"github.com/kinespan/kinespan/internal/kpl"
	"github.com/kinespan/kinespan/settings"
)

const (
	maxKeyCharacters = 256
	maxKeyBytes      = maxKeyCharacters * utf8.UTFMax

	// defaultKey puts all lines under one key, since any of them may depend on an earlier one.
	defaultKey = "kinespan"
)

// maker makes a record of each line.
type maker struct {
	partitionKey, hashKey *keyExpression // nil if not given
	snapshots             *snapshots     // nil unless the input is a DynamoDB export

	parser jsontree.Parser
	event  envelope.Event
	scope  expr.Scope
	made   int
}

func newMaker(o Options) (m *maker, err error) {
	m = &maker{}
	if m.partitionKey, err = compileKey("--partition-key", o.PartitionKey); err != nil {
		return nil, err
	}
	if m.hashKey, err = compileKey("--explicit-hash-key", o.ExplicitHashKey); err != nil {
		return nil, err
	}
	m.snapshots, err = newSnapshots(o.DynamoDB)
	return m, err
}

// oneKey reports whether all records get defaultKey.
func (m *maker) oneKey() bool { return m.partitionKey == nil && m.hashKey == nil && m.snapshots == nil }

// record returns a record whose data is valid until the next call, and while line is.
func (m *maker) record(line []byte) (r record, err error) {
	if m.event.Value, err = m.parser.Parse(line); err != nil && m.made == 0 {
		return r, fmt.Errorf("it is %w (put takes one value on each line, ended by LF or CRLF: `jq -c .` makes those, or `jq -c '.[]'` from an array)", err)
	} else if err != nil {
		return r, fmt.Errorf("it is %w", err)
	}
	m.scope.Reset(&m.event, 0)
	m.made++
	if r.data = line; m.snapshots != nil {
		if r.data, err = m.snapshots.change(m.event.Value); err != nil {
			return r, err
		}
	}
	if m.hashKey != nil {
		if r.explicitHashKey, err = m.hashKey.text(&m.scope); err != nil {
			return r, err
		}
		if r.hash, err = kpl.ParseHashKey(r.explicitHashKey); err != nil {
			return r, fmt.Errorf("--explicit-hash-key: %w", err)
		}
		r.explicitHashKey = r.hash.String() // Kinesis refuses leading zeros
	}
	switch {
	case m.partitionKey != nil:
		r.partitionKey, err = m.partitionKey.text(&m.scope)
	case m.hashKey != nil:
		r.partitionKey = r.explicitHashKey
	case m.snapshots != nil: // versions put snapshots in order, so they can go to all shards
		r.partitionKey = strconv.Itoa(m.made)
	default:
		r.partitionKey = defaultKey
	}
	if m.hashKey == nil {
		r.hash = kpl.HashPartitionKey(r.partitionKey)
	}
	return r, err
}

// keyExpression gives a key for each line.
type keyExpression struct {
	*expr.Evaluator
	flag string
}

var (
	digits       = regexp.MustCompile(`^\d+$`)
	stringInCEL  = regexp.MustCompile(`"(\\.|[^"\\])*"`)
	metaInCEL    = regexp.MustCompile(`(^|[^.\w])meta\.`)
	errKeyAdvice = errors.New(`give a path such as data.id, or a constant in quotes that the shell leaves: '"orders"'`)
)

func compileKey(flag, text string) (*keyExpression, error) {
	if text == "" {
		return nil, nil
	}
	if digits.MatchString(text) { // a hash key is too large for CEL's integers
		text = strconv.Quote(text)
	}
	compiled, err := expr.Compile(text, settings.JSON)
	if err != nil {
		return nil, fmt.Errorf("%s: %w; %w", flag, err, errKeyAdvice)
	}
	if metaInCEL.MatchString(stringInCEL.ReplaceAllString(compiled.String(), "")) {
		return nil, fmt.Errorf("%s: a line has no meta until it is in the stream; %w", flag, errKeyAdvice)
	}
	return &keyExpression{compiled.Evaluator(), flag}, nil
}

func (k *keyExpression) text(scope *expr.Scope) (string, error) {
	text, err := k.evaluate(scope)
	if n := utf8.RuneCount(text); err == nil && (n == 0 || n > maxKeyCharacters) {
		err = fmt.Errorf("it has %d characters, and Kinesis takes from 1 to %d", n, maxKeyCharacters)
	}
	if err != nil {
		return "", fmt.Errorf("%s %s: %w", k.flag, k.Expr, err)
	}
	return string(text), nil
}

// keyLists spells a key of several parts.
var keyLists = jsontree.Rules{Number: func(dst, text []byte) ([]byte, error) { return appendNumber(dst, text), nil }}

func (k *keyExpression) evaluate(scope *expr.Scope) ([]byte, error) {
	v, err := k.Eval(scope)
	switch kind := v.Kind(); {
	case err != nil:
		return nil, err
	case kind == jsontree.Number && bytes.ContainsAny(v.Text(), ".eE"):
		return appendNumber(nil, v.Text()), nil
	case kind == jsontree.String, kind == jsontree.Number, kind == jsontree.Bool:
		return v.Text(), nil
	case kind == jsontree.Array:
		return keyLists.Append(nil, v)
	case kind == jsontree.Missing && scope.Data.Kind() == jsontree.Array:
		return nil, errors.New("the line is an array; `jq -c '.[]'` makes a line of each element")
	case kind == jsontree.Missing:
		return nil, errors.New("the line has no such field (letter case counts)")
	default:
		return nil, fmt.Errorf("it is %s, not a string, a number or a list", kind)
	}
}

// appendNumber spells 7, 7.0 and 7e0 alike: they name one row, so they must keep their order.
func appendNumber(dst, text []byte) []byte {
	number, _ := decimal.Parse(text)
	return number.AppendJSON(dst)
}
