package rig

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
)

// MainPackage is what Build compiles.
const MainPackage = "github.com/allot-ipam/allot/cmd/allot"

// Build compiles allot into dir and returns the program's path. The working
// directory must lie in a checkout. The flags go to "go build".
func Build(ctx context.Context, dir string, flags ...string) (string, error) {
	binary, err := filepath.Abs(filepath.Join(dir, "allot"))
	if err != nil {
		return "", err
	}
	args := slices.Concat([]string{"build", "-buildvcs=false", "-ldflags=-w", "-o", binary}, flags, []string{MainPackage})
	build := exec.CommandContext(ctx, "go", args...)
	if !slices.Contains(flags, "-race") {
		build.Env = append(os.Environ(), "CGO_ENABLED=0") // As a release is, which the build cache is likely to have.
	}
	if output, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("build allot: %w\n%s", err, output)
	}
	return binary, nil
}

// Environ is the environment for a child: this process's, less the ALLOT_
// variables and the user's context, which might point at a real cluster. A binary
// built with -race exits at the first race, so that the race is seen as a crash.
func Environ() []string {
	env := slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, "ALLOT_") })
	return append(env, "ALLOT_CONTEXT=none", "GORACE=halt_on_error=1 atexit_sleep_ms=0")
}

// Process is a child in a process group of its own. On Linux the kernel kills
// it when this process ends, however that happens.
type Process struct {
	cmd  *exec.Cmd
	done chan struct{}
	err  error // set before done is closed
}

// Spawn starts cmd, replacing its SysProcAttr.
func Spawn(cmd *exec.Cmd) (*Process, error) {
	cmd.SysProcAttr = childAttributes()
	p := &Process{cmd: cmd, done: make(chan struct{})}
	started := make(chan error)
	go func() {
		// The child's life is tied to the thread that started it, not to the
		// process, so no other goroutine may get to end that thread.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := cmd.Start()
		started <- err
		if err == nil {
			p.err = cmd.Wait()
			close(p.done)
		}
	}()
	if err := <-started; err != nil {
		return nil, err
	}
	return p, nil
}

// Signal signals the process and its descendants, as a terminal does.
func (p *Process) Signal(signal syscall.Signal) error {
	if p.Exited() {
		return ErrNotRunning // Its id may be another's by now.
	}
	return syscall.Kill(-p.PID(), signal)
}

// Kill returns once the process is gone.
func (p *Process) Kill() {
	_ = p.Signal(syscall.SIGKILL) // Fails only if it is gone already.
	<-p.done
}

// Wait returns what [exec.Cmd.Wait] did, or an error if ctx ends first.
func (p *Process) Wait(ctx context.Context) error {
	select {
	case <-p.done:
		return p.err
	case <-ctx.Done():
		return fmt.Errorf("still running: %w", context.Cause(ctx))
	}
}

func (p *Process) PID() int { return p.cmd.Process.Pid }

// Exited reports whether the process has ended.
func (p *Process) Exited() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}
