package put

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"github.com/klauspost/compress/gzip"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	readSize     = 64 << 10
	chunkRecords = 512
	chunkBytes   = 64 << 10
)

// source turns the input's lines into chunks of records.
type source struct {
	files     files
	stdin     io.Reader
	maker     *maker
	maxRecord int
	chunks    chan []record
	consumed  atomic.Int64 // bytes of the files as they are stored

	// Once chunks is closed, err says why the input ended early, and at says where.
	at  position
	err error

	pending []record
	data    []byte // of the pending records
}

// run reads from s.at to the end, or to the first line that cannot be sent.
func (s *source) run(ctx context.Context) {
	defer close(s.chunks)
	defer s.flush(ctx)
	for first := s.at.line; s.at.file < len(s.files); s.at.file, first = s.at.file+1, 1 {
		if s.err = s.readFile(ctx, first); s.err != nil {
			s.at.line = max(s.at.line, first)
			return
		}
	}
}

func (s *source) readFile(ctx context.Context, first int64) error {
	s.at.line = 1
	in := s.stdin
	if name := s.files[s.at.file]; name != stdin {
		file, err := os.Open(name)
		if err != nil {
			return err
		}
		defer file.Close()
		in = file
	}
	text, err := unpack(readerFunc(func(p []byte) (int, error) {
		if s.flush(ctx); ctx.Err() != nil { // what has been read must not wait for a slow pipe
			return 0, ctx.Err()
		}
		n, err := in.Read(p)
		s.consumed.Add(int64(n))
		return n, err
	}))
	if err != nil {
		return err
	}
	for ; ; s.at.line++ {
		line, err := s.readLine(text)
		switch {
		case errors.Is(err, io.EOF) && s.at.line < first:
			return fmt.Errorf("the input ends at line %d", s.at.line-1)
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		}
		line = bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\ufeff"))) // files joined by cat have several
		if len(line) == 0 || s.at.line < first {
			continue
		}
		if err := s.add(ctx, line); err != nil {
			return err
		}
	}
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

// unpack takes off gzip, and reads the encoding that a byte order mark declares.
func unpack(in io.Reader) (*bufio.Reader, error) {
	stored := bufio.NewReaderSize(in, readSize)
	magic, err := stored.Peek(2)
	if in = stored; errors.Is(err, io.EOF) {
		in, err = bytes.NewReader(magic), nil
	} else if string(magic) == "\x1f\x8b" {
		in, err = gzip.NewReader(stored)
	}
	return bufio.NewReaderSize(transform.NewReader(in, unicode.BOMOverride(transform.Nop)), readSize), err
}

// readLine returns io.EOF after the last line. A line that a failure cuts short is not returned.
func (s *source) readLine(text *bufio.Reader) (line []byte, err error) {
	for {
		part, err := text.ReadSlice('\n')
		if line == nil && err == nil {
			return part, nil
		}
		switch line = append(line, part...); {
		case len(line) > s.maxRecord+len("\r\n"):
			return nil, s.tooLong()
		case err == nil, errors.Is(err, io.EOF) && len(line) > 0:
			return line, nil
		case !errors.Is(err, bufio.ErrBufferFull):
			return nil, err
		}
	}
}

func (s *source) tooLong() error {
	return fmt.Errorf("with its partition key it is larger than the stream's largest record, %d bytes", s.maxRecord)
}

func (s *source) add(ctx context.Context, line []byte) error {
	r, err := s.maker.record(line)
	if err != nil {
		return err
	}
	if r.size() > s.maxRecord {
		return s.tooLong()
	}
	if len(s.pending) == chunkRecords || len(r.data) > cap(s.data)-len(s.data) {
		s.flush(ctx)
	}
	if len(r.data) > cap(s.data)-len(s.data) {
		s.data = make([]byte, 0, max(chunkBytes, len(r.data)))
	}
	s.data = append(s.data, r.data...)
	r.data, r.at = s.data[len(s.data)-len(r.data):], s.at
	s.pending = append(s.pending, r)
	return nil
}

func (s *source) flush(ctx context.Context) {
	if len(s.pending) == 0 {
		return
	}
	chunk, now := slices.Clone(s.pending), time.Now()
	for i := range chunk {
		chunk[i].read = now
	}
	s.pending = s.pending[:0]
	select {
	case s.chunks <- chunk:
	case <-ctx.Done():
	}
}
