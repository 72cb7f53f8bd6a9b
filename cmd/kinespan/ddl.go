package main

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kinespan/kinespan/checkpoint"
	"github.com/kinespan/kinespan/internal/cli"
	"github.com/kinespan/kinespan/internal/infer"
	"github.com/kinespan/kinespan/internal/sample"
	"github.com/kinespan/kinespan/internal/schema"
	"github.com/kinespan/kinespan/settings"
)

type ddlFlags struct {
	dialect *schema.Dialect
	infer   bool
	file    string
	records int
	key     []string
}

func init() {
	var f ddlFlags
	cmd := &cobra.Command{
		Use:   "ddl",
		Short: "Print the state tables, or propose a table for your records",
		Long: `Print the statements that create kinespan's state tables, for a daemon that may not run DDL itself.
With --infer, propose a CREATE TABLE that takes recent records, or those of a file, with no mapping.

It runs nothing. The dialect is that of SPANNER_DATABASE if that is set, and otherwise GoogleSQL.`,
		Example: `  kinespan ddl > state.sql
  SPANNER_TABLE=Orders kinespan ddl --infer --sample orders.jsonl --key order_id`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return runDDL(cmd, f) },
	}
	cmd.Flags().Func("dialect", "`googlesql` or postgresql, so that no database is asked", func(text string) error {
		switch strings.ToLower(strings.TrimSpace(text)) {
		case "googlesql", "google_standard_sql":
			f.dialect = new(schema.GoogleSQL)
		case "postgresql", "postgres", "pg":
			f.dialect = new(schema.PostgreSQL)
		default:
			return errors.New("it must be googlesql or postgresql")
		}
		return nil
	})
	cmd.Flags().BoolVar(&f.infer, "infer", false, "propose a table from sampled records")
	cmd.Flags().StringSliceVar(&f.key, "key", nil, "the `fields` of the proposed primary key, with commas between")
	addSampleFlags(cmd, &f.file, &f.records)
	root.AddCommand(cmd)
}

func runDDL(cmd *cobra.Command, f ddlFlags) error {
	ctx, needs := cmd.Context(), settings.Need(0)
	switch {
	case !f.infer && slices.ContainsFunc([]string{"sample", "records", "key"}, cmd.Flags().Changed):
		return usageError{errors.New("--sample, --records and --key need --infer")}
	case f.records < 1:
		return usageError{errors.New("--records must be at least 1")}
	case f.infer && f.file == "":
		needs = settings.NeedStream
	}
	s, err := loadSettings(needs)
	if err != nil {
		return err
	}
	dialect, err := f.chooseDialect(ctx, s)
	if err != nil {
		return err
	}
	if !f.infer {
		_, err := fmt.Fprintln(cmd.OutOrStdout(), strings.Join(checkpoint.DDL(dialect), ";\n\n")+";")
		return err
	}
	var records iter.Seq[sample.Record]
	if f.file != "" {
		records, err = sample.File(f.file, s.Record.Format)
	} else {
		records, err = sample.Stream(ctx, s.Kinesis, f.records)
	}
	if err != nil {
		return err
	}
	o := infer.Options{Format: s.Record.Format, Dialect: dialect, Table: s.Spanner.Table, Key: f.key}
	return infer.Print(records, o, cmd.OutOrStdout(), cmd.ErrOrStderr())
}

func (f ddlFlags) chooseDialect(ctx context.Context, s settings.Settings) (schema.Dialect, error) {
	switch {
	case f.dialect != nil:
		return *f.dialect, nil
	case s.Spanner.Database == "":
		return schema.GoogleSQL, nil
	}
	db, err := cli.Connect(ctx, s)
	if err != nil {
		return 0, fmt.Errorf("%w; with --dialect, no database is needed", err)
	}
	defer db.Close()
	return db.Schema.Dialect, nil
}
