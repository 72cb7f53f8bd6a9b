package main

import (
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/kinespan/kinespan/internal/cli"
	"github.com/kinespan/kinespan/internal/progress"
	"github.com/kinespan/kinespan/internal/put"
	"github.com/kinespan/kinespan/reader"
	"github.com/kinespan/kinespan/settings"
)

func init() {
	o := put.Defaults()
	cmd := &cobra.Command{
		Use:   "put [FILE...]",
		Short: "Send JSON lines to a Kinesis stream",
		Long: `Send each line of the files, or of standard input, to KINESIS_STREAM as one record. Files may be gzipped.

Lines with one partition key arrive in order. Without --partition-key all lines share one key, which is slow.
A call that is retried after its reply was lost may store its records twice. If put fails or is interrupted,
it says where to resume.`,
		Example: `  kinespan put --partition-key data.id orders.jsonl.gz
  kinespan export --table Orders | kinespan put --partition-key data.Id --aggregate
  kinespan put --dynamodb-export --as-of 2024-05-01T10:00:00Z data/*.json.gz`,
		RunE: func(cmd *cobra.Command, files []string) error {
			o.Files = files
			return runPut(cmd, o)
		},
	}
	flags, a, d := cmd.Flags(), &o.Aggregation, &o.DynamoDB
	flags.SortFlags = false
	flags.StringVar(&o.PartitionKey, "partition-key", "", "an `expression` such as data.id, or a quoted constant: '\"orders\"'")
	flags.StringVar(&o.ExplicitHashKey, "explicit-hash-key", "", "an `expression` or a number, from 0 to 2^128-1, that picks the shard")
	flags.StringVar(&o.ResumeFrom, "resume-from", "", "start at this `[FILE:]LINE`")
	flags.IntVar(&o.Rate, "rate", 0, "the most `lines` a second (default all that the stream takes)")
	flags.IntVar(&o.Concurrency, "concurrency", o.Concurrency, "`calls` in flight at once")
	flags.DurationVar(&o.RetryFor, "retry-for", o.RetryFor, "give up when calls have failed for this long with nothing stored")
	flags.BoolVar(&a.Enabled, "aggregate", false, "pack each shard's lines into KPL aggregates")
	flags.IntVar(&a.MaxBytes, "aggregate-max-bytes", a.MaxBytes, "the largest aggregate, in `bytes`")
	flags.DurationVar(&a.MaxBufferedTime, "aggregate-max-time", a.MaxBufferedTime, "how long a line waits for its aggregate to fill")
	flags.DurationVar(&a.RefreshInterval, "shard-refresh", a.RefreshInterval, "how often the shards are listed again")
	flags.BoolVar(&d.Export, "dynamodb-export", false, "the files are a DynamoDB export: send its items as snapshot changes")
	flags.Func("as-of", "the `time` that the export shows; later changes win over its items", asOfFlag(&d.AsOf))
	flags.StringVar(&d.Table, "dynamodb-table", "", "the exported table's `name`, for a daemon without SPANNER_TABLE")
	root.AddCommand(cmd)
}

func runPut(cmd *cobra.Command, o put.Options) error {
	job, err := put.New(o)
	if err != nil {
		return usageError{err}
	}
	s, err := loadSettings(settings.NeedStream)
	if err != nil {
		return err
	}
	client, err := reader.NewClient(cmd.Context(), s.Kinesis)
	if err != nil {
		return err
	}
	status := progress.New(cmd.ErrOrStderr(), "records")
	if len(o.Files) == 0 && progress.IsTerminal(cmd.InOrStdin()) {
		fmt.Fprintln(cmd.ErrOrStderr(), "Type one JSON value on each line, and Ctrl-D to end.")
	} else {
		defer status.Show()()
	}
	return job.Run(cmd.Context(), client, s.Kinesis, cmd.InOrStdin(), status)
}

// asOfFlag takes neither now nor -1h, by which a later run would make the same items look newer than live changes.
func asOfFlag(t *time.Time) func(string) error {
	return func(text string) (err error) {
		if err := new(settings.Time).UnmarshalText([]byte(strings.TrimSpace(text))); err != nil {
			return err
		}
		*t, err = cli.ParsePastTime(text, time.Now(), clockSlack)
		return err
	}
}
