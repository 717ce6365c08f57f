package faults

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

// outerVariable tells the re-executed program which namespaces it has left.
const outerVariable = "JEPSEN_OUTER_NAMESPACES"

// Isolate must be called first in main. As root on Linux it runs the program
// again in private network and mount namespaces, and exits with its status; in
// that second run it returns true. So no link, rule or mount touches the host or
// survives a crash, and nothing outside can be reached, a module proxy included.
// It returns false to other users, and to a root that may not make namespaces.
func Isolate() (privileged bool, err error) {
	if isolated() {
		if err := requireBareNetwork(); err != nil {
			return false, err
		}
		return true, setUpNamespaces()
	}
	if os.Geteuid() != 0 {
		return false, nil
	}
	if strings.Join(namespaces(parent()), "") == "" && os.Getenv(outerVariable) != "" { // Running again would never end.
		return false, fmt.Errorf("%s is set, but /proc does not show the parent's namespaces: unset it, or run without root", outerVariable)
	}
	self, err := os.Executable()
	if err != nil {
		return false, err
	}
	cmd := exec.Command(self, os.Args[1:]...) //nolint:gosec // This very program, with its own arguments.
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	cmd.Env = append(os.Environ(), outerVariable+"="+strings.Join(namespaces("self"), " "), "NO_PROXY=*", "no_proxy=*")
	// Go makes the new mount namespace private. The process group keeps the
	// child from getting a terminal's signal twice.
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Unshareflags: syscall.CLONE_NEWNET | syscall.CLONE_NEWNS, Setpgid: true, Pdeathsig: syscall.SIGKILL,
	}
	runtime.LockOSThread() // The child dies with the thread that started it.
	defer runtime.UnlockOSThread()
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT)
	defer signal.Stop(signals)
	if err := cmd.Start(); errors.Is(err, os.ErrPermission) {
		return false, nil
	} else if err != nil {
		return false, fmt.Errorf("enter private namespaces: %w", err)
	}
	go func() {
		for received := range signals {
			_ = cmd.Process.Signal(received) // Fails only if it has ended.
		}
	}()
	if err := cmd.Wait(); cmd.ProcessState == nil {
		return false, err
	}
	status := cmd.ProcessState.ExitCode()
	if wait := cmd.ProcessState.Sys().(syscall.WaitStatus); wait.Signaled() {
		status = 128 + int(wait.Signal())
	}
	os.Exit(status)
	return false, nil
}

func parent() string { return strconv.Itoa(os.Getppid()) }

// namespaces has an empty string for each that cannot be read.
func namespaces(process string) []string {
	network, _ := os.Readlink("/proc/" + process + "/ns/net")
	mounts, _ := os.Readlink("/proc/" + process + "/ns/mnt")
	return []string{network, mounts}
}

func apart(outer, own []string) bool {
	return len(outer) == len(own) && outer[0] != own[0] && outer[1] != own[1]
}

// isolated does not take the variable's word, since it may have been inherited
// or set by hand.
func isolated() bool {
	own, parents := namespaces("self"), namespaces(parent())
	return !slices.Contains(slices.Concat(own, parents), "") &&
		apart(strings.Fields(os.Getenv(outerVariable)), own) && apart(parents, own)
}

// requireBareNetwork holds only until the first testbed adds its links.
func requireBareNetwork() error {
	links, err := net.Interfaces()
	if err != nil {
		return fmt.Errorf("list the network links: %w", err)
	}
	for _, link := range links {
		if link.Name != "lo" {
			return fmt.Errorf("the network has the link %s, so it may not be private: unset %s, or run without root",
				link.Name, outerVariable)
		}
	}
	return nil
}

// setUpNamespaces makes the new namespaces usable.
func setUpNamespaces() error {
	if err := os.MkdirAll(namespaceDir, 0o750); err != nil {
		return err
	}
	if err := syscall.Mount("tmpfs", namespaceDir, "tmpfs", 0, ""); err != nil {
		return fmt.Errorf("mount %s: %w", namespaceDir, err)
	}
	if err := exec.Command("ip", "link", "set", "lo", "up").Run(); err != nil {
		return fmt.Errorf("bring loopback up: %w; install iproute2, or run without root", err)
	}
	return nil
}

// reserve allocates blocks without writing them. On failure it keeps those it got.
func reserve(file *os.File, size int64) error {
	for {
		if err := syscall.Fallocate(int(file.Fd()), 0, 0, size); !errors.Is(err, syscall.EINTR) {
			return err
		}
	}
}
