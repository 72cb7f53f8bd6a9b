package writer

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/kinespan/kinespan/checkpoint"
	"github.com/kinespan/kinespan/internal/database"
	"github.com/kinespan/kinespan/mapping"
	"github.com/kinespan/kinespan/settings"
)

// refusal is Spanner's refusal of a commit's mutations.
type refusal struct {
	code codes.Code
	// words are Spanner's own. They can hold values, so they go into a dead letter and never into a log.
	words string
	// own is set if it was the row's stored version that refused the event, before Spanner could.
	own *mapping.Error
}

func (r *refusal) Error() string { return "Spanner refused a commit with " + r.code.String() }

// refusalOf returns the refusal that the error of a sent commit stands for, or nil.
func refusalOf(err error) *refusal {
	code := database.Refusal(err)
	if code == codes.OK {
		return nil
	}
	return &refusal{code: code, words: database.Description(err)}
}

func isRefusal(err error) bool {
	_, ok := errors.AsType[*refusal](err)
	return ok
}

// The causes that only Spanner can find.
const (
	rowExists     mapping.Cause = "row_exists"
	rowMissing    mapping.Cause = "row_missing"
	parentMissing mapping.Cause = "parent_missing"
	constraint    mapping.Cause = "constraint"
)

// isolate commits a refused batch half by half, left first, down to the events at fault.
func (l *Lane) isolate(ctx context.Context, batch []entry, refused *refusal) error {
	if len(batch) > 1 {
		if err := l.commit(ctx, batch[:len(batch)/2]); err != nil {
			return err
		}
		return l.commit(ctx, batch[len(batch)/2:])
	}
	if len(batch) == 0 || !batch[0].HasRows() { // so the words hold nothing of a row
		return fmt.Errorf("%w that held only kinespan's own state: %s; compare the state tables with `kinespan ddl`", refused, refused.words)
	}
	e := batch[0]
	rows := e.Rows(nil)
	if err := l.checkSchema(ctx, rows, refused); err != nil {
		return err
	}
	var err error
	switch missing := refused.cause(rows) == parentMissing; {
	case missing && l.reordered:
		return errReordered
	case missing:
		refused, err = l.awaitParent(ctx, e, refused)
	default:
		// One refusal proves little: an earlier attempt may have landed just after this one's read.
		refused, err = l.tryAgain(ctx, e)
	}
	if refused == nil || err != nil {
		return err
	}
	if !l.maySetAside(e.Event) {
		return l.fatal(e.Event, refused.explain(rows))
	}
	e.Fail(&mapping.Error{Cause: refused.cause(rows), Message: strings.TrimSuffix(refused.explain(rows)+": "+refused.words, ": ")})
	return l.commit(ctx, []entry{newEntry(e.Event, e.number)})
}

// tryAgain commits a refused event once more, and returns the refusal if there is another.
func (l *Lane) tryAgain(ctx context.Context, e entry) (*refusal, error) {
	p := l.part([]entry{e})
	err := l.w.commit(ctx, []*part{p})
	if refused, again := errors.AsType[*refusal](err); again {
		return refused, nil
	}
	return nil, l.settle(ctx, p, err)
}

// checkSchema returns nil only if the schema that an event was mapped under still stands.
func (l *Lane) checkSchema(ctx context.Context, rows []mapping.Row, refused *refusal) error {
	if refused.code == codes.AlreadyExists || refused.code == codes.OutOfRange {
		return nil // only rows cause these
	}
	current, err := l.w.opts.Schemas.Since(ctx, time.Now())
	if table := rows[0].Shape.Table; err != nil || current.Table(table.Name) == table { // any change renews every table
		return err
	}
	if !checkpoint.Installed(current) {
		return errors.New("a state table (kinespan_*) has been dropped; restore it, or choose a new start with `kinespan reset`")
	}
	for _, row := range rows {
		if name := row.Shape.Table.Name; current.Table(name) == nil {
			return fmt.Errorf("table %s has been dropped or renamed; create it again or change the settings, then restart", name)
		}
	}
	return ErrRewind
}

// cause goes by the code and the schema, and by Spanner's words, which are no contract, only to break a tie.
func (r *refusal) cause(rows []mapping.Row) mapping.Cause {
	if r.own != nil {
		return r.own.Cause
	}
	has := func(test func(*mapping.Shape) bool) bool {
		return slices.ContainsFunc(rows, func(row mapping.Row) bool { return test(row.Shape) })
	}
	switch r.code {
	case codes.AlreadyExists:
		return rowExists
	case codes.NotFound:
		if has(func(s *mapping.Shape) bool { return s.Table.Parent != nil && s.Mode != settings.Update }) {
			return parentMissing
		}
		return rowMissing
	case codes.FailedPrecondition:
		// The same wait serves a delete whose referencing rows are deleted on another shard.
		if has(func(s *mapping.Shape) bool {
			return len(s.Table.References) > 0 || s.Mode == settings.Delete && len(s.Table.ReferencedBy)+len(s.Table.Children) > 0
		}) && related.MatchString(r.words) {
			return parentMissing
		}
	}
	return constraint
}

var (
	related    = regexp.MustCompile(`(?i)foreign|referenc|parent|child`)
	identifier = regexp.MustCompile(`\w+`)
	// Only at the start, where no value comes.
	named = regexp.MustCompile("(?i)^(check constraint|foreign key constraint|foreign key) [`'\"]([\\w.`]+)[`'\"]")
)

// explain says why an event was refused in words that hold no value: of Spanner's, it keeps only names
// from the schema.
func (r *refusal) explain(rows []mapping.Row) string {
	if r.own != nil {
		return r.own.Message
	}
	words := identifier.FindAllString(r.words, 200)
	var tables, names []string
	if match := named.FindStringSubmatch(r.words); match != nil {
		names = append(names, strings.ToLower(match[1])+" "+strings.ReplaceAll(match[2], "`", ""))
	}
	for _, row := range rows {
		table := row.Shape.Table
		if slices.Contains(tables, table.Name) {
			continue
		}
		tables = append(tables, table.Name)
		for _, column := range table.Columns {
			if slices.Contains(words, column.Name) {
				names = append(names, "column "+column.Name)
			}
		}
		for _, index := range table.Indexes {
			if slices.Contains(words, index.Name) {
				names = append(names, "index "+index.Name)
			}
		}
	}
	reason := map[mapping.Cause]string{
		rowExists:     "the row, or its entry in a unique index, exists already",
		rowMissing:    "the row to update does not exist",
		parentMissing: "a row that it depends on is missing, or one that depends on it is still there",
		constraint:    "it breaks a constraint or a limit",
	}[r.cause(rows)]
	return fmt.Sprintf("Spanner refused the write to %s: %s (%s)",
		strings.Join(tables, " and "), reason, strings.Join(append([]string{r.code.String()}, names...), ", "))
}

// fatal is the error with which a bad event stops the pipeline.
func (l *Lane) fatal(e mapping.Event, why string) error {
	return fmt.Errorf("bad event in %s, sequence number %s, index %d: %s; fix the cause and restart, or set it aside with `kinespan dead-letters skip %[1]s %[2]s`",
		l.lease.ID, e.Sequence(), e.Index, why)
}

func letterOf(shard string, e mapping.Event) checkpoint.Letter {
	return checkpoint.Letter{
		LetterID:     checkpoint.LetterID{Shard: shard, Sequence: string(e.Sequence()), Index: int64(e.Index)},
		PartitionKey: e.PartitionKey(),
		Arrival:      time.UnixMilli(e.ArrivalMillis),
		Cause:        string(e.Err().Cause),
		Message:      e.Err().Message,
		Payload:      e.Payload(),
	}
}
