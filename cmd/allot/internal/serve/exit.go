package serve

import (
	"errors"
	"fmt"
	"net"
	"os"
	"syscall"

	"github.com/allot-ipam/allot/cluster"
	"github.com/allot-ipam/allot/cmd/allot/internal/credentials"
)

// The exit statuses that tell a supervisor not to start the node again. They are EX_DATAERR
// and EX_CONFIG of sysexits.h, which systemd shows by name. Any other failure gives 1.
const (
	exitDamaged = 65
	exitConfig  = 78
)

// exitError is a failure with an exit status of its own.
type exitError struct {
	error
	status int
}

func (e exitError) Unwrap() error   { return e.error }
func (e exitError) ExitStatus() int { return e.status }

// withExitStatus gives the failure of a node the status of its kind.
func withExitStatus(err error) error {
	switch {
	case errors.Is(err, cluster.ErrDamaged):
		err = fmt.Errorf("%w\nNo restart mends such damage: replace this node, or restore a backup if it is the only one", err)
		return exitError{err, exitDamaged}
	case errors.Is(err, cluster.ErrUnfit):
		return exitError{err, exitConfig}
	}
	return err
}

// badSetting marks a setting that was refused, unless the cause may lie with a name server or
// the clock. Both are often wrong just after a boot.
func badSetting(err error) error {
	if errors.As(err, new(*net.DNSError)) || errors.Is(err, credentials.ErrOutOfDate) {
		return err
	}
	return cluster.Unfit(err)
}

// forbidden marks a port or a directory that this user can never have, as opposed to one
// that is in use, full or not there yet.
func forbidden(err error) error {
	if errors.Is(err, os.ErrPermission) || errors.Is(err, syscall.ENOTDIR) {
		return cluster.Unfit(err)
	}
	return err
}
