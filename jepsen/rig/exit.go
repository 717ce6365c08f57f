package rig

import (
	"errors"
	"os/exec"
)

// The statuses with which a node ends by itself, as the manual gives them. A panic gives 2.
const (
	ExitTransient = 1
	ExitDamaged   = 65
	ExitUnfit     = 78
)

// ExitStatus returns the status in what [Node.Wait] returned, or -1 if it holds none.
func ExitStatus(waited error) int {
	if waited == nil {
		return 0
	}
	if exit, ok := errors.AsType[*exec.ExitError](waited); ok {
		return exit.ExitCode()
	}
	return -1
}
