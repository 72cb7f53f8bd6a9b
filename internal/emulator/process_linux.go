package emulator

import "syscall"

// dieWithParent asks for SIGTERM, not SIGKILL, so that the docker command can
// pass it on to its container. In a process group of its own, the emulator
// outlasts a Ctrl-C for as long as its clients need to shut down.
func dieWithParent() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Pdeathsig: syscall.SIGTERM, Setpgid: true}
}
