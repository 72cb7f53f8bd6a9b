package expr

import (
	"strings"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
)

// boundedFunctions take the place of the string methods whose results can be many times the size of an event.
// The cost limit would see such a result only after it had been made.
var boundedFunctions = map[string]bool{"replace": true, "split": true, "join": true}

func stringFunctions() []cel.EnvOption {
	text, count, list := cel.StringType, cel.IntType, cel.ListType(cel.StringType)
	declare := func(name string, f func(...ref.Val) ref.Val, result *cel.Type, args ...*cel.Type) cel.EnvOption {
		name = exactPrefix + name
		return cel.Function(name, // the last argument is optional
			cel.MemberOverload(name+"_short", args[:len(args)-1], result, cel.FunctionBinding(f)),
			cel.MemberOverload(name+"_long", args, result, cel.FunctionBinding(f)))
	}
	return []cel.EnvOption{
		declare("replace", replace, text, text, text, text, count),
		declare("split", split, list, text, text, count),
		declare("join", join, text, list, text),
	}
}

func stringOf(v ref.Val) string { return string(v.(types.String)) }

// atMost returns n, or the argument at the given place if there is one, and it is less but not negative.
func atMost(n int, args []ref.Val, place int) int {
	if len(args) > place && args[place].(types.Int) >= 0 {
		return int(min(types.Int(n), args[place].(types.Int)))
	}
	return n
}

func tooLarge() ref.Val { return refuse("a result is larger than %d MiB", maxResultBytes>>20) }

func replace(args ...ref.Val) ref.Val {
	text, old, with := stringOf(args[0]), stringOf(args[1]), stringOf(args[2])
	n := atMost(strings.Count(text, old), args, 3)
	if len(text)+n*(len(with)-len(old)) > maxResultBytes {
		return tooLarge()
	}
	return types.String(strings.Replace(text, old, with, n))
}

func split(args ...ref.Val) ref.Val {
	text, separator := stringOf(args[0]), stringOf(args[1])
	n := atMost(strings.Count(text, separator)+1, args, 2)
	if n > maxCost {
		return refuse("split() would give more than %d parts", maxCost)
	}
	return types.NewStringList(types.DefaultTypeAdapter, strings.SplitN(text, separator, n))
}

func join(args ...ref.Val) ref.Val {
	var joined strings.Builder
	separator := ""
	for items := args[0].(traits.Lister).Iterator(); items.HasNext() == types.True; {
		item, ok := items.Next().(types.String)
		if !ok {
			return refuse("join() takes a list of strings")
		}
		if joined.Len()+len(separator)+len(item) > maxResultBytes {
			return tooLarge()
		}
		joined.WriteString(separator)
		joined.WriteString(string(item))
		if len(args) > 1 {
			separator = stringOf(args[1])
		}
	}
	return types.String(joined.String())
}
