// Package e2etest is the TestMain of packages that run allot's programs as processes.
// It builds those once, and can move the tests into a network of their own.
package e2etest

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"sync"
	"testing"

	"github.com/allot-ipam/allot/jepsen/faults"
)

// Suite is one package's tests.
type Suite struct {
	// Programs are folders of cmd.
	Programs []string
	// Isolate asks for private network and mount namespaces, which only root gets.
	Isolate bool

	isolated bool
	build    func() (dir string, err error)
}

// Main runs the tests, and must be the first thing that TestMain does.
func (s *Suite) Main(m *testing.M) {
	if err := s.run(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func (s *Suite) run(m *testing.M) (err error) {
	if s.Isolate {
		// This fetches any missing module while a proxy can still be reached.
		if err := s.goTool("list", "-deps"); err != nil {
			return err
		}
		if s.isolated, err = faults.Isolate(); err != nil {
			return err
		}
	}
	dir, err := os.MkdirTemp("", "allot-e2e-")
	if err != nil {
		return err
	}
	s.build = sync.OnceValues(func() (string, error) { return dir, s.goTool("build", "-ldflags=-w", "-o", dir) })
	m.Run()
	return os.RemoveAll(dir)
}

func (s *Suite) goTool(verb string, flags ...string) error {
	args := slices.Concat([]string{verb, "-buildvcs=false"}, flags)
	for _, program := range s.Programs {
		args = append(args, "github.com/allot-ipam/allot/cmd/"+program)
	}
	if output, err := exec.Command("go", args...).CombinedOutput(); err != nil {
		return fmt.Errorf("go %s: %w\n%s", verb, err, output)
	}
	return nil
}

// Binaries builds the programs when first asked, and returns their directory.
func (s *Suite) Binaries() (string, error) { return s.build() }

// NeedIsolation ends a test that would otherwise change the machine's own network.
func (s *Suite) NeedIsolation(tb testing.TB) {
	tb.Helper()
	if !s.isolated {
		tb.Fatal("this test makes network namespaces: run it as root on Linux")
	}
}
