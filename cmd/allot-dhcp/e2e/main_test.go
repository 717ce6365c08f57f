//go:build integration

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"sync"
	"testing"

	"github.com/allot-ipam/allot/jepsen/faults"
)

var (
	programs = []string{"github.com/allot-ipam/allot/cmd/allot", "github.com/allot-ipam/allot/cmd/allot-dhcp"}

	// isolated is whether this process has a network of its own to build on.
	isolated bool
	// binaries builds the programs when first asked, and returns their directory.
	binaries func() (string, error)
)

func TestMain(m *testing.M) {
	if err := run(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(m *testing.M) (err error) {
	// This fetches any missing module while a proxy can still be reached.
	if err := goTool("list", "-deps"); err != nil {
		return err
	}
	if isolated, err = faults.Isolate(); err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "allot-dhcp-e2e-")
	if err != nil {
		return err
	}
	binaries = sync.OnceValues(func() (string, error) { return dir, goTool("build", "-o", dir) })
	m.Run()
	return os.RemoveAll(dir)
}

func goTool(verb string, flags ...string) error {
	args := append(append([]string{verb, "-buildvcs=false"}, flags...), programs...)
	if output, err := exec.Command("go", args...).CombinedOutput(); err != nil {
		return fmt.Errorf("go %s: %w\n%s", verb, err, output)
	}
	return nil
}
