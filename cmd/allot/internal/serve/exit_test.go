package serve

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"syscall"
	"testing"

	"github.com/allot-ipam/allot/cmd/allot/internal/credentials"
)

func TestOnlyWhatNoRestartCuresHasAStatusOfItsOwn(t *testing.T) {
	for name, c := range map[string]struct {
		err  error
		want int
	}{
		"a wrong setting":           {badSetting(errors.New("no such flag")), exitConfig},
		"a name server":             {badSetting(fmt.Errorf("--api: %w", &net.DNSError{IsNotFound: true})), 0},
		"the clock":                 {badSetting(fmt.Errorf("node.pem: %w", credentials.ErrOutOfDate)), 0},
		"a privileged port":         {forbidden(&net.OpError{Err: syscall.EACCES}), exitConfig},
		"an address that is not up": {forbidden(&net.OpError{Err: syscall.EADDRNOTAVAIL}), 0},
		"a full backup directory":   {forbidden(&fs.PathError{Err: syscall.ENOSPC}), 0},
	} {
		if exit, _ := errors.AsType[exitError](withExitStatus(c.err)); exit.status != c.want {
			t.Errorf("%s gives the status %d, want %d", name, exit.status, c.want)
		}
	}
}
