package main

import (
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/kinespan/kinespan/internal/cli"
	"github.com/kinespan/kinespan/internal/status"
	"github.com/kinespan/kinespan/settings"
)

func init() {
	var (
		asJSON  bool
		until   time.Time
		timeout time.Duration
	)
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show workers, shards, lag, watermark and dead letters",
		Long: `Show how a pipeline is doing. It reads Spanner alone, so it works while the daemon is down.

With --wait-until it first waits until every record that arrived before that time is committed.`,
		Example: `  kinespan status
  kinespan status --json | jq .lag_seconds
  kinespan status --wait-until now --timeout 10m && ./nightly-report`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			waits := cmd.Flags().Changed("wait-until")
			if timeout < 0 || timeout > 0 && !waits {
				return usageError{errors.New("--timeout must be above 0, and needs --wait-until")}
			}
			return withPipeline(cmd, 0, func(db *cli.Database, s settings.Settings) error {
				if waits {
					if err := status.Wait(cmd.Context(), db.DB, s, until, timeout, cmd.ErrOrStderr()); err != nil {
						return err
					}
				}
				report, err := status.Read(cmd.Context(), db.DB, db.Schema.Dialect, s)
				if err != nil {
					return err
				}
				if asJSON {
					return report.PrintJSON(cmd.OutOrStdout())
				}
				return report.Print(cmd.OutOrStdout())
			})
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	cmd.Flags().Func("wait-until", "wait for all that arrived before this `time`: now, -5m or 2024-05-01T10:00:00Z", timeFlag(&until))
	cmd.Flags().DurationVar(&timeout, "timeout", 0, "give up waiting after this long, and exit 1 (default never)")
	root.AddCommand(cmd)
}
