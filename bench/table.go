package main

import (
	"fmt"
	"math"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/kinespan/kinespan/bench/workload"
)

// line is a line of a table: a contender's figures, and kinespan's for the same scenario.
type line struct {
	contender     string
	own, kinespan figures
}

type column struct {
	title string
	cell  func(line) string
}

func show(title string, name figure) column {
	return column{title, func(l line) string {
		if value, ok := l.own[name]; ok {
			return number(value)
		}
		return ""
	}}
}

// count is show without rounding.
func count(title string, name figure) column {
	return column{title, func(l line) string { return humanize.Commaf(l.own[name]) }}
}

var (
	contenderColumn     = column{"Contender", func(l line) string { return titles[l.contender] }}
	perCPUColumn        = show("Records per CPU-second", perCPU)
	warmColumn          = show("Once warm", warmPerCPU)
	perByteColumn       = show("CPU ns per input byte", nanosPerByte)
	perSecondColumn     = show("Records/s", perSecond)
	mibPerSecondColumn  = show("MiB/s", mibPerSecond)
	coreColumn          = show("% of a core", coreShare)
	machineColumn       = show("With the servers, % of all cores", machineShare)
	rssColumn           = show("Peak RSS, MiB", peakRSS)
	outageRSSColumn     = show("Peak while down, MiB", outageRSS)
	firstRowColumn      = show("First row, s", firstRow)
	medianColumn        = show("Median, ms", medianLatency)
	p99Column           = show("p99, ms", p99Latency)
	slowestColumn       = show("Slowest row, ms", maxLatency)
	rangesColumn        = show(fmt.Sprintf("Key ranges per commit, of %d", workload.KeyRanges), rangesPerCommit)
	rowsPerCommitColumn = show("Rows per commit", rowsPerCommit)
	throttledColumn     = count("Throttled calls", throttled)
	lostColumn          = count("Lost", lost)
	repeatedColumn      = count("Repeated", repeated)
	reorderedColumn     = count("Reordered", reordered)

	ratioColumn = column{"kinespan's lead", func(l line) string {
		if l.contender == kinespan || l.kinespan[perCPU] == 0 {
			return ""
		}
		return fmt.Sprintf("%.1f×", l.kinespan[perCPU]/l.own.bestPerCPU())
	}}
)

func (f figures) bestPerCPU() float64 { return max(f[perCPU], f[warmPerCPU]) }

// number rounds to three significant digits.
func number(x float64) string {
	if x < 1000 {
		return strings.Replace(fmt.Sprintf("%.3g", x), "1e+03", "1,000", 1)
	}
	unit := math.Pow10(int(math.Log10(x)) - 2)
	return humanize.Commaf(math.Round(x/unit) * unit)
}

// table returns the section's results in Markdown, or nothing if it has none.
func (s section) table(all results) string {
	var body strings.Builder
	for _, sc := range s.scenarios {
		label := fmt.Sprintf("%s (`%s`)", sc.about, sc.name)
		for _, contender := range contenderNames {
			r, ok := all[key(sc.name, contender)]
			if !ok {
				continue
			}
			fmt.Fprintf(&body, "| %s |", label)
			for _, c := range s.columns {
				fmt.Fprintf(&body, " %s |", c.cell(line{contender, r.Median, all[key(sc.name, kinespan)].Median}))
			}
			body.WriteByte('\n')
			label = ""
		}
	}
	if body.Len() == 0 {
		return ""
	}
	head, rule := "| Scenario |", "|---|"
	for _, c := range s.columns {
		head += " " + c.title + " |"
		if c.title == contenderColumn.title {
			rule += "---|"
		} else {
			rule += "--:|"
		}
	}
	return head + "\n" + rule + "\n" + body.String()
}
