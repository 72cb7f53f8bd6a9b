// Package buildinfo says which build of kinespan this is.
package buildinfo

import (
	"cmp"
	"runtime/debug"
)

// release is set by the linker in released archives and images.
var release string

// Version returns the release, or else the version that the go command has stamped.
func Version() string {
	var stamped string
	if info, ok := debug.ReadBuildInfo(); ok {
		stamped = info.Main.Version
	}
	return cmp.Or(release, stamped, "(devel)")
}
