package demo

import (
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/kinespan/kinespan/checkpoint"
)

// style is an ANSI graphic rendition.
type style int

const (
	bold   style = 1
	dim    style = 2
	red    style = 31
	green  style = 32
	yellow style = 33
)

// screen tells the story line by line. On a terminal, bars of progress stay below the last line.
type screen struct {
	Options
	began    time.Time
	bars     string
	reported time.Time // when progress was last printed as a plain line
}

type shardProgress struct {
	state           checkpoint.State
	committed, sent int
}

func newScreen(opts Options) *screen {
	return &screen{Options: opts, began: time.Now(), reported: time.Now()}
}

func (s *screen) printf(format string, args ...any) { fmt.Fprintf(s.Out, format, args...) }

func (s *screen) paint(how style, text string) string {
	if !s.Color {
		return text
	}
	return fmt.Sprintf("\x1b[%dm%s\x1b[0m", how, text)
}

// step adds a line to the story.
func (s *screen) step(format string, args ...any) {
	clock := s.paint(dim, fmt.Sprintf("%5.1fs", time.Since(s.began).Seconds()))
	s.redraw(clock+"  "+fmt.Sprintf(format, args...)+"\n", s.bars)
}

// redraw replaces the bars, and puts text above them, in one write so that nothing flickers.
func (s *screen) redraw(text, bars string) {
	if lines := strings.Count(s.bars, "\n"); lines > 0 {
		text = fmt.Sprintf("\x1b[%dF\x1b[J", lines) + text
	}
	s.printf("%s%s", text, bars)
	s.bars = bars
}

// settle leaves the bars where they are.
func (s *screen) settle() { s.bars = "" }

func (s *screen) progress(shards []shardProgress, committed, sent int) {
	if !s.Live {
		if time.Since(s.reported) >= time.Second {
			s.reported = time.Now()
			s.step("  %s of %s events committed", count(committed), count(sent))
		}
		return
	}
	// The bars share a scale, on which a shard with half of all the events fills one.
	const width, scale = 30, 4 * actTicks * eventsPerTick * 11 / 10 / firstShards
	cells := func(events int) int { return min((events*width+scale-1)/scale, width) }
	var bars strings.Builder
	bars.WriteString("\n")
	for i, shard := range shards {
		done := cells(shard.committed)
		backlog := max(cells(shard.sent)-done, 0)
		note := map[checkpoint.State]string{checkpoint.Waiting: "waiting", checkpoint.Finished: "finished"}[shard.state]
		fmt.Fprintf(&bars, "  shard %d  %s%s%s %5s of %5s  %s\n", i,
			s.paint(green, strings.Repeat("█", done)), s.paint(yellow, strings.Repeat("░", backlog)),
			s.paint(dim, strings.Repeat("·", width-done-backlog)), count(shard.committed), count(shard.sent), s.paint(dim, note))
	}
	fmt.Fprintf(&bars, "  %-*s %5s of %5s\n", len("shard 0  ")+width, "events committed", count(committed), count(sent))
	s.redraw("", bars.String())
}

func count(n int) string { return humanize.Comma(int64(n)) }
