//go:build !linux

package emulator

import "syscall"

// dieWithParent has nothing to ask for: only Linux can tie a child to its parent.
func dieWithParent() *syscall.SysProcAttr { return nil }
