package feedtest

import (
	"runtime"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/require"

	"github.com/kinespan/kinespan/internal/rig"
)

func TestOutsizedRecordsAreRefusedInModestMemory(t *testing.T) {
	f := newFeed(t, "json", "CREATE TABLE T (Id INT64, N NUMERIC) PRIMARY KEY (Id)")
	spaces := strings.Repeat(" ", 8<<20)
	encoder, err := zstd.NewWriter(nil)
	require.NoError(t, err)
	refused := []struct{ record, why string }{
		{strings.Repeat(gzipped(spaces), 32), "decompresses to more than 32 MiB"},
		{strings.Repeat(string(encoder.EncodeAll([]byte(spaces), nil)), 512), "decompresses to more than 32 MiB"},
		{`{"id":1,"a":` + strings.Repeat("[", 900_000), "128"},
		{gzipped(`{"id":1,"a":[` + strings.Repeat("0,", 4<<20) + `0]}`), "values"},
		{`{"id":1,"list":[` + strings.Repeat("1,", 2000) + `1]}`, "steps"},
		{`{"id":1,"n":1e999999999}`, "digits"},
		{`{"id":1,"text":"` + strings.Repeat("a", 100_000) + `"}`, "MiB"},
	}
	for _, r := range refused {
		f.put(r.record)
	}
	f.put(`{"id":2,"n":1.5}`)
	daemon := f.Spawn(reportFailures, `RECORD_MAPPING=
- table: T
  columns:
    Id: data.id
    N: >
      has(data.list) ? size(data.list.map(a, data.list.map(b, data.list.map(c, a + b + c)))) :
      has(data.text) ? size(data.text.replace("a", data.text)) : data.n * data.n`)
	f.DB.WaitForRows("SELECT * FROM T", [][]any{{"2", "2.25"}})

	letters := f.DB.Rows("SELECT message FROM kinespan_dead_letters ORDER BY sequence_number")
	require.Len(t, letters, len(refused))
	for i, r := range refused {
		require.Contains(t, letters[i][0], r.why)
	}
	if runtime.GOOS == "linux" {
		peak := int(rig.PeakRSS(daemon.PID()) >> 20)
		t.Logf("peak RSS: %d MiB", peak)
		require.Less(t, peak, 300)
	}
}
