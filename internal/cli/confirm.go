package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/kinespan/kinespan/internal/progress"
)

// ErrNoTerminal means that there was nobody to ask.
var ErrNoTerminal = errors.New("nothing was changed: there is no terminal to ask on, so add --yes to go ahead")

// Confirm returns nil if the person at the terminal agrees to a change.
func Confirm(ctx context.Context, question string) error {
	if !progress.IsTerminal(os.Stdin) {
		return ErrNoTerminal
	}
	fmt.Fprintf(os.Stderr, "%s [y/N] ", question)
	answers := make(chan string, 1)
	go func() { // a read cannot be interrupted, but the process ends after a no
		line, _ := bufio.NewReader(os.Stdin).ReadString('\n') // the end of input is a no
		answers <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case answer := <-answers:
		if answer == "y" || answer == "yes" {
			return nil
		}
	case <-ctx.Done():
	}
	return errors.New("nothing was changed")
}
