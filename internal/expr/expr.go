// Package expr compiles and evaluates the expressions of a mapping: CEL over data and meta, with exact numbers.
//
// A plain path such as data.items[0].id never reaches the interpreter.
package expr

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"

	"github.com/kinespan/kinespan/internal/jsontree"
	"github.com/kinespan/kinespan/settings"
)

// Expr is a compiled expression. It is immutable.
type Expr struct {
	canonical string
	// It is a program, or else a field of meta, or else a path from data.
	program cel.Program
	meta    *metaField
	path    []step
	result  *cel.Type
}

// step is a field's name, or an array's index if that is not negative.
type step struct {
	name  string
	index int
}

// Compile compiles an expression over the events of a format.
func Compile(text string, format settings.Format) (*Expr, error) {
	env, err := environment()
	if err != nil {
		return nil, err
	}
	parsed, issues := env.Parse(text)
	if issues.Err() != nil {
		return nil, firstIssue(issues)
	}
	e := &Expr{result: cel.DynType}
	if e.canonical, err = cel.AstToString(parsed); err != nil {
		return nil, err
	}
	root := parsed.NativeRep().Expr()
	if name, ok := metaName(root); ok {
		e.meta, err = findMeta(name, format)
		if err == nil {
			e.result = e.meta.celType
		}
		return e, err
	}
	var plain bool
	if e.path, plain = pathOf(root); plain {
		return e, nil
	}
	return e, e.compileProgram(env, parsed, format)
}

func firstIssue(issues *cel.Issues) error {
	issue := issues.Errors()[0]
	hint := ""
	if strings.Contains(issue.Message, "token recognition error") {
		hint = `; outside quotes only ASCII is allowed, so write other field names as data["größe"]`
	}
	return fmt.Errorf("%s, at character %d of the expression%s", issue.Message, issue.Location.Column()+1, hint)
}

// metaName returns x if e is meta.x.
func metaName(e ast.Expr) (string, bool) {
	if e.Kind() != ast.SelectKind || e.AsSelect().IsTestOnly() || e.AsSelect().Operand().AsIdent() != "meta" {
		return "", false
	}
	return e.AsSelect().FieldName(), true
}

// pathOf returns the steps of e if it is data followed by nothing but fields and constant indexes.
func pathOf(e ast.Expr) ([]step, bool) {
	switch {
	case e.Kind() == ast.SelectKind && !e.AsSelect().IsTestOnly():
		path, ok := pathOf(e.AsSelect().Operand())
		return append(path, step{name: e.AsSelect().FieldName(), index: -1}), ok
	case e.Kind() == ast.CallKind && e.AsCall().FunctionName() == operators.Index:
		path, ok := pathOf(e.AsCall().Args()[0])
		switch key := e.AsCall().Args()[1].AsLiteral().(type) {
		case types.String:
			return append(path, step{name: string(key), index: -1}), ok
		case types.Int:
			return append(path, step{index: int(key)}), ok && key >= 0
		}
	}
	return nil, e.Kind() == ast.IdentKind && e.AsIdent() == "data"
}

// String returns the expression in a spelling that white space and comments do not change.
func (e *Expr) String() string { return e.canonical }

// IsPath reports whether the expression is a plain path from data.
func (e *Expr) IsPath() bool { return e.program == nil && e.meta == nil }

// Field returns the field of data that a plain path starts with.
func (e *Expr) Field() (string, bool) {
	if !e.IsPath() || len(e.path) == 0 {
		return "", false
	}
	return e.path[0].name, e.path[0].index < 0
}

// IsCommitTimestamp reports whether the expression is meta.commit_timestamp.
func (e *Expr) IsCommitTimestamp() bool { return e.meta != nil && e.meta.name == commitTimestamp }

// MayBeBool reports whether the expression can serve as a condition.
func (e *Expr) MayBeBool() bool {
	return slices.Contains([]types.Kind{types.BoolKind, types.DynKind}, e.result.Kind())
}

// Evaluator evaluates one expression on event after event. It is not safe for concurrent use.
type Evaluator struct {
	*Expr
	hints []jsontree.Hint
	// Tried and Found say whether a plain path has been evaluated, and whether it has led to a value.
	Tried, Found bool
}

// Evaluator returns a new evaluator of e.
func (e *Expr) Evaluator() *Evaluator {
	return &Evaluator{Expr: e, hints: make([]jsontree.Hint, len(e.path))}
}

// Eval returns the expression's value, which is nil where a plain path leads nowhere. Its error holds no value.
func (e *Evaluator) Eval(s *Scope) (jsontree.Value, error) {
	if e.program != nil {
		return e.run(s)
	}
	if e.meta != nil {
		return e.meta.value(s), nil
	}
	v := s.Data
	for i := range e.path {
		switch step := &e.path[i]; {
		case v.Kind() == jsontree.Null || v.Kind() == jsontree.Unavailable: // so is all that it would hold
		case step.index < 0:
			v = v.Find(step.name, &e.hints[i])
		default:
			v = v.Index(step.index)
		}
	}
	e.Tried, e.Found = true, e.Found || v != nil
	return v, nil
}

// Holds evaluates a condition. A plain path that leads nowhere, or to null, is false.
func (e *Evaluator) Holds(s *Scope) (bool, error) {
	v, err := e.Eval(s)
	if v.Present() && v.Kind() != jsontree.Bool {
		return false, errors.New("it gives " + v.Kind().String() + ", not true or false")
	}
	return v.Present() && v.Text()[0] == 't', err
}
