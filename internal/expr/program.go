package expr

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/ext"
	"cel.dev/cel-go/interpreter"

	"github.com/kinespan/kinespan/internal/jsontree"
	"github.com/kinespan/kinespan/settings"
)

// maxCost bounds an expression with a loop. A step costs 1, and so do ten bytes that it handles.
const maxCost = 1_000_000

var environment = sync.OnceValues(func() (*cel.Env, error) {
	options := []cel.EnvOption{
		cel.Variable("data", cel.DynType),
		cel.OptionalTypes(), cel.EnableMacroCallTracking(), cel.EnableIdentifierEscapeSyntax(),
		ext.Strings(), ext.Encoders(), ext.Bindings(),
	}
	for _, field := range metaFields {
		options = append(options, cel.Variable("meta."+field.name, field.celType))
	}
	return cel.NewEnv(append(options, functions()...)...)
})

func (e *Expr) compileProgram(env *cel.Env, parsed *cel.Ast, format settings.Format) (err error) {
	loops := false
	visit(parsed, func(node ast.Expr) {
		loops = loops || node.Kind() == ast.ComprehensionKind
		if name, ok := metaName(node); ok && err == nil {
			if _, err = findMeta(name, format); name == commitTimestamp {
				err = errors.New("meta.commit_timestamp is not known until the commit, so it cannot be part of an expression")
			}
		}
		useExactFunction(node)
	})
	if err != nil {
		return err
	}
	checked, issues := env.Check(parsed)
	if issues.Err() != nil {
		return firstIssue(issues)
	}
	visit(checked, func(node ast.Expr) { useExactLiteral(node, checked) })
	options := []cel.ProgramOption{cel.EvalOptions(cel.OptOptimize)}
	if loops { // all else takes time in proportion to the event
		options = append(options, cel.CostTracking(weigher{}), cel.CostLimit(maxCost))
	}
	e.result = checked.OutputType()
	e.program, err = env.Program(checked, options...)
	return err
}

func visit(tree *cel.Ast, f func(ast.Expr)) {
	ast.PostOrderVisit(tree.NativeRep().Expr(), ast.NewExprVisitor(f))
}

func (e *Expr) run(s *Scope) (jsontree.Value, error) {
	result, _, err := e.program.Eval((*activation)(s))
	if err != nil {
		return nil, e.withoutValues(err)
	}
	s.room = maxResultBytes
	return s.add(nil, result, 0)
}

// plainWords matches the start of the interpreter's messages, up to where they may quote a value.
var plainWords = regexp.MustCompile(`^[a-zA-Z][a-zA-Z .]*`)

func (e *Expr) withoutValues(err error) error {
	var (
		own       refusal
		cancelled interpreter.EvalCancelledError
	)
	switch key, missing := strings.CutPrefix(err.Error(), "no such key: "); {
	case errors.As(err, &own):
		return own
	case errors.As(err, &cancelled):
		return fmt.Errorf("it takes more than %d steps", maxCost)
	case missing && strings.Contains(e.canonical, key):
		return fmt.Errorf("there is no field %q (test for it with has())", key)
	case strings.HasPrefix(err.Error(), "no such overload"):
		return errors.New("a value has the wrong type for what is done with it")
	}
	return errors.New(strings.TrimSpace(plainWords.FindString(err.Error())))
}

// refusal is an error of this package's functions, which holds no value.
type refusal string

func (r refusal) Error() string { return string(r) }

func refuse(format string, args ...any) ref.Val {
	return types.WrapErr(refusal(fmt.Sprintf(format, args...)))
}

// activation gives the interpreter a scope's variables.
type activation Scope

func (a *activation) Parent() interpreter.Activation { return nil }

func (a *activation) ResolveName(name string) (any, bool) {
	s := (*Scope)(a)
	field, isMeta := strings.CutPrefix(name, "meta.")
	switch {
	case !isMeta:
		return s.wrap(s.Data), name == "data"
	case field == "arrival_time":
		return types.Timestamp{Time: s.Arrival()}, true
	}
	return s.wrap(metaNamed(field).value(s)), true
}

// weigher charges the calls whose work the interpreter cannot see.
type weigher struct{}

func (weigher) CallCost(function, _ string, args []ref.Val, result ref.Val) *uint64 {
	if !strings.HasPrefix(function, exactPrefix) && function != "json" && function != "_==_" && function != "_!=_" && function != "@in" {
		return nil
	}
	cost := uint64(1)
	if boundedFunctions[strings.TrimPrefix(function, exactPrefix)] {
		cost += weight(result)
	}
	for _, arg := range args {
		cost += weight(arg)
	}
	return &cost
}
