package main

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kinespan/kinespan/internal/cli"
	"github.com/kinespan/kinespan/internal/letters"
	"github.com/kinespan/kinespan/settings"
)

func init() {
	cmd := &cobra.Command{
		Use:   "dead-letters",
		Short: "List, replay or drop events that could not be written",
		Example: `  kinespan dead-letters list --since -1h
  kinespan dead-letters replay --cause unknown_field`,
		Args: cobra.NoArgs, // with RunE, this makes a misspelt subcommand an error
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(listLettersCommand(), skipRecordCommand(), replayLettersCommand(), dropLettersCommand())
	root.AddCommand(cmd)
}

func listLettersCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List dead letters",
		Example: `  kinespan dead-letters list --cause bad_value --since -1h
  kinespan dead-letters list --payloads | jq -r .payload`,
		Args: cobra.NoArgs,
	}
	filter := addFilterFlags(cmd)
	asJSON := cmd.Flags().Bool("json", false, "print a line of JSON for each")
	payloads := cmd.Flags().Bool("payloads", false, "print JSON with each letter's bytes")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return withPipeline(cmd, 0, func(db *cli.Database, _ settings.Settings) error {
			if *asJSON || *payloads {
				return letters.ListJSON(cmd.Context(), db.Store, *filter, *payloads, cmd.OutOrStdout())
			}
			return letters.List(cmd.Context(), db.Store, *filter, cmd.OutOrStdout())
		})
	}
	return cmd
}

func skipRecordCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "skip SHARD SEQUENCE",
		Short: "Get a stopped pipeline past one record",
		Long: `Let the bad events of one record become dead letters, in any failure mode, when the daemon next reads it.
Its good events are written. The message with which the daemon stopped has the command, ready to paste.`,
		Example: "  kinespan dead-letters skip shardId-000000000003 49590338271490256608559692538361571095921575989136588898",
		Args:    cobra.ExactArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			shard := cli.ShardID(args[0])
			sequence, err := parseSequence(args[1])
			if err != nil {
				return usageError{err}
			}
			return withPipeline(cmd, 0, func(db *cli.Database, _ settings.Settings) error {
				if err := db.Store.Excuse(cmd.Context(), shard, sequence); err != nil {
					return err
				}
				_, err := fmt.Fprintf(cmd.OutOrStdout(), "The bad events of record %s in %s will become dead letters. Start the daemon, if it has stopped.\n", sequence, shard)
				return err
			})
		},
	}
}

func replayLettersCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "replay",
		Short: "Write dead letters through today's mapping",
		Long: `Put dead letters through the mapping and schema as they are now, in stream order. Each is applied and removed
in one transaction, so it is safe to run this twice, or beside the daemon.

A letter never undoes a later change or delete by the pipeline, unless --overwrite says so. It stays, with the
cause "superseded" if a version shows that its row is newer, and "held" if that may be so and nothing tells.
It exits 1 if a letter is held or still fails.`,
		Example: `  kinespan dead-letters replay
  kinespan dead-letters replay --cause held --overwrite`,
		Args: cobra.NoArgs,
	}
	filter := addFilterFlags(cmd)
	overwrite := cmd.Flags().Bool("overwrite", false, "write letters even over newer or deleted rows")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return withPipeline(cmd, settings.NeedTable, func(db *cli.Database, s settings.Settings) error {
			return letters.Replay(cmd.Context(), db, s, *filter, *overwrite, cmd.OutOrStdout(), cmd.ErrOrStderr())
		})
	}
	return cmd
}

func dropLettersCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "drop",
		Short:   "Delete dead letters for good, after asking",
		Example: "  kinespan dead-letters drop --cause undecodable --until -7d",
		Args:    cobra.NoArgs,
	}
	filter, confirm := addFilterFlags(cmd), addYesFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return withPipeline(cmd, 0, func(db *cli.Database, _ settings.Settings) error {
			return letters.Drop(cmd.Context(), db.Store, *filter, confirm, cmd.OutOrStdout())
		})
	}
	return cmd
}

func addFilterFlags(cmd *cobra.Command) *letters.Filter {
	f, flags := new(letters.Filter), cmd.Flags()
	flags.SortFlags = false
	flags.Func("cause", "only letters of this `cause`, such as bad_value", textFlag(&f.Cause, func(text string) string {
		return strings.NewReplacer("-", "_", " ", "_").Replace(strings.ToLower(text))
	}))
	flags.Func("shard", "only letters of this `shard`, by id or number", textFlag(&f.Shard, cli.ShardID))
	flags.Func("sequence", "only letters of the record with this sequence `number`", func(text string) (err error) {
		f.Sequence, err = parseSequence(text)
		return err
	})
	flags.Func("since", "only letters that arrived at this `time` or later: -1h or 2024-05-01T10:00:00Z", timeFlag(&f.Since))
	flags.Func("until", "only letters that arrived before this `time`", timeFlag(&f.Until))
	return f
}

// textFlag refuses an empty value, with which a script's unset variable would select every letter.
func textFlag(into *string, normalize func(string) string) func(string) error {
	return func(text string) error {
		if *into = normalize(strings.TrimSpace(text)); *into == "" {
			return errors.New("it is empty")
		}
		return nil
	}
}

var sequenceNumber = regexp.MustCompile(`^(0|[1-9]\d{0,128})$`)

func parseSequence(text string) (string, error) {
	if text = strings.TrimSpace(text); !sequenceNumber.MatchString(text) {
		return "", fmt.Errorf("%q is not a sequence number", text)
	}
	return text, nil
}
