package envelope

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
)

const (
	// MaxInflated is the most bytes that a record may decompress to.
	MaxInflated = 32 << 20
	// keptBuffer is the largest buffer that an idle decoder keeps.
	keptBuffer = 1 << 20
	// maxGzipRatio is the most that DEFLATE can achieve.
	maxGzipRatio = 1032
)

var (
	gzipMagic = []byte{0x1f, 0x8b}
	zstdMagic = []byte{0x28, 0xb5, 0x2f, 0xfd}

	errBomb = fmt.Errorf("the record decompresses to more than %d MiB", MaxInflated>>20)

	sharedZstd = sync.OnceValues(func() (*zstd.Decoder, error) {
		return zstd.NewReader(nil, zstd.WithDecoderMaxMemory(MaxInflated), zstd.WithDecoderConcurrency(0))
	})
)

func isCompressed(record []byte) bool {
	return len(record) > 0 && record[0] != '{' && (bytes.HasPrefix(record, gzipMagic) || bytes.HasPrefix(record, zstdMagic))
}

type inflater struct {
	buffer []byte
	input  bytes.Reader
	gzip   gzip.Reader
}

func (f *inflater) release() {
	f.input.Reset(nil)
	if cap(f.buffer) > keptBuffer {
		f.buffer = nil
	}
}

// inflate returns all that a compressed record holds, or nothing: a checksum vouches only for the whole.
func (f *inflater) inflate(record []byte) ([]byte, error) {
	name, decompress := "zstd", f.unzstd
	if bytes.HasPrefix(record, gzipMagic) {
		name, decompress = "gzip", f.gunzip
	}
	switch err := decompress(record); {
	case err == nil:
		return f.buffer, nil
	case errors.Is(err, errBomb), errors.Is(err, zstd.ErrDecoderSizeExceeded), errors.Is(err, zstd.ErrWindowSizeExceeded):
		return nil, errBomb
	default:
		return nil, fmt.Errorf("the record's %s data is cut off or damaged", name)
	}
}

func (f *inflater) unzstd(record []byte) error {
	decoder, err := sharedZstd()
	if err == nil {
		f.buffer, err = decoder.DecodeAll(record, f.buffer[:0])
	}
	return err
}

func (f *inflater) gunzip(record []byte) error {
	f.input.Reset(record)
	if err := f.gzip.Reset(&f.input); err != nil {
		return err
	}
	// The last four bytes of an undamaged record give its size.
	size := int(binary.LittleEndian.Uint32(record[len(record)-4:]))
	if size = min(size, maxGzipRatio*len(record), MaxInflated) + 1; size > cap(f.buffer) {
		f.buffer = make([]byte, 0, min(size+size/4, MaxInflated+1))
	}
	for f.buffer = f.buffer[:0]; ; {
		n, err := f.gzip.Read(f.buffer[len(f.buffer):cap(f.buffer)])
		f.buffer = f.buffer[:len(f.buffer)+n]
		switch {
		case len(f.buffer) > MaxInflated:
			return errBomb
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case len(f.buffer) == cap(f.buffer):
			f.buffer = append(make([]byte, 0, min(4*len(f.buffer), MaxInflated+1)), f.buffer...)
		}
	}
}
