package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"
)

// What -write keeps up to date, from the repository's root.
const (
	resultsFile = "bench/results.json"
	pageFile    = "docs/performance.md"
	chartFile   = "docs/performance.svg"
)

// publish merges results into those that are stored, and redraws the page's tables and chart from them.
func publish(fresh results) error {
	all := results{}
	stored, err := os.ReadFile(resultsFile)
	if err == nil {
		err = json.Unmarshal(stored, &all)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for name, r := range fresh {
		r.Runs = nil
		all[name] = r
	}
	text, err := os.ReadFile(pageFile)
	if err != nil {
		return fmt.Errorf("-write works from the repository's root: %w", err)
	}

	blocks := map[string]string{"conditions": conditions(all), "sizing": sizing(all)}
	for _, s := range sections {
		blocks[s.name] = s.table(all)
	}
	page := string(text)
	for name, block := range blocks {
		opening, closing := "<!-- bench:"+name+" -->\n", "<!-- /bench -->"
		before, rest, _ := strings.Cut(page, opening)
		_, after, found := strings.Cut(rest, closing)
		if !found {
			return fmt.Errorf("%s lacks the markers for %q", pageFile, name)
		}
		page = before + opening + "\n" + block + "\n" + closing + after
	}
	return errors.Join(all.save(resultsFile), os.WriteFile(pageFile, []byte(page), 0o644), os.WriteFile(chartFile, chart(all), 0o644))
}

// conditions says when, where and how often the results were measured.
func conditions(all results) string {
	scenarios := map[string][]string{}
	for _, name := range slices.Sorted(maps.Keys(all)) {
		r := all[name]
		how := "single runs"
		if r.Repeats > 1 {
			how = fmt.Sprintf("medians of %d runs", r.Repeats)
		}
		condition := fmt.Sprintf("%s, on %s: %s", r.Date, r.Machine, how)
		scenario, _, _ := strings.Cut(name, "/")
		scenarios[condition] = slices.Compact(append(scenarios[condition], "`"+scenario+"`"))
	}
	var text strings.Builder
	for _, condition := range slices.Sorted(maps.Keys(scenarios)) {
		if names := scenarios[condition]; len(scenarios) > 1 && len(names) <= 10 {
			condition += " (" + strings.Join(names, ", ") + ")"
		}
		fmt.Fprintf(&text, "- %s.\n", condition)
	}
	return text.String()
}

// sizing works out what streams of 300-byte records need. The page states the assumptions.
func sizing(all results) string {
	const (
		recordsPerShard = 1000   // Kinesis's write quota
		rowsPerNode     = 22_500 // Google's figure for a regional instance with throughput-optimised writes
		headroom        = 2
	)
	perCore := all[key("tls", kinespan)].Median[perCPU]
	perBusyShard := all[key("polling", kinespan)].Median[coreShare] / 100 / 4
	if perCore == 0 || perBusyShard == 0 {
		return ""
	}
	var text strings.Builder
	text.WriteString("| Records/s | Shards | Cores | Spanner nodes |\n|--:|--:|--:|--:|\n")
	for _, rate := range []float64{1000, 10_000, 100_000, 1_000_000} {
		shards := headroom * rate / recordsPerShard
		cores := headroom*rate/perCore + shards*perBusyShard
		fmt.Fprintf(&text, "| %s | %s | %.1f | %.1f |\n", number(rate), number(shards), max(cores, 0.1), headroom*rate/rowsPerNode)
	}
	return text.String()
}

// chart draws the headline as bars, on a background of its own so that it suits light and dark pages.
func chart(all results) []byte {
	const width, left, longest, top, pitch = 720, 140, 490, 52, 34
	var most float64
	var shown []string
	for _, contender := range contenderNames {
		if r, ok := all[key("headline", contender)]; ok {
			most, shown = max(most, r.Median.bestPerCPU()), append(shown, contender)
		}
	}
	rate := func(contender string) float64 { return all[key("headline", contender)].Median.bestPerCPU() }
	slices.SortFunc(shown, func(a, b string) int { return int(rate(b) - rate(a)) })

	const title = "Records per CPU-second: 300-byte JSON, 10 columns, 16 shards"
	svg := fmt.Appendf(nil, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d" role="img" font-family="sans-serif" font-size="14" fill="#1f2328">
<title>%s</title>
<rect width="100%%" height="100%%" rx="6" fill="#fff"/>
<text x="16" y="30" font-weight="bold">%[3]s</text>
`, width, top+pitch*len(shown)+8, title)
	for i, contender := range shown {
		y, length, fill := top+pitch*i, longest*rate(contender)/most, "#9aa4b0"
		if contender == kinespan {
			fill = "#0969da"
		}
		svg = fmt.Appendf(svg, `<text x="%d" y="%d" text-anchor="end">%s</text><rect x="%d" y="%d" width="%.0f" height="24" fill="%s"/><text x="%.0f" y="%[2]d">%[9]s</text>`+"\n",
			left-10, y+17, titles[contender], left, y, length, fill, left+length+8, number(rate(contender)))
	}
	return append(svg, "</svg>\n"...)
}
