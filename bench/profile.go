package main

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"sync/atomic"
)

var httpAddress = regexp.MustCompile(`"http":"([^"]+)"`)

// profile has kinespan profile itself until the result is called, which saves SCENARIO.cpu.prof,
// and SCENARIO.heap.prof from the middle of the run. The server wants a duration in advance, so the CPU
// profile is joined from one-second pieces.
func (r *run) profile(p *process) (finish func() error, err error) {
	if err := os.MkdirAll(r.options.profiles, 0o755); err != nil {
		return nil, err
	}
	if err := r.until("kinespan logs its address", func() bool { return httpAddress.Match(p.output()) }); err != nil {
		return nil, err
	}
	root := fmt.Sprintf("http://%s/debug/pprof/", httpAddress.FindSubmatch(p.output())[1])
	saved := filepath.Join(r.options.profiles, r.name)

	var finishing atomic.Bool
	result := make(chan error, 1)
	go func() {
		var pieces []string
		var err error
		for heapSaved := false; err == nil && (len(pieces) == 0 || !finishing.Load()); {
			pieces = append(pieces, filepath.Join(r.folder, fmt.Sprint(len(pieces), ".prof")))
			err = download(root+"profile?seconds=1", pieces[len(pieces)-1])
			if !heapSaved && err == nil {
				heapSaved, err = r.ledger.Totals().Arrived >= r.events/3, download(root+"heap", saved+".heap.prof")
			}
		}
		if err == nil {
			err = exec.Command("go", append([]string{"tool", "pprof", "-proto", "-output", saved + ".cpu.prof"}, pieces...)...).Run()
		}
		result <- err
	}()
	return func() error {
		finishing.Store(true)
		return <-result
	}, nil
}

func download(url, file string) error {
	response, err := http.Get(url)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s answered %s", url, response.Status)
	}
	return errors.Join(err, os.WriteFile(file, body, 0o644))
}
