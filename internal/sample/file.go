// Package sample gets records to try a mapping on, from a file or from the recent past of a stream.
package sample

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"strconv"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/kinespan/kinespan/internal/envelope"
	"github.com/kinespan/kinespan/internal/record"
	"github.com/kinespan/kinespan/settings"
)

// maxBytes bounds a sample, which is held in memory.
const maxBytes = 64 << 20

// Record is a user record, and where a person finds it.
type Record struct {
	record.Record
	Shard string
	Place string
}

// File returns a record for each JSON value in a file, or in the raw format for each line. "-" is standard
// input. Their meta is made up.
func File(path string, format settings.Format) (iter.Seq[Record], error) {
	data, err := readFile(path)
	if err != nil {
		return nil, err
	}
	split := splitValues
	if format == settings.Raw {
		split = splitLines
	}
	now, key := time.Now().Truncate(time.Millisecond), []byte("sample")
	records := func(yield func(Record) bool) {
		var sequence int64
		split(data, func(data []byte, place string, number int) bool {
			sequence++
			return yield(Record{
				Record: record.Record{Sequence: strconv.AppendInt(nil, sequence, 10), PartitionKey: key, Data: data, Arrival: now},
				Shard:  "shardId-000000000000", Place: place + " " + strconv.Itoa(number),
			})
		})
	}
	for range records {
		return records, nil
	}
	return nil, fmt.Errorf("%s holds no records", path)
}

func readFile(path string) (data []byte, err error) {
	file := os.Stdin
	if path != "-" {
		if file, err = os.Open(path); err != nil {
			return nil, err
		}
		defer file.Close()
	}
	data, err = io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), maxBytes+1))
	if len(data) > maxBytes {
		return nil, fmt.Errorf("%s is over %d MiB; give a part of it: head -n 10000 FILE | kinespan ... --sample -", path, maxBytes>>20)
	}
	return data, err
}

// yielder takes a record and its place, and says whether to go on.
type yielder func(data []byte, place string, number int) bool

func splitLines(data []byte, yield yielder) {
	number := 0
	for line := range bytes.Lines(data) {
		if number++; len(bytes.TrimSpace(line)) > 0 && !yield(bytes.TrimRight(line, "\r\n"), "line", number) {
			return
		}
	}
}

// splitValues splits a file as the daemon would split a record.
func splitValues(data []byte, yield yielder) {
	var decoder envelope.Decoder
	decoder.Reset(settings.JSON, data)
	line, counted := 1, 0
	for number := 1; ; number++ {
		e := decoder.Next()
		if e == nil || errors.Is(e.Err, envelope.ErrEmpty) {
			return
		}
		value := bytes.Clone(e.Source)
		if e.Frame != nil {
			value = []byte(e.Frame.Before + string(e.Source) + e.Frame.After)
		}
		unit, place := "value", number
		// Unless the file is compressed, the source is a part of it.
		if at := cap(data) - cap(e.Source); len(e.Source) > 0 && counted <= at && at < len(data) && &data[at] == &e.Source[0] {
			line, counted = line+bytes.Count(data[counted:at], []byte("\n")), at
			unit, place = "line", line
		}
		if !yield(value, unit, place) {
			return
		}
	}
}
