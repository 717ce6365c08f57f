package e2e

import (
	"bufio"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/allot-ipam/allot/jepsen/rig"
	"github.com/allot-ipam/allot/rpc/allotv1"
)

// dev is a running "allot dev".
type dev struct {
	*fixture
	process *rig.Process
	env     []string
	tempDir string
	// urls and commands are what it printed.
	urls, commands []string
}

var nodeLine = regexp.MustCompile(`^  \w+ +(http://\S+)$`)

// startDev runs a command that starts "allot dev", with path as its PATH.
func (f *fixture) startDev(path string, command ...string) *dev {
	f.t.Helper()
	d := &dev{fixture: f, tempDir: f.t.TempDir(), env: append(rig.Environ(), "PATH="+path)}
	reader, writer, err := os.Pipe()
	f.must(err)
	defer reader.Close()
	defer context.AfterFunc(f.ctx, func() { _ = reader.Close() })()

	cmd := exec.Command(command[0], append(command[1:], "--free-ports")...)
	cmd.Dir, cmd.Env = repositoryRoot, append(d.env, "TMPDIR="+d.tempDir)
	cmd.Stdout, cmd.Stderr = writer, f.t.Output()
	d.process, err = rig.Spawn(cmd)
	f.must(err)
	f.t.Cleanup(d.process.Kill)
	f.must(writer.Close())

	for lines := bufio.NewScanner(reader); lines.Scan(); {
		line := lines.Text()
		if node := nodeLine.FindStringSubmatch(line); node != nil {
			d.urls = append(d.urls, node[1])
		} else if command, indented := strings.CutPrefix(line, "  "); indented {
			d.commands = append(d.commands, command)
		} else if strings.Contains(line, "Ctrl-C") {
			return d
		}
	}
	f.t.Fatal("allot dev did not print its guide")
	return nil
}

// paste runs the printed commands that start with curl, or those that do not,
// as in a new terminal.
func (d *dev) paste(curl bool) string {
	d.t.Helper()
	var all strings.Builder
	for _, line := range d.commands {
		if strings.HasPrefix(line, "curl ") != curl {
			continue
		}
		cmd := exec.CommandContext(d.ctx, "/bin/sh", "-c", line)
		cmd.Dir, cmd.Env = d.t.TempDir(), d.env
		output, err := cmd.CombinedOutput()
		if err != nil {
			d.t.Fatalf("%s: %v\n%s", line, err, output)
		}
		all.Write(output)
	}
	return all.String()
}

func (d *dev) wantNothingLeft() {
	d.t.Helper()
	if left, err := filepath.Glob(filepath.Join(d.tempDir, "allot*")); err != nil || len(left) > 0 {
		d.t.Errorf("allot dev left %v behind (%v)", left, err)
	}
}

func TestDevUnderGoRunPrintsLinesThatWork(t *testing.T) {
	f := newFixture(t, 0)
	// With the flags of the build before it, there is nothing left to compile.
	d := f.startDev(os.Getenv("PATH"), slices.Concat([]string{"go", "run"}, buildFlags, []string{"./cmd/allot", "dev"})...)
	if len(d.urls) != 3 {
		t.Fatalf("the nodes are %v, want three", d.urls)
	}
	for _, url := range d.urls {
		status, err := f.clientOf(url).Status(f.ctx, &allotv1.StatusRequest{})
		f.must(err)
		for _, member := range status.Members {
			if !member.Voter || len(status.Members) != 3 {
				t.Fatalf("the guide came before there were three voters: %v", status)
			}
		}
	}

	d.env = append(d.env, "PATH="+t.TempDir())
	f.wantText(d.paste(false), "10.0.0.2", "10.0.0.0/24", "n3")

	f.must(d.process.Signal(syscall.SIGINT))
	_ = d.process.Wait(f.ctx) // The status is the go command's own, after an interrupt.
	d.wantNothingLeft()
}

func TestDevOnPathCallsItselfAllot(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 0)
	d := f.startDev(filepath.Dir(f.binary), f.binary, "dev", "--nodes", "1")
	f.wantText(strings.Join(d.commands, "\n"), "\nallot ")
	f.wantText(d.paste(false), "10.0.0.2")

	f.must(d.process.Signal(syscall.SIGINT))
	f.must(d.process.Wait(f.ctx))
	d.wantNothingLeft()
}

func TestDevWithRegionsPrintsLinesThatWork(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 0)
	d := f.startDev(filepath.Dir(f.binary)+":"+os.Getenv("PATH"), f.binary, "dev", "--nodes", "1", "--regions", "3")
	if len(d.urls) != 4 {
		t.Fatalf("the nodes are %v, want the global one and three regions", d.urls)
	}
	f.wantText(d.paste(false), "10.0.0.2", "10.0.3.", "10.16.0.0/22", "10.32.0.0/22", "[ams] Revision")

	f.must(d.process.Signal(syscall.SIGINT))
	f.must(d.process.Wait(f.ctx))
	d.wantNothingLeft()
}
