package expr

import (
	"bytes"
	"regexp"
	"strconv"
	"strings"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"

	"github.com/kinespan/kinespan/internal/instant"
	"github.com/kinespan/kinespan/internal/jsontree"
)

// exactPrefix starts the names of the functions that take the place of CEL's own, which round through
// doubles and refuse to mix them with integers.
const exactPrefix = "@exact"

type replacement struct {
	result *cel.Type
	unary  func(ref.Val) ref.Val
	binary func(a, b ref.Val) ref.Val
}

var replacements = map[string]replacement{
	operators.Add:           {result: cel.DynType, binary: arithmetic(sum, traits.Adder.Add)},
	operators.Subtract:      {result: cel.DynType, binary: arithmetic(difference, traits.Subtractor.Subtract)},
	operators.Multiply:      {result: cel.DynType, binary: arithmetic(product, traits.Multiplier.Multiply)},
	operators.Divide:        {result: cel.DynType, binary: divide},
	operators.Less:          {result: cel.BoolType, binary: comparison(-1, -1)},
	operators.LessEquals:    {result: cel.BoolType, binary: comparison(-1, 0)},
	operators.Greater:       {result: cel.BoolType, binary: comparison(1, 1)},
	operators.GreaterEquals: {result: cel.BoolType, binary: comparison(0, 1)},
	"double":                {result: cel.DynType, unary: toNumber},
	"timestamp":             {result: cel.TimestampType, unary: toTimestamp},
}

func functions() []cel.EnvOption {
	one, two := []*cel.Type{cel.DynType}, []*cel.Type{cel.DynType, cel.DynType}
	options := []cel.EnvOption{cel.Function("json", cel.Overload("json_text", one, cel.DynType, cel.UnaryBinding(parseJSON)))}
	for name, r := range replacements {
		overload := cel.Overload(exactPrefix+name, two, r.result, cel.BinaryBinding(r.binary))
		if r.unary != nil {
			overload = cel.Overload(exactPrefix+name, one, r.result, cel.UnaryBinding(r.unary))
		}
		options = append(options, cel.Function(exactPrefix+name, overload))
	}
	return append(options, stringFunctions()...)
}

var factory = ast.NewExprFactory()

func useExactFunction(node ast.Expr) {
	call := node.AsCall()
	_, replaced := replacements[call.FunctionName()]
	// A macro adds to its @result in place, which the interpreter's own operator knows.
	if replaced && !call.IsMemberFunction() && len(call.Args()) > 0 && !strings.HasPrefix(call.Args()[0].AsIdent(), "@") {
		node.SetKindCase(factory.NewCall(node.ID(), exactPrefix+call.FunctionName(), call.Args()...))
	} else if call.IsMemberFunction() && boundedFunctions[call.FunctionName()] {
		node.SetKindCase(factory.NewMemberCall(node.ID(), exactPrefix+call.FunctionName(), call.Target(), call.Args()...))
	}
}

var doubleLiteral = regexp.MustCompile(`^-?\s*[0-9]*\.?[0-9]+([eE][-+]?[0-9]+)?`)

// useExactLiteral gives a literal such as 0.1 the value that it is spelt with.
func useExactLiteral(node ast.Expr, tree *cel.Ast) {
	rounded, isDouble := node.AsLiteral().(types.Double)
	if !isDouble {
		return
	}
	place, _ := tree.NativeRep().SourceInfo().GetOffsetRange(node.ID())
	text := doubleLiteral.FindString(string([]rune(tree.Source().Content())[place.Start:]))
	if text = strings.TrimLeft(text, "- \t\r\n"); rounded < 0 {
		text = "-" + text
	}
	if f, err := strconv.ParseFloat(text, 64); err != nil || f != float64(rounded) {
		text = strconv.FormatFloat(float64(rounded), 'e', -1, 64)
	}
	node.SetKindCase(factory.NewLiteral(node.ID(), number([]byte(text))))
}

func mismatch(a, b ref.Val) ref.Val {
	return refuse("an operator cannot take %s and %s", typeName(a), typeName(b))
}

func typeName(v ref.Val) string { return strings.TrimSuffix(v.Type().TypeName(), "_type") }

// arithmetic returns an operator that is exact on numbers, and is CEL's own on strings, lists and times.
func arithmetic[T any](onNumbers func(x, y *scaled) ref.Val, own func(T, ref.Val) ref.Val) func(a, b ref.Val) ref.Val {
	return func(a, b ref.Val) ref.Val {
		if left, ok := a.(T); ok && a.Type() != types.DoubleType && b.Type() != types.DoubleType {
			if result := own(left, b); !types.IsError(result) {
				return result
			}
		}
		return calculate(onNumbers, a, b)
	}
}

func divide(a, b ref.Val) ref.Val { return calculate(quotient, a, b) }

func calculate(operation func(x, y *scaled) ref.Val, a, b ref.Val) ref.Val {
	left, leftOK := asDecimal(a)
	right, rightOK := asDecimal(b)
	if !leftOK || !rightOK {
		return mismatch(a, b)
	}
	var operands [2]scaled
	if !operands[0].set(left) || !operands[1].set(right) {
		return refuse("a number has more than %d digits", maxDigits)
	}
	return operation(&operands[0], &operands[1])
}

// comparison returns an operator that holds when the order of its operands is from least to most.
func comparison(least, most types.Int) func(a, b ref.Val) ref.Val {
	return func(a, b ref.Val) ref.Val {
		order, ok := compare(a, b)
		if !ok {
			return mismatch(a, b)
		}
		return types.Bool(order >= least && order <= most)
	}
}

func compare(a, b ref.Val) (types.Int, bool) {
	if a.Type() == types.DoubleType || b.Type() == types.DoubleType {
		left, leftOK := asDecimal(a)
		right, rightOK := asDecimal(b)
		return types.Int(left.Compare(&right)), leftOK && rightOK
	}
	left, ok := a.(traits.Comparer)
	if !ok {
		return 0, false
	}
	order, ok := left.Compare(b).(types.Int)
	return order, ok
}

func toNumber(v ref.Val) ref.Val {
	if text, ok := v.(types.String); ok {
		if n := number(bytes.TrimSpace([]byte(text))); n != nil {
			return n
		}
	} else if _, ok := asDecimal(v); ok {
		return v
	}
	return refuse("double() was not given a number")
}

// toTimestamp reads all the spellings that a TIMESTAMP column does.
func toTimestamp(v ref.Val) ref.Val {
	if d, ok := asDecimal(v); ok {
		at, err := instant.FromCount(d, instant.Seconds)
		if err != nil {
			return refuse("timestamp() cannot take its argument: %v", err)
		}
		return types.Timestamp{Time: at}
	}
	text, ok := v.(types.String)
	if !ok {
		return v.ConvertToType(types.TimestampType)
	}
	at, _, err := instant.Parse(bytes.TrimSpace([]byte(text)))
	if err != nil {
		return refuse("timestamp() cannot take its argument: %v", err)
	}
	return types.Timestamp{Time: at}
}

func parseJSON(v ref.Val) ref.Val {
	text, ok := v.ConvertToType(types.BytesType).(types.Bytes)
	if !ok {
		return refuse("json() takes a string or bytes, not %s", typeName(v))
	}
	value, err := new(jsontree.Parser).Parse(text)
	if err != nil {
		return refuse("the text given to json() is %v", err)
	}
	return new(Scope).wrap(value)
}
