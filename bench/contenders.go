package main

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kinespan/kinespan/bench/workload"
)

// The contenders' names.
const (
	kinespan  = "kinespan"
	plain     = "plain"
	bento     = "bento"
	bentoJSON = "bento-json"
	beam      = "beam"
)

var contenderNames = []string{kinespan, plain, bento, bentoJSON, beam}

var titles = map[string]string{
	kinespan: "kinespan", plain: "Plain loop", bento: "Bento", bentoJSON: "Bento, raw JSON", beam: "Beam on Flink",
}

// contender is a program under test.
type contender struct {
	name    string
	command command
}

// command returns the arguments of a run's worker, and the variables that it needs beyond the common ones.
type command func(r *run, worker string) (argv, env []string, err error)

// prepare builds the chosen contenders in folder, or finds them.
func prepare(ctx context.Context, o options, folder string) (contenders []contender, err error) {
	names := contenderNames
	if o.only != "" {
		names = strings.Split(o.only, ",")
	}
	for _, name := range names {
		c := contender{name: name}
		switch name {
		case kinespan:
			if o.binary == "" {
				o.binary, err = build(ctx, folder, "cmd/kinespan")
			}
			c.command = func(r *run, worker string) ([]string, []string, error) {
				return []string{o.binary}, slices.Concat([]string{
					"WORKER_ID=" + worker, "HTTP_ADDR=127.0.0.1:0", fmt.Sprint("HTTP_PPROF=", o.profiles != ""),
					"SPANNER_MAX_CONCURRENT_COMMITS=16", // the default, except on an emulator
				}, r.env), nil
			}
		case plain:
			var binary string
			binary, err = build(ctx, folder, "bench/plain")
			c.command = func(*run, string) ([]string, []string, error) { return []string{binary}, nil, nil }
		case bento:
			if o.bento != "" {
				c.command = bentoCommand(o.bento, bentoInsertConfig, 95)
			}
		case bentoJSON:
			if o.bento != "" {
				c.command = bentoCommand(o.bento, bentoJSONConfig, 500)
			}
		case beam:
			if o.beam != "" {
				c.command = beamCommand(o.beam)
			}
		default:
			err = fmt.Errorf("there is no contender %q; choose from %s", name, strings.Join(contenderNames, ", "))
		}
		if err != nil {
			return nil, err
		}
		if c.command != nil {
			contenders = append(contenders, c)
		} else if o.only != "" {
			return nil, fmt.Errorf("%s needs its path; see -h", name)
		}
	}
	return contenders, nil
}

func build(ctx context.Context, folder, pkg string) (string, error) {
	binary := filepath.Join(folder, filepath.Base(pkg))
	if out, err := exec.CommandContext(ctx, "go", "build", "-o", binary, "github.com/kinespan/kinespan/"+pkg).CombinedOutput(); err != nil {
		return "", fmt.Errorf("build %s: %w\n%s", pkg, err, out)
	}
	return binary, nil
}

// commonEnv is all that a contender has of an environment, so that it finds no real credentials.
func (r *run) commonEnv() []string {
	var columns []string
	for _, c := range r.work.ColumnList() {
		columns = append(columns, c.Name+" "+c.Type)
	}
	return append(r.kinesis.Env(),
		"KINESIS_STREAM="+r.stream.Name(),
		"SPANNER_EMULATOR_HOST="+r.target.addr,
		"SPANNER_DATABASE="+r.target.database,
		"SPANNER_TABLE="+workload.Table,
		"COLUMNS="+strings.Join(columns, ","),
		"HOME="+r.folder,
	)
}
