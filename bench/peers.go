package main

import "errors"

func bentoCommand(string, string) func(*run, string) ([]string, []string, error) {
	return func(*run, string) ([]string, []string, error) { return nil, nil, errors.ErrUnsupported }
}

func beamCommand(string) func(*run, string) ([]string, []string, error) { return bentoCommand("", "") }
