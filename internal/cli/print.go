package cli

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode"
	"unicode/utf16"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
)

// Printable escapes the characters with which text could move the cursor, change colours or reverse a line.
func Printable(text string) string {
	var safe strings.Builder
	for _, r := range text { // a byte that is not UTF-8 comes as U+FFFD
		if unicode.IsGraphic(r) {
			safe.WriteRune(r)
		} else {
			safe.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return safe.String()
}

// WriteJSON writes v as a line of JSON, in which all that [Printable] escapes is escaped too.
func WriteJSON(w io.Writer, v any) error {
	text, err := json.Marshal(v)
	if err != nil {
		return err
	}
	safe := bufio.NewWriter(w)
	for _, r := range string(text) {
		if unicode.IsGraphic(r) {
			_, _ = safe.WriteRune(r) // Flush reports the first error
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(safe, `\u%04x`, unit)
		}
	}
	fmt.Fprintln(safe)
	return safe.Flush()
}

// Table aligns the rows that it is given between flushes.
type Table struct{ w *tabwriter.Writer }

// NewTable returns a table that is written to w.
func NewTable(w io.Writer) Table { return Table{tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)} }

// Row adds a row of cells, each made [Printable]. A row with none ends the alignment of those before it.
func (t Table) Row(cells ...any) {
	texts := make([]string, len(cells))
	for i, cell := range cells {
		texts[i] = Printable(fmt.Sprint(cell))
	}
	fmt.Fprintln(t.w, strings.Join(texts, "\t"))
}

// Flush writes the rows so far.
func (t Table) Flush() error { return t.w.Flush() }

// Count spells a number of things: 1 shard, 2,000 shards.
func Count[N int | int64](n N, noun string) string {
	return humanize.Comma(int64(n)) + " " + english.PluralWord(int(n), noun, "")
}

var plainWord = regexp.MustCompile(`^[\w./:-]+$`)

// ShellWord returns text as one word of a POSIX shell, for a command that is printed to be pasted.
func ShellWord(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
