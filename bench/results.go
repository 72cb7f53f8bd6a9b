package main

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"time"
)

// figure names something that a run measures.
type figure string

const (
	perCPU          figure = "records_per_cpu_second"
	warmPerCPU      figure = "warm_records_per_cpu_second"
	nanosPerByte    figure = "cpu_ns_per_byte"
	perSecond       figure = "records_per_second"
	mibPerSecond    figure = "mib_per_second"
	coreShare       figure = "percent_of_a_core"
	machineShare    figure = "percent_of_the_machine"
	peakRSS         figure = "peak_rss_mib"
	outageRSS       figure = "outage_rss_mib"
	firstRow        figure = "first_row_seconds"
	medianLatency   figure = "latency_median_ms"
	p99Latency      figure = "latency_p99_ms"
	maxLatency      figure = "latency_max_ms"
	throttled       figure = "throttled_calls"
	rangesPerCommit figure = "key_ranges_per_commit"
	rowsPerCommit   figure = "rows_per_commit"
	lost            figure = "lost"
	repeated        figure = "repeated"
	reordered       figure = "reordered"
)

type figures map[figure]float64

func (f figures) summary() string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(f)) {
		if f[name] != 0 {
			parts = append(parts, fmt.Sprint(name, "=", number(f[name])))
		}
	}
	return strings.Join(parts, " ")
}

// result is one contender's figures for one scenario.
type result struct {
	Date    string    `json:"date"`
	Machine string    `json:"machine"`
	Median  figures   `json:"median"`
	Runs    []figures `json:"runs,omitempty"`
	Repeats int       `json:"repeats"`
}

// results has keys of the form scenario/contender.
type results map[string]result

func key(scenario, contender string) string { return scenario + "/" + contender }

func newResult(runs []figures) result {
	r := result{Date: time.Now().Format(time.DateOnly), Machine: machine(), Median: figures{}, Runs: runs, Repeats: len(runs)}
	for name := range runs[0] {
		values := make([]float64, len(runs))
		for i, run := range runs {
			values[i] = run[name]
		}
		slices.Sort(values)
		r.Median[name] = (values[(len(values)-1)/2] + values[len(values)/2]) / 2
	}
	return r
}

var cpuModel = regexp.MustCompile(`model name\s*: (.*)`)

func machine() string {
	model := runtime.GOARCH
	info, _ := os.ReadFile("/proc/cpuinfo")
	if match := cpuModel.FindSubmatch(info); match != nil {
		model = string(match[1])
	}
	return fmt.Sprintf("%d cores of %s, %s/%s, %s", runtime.NumCPU(), model, runtime.GOOS, runtime.GOARCH, runtime.Version())
}

func (all results) save(file string) error {
	text, err := json.MarshalIndent(all, "", " ")
	if err != nil {
		return err
	}
	return os.WriteFile(file, append(text, '\n'), 0o644)
}
