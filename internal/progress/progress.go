// Package progress keeps a line on the terminal that shows how far a command has come.
package progress

import (
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/term"
)

const (
	interval  = 200 * time.Millisecond
	barWidth  = 20
	eraseLine = "\r\x1b[K"
)

// Line is a progress line. Its counters and methods may be used from any goroutine.
type Line struct {
	// Count is the number of items finished.
	Count atomic.Int64
	// Done out of Total, in any unit, fills a bar. There is none while Total is 0.
	Done, Total atomic.Int64

	out  io.Writer
	noun string

	mu    sync.Mutex
	drawn bool
}

// New returns a line that counts items called noun, and is not shown yet.
func New(out io.Writer, noun string) *Line { return &Line{out: out, noun: noun} }

// IsTerminal reports whether a reader or writer is a terminal.
func IsTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// Show draws the line until hide is called, if it goes to a terminal that can redraw it.
func (l *Line) Show() (hide func()) {
	if !IsTerminal(l.out) || os.Getenv("TERM") == "dumb" {
		return func() {}
	}
	return l.show()
}

func (l *Line) show() (hide func()) {
	began, ticker, stop := time.Now(), time.NewTicker(interval), make(chan struct{})
	var drawing sync.WaitGroup
	drawing.Go(func() {
		for {
			select {
			case <-ticker.C:
				l.replace(l.text(time.Since(began)), true)
			case <-stop:
				l.replace("", false)
				return
			}
		}
	})
	return func() {
		ticker.Stop()
		close(stop)
		drawing.Wait()
	}
}

// Printf writes a message that stays, above the line.
func (l *Line) Printf(format string, args ...any) {
	l.replace(fmt.Sprintf(format+"\n", args...), false)
}

func (l *Line) replace(text string, transient bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.drawn {
		text = eraseLine + text
	}
	l.drawn = transient
	fmt.Fprint(l.out, text)
}

func (l *Line) text(elapsed time.Duration) string {
	count := l.Count.Load()
	text := fmt.Sprintf("%s %s  %s/s  %s", humanize.Comma(count), l.noun,
		humanize.Comma(int64(float64(count)/elapsed.Seconds())), elapsed.Truncate(time.Second))
	total := l.Total.Load()
	if total <= 0 {
		return text
	}
	share := min(float64(l.Done.Load())/float64(total), 1)
	return fmt.Sprintf("[%-*s] %3d%%  %s", barWidth, strings.Repeat("=", int(share*barWidth)), int(share*100), text)
}
