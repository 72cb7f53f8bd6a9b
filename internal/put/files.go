package put

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/kinespan/kinespan/internal/cli"
)

// stdin is the file name that stands for standard input.
const stdin = "-"

// position is a line, from 1, of one of the files.
type position struct {
	file int
	line int64
}

// files are the input, in order.
type files []string

// locate reads FILE:LINE, or LINE alone if there is one file.
func (f files) locate(text string) (position, error) {
	if text == "" {
		return position{line: 1}, nil
	}
	name, number := f[0], text
	if colon := strings.LastIndexByte(text, ':'); colon >= 0 {
		name, number = text[:colon], text[colon+1:]
	} else if len(f) > 1 {
		return position{}, errors.New("with several files, give FILE:LINE")
	}
	line, err := strconv.ParseInt(strings.TrimSpace(number), 10, 64)
	file := slices.Index(f, name)
	switch {
	case err != nil || line < 1:
		return position{}, fmt.Errorf("%q is not a line number", number)
	case file < 0:
		return position{}, fmt.Errorf("%s is not among the files", name)
	case slices.Contains(f[file+1:], name):
		return position{}, fmt.Errorf("%s is given twice: leave out the files that are done", name)
	}
	return position{file, line}, nil
}

// argument is the reverse of locate, quoted for a shell.
func (f files) argument(at position) string {
	text := strconv.FormatInt(at.line, 10)
	if len(f) == 1 {
		return text
	}
	return cli.ShellWord(f[at.file] + ":" + text)
}

func (f files) describe(at position) string {
	if f[at.file] == stdin {
		return fmt.Sprintf("standard input, line %d", at.line)
	}
	return fmt.Sprintf("%s, line %d", f[at.file], at.line)
}

// size checks that the files are there, and returns their size, or 0 if that cannot be known.
func (f files) size() (total int64, err error) {
	known := true
	for _, name := range f {
		if name == stdin {
			known = false
			continue
		}
		info, err := os.Stat(name)
		if err != nil {
			return 0, err
		}
		if info.IsDir() {
			return 0, fmt.Errorf("%s is a folder: name the files in it", name)
		}
		total, known = total+info.Size(), known && info.Mode().IsRegular()
	}
	if !known {
		return 0, nil
	}
	return total, nil
}
