package jsontree

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

// outcome spells all that a caller can learn from parsing the start of text.
func outcome(p *Parser, text string) string {
	v, length, err := p.parsePrefix([]byte(text))
	spelt := fmt.Appendln(nil, length, err)
	for _, n := range v {
		spelt = fmt.Appendf(spelt, "%q %q %d %d %d\n", n.name, n.text, n.size, n.up, n.kind)
	}
	return string(spelt)
}

// requireNoEffect checks that what a parser has seen before changes nothing.
func requireNoEffect(t require.TestingT, texts ...string) {
	for _, lax := range []bool{false, true} {
		seasoned := Parser{Lax: lax}
		for _, text := range slices.Concat(texts, texts) {
			require.Equal(t, outcome(&Parser{Lax: lax}, text), outcome(&seasoned, text), text)
		}
	}
}

var (
	names  = []string{`"a"`, `"b"`, `"ab"`, `""`, `"\u0061"`, `"é"`}
	values = []string{
		`1`, `0`, `-0`, `-12.50`, `-0.5e3`, `12345678901234567890`, `true`, `null`, `""`, `"x"`, `"é"`, `"\""`, `"\\"`, `"a\nb"`, `"\ud83d\ude00"`, `"}"`, `[]`, `[1,{"a":"\t"}]`, `{}`,
		// Each of these is wrong.
		`01`, `-`, `-01`, `1.`, `1.2.3`, `1x`, `tru`, `NaN`, ``, `"`, `"\x"`, `"\u12"`, `"\ud83d"`, "\"\n\"", "\"\xff\"", `[1,]`, strings.Repeat("[", MaxDepth) + strings.Repeat("]", MaxDepth),
	}
)

func drawObject(t *rapid.T, depth int) string {
	space := rapid.SampledFrom([]string{"", "", "", " ", "\n"})
	fields := make([]string, rapid.IntRange(0, 3).Draw(t, "fields"))
	for i := range fields {
		value := rapid.SampledFrom(values).Draw(t, "value")
		if depth > 0 && rapid.IntRange(0, 3).Draw(t, "nested") == 0 {
			value = drawObject(t, depth-1)
		}
		fields[i] = rapid.SampledFrom(names).Draw(t, "name") + ":" + space.Draw(t, "space") + value
	}
	return "{" + strings.Join(fields, ",") + space.Draw(t, "space") + "}"
}

func TestKnownLayoutsChangeNoResult(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		requireNoEffect(t, rapid.SliceOfN(rapid.Custom(func(t *rapid.T) string { return drawObject(t, 2) }), 1, 60).Draw(t, "objects")...)
	})
	for _, frame := range []string{`{"a":%s}`, `{"a": %s, "b":1}`, `{"b":{"a":%s},"c":"d"} {`} {
		known := fmt.Sprintf(frame, "1")
		for _, value := range values {
			requireNoEffect(t, known, fmt.Sprintf(frame, value), fmt.Sprintf(frame, " "+value))
		}
		for n := range known {
			requireNoEffect(t, known, known[:n])
		}
	}
}

func FuzzLayouts(f *testing.F) {
	f.Add(`{"a":1,"b":{"c":"x"}}`, `{"a":"\"","b":{"c":[2]}}`, `{"a":1,"b":null}`)
	f.Fuzz(func(t *testing.T, first, second, third string) { requireNoEffect(t, first, second, third) })
}

func layoutOf(t *testing.T, p *Parser, text string) Layout {
	v, err := p.Parse([]byte(text))
	require.NoError(t, err)
	return v.Layout()
}

func TestALayoutStandsForNamesInOrder(t *testing.T) {
	var p Parser
	texts, seen := []string{`{"a":1,"b":2}`, `{"b":1,"a":2}`, `{"a":1}`, `{"a":1,"b":2,"c":3}`}, map[Layout]bool{{}: true}
	for _, text := range texts {
		layoutOf(t, &p, text)
		seen[layoutOf(t, &p, text)] = true
	}
	assert.Len(t, seen, 1+len(texts))
	assert.Equal(t, layoutOf(t, &p, texts[0]), layoutOf(t, &p, `{"a":"x","b":[null]}`))
}

func TestNamesThatAreDataTurnTheCacheOffForAWhile(t *testing.T) {
	var p Parser
	for i := 0; p.known.idle == 0; i++ {
		require.LessOrEqual(t, p.known.size, maxLayoutBytes)
		require.Less(t, i, 1000)
		layoutOf(t, &p, fmt.Sprintf(`{"user%d":1}`, i))
	}
	for range idleValues + 1 {
		require.Zero(t, layoutOf(t, &p, `{"a":1}`))
	}
	assert.NotZero(t, layoutOf(t, &p, `{"a":1}`))
}

func TestEarlierObjectsDoNotKeepALayoutFromBeingLearnt(t *testing.T) {
	var p Parser
	for i := range 100 {
		layoutOf(t, &p, fmt.Sprintf(`{"a":1,"b":null,"labels":{"name%d":1}}`, i))
	}
	for _, text := range []string{`{"a":1,"b":{"c":1},"labels":{"new":1}}`, `{"a": 1, "b": {"c": 1}}`} {
		layoutOf(t, &p, text)
		v, err := p.Parse([]byte(text))
		require.NoError(t, err)
		assert.NotZero(t, v.Layout(), text)
		assert.NotZero(t, v.Get("b").Layout(), text)
	}
}
