package main

import (
	"fmt"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/kinespan/kinespan/internal/buildinfo"
)

func init() {
	root.AddCommand(&cobra.Command{
		Use:     "version",
		Short:   "Print the version",
		Example: "  kinespan version",
		Args:    cobra.NoArgs,
		Run: func(cmd *cobra.Command, _ []string) {
			fmt.Fprintf(cmd.OutOrStdout(), "kinespan %s %s %s/%s\n", buildinfo.Version(), runtime.Version(), runtime.GOOS, runtime.GOARCH)
		},
	})
}
