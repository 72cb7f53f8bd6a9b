package main

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/kinespan/kinespan/bench/workload"
	"github.com/kinespan/kinespan/internal/fakekinesis"
)

func TestHarness(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("the benchmark reads /proc")
	}
	contenders, err := prepare(t.Context(), options{only: "kinespan,plain"}, t.TempDir())
	require.NoError(t, err)
	t.Setenv("TMPDIR", t.TempDir()) // a run that fails keeps its logs
	small := scenario{name: "small", events: 2000, shards: 2, peers: plainOnly}

	t.Run("measures each contender", func(t *testing.T) {
		all, err := compare(t.Context(), options{repeat: 1, scale: 1}, []scenario{small}, contenders)
		require.NoError(t, err)
		for _, c := range contenders {
			for _, name := range []figure{perCPU, perSecond, peakRSS, firstRow} {
				require.Positive(t, all[key("small", c.name)].Median[name], "%s of %s", name, c.name)
			}
		}
	})

	t.Run("fails on an altered row", func(t *testing.T) {
		s := small
		s.env = []string{"RECORD_MAPPING=[{table: events, columns: {id: data.id, seq: data.seq}}]"}
		all, err := compare(t.Context(), options{repeat: 1, scale: 1}, []scenario{s}, contenders[:1])
		require.ErrorContains(t, err, "0 were lost, 2000 altered")
		require.Empty(t, all, "a failed run gives no figure")
	})

	t.Run("fails on a lost row", func(t *testing.T) {
		s := scenario{events: 1, shards: 1, play: func(*run) error { return nil }}
		_, err := measure(t.Context(), s, contenders[0], options{})
		require.ErrorContains(t, err, "1 were lost")
	})

	t.Run("fails on a repeated row", func(t *testing.T) {
		s := small
		s.play = func(r *run) error {
			if _, err := r.stream.PutOn(fakekinesis.ShardID(0), "key", workload.New(s.shape).AppendRecord(nil, 0, 1)); err != nil {
				return err
			}
			return drain(r)
		}
		_, err := measure(t.Context(), s.scaled(1), contenders[0], options{})
		require.ErrorContains(t, err, "0 altered, 1 repeated")
	})
}

func TestWriteKeepsWhatDidNotRun(t *testing.T) {
	page, err := os.ReadFile(filepath.Join("..", pageFile))
	require.NoError(t, err)
	t.Chdir(t.TempDir())
	require.NoError(t, os.Mkdir("docs", 0o755))
	require.NoError(t, os.Mkdir("bench", 0o755))
	require.NoError(t, os.WriteFile(pageFile, page, 0o644))
	rate := func(values ...float64) result {
		var runs []figures
		for _, value := range values {
			runs = append(runs, figures{perCPU: value})
		}
		return newResult(runs)
	}

	require.NoError(t, publish(results{key("headline", kinespan): rate(1), key("headline", plain): rate(40_000)}))
	require.NoError(t, publish(results{key("headline", kinespan): rate(900_000, 100_000, 321_400)}))

	page, err = os.ReadFile(pageFile)
	require.NoError(t, err)
	require.Contains(t, string(page), "| kinespan | 321,000 |")
	require.Contains(t, string(page), "| Plain loop | 40,000 |  | 8.0× |")
	svg, err := os.ReadFile(chartFile)
	require.NoError(t, err)
	require.Contains(t, string(svg), ">321,000<")
}
