package main

import (
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/kinespan/kinespan/internal/cli"
	"github.com/kinespan/kinespan/settings"
)

// clockSlack allows for this machine's clock being behind that of the service which a time came from.
const clockSlack = 10 * time.Second

func timeFlag(t *time.Time) func(string) error {
	return func(text string) (err error) {
		*t, err = cli.ParseTime(text, time.Now())
		return err
	}
}

// withPipeline runs a command on the state of a pipeline that has run. It may need further settings.
func withPipeline(cmd *cobra.Command, needs settings.Need, run func(*cli.Database, settings.Settings) error) error {
	s, err := loadSettings(needs | settings.NeedDatabase | settings.NeedName)
	if err != nil {
		return err
	}
	db, err := cli.ConnectPipeline(cmd.Context(), s)
	if err != nil {
		return err
	}
	defer db.Close()
	return run(db, s)
}

func addSampleFlags(cmd *cobra.Command, file *string, records *int) {
	cmd.Flags().StringVar(file, "sample", "", "take the records from this `file` (- for standard input) in place of the stream")
	cmd.Flags().IntVar(records, "records", 1000, "the most recent `records` to read from the stream")
	cmd.MarkFlagsMutuallyExclusive("sample", "records")
}

// addYesFlag returns how a command asks before a change.
func addYesFlag(cmd *cobra.Command) (confirm func(question string) error) {
	yes := cmd.Flags().BoolP("yes", "y", false, "do not ask")
	return func(question string) error {
		if *yes {
			return nil
		}
		err := cli.Confirm(cmd.Context(), question)
		if errors.Is(err, cli.ErrNoTerminal) {
			return usageError{err}
		}
		return err
	}
}
