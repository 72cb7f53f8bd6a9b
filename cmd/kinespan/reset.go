package main

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/kinespan/kinespan/internal/cli"
	"github.com/kinespan/kinespan/internal/reset"
	"github.com/kinespan/kinespan/settings"
)

func init() {
	var to reset.Target
	cmd := &cobra.Command{
		Use:   "reset --to TIME|-1h|trim_horizon|latest",
		Short: "Start a pipeline over at another place in its stream",
		Long: `Move every shard to a new start, after showing what that means and asking. Running workers follow by
themselves. Rows, their versions and dead letters stay.

It also binds the pipeline to the stream and table that the settings name now, such as a stream that was
deleted and created again. For that, the workers must be stopped.`,
		Example: `  kinespan reset --to -1h
  kinespan reset --to 2024-05-01T10:00:00Z --yes`,
		Args: cobra.NoArgs,
	}
	confirm := addYesFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return withPipeline(cmd, settings.NeedStream, func(db *cli.Database, s settings.Settings) error {
			return reset.Run(cmd.Context(), db, s, to, confirm, cmd.OutOrStdout())
		})
	}
	cmd.Flags().Func("to", "the new `start`: a time, -1h, trim_horizon or latest", func(text string) (err error) {
		to, err = reset.ParseTarget(text, time.Now())
		return err
	})
	cobra.CheckErr(cmd.MarkFlagRequired("to"))
	root.AddCommand(cmd)
}
