// Command bench runs kinespan and its peers as whole processes on the same work, checks every row, and
// reports what each cost. It needs Linux. docs/performance.md explains the figures.
//
//	go run ./bench [flags] [scenario or section...]
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"
	"time"
)

type options struct {
	only               string
	binary, bento      string
	beam               string
	env                []string
	repeat             int
	scale              float64
	profiles, jsonFile string
	write              bool
}

func main() {
	var o options
	flag.StringVar(&o.only, "only", "", "run only these `contenders`, with commas between: "+strings.Join(contenderNames, ", "))
	flag.StringVar(&o.binary, "binary", "", "a prebuilt kinespan, in place of building this tree's")
	flag.StringVar(&o.bento, "bento", "", "the `path` of a Bento binary; without it Bento is left out")
	flag.StringVar(&o.beam, "beam", "", "the `folder` that Maven builds, bench/beam/target; without it Beam is left out")
	flag.Func("env", "a further `NAME=value` for every contender; may be repeated", func(pair string) error {
		o.env = append(o.env, pair)
		return nil
	})
	flag.IntVar(&o.repeat, "repeat", 1, "run everything so many times, and report medians")
	flag.Float64Var(&o.scale, "scale", 1, "multiply backlogs and durations by this")
	flag.StringVar(&o.profiles, "profile", "", "save kinespan's CPU and heap profiles in this `folder`")
	flag.StringVar(&o.jsonFile, "json", "", "save the results in this `file`")
	flag.BoolVar(&o.write, "write", false, "put the results in "+pageFile+", keeping those of what did not run")
	flag.Usage = usage
	flag.Parse()

	log.SetFlags(log.Ltime)
	debug.SetGCPercent(400) // the servers share the CPU with what is measured
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := bench(ctx, o, flag.Args())
	if stop(); err != nil {
		log.Fatal(err)
	}
}

func usage() {
	fmt.Fprintln(os.Stderr, "usage: go run ./bench [flags] [scenario or section...]")
	flag.PrintDefaults()
	for _, section := range sections {
		fmt.Fprintf(os.Stderr, "\n%s\n", section.name)
		for _, s := range section.scenarios {
			fmt.Fprintf(os.Stderr, "  %-16s %s\n", s.name, s.about)
		}
	}
}

func bench(ctx context.Context, o options, names []string) error {
	chosen, err := choose(names)
	if err != nil {
		return err
	}
	folder, err := os.MkdirTemp("", "kinespan-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(folder)
	contenders, err := prepare(ctx, o, folder)
	if err != nil {
		return err
	}

	all, failed := compare(ctx, o, chosen, contenders)
	for _, section := range sections {
		if table := section.table(all); table != "" {
			fmt.Printf("\n### %s\n\n%s", section.name, table)
		}
	}
	if o.jsonFile != "" {
		failed = errors.Join(failed, all.save(o.jsonFile))
	}
	if o.write {
		failed = errors.Join(failed, publish(all))
	}
	return failed
}

// compare runs rounds of every scenario and contender in turn, so that a drift in the machine's speed befalls
// them alike. A contender that fails any run of a scenario gets no figure for it.
func compare(ctx context.Context, o options, scenarios []scenario, contenders []contender) (all results, failed error) {
	runs, failures := map[string][]figures{}, map[string]error{}
	for range o.repeat {
		for _, s := range scenarios {
			for _, c := range contenders {
				name := key(s.name, c.name)
				if c.name != kinespan && !slices.Contains(s.peers, c.name) || failures[name] != nil || ctx.Err() != nil {
					continue
				}
				began := time.Now()
				measured, err := measure(ctx, s.scaled(o.scale), c, o)
				if runs[name] = append(runs[name], measured); err != nil {
					failures[name] = fmt.Errorf("%s, %s: %w", s.name, c.name, err)
					failed = errors.Join(failed, failures[name])
					delete(runs, name)
				}
				log.Printf("%s, %s (%.0f s): %v", s.name, c.name, time.Since(began).Seconds(), cmp.Or[any](failures[name], measured.summary()))
			}
		}
	}
	all = results{}
	for name, measured := range runs {
		all[name] = newResult(measured)
	}
	return all, failed
}

func choose(names []string) (chosen []scenario, err error) {
	var known []string
	for _, section := range sections {
		for _, s := range section.scenarios {
			known = append(known, section.name, s.name)
			if len(names) == 0 || slices.Contains(names, s.name) || slices.Contains(names, section.name) {
				chosen = append(chosen, s)
			}
		}
	}
	for _, name := range names {
		if !slices.Contains(known, name) {
			return nil, fmt.Errorf("there is no scenario or section %q; -h lists them, and flags come first", name)
		}
	}
	return chosen, nil
}
