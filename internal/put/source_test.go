package put

import (
	"io"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/kinesis"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
)

func TestInputAsPeopleSaveIt(t *testing.T) {
	const a, b = `{"id":"é","n":1}`, `{"id":"é","n":2}`
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(a + "\r\n" + b + "\r\n")
	require.NoError(t, err)
	for name, input := range map[string]string{
		"no last newline":    a + "\n" + b,
		"CRLF":               a + "\r\n" + b + "\r\n",
		"blank lines":        "\n \t\n" + a + "  \n\r\n  " + b + "\n\n",
		"byte order marks":   "\ufeff" + a + "\n\ufeff" + b + "\n",
		"UTF-16":             utf16,
		"gzip":               gzipped("\ufeff" + a + "\r\n" + b),
		"gzip files, joined": gzipped(a+"\n") + gzipped(b+"\n"),
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, 1)
			require.NoError(t, f.run(t.Context(), iotest.OneByteReader(strings.NewReader(input))))
			assert.Equal(t, map[string][]string{"é": {a, b}}, f.byKey())
		})
	}
}

func TestABadLineStopsTheRunWithAllBeforeItSent(t *testing.T) {
	for cause, line := range map[string]string{
		"not valid JSON":             `{"id":1,"secret"}`,
		"it is cut off":              `{"id":1,"secret":`,
		"UTF-8":                      "{\"id\":1,\"secret\":\"\xff\"}",
		"no such field":              `{"Id":"secret"}`,
		"is an array":                `[{"id":1}]`,
		"it is null":                 `{"id":null}`,
		"it has 0 characters":        `{"id":""}`,
		"it has 258 characters":      `{"id":"` + strings.Repeat("secret", 43) + `"}`,
		"larger than the stream's":   `{"id":1,"text":"` + strings.Repeat("secret", 1<<20) + `"}`,
		"with its partition key it ": `{"id":1,"text":"` + strings.Repeat("x", 1<<20-18) + `"}`,
	} {
		t.Run(cause, func(t *testing.T) {
			f := newFixture(t, 1)
			f.Files = []string{writeFile(t, "in.jsonl", "{\"id\":1}\n\n"+line+"\n{\"id\":2}\n")}
			err := f.put("")
			require.ErrorContains(t, err, "in.jsonl, line 3: ")
			require.ErrorContains(t, err, cause)
			require.ErrorContains(t, err, "--resume-from=3")
			assert.NotContains(t, err.Error(), "secret")
			assert.Len(t, f.records(), 1)
		})
	}
}

func TestALineThatAFailureCutsShortIsNotSent(t *testing.T) {
	f := newFixture(t, 1)
	f.PartitionKey = ""
	err := f.run(t.Context(), io.MultiReader(strings.NewReader("100\n20"), iotest.ErrReader(io.ErrClosedPipe)))
	require.ErrorContains(t, err, "standard input, line 2: ")
	assert.Equal(t, []string{"100"}, f.byKey()[defaultKey])

	whole := gzipped("1\n2\n")
	require.ErrorContains(t, f.put(whole[:len(whole)-3]), "unexpected EOF")
}

func TestTheStreamSetsTheLongestLine(t *testing.T) {
	f := newFixture(t, 1)
	_, err := f.server.Client().CreateStream(t.Context(),
		&kinesis.CreateStreamInput{StreamName: new("large"), ShardCount: new(int32(1)), MaxRecordSizeInKiB: new(int32(10 << 10))})
	require.NoError(t, err)
	f.stream = f.server.Stream("large")
	require.NoError(t, f.put("{\"id\":2}\n"+`{"id":1,"text":"`+strings.Repeat("x", 10<<20-19)+"\"}\r\n{\"id\":3}"))
	assert.Len(t, f.records(), 3)
}

func TestResumingPastTheEndIsRefused(t *testing.T) {
	f := newFixture(t, 1)
	f.ResumeFrom = "3"
	require.NoError(t, f.put("{}\n{}\n"))
	require.ErrorContains(t, f.put("{}\n"), "the input ends at line 1")
	assert.Empty(t, f.records())
}

func TestKeys(t *testing.T) {
	const line = `{"id":7.0,"big":12345678901234567890123,"user":{"name":"a\u0062"},"meta":{"on":true}}`
	for expression, want := range map[string]string{
		"data.id":                         "7",
		"data.big":                        "12345678901234567890123",
		"data.meta.on":                    "true",
		`"meta.x"`:                        "meta.x",
		"42":                              "42",
		"[data.user.name, data.id]":       `["ab",7]`,
		`data.user.name + "/" + 'orders'`: "ab/orders",
	} {
		m, err := newMaker(Options{PartitionKey: expression})
		require.NoError(t, err)
		r, err := m.record([]byte(line))
		require.NoError(t, err)
		assert.Equal(t, want, r.partitionKey, expression)
	}
}

func TestWrongOptionsAreRefusedBeforeAnythingIsSent(t *testing.T) {
	file := writeFile(t, "it's here", "")
	for want, change := range map[string]func(*Options){
		"constant in quotes":     func(o *Options) { o.PartitionKey = "orders" },
		"has no meta":            func(o *Options) { o.ExplicitHashKey = "string(meta.index)" },
		"no such file":           func(o *Options) { o.Files = []string{file, file + "x"} },
		"is a folder":            func(o *Options) { o.Files = []string{t.TempDir()} },
		"give FILE:LINE":         func(o *Options) { o.Files, o.ResumeFrom = []string{file, stdin}, "3" },
		"is given twice":         func(o *Options) { o.Files, o.ResumeFrom = []string{file, file}, file+":3" },
		"not among the files":    func(o *Options) { o.ResumeFrom = "other:3" },
		"not a line number":      func(o *Options) { o.ResumeFrom = "0" },
		"needs --as-of":          func(o *Options) { o.DynamoDB.Export = true },
		"need --dynamodb-export": func(o *Options) { o.DynamoDB.AsOf = time.Now() },
		"--concurrency":          func(o *Options) { o.Concurrency = 0 },
	} {
		o := Defaults()
		change(&o)
		_, err := New(o)
		assert.ErrorContains(t, err, want)
	}
	assert.Equal(t, `'it'\''s $here:3'`, files{"a", "it's $here"}.argument(position{1, 3}))
}
