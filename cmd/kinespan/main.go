// Command kinespan streams an Amazon Kinesis stream into Google Cloud Spanner, exactly once and in order.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	_ "time/tzdata" // for time zones in mappings, in an image that has no files

	"github.com/spf13/cobra"

	"github.com/kinespan/kinespan/internal/buildinfo"
	"github.com/kinespan/kinespan/settings"
)

// The exit codes.
const (
	exitFailure = 1
	exitUsage   = 2 // wrong settings, flags or arguments
)

var root = &cobra.Command{
	Use:   "kinespan",
	Short: "Stream Amazon Kinesis into Google Cloud Spanner, exactly once and in order",
	Long: `Stream Amazon Kinesis into Google Cloud Spanner, exactly once and in order.

With no command, kinespan runs the daemon. All commands read their settings from the environment.`,
	Example:       runExample,
	Version:       buildinfo.Version(),
	RunE:          runDaemon,
	SilenceErrors: true,
	SilenceUsage:  true,
}

// usageError is a wrong flag or argument that only the command itself can see.
type usageError struct{ error }

// loggedError has been reported already.
type loggedError struct{ error }

func (e loggedError) Unwrap() error { return e.error }

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	os.Exit(execute(ctx))
}

func execute(ctx context.Context) int {
	accepted := false // by cobra, which checks commands, flags and arguments first
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		err := errors.Join(cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups())
		accepted = err == nil
		return err
	}
	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	if _, logged := errors.AsType[loggedError](err); !logged {
		fmt.Fprintln(os.Stderr, "kinespan:", err)
	}
	if _, usage := errors.AsType[usageError](err); usage || !accepted {
		fmt.Fprintf(os.Stderr, "See `%s --help`.\n", cmd.CommandPath())
		return exitUsage
	}
	if _, wrong := errors.AsType[*settings.Error](err); wrong {
		return exitUsage
	}
	return exitFailure
}

// loadSettings returns the resolved settings of a command other than the daemon.
func loadSettings(needs settings.Need) (settings.Settings, error) {
	s, err := settings.FromEnv(needs)
	for _, warning := range settings.Unknown(os.Environ()) {
		fmt.Fprintln(os.Stderr, "kinespan:", warning)
	}
	if err != nil {
		return s, err
	}
	return s.Resolve(needs)
}
