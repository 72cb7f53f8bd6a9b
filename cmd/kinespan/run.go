package main

import (
	"context"
	"os"
	"time"

	"github.com/spf13/cobra"
	"go.uber.org/zap"

	"github.com/kinespan/kinespan/internal/daemon"
	"github.com/kinespan/kinespan/settings"
)

const runExample = `  export KINESIS_STREAM=orders AWS_REGION=eu-west-1
  export SPANNER_DATABASE=projects/shop/instances/main/databases/orders SPANNER_TABLE=Orders
  kinespan`

// exitDeadline keeps the promise of an exit within 10 s of a signal, even if a client hangs in its clean-up.
const exitDeadline = 9500 * time.Millisecond

// terminationLog is where Kubernetes looks for the reason of a container's exit.
const terminationLog = "/dev/termination-log"

func init() {
	root.AddCommand(&cobra.Command{
		Use:   "run",
		Short: "Run the daemon (the default)",
		Long: `Run the daemon until SIGTERM or the end of a bounded run, which exit 0.
Wrong settings exit 2. Any other failure exits 1, as does a bounded run that is stopped early.
A restart resumes where the last commit left off.`,
		Example: runExample,
		Args:    cobra.NoArgs,
		RunE:    runDaemon,
	})
}

func runDaemon(cmd *cobra.Command, _ []string) (err error) {
	defer func() { writeTerminationMessage(terminationLog, err) }()
	s, err := settings.FromEnv(daemon.Needs)
	log := daemon.NewLogger(s.Process)
	for _, warning := range settings.Unknown(os.Environ()) {
		log.Warn(warning)
	}
	if err != nil {
		return err
	}
	context.AfterFunc(cmd.Context(), func() {
		time.Sleep(exitDeadline)
		if s.Kinesis.Bounded() { // it may not have reached its end
			os.Exit(exitFailure)
		}
		os.Exit(0)
	})
	if err := daemon.Run(cmd.Context(), s, log); err != nil {
		log.Error("stopped", zap.Error(err))
		return loggedError{err}
	}
	return nil
}

func writeTerminationMessage(path string, cause error) {
	if cause == nil {
		return
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_TRUNC, 0) // it exists only in a pod
	if err != nil {
		return
	}
	defer file.Close()
	_, _ = file.WriteString(cause.Error()) // the log has it too
}
