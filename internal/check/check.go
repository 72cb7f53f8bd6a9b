// Package check tries a pipeline's settings against both services and its mapping on real records, and
// writes nothing.
package check

import (
	"context"
	"fmt"
	"io"
	"iter"
	"strings"

	"github.com/kinespan/kinespan/internal/cli"
	"github.com/kinespan/kinespan/internal/sample"
	"github.com/kinespan/kinespan/mapping"
	"github.com/kinespan/kinespan/reader"
	"github.com/kinespan/kinespan/settings"
)

// Options say which records to try.
type Options struct {
	// File holds the records. If it is empty, up to Records recent ones are read from the stream.
	File    string
	Records int
	// Show is how many events' rows are printed.
	Show int
}

// The verdicts that start a line.
const (
	pass = "ok"
	warn = "warn"
	fail = "FAIL"
	skip = "-"
)

// checker holds what earlier checks have found. A field is nil if its check has failed.
type checker struct {
	settings settings.Settings
	options  Options
	out      io.Writer
	failed   []string

	stream  *reader.Stream
	db      *cli.Database
	plan    *mapping.Plan
	records iter.Seq[sample.Record]
}

// Run prints a line for each check as it ends, and returns an error if any has failed. The settings must be
// resolved. With a file they need not name a stream.
func Run(ctx context.Context, s settings.Settings, o Options, out io.Writer) error {
	c := &checker{settings: s, options: o, out: out}
	defer c.close()
	c.say(pass, "settings", "format %s, write mode %s, failure mode %s", s.Record.Format, s.Spanner.WriteMode, s.Spanner.FailureMode)
	for _, check := range []func(context.Context){
		c.checkKinesis, c.checkDatabase, c.checkPermissions, c.checkSchema, c.checkMapping, c.checkState, c.checkRecords,
	} {
		if check(ctx); ctx.Err() != nil {
			return context.Cause(ctx)
		}
	}
	if len(c.failed) > 0 {
		return fmt.Errorf("the check failed for: %s", strings.Join(c.failed, ", "))
	}
	return nil
}

// say prints a check's line. Further lines of the text go below it.
func (c *checker) say(verdict, name, format string, args ...any) {
	if verdict == fail {
		c.failed = append(c.failed, name)
	}
	for line := range strings.SplitSeq(fmt.Sprintf(format, args...), "\n") {
		fmt.Fprintf(c.out, "%-4s  %-11s  %s\n", verdict, name, cli.Printable(line))
		verdict, name = "", ""
	}
}

func (c *checker) close() {
	if c.stream != nil {
		c.stream.Close()
	}
	if c.db != nil {
		c.db.Close()
	}
}
