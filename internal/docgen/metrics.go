package main

import (
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/kinespan/kinespan/internal/metrics"
)

const metricsIntroduction = notice + `# Metrics

Each worker serves these at ` + "`/metrics` on `HTTP_ADDR`, beside the usual `go_*` and `process_*`" + ` series.
All but ` + "`kinespan_build_info` have the label `pipeline`" + `, and appear once the worker has reached both
services. Counters and histograms are each worker's own, so sum them. A shard's gauges come from its owner alone.

The chart has [alerts and a dashboard](deploy.md#monitoring) for them.
`

func metricsPage() (string, error) {
	// Gauges whose value is unknown are absent, so all are given one.
	known := time.Unix(1, 0)
	registry := prometheus.NewRegistry()
	registry.MustRegister(metrics.New(func() metrics.State {
		return metrics.State{Watermark: known, Shards: []metrics.Shard{{Watermark: known}}}
	}))
	families, err := registry.Gather()
	if err != nil {
		return "", err
	}

	var page strings.Builder
	page.WriteString(metricsIntroduction)
	for _, kind := range []string{"Gauge", "Counter", "Histogram"} {
		section(&page, kind+"s", "Name", "Labels", "Meaning")
		if kind == "Gauge" { // the process's, not a pipeline's
			row(&page, code("kinespan_build_info"), code("version"), "Always 1.")
		}
		for _, family := range families {
			if !strings.EqualFold(family.GetType().String(), kind) {
				continue
			}
			var labels []string
			for i, label := range family.GetMetric()[0].GetLabel() {
				var values []string
				for _, series := range family.GetMetric() {
					values = append(values, code(series.GetLabel()[i].GetValue()))
				}
				labels = append(labels, strings.TrimSuffix(code(label.GetName())+": "+strings.Join(values, ", "), ": "))
			}
			row(&page, code(family.GetName()), strings.Join(labels, "; "), family.GetHelp())
		}
	}
	return page.String(), nil
}
