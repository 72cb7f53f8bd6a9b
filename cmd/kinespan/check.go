package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/kinespan/kinespan/internal/check"
	"github.com/kinespan/kinespan/settings"
)

func init() {
	var o check.Options
	cmd := &cobra.Command{
		Use:   "check",
		Short: "Try the settings, both services and the mapping, and write nothing",
		Long: `Print a line each for settings, credentials, stream, consumer, database, permissions, schema, mapping and
stored state, with the remedy for what fails. Then put recent records through the mapping, and show their rows,
their errors, paths that were never found and keys that will make a hot spot.

It exits 1 if a line fails, and 2 for wrong settings. With --sample, KINESIS_STREAM may be unset.`,
		Example: `  kinespan check
  RECORD_MAPPING_FILE=mapping.yaml kinespan check --sample orders.jsonl --show 10`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if o.Records < 1 || o.Show < 0 {
				return usageError{errors.New("--records must be at least 1, and --show at least 0")}
			}
			needs := settings.NeedDatabase | settings.NeedTable
			if o.File == "" {
				needs |= settings.NeedStream
			}
			s, err := loadSettings(needs)
			if err != nil {
				return err
			}
			return check.Run(cmd.Context(), s, o, cmd.OutOrStdout())
		},
	}
	addSampleFlags(cmd, &o.File, &o.Records)
	cmd.Flags().IntVar(&o.Show, "show", 3, "print the rows of this many `events`")
	root.AddCommand(cmd)
}
