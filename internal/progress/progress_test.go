package progress

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestBarAppearsOnceTheTotalIsKnown(t *testing.T) {
	line := New(nil, "rows")
	line.Count.Store(12500)
	assert.Equal(t, "12,500 rows  5,000/s  2s", line.text(2500*time.Millisecond))
	line.Done.Store(1)
	line.Total.Store(4)
	assert.Equal(t, "[=====               ]  25%  12,500 rows  5,000/s  2s", line.text(2500*time.Millisecond))
	line.Done.Store(5) // a file that grew
	assert.Contains(t, line.text(time.Second), "[====================] 100%")
}

func TestOnlyMessagesReachAFile(t *testing.T) {
	var out strings.Builder
	line := New(&out, "rows")
	hide := line.Show()
	line.Printf("read at %d", 7)
	hide()
	assert.Equal(t, "read at 7\n", out.String())
}

type screen chan string

func (s screen) Write(p []byte) (int, error) {
	s <- string(p)
	return len(p), nil
}

func TestHidingErasesTheLine(t *testing.T) {
	out := make(screen, 1000)
	hide := New(out, "rows").show()
	assert.Contains(t, <-out, "0 rows")
	hide()
	close(out)
	var last string
	for text := range out {
		last = text
	}
	assert.Equal(t, eraseLine, last)
}
