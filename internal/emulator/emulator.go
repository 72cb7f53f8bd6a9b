// Package emulator finds and starts Google's Cloud Spanner emulator, and
// creates databases and clients for it. Tests and the demo share it.
package emulator

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

// Version is the release that is pulled or downloaded. It is pinned because
// later ones are reported to lose mutations on multiplexed sessions.
const Version = "1.5.28"

const (
	hostVariable = "SPANNER_EMULATOR_HOST"
	image        = "gcr.io/cloud-spanner-emulator/emulator:" + Version
	releasesURL  = "https://storage.googleapis.com/cloud-spanner-emulator/releases"
	binaryName   = "emulator_main"

	answerTimeout = 10 * time.Second // for what should be running already
	startTimeout  = time.Minute
	fetchTimeout  = 10 * time.Minute // for a pull or a download

	remedy = "Run `gcloud components install cloud-spanner-emulator` (Linux), or start Docker, or set " +
		hostVariable + " to the host:port of a running emulator"
)

// Emulator is a running emulator.
type Emulator struct {
	// Addr is the host:port of its gRPC service.
	Addr string
	// Source says in a few words where it came from.
	Source string

	stop func()
}

// Start returns the first emulator to be had: the one SPANNER_EMULATOR_HOST
// names, the gcloud SDK's copy, Docker's image, or the pinned release, which is
// downloaded once to the user's cache folder. ctx bounds the start only. On
// Linux, an emulator that Start launched also ends when this process dies.
func Start(ctx context.Context) (*Emulator, error) {
	return start(ctx, releasesURL)
}

// Close stops the emulator, unless it was running before Start.
func (e *Emulator) Close() {
	if e.stop != nil {
		e.stop()
	}
}

func start(ctx context.Context, releases string) (*Emulator, error) {
	if host := strings.TrimSpace(os.Getenv(hostVariable)); host != "" && host != nowhere {
		return attach(ctx, host)
	}
	sources := []struct {
		name  string
		start func(context.Context) (*Emulator, error)
	}{
		{"gcloud SDK", fromGcloud},
		{"Docker", fromDocker},
		{"release " + Version, func(ctx context.Context) (*Emulator, error) { return fromRelease(ctx, releases) }},
	}
	var tried strings.Builder
	for _, source := range sources {
		e, err := source.start(ctx)
		if err == nil {
			e.Source = source.name
			return e, nil
		}
		if ctx.Err() != nil {
			return nil, fmt.Errorf("starting the Spanner emulator from %s: %w", source.name, ctx.Err())
		}
		fmt.Fprintf(&tried, "  %s: %v\n", source.name, err)
	}
	return nil, fmt.Errorf("no Spanner emulator could be started; tried:\n%s%s", &tried, remedy)
}

func attach(ctx context.Context, addr string) (*Emulator, error) {
	for _, scheme := range []string{"http://", "https://", "passthrough:///"} { // as the Spanner client does
		addr = strings.TrimPrefix(addr, scheme)
	}
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	if err := ping(ctx, addr); err != nil {
		return nil, fmt.Errorf("no Spanner emulator answers at %s=%s; start it, or unset the variable to have one started: %w",
			hostVariable, addr, err)
	}
	return &Emulator{Addr: addr, Source: hostVariable}, nil
}

func fromGcloud(ctx context.Context) (*Emulator, error) {
	gcloud, err := exec.LookPath("gcloud")
	if err != nil {
		return nil, errors.New("gcloud is not on PATH")
	}
	if gcloud, err = filepath.EvalSymlinks(gcloud); err != nil {
		return nil, err
	}
	binary := filepath.Join(filepath.Dir(gcloud), "cloud_spanner_emulator", binaryName)
	if _, err := os.Stat(binary); err != nil {
		return nil, fmt.Errorf("the emulator component is not installed: %w", err)
	}
	return launchBinary(ctx, binary)
}

func launchBinary(ctx context.Context, binary string) (*Emulator, error) {
	return launch(ctx, startTimeout, func(addr string) []string { return []string{binary, "--host_port", addr} })
}

func fromDocker(ctx context.Context) (*Emulator, error) {
	if _, err := exec.LookPath("docker"); err != nil {
		return nil, errors.New("docker is not on PATH")
	}
	if err := docker(ctx, "info"); err != nil {
		return nil, fmt.Errorf("no engine answers: %w", err)
	}
	name := "kinespan-emulator-" + uniqueSuffix()
	// Killing the docker command alone would leave its container running.
	remove := func() { _ = docker(context.WithoutCancel(ctx), "rm", "--force", name) }
	e, err := launch(ctx, fetchTimeout, func(addr string) []string {
		// With --init, the signal that docker passes on ends the container.
		return []string{"docker", "run", "--rm", "--init", "--name", name, "--publish", addr + ":9010", image}
	})
	if err != nil {
		remove()
		return nil, err
	}
	stop := e.stop
	e.stop = func() { remove(); stop() }
	return e, nil
}

func docker(ctx context.Context, args ...string) error {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	return exec.CommandContext(ctx, "docker", args...).Run()
}
