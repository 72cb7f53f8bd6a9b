package workload_test

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/kinespan/kinespan/bench/absorber"
	"github.com/kinespan/kinespan/bench/workload"
)

func TestLedgerFindsEachKindOfWrongRow(t *testing.T) {
	w := workload.New(workload.Shape{Keys: 2})
	row := func(serial int) []byte { return w.AppendRecord(nil, serial, 1) }
	altered := bytes.Replace(row(1), []byte("@example.com"), []byte("@example.con"), 1)
	type faults struct{ lost, altered, repeated, reordered int }

	for name, c := range map[string]struct {
		rows [][]byte
		want faults
	}{
		"sound":            {[][]byte{row(1), row(0), row(2)}, faults{}},
		"lost":             {[][]byte{row(0), row(2)}, faults{lost: 1}},
		"altered":          {[][]byte{row(0), altered, row(2)}, faults{altered: 1}},
		"altered a repeat": {[][]byte{row(0), row(1), altered, row(2)}, faults{altered: 1, repeated: 1}},
		"invented":         {[][]byte{row(0), row(1), row(2), row(3)}, faults{altered: 1}},
		"repeated":         {[][]byte{row(0), row(0), row(1), row(2)}, faults{repeated: 1}},
		"reordered":        {[][]byte{row(2), row(1), row(0)}, faults{reordered: 1}},
	} {
		t.Run(name, func(t *testing.T) {
			ledger := workload.NewLedger(w, 3)
			ledger.Commit([]absorber.Write{{JSON: []byte("[" + string(bytes.Join(c.rows, []byte(","))) + "]")}})
			got := ledger.Audit()
			require.Equal(t, c.want, faults{got.Lost, got.Altered, got.Repeated, got.Reordered})
		})
	}
}
