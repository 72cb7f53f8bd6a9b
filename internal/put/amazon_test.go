package put

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kinespan/kinespan/internal/rig"
)

type peerRecord struct {
	PartitionKey string `json:"partitionKey"`
	Data         []byte `json:"data"`
}

// amazon returns a function that runs Amazon's own library, or skips the test.
func amazon(t *testing.T) func(verb string, in []peerRecord) []peerRecord {
	modules := os.Getenv("KINESPAN_NODE_MODULES")
	if modules == "" {
		t.Skip("run `npm install --prefix DIR aws-kinesis-agg@4.2.8` and set KINESPAN_NODE_MODULES=DIR/node_modules")
	}
	return func(verb string, in []peerRecord) (out []peerRecord) {
		input, err := json.Marshal(in)
		require.NoError(t, err)
		node := exec.CommandContext(t.Context(), "node", "testdata/peer.cjs", verb)
		node.Env, node.Stdin, node.Stderr = append(os.Environ(), "NODE_PATH="+modules), bytes.NewReader(input), t.Output()
		output, err := node.Output()
		require.NoError(t, err, "is aws-kinesis-agg installed in KINESPAN_NODE_MODULES?")
		require.NoError(t, json.Unmarshal(output, &out))
		return out
	}
}

func TestAmazonsDeaggregatorReadsOurAggregates(t *testing.T) {
	peer := amazon(t)
	f := newFixture(t, 3)
	f.Aggregation.Enabled = true
	input, want := events(9000, 400)
	want["ключ"] = []string{`{"id":"ключ","text":"` + strings.Repeat("é", 20_000) + `"}`}
	require.NoError(t, f.put(input+want["ключ"][0]))

	var stored []peerRecord
	for _, shard := range f.stream.Shards() {
		for _, r := range f.stream.Records(shard.ID) {
			require.LessOrEqual(t, len(r.Data), 51200)
			stored = append(stored, peerRecord{r.PartitionKey, r.Data})
		}
	}
	require.Less(t, len(stored), 900, "the lines are aggregated")
	got := map[string][]string{}
	for _, r := range peer("deaggregate", stored) {
		got[r.PartitionKey] = append(got[r.PartitionKey], string(r.Data))
	}
	assert.Equal(t, want, got)
}

func TestTheDaemonReadsAmazonsAggregates(t *testing.T) {
	peer := amazon(t)
	t.Parallel()
	r := rig.New(t, rig.Options{
		Shards: 2, DDL: []string{"CREATE TABLE T (Id INT64 NOT NULL, K STRING(MAX)) PRIMARY KEY (Id)"},
		Env: []string{"RECORD_MAPPING={table: T, columns: {Id: data.id, K: meta.partition_key}}"},
	})
	var records []peerRecord
	var want [][]any
	for i := range 300 {
		key := fmt.Sprint("ключ", i%150)
		records = append(records, peerRecord{key, fmt.Appendf(nil, `{"id":%d}`, i)})
		want = append(want, []any{fmt.Sprint(i), key})
	}
	aggregates := peer("aggregate", records)
	require.Len(t, aggregates, 1)
	r.Stream.Put(aggregates[0].PartitionKey, aggregates[0].Data)
	require.NoError(t, r.Drain())
	assert.Equal(t, want, r.DB.Rows("SELECT Id, K FROM T ORDER BY Id"))
}
