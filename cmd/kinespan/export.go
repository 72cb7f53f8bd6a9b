package main

import (
	"errors"
	"fmt"
	"time"

	"cloud.google.com/go/spanner"
	"github.com/spf13/cobra"

	"github.com/kinespan/kinespan/internal/cli"
	"github.com/kinespan/kinespan/internal/export"
	"github.com/kinespan/kinespan/internal/progress"
	"github.com/kinespan/kinespan/settings"
)

func init() {
	o := export.Options{Bound: spanner.StrongRead()}
	cmd := &cobra.Command{
		Use:   "export",
		Short: "Write a Spanner table or query as JSON lines",
		Long: `Write a table or a query of SPANNER_DATABASE to standard output as JSON lines, from one snapshot and in no
particular order. The daemon reads the lines back to the same values. The read timestamp goes to standard error.`,
		Example: `  kinespan export --table Orders > orders.jsonl
  kinespan export --table Orders --columns Id,Total --exact-staleness 15s
  kinespan export --sql 'SELECT Id, Total FROM Orders ORDER BY Total DESC LIMIT 10' --no-batching`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 {
				return fmt.Errorf("%q needs a flag before it: --table or --sql", args[0])
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, _ []string) error { return runExport(cmd, o) },
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&o.Table, "table", "", "the `table` to export (default SPANNER_TABLE)")
	flags.StringSliceVar(&o.Columns, "columns", nil, "its `columns`, with commas between (default all but the generated ones)")
	flags.StringVar(&o.SQL, "sql", "", "a `query` to export, in place of a table")
	flags.BoolVar(&o.JSONText, "json-text", false, "write JSON columns as strings, so that a JSON null differs from SQL NULL")
	flags.BoolVar(&o.MergeNulls, "merge-nulls", false, "write a JSON null just as SQL NULL is written, in place of failing")
	flags.BoolVar(&o.NoBatching, "no-batching", false, "read in one piece, for queries that cannot be partitioned")
	flags.IntVar(&o.Parallelism, "parallelism", 4, "partitions read at once")
	flags.BoolVar(&o.DataBoost, "data-boost", false, "read with Data Boost, which spares the instance and is billed apart")
	flags.DurationVar(&o.IdleTimeout, "idle-timeout", 10*time.Minute, "fail when no row comes for this long; 0 waits for ever")
	flags.Bool("strong", false, "read all that is committed (the default)")
	flags.Func("read-timestamp", "read as of this `time`", timeBound(&o.Bound, spanner.ReadTimestamp))
	flags.Func("min-read-timestamp", "read as of this `time` or later", timeBound(&o.Bound, spanner.MinReadTimestamp))
	flags.Func("exact-staleness", "read as of this `duration` ago", stalenessBound(&o.Bound, spanner.ExactStaleness))
	flags.Func("max-staleness", "read as of this `duration` ago or later", stalenessBound(&o.Bound, spanner.MaxStaleness))
	cmd.MarkFlagsMutuallyExclusive("strong", "read-timestamp", "min-read-timestamp", "exact-staleness", "max-staleness")
	cmd.MarkFlagsMutuallyExclusive("json-text", "merge-nulls")
	cmd.MarkFlagsMutuallyExclusive("sql", "table")
	cmd.MarkFlagsMutuallyExclusive("sql", "columns")
	root.AddCommand(cmd)
}

func runExport(cmd *cobra.Command, o export.Options) error {
	s, err := loadSettings(settings.NeedDatabase)
	if err != nil {
		return err
	}
	if !cmd.Flags().Changed("table") && !cmd.Flags().Changed("sql") {
		o.Table = s.Spanner.Table
	}
	if err := o.Check(); err != nil {
		return usageError{err}
	}
	db, err := cli.Dial(cmd.Context(), s.Spanner)
	if err != nil {
		return err
	}
	defer db.Client.Close()
	status := progress.New(cmd.ErrOrStderr(), "rows")
	if !progress.IsTerminal(cmd.OutOrStdout()) {
		defer status.Show()()
	}
	return export.Run(cmd.Context(), db, o, cmd.OutOrStdout(), status)
}

func timeBound(bound *spanner.TimestampBound, of func(time.Time) spanner.TimestampBound) func(string) error {
	return func(text string) error {
		at, err := cli.ParsePastTime(text, time.Now(), clockSlack)
		*bound = of(at)
		return err
	}
}

func stalenessBound(bound *spanner.TimestampBound, of func(time.Duration) spanner.TimestampBound) func(string) error {
	return func(text string) error {
		staleness, err := time.ParseDuration(text)
		if err != nil || staleness < 0 {
			return errors.New("it is not a duration such as 15s")
		}
		*bound = of(staleness)
		return nil
	}
}
