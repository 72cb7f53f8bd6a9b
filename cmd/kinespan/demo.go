package main

import (
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/kinespan/kinespan/internal/demo"
)

func init() {
	var opts demo.Options
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Watch kinespan survive a shard split and a crash, on this machine",
		Long: `Stream orders through the real daemon, from a local Kinesis into Google's Spanner emulator.
On the way, split a shard and kill the daemon. Then compare the tables with what was sent,
and exit 1 if they differ.

It takes about ten seconds, needs no cloud account, and uses none of your settings or credentials.
The emulator is the one at SPANNER_EMULATOR_HOST, or gcloud's, or Docker's, or else is downloaded.`,
		Example: "  kinespan demo\n  kinespan demo --keep",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if opts.Executable, err = os.Executable(); err != nil {
				return err
			}
			opts.Out = os.Stdout
			opts.Live = term.IsTerminal(int(os.Stdout.Fd())) && os.Getenv("TERM") != "dumb"
			opts.Color = opts.Live && os.Getenv("NO_COLOR") == ""
			return demo.Run(cmd.Context(), opts)
		},
	}
	cmd.Flags().BoolVar(&opts.Keep, "keep", false, "leave it running, for the status page and the other commands")
	root.AddCommand(cmd)
}
