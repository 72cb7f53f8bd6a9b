package commandtest

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/kinespan/kinespan/internal/rig"
)

// terminal returns the two ends of a new pseudo-terminal.
func terminal(t *testing.T) (keyboard, input *os.File) {
	keyboard, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	require.NoError(t, err)
	require.NoError(t, unix.IoctlSetPointerInt(int(keyboard.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetUint32(int(keyboard.Fd()), unix.TIOCGPTN)
	require.NoError(t, err)
	input, err = os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	require.NoError(t, err)
	t.Cleanup(func() { input.Close(); keyboard.Close() })
	return keyboard, input
}

func TestDropAndResetAskAtATerminal(t *testing.T) {
	w := inGoogleSQL(t, 1)
	w.Put("key", "broken")
	w.drain(reportFailures)
	answer := func(text string, meanwhile func(), args ...string) int {
		keyboard, input := terminal(t)
		p := rig.Launch(t, w.Env(), input, args...)
		rig.Until(t, "it asks", func() bool { return strings.Contains(p.Stderr(), "[y/N]") })
		meanwhile()
		_, err := keyboard.WriteString(text + "\n")
		require.NoError(t, err)
		return p.Wait().Code
	}

	assert.Equal(t, 1, answer("", func() {}, "dead-letters", "drop"))
	assert.Equal(t, 1, answer("no", func() {}, "reset", "--to", "latest"))
	assert.Len(t, w.causes(), 1)
	assert.Equal(t, 1, w.status().Shards[0].Events)

	assert.Zero(t, answer(" Yes ", func() { w.Put("key", `{"unseen":1}`); w.drain(reportFailures) }, "dead-letters", "drop"))
	assert.Len(t, w.causes(), 1, "the letter that came after the question stays")
	assert.Zero(t, answer("y", func() { w.Split(0) }, "reset", "--to", "latest"))
	assert.Len(t, w.status().Shards, 3, "the shards that came after the question are there")
}
