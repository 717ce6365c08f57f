package rig

import (
	"errors"
	"fmt"
	"net"
	"os/exec"
	"strings"
	"testing"
)

// scripted returns a node that runs a shell script in place of allot.
func scripted(t *testing.T, script string) (*Cluster, *Node) {
	t.Helper()
	c := New(Config{Binary: "allot", Dir: t.TempDir()})
	node, err := c.Add()
	if err != nil {
		t.Fatal(err)
	}
	node.Wrap = []string{"sh", "-c", script}
	if err := node.Start(); err != nil {
		t.Fatal(err)
	}
	return c, node
}

func TestACrashEndsAWaitAndIsReportedByClose(t *testing.T) {
	c, node := scripted(t, "echo out of luck; exit 3")
	if err := node.AwaitListening(t.Context()); !errors.Is(err, ErrNotRunning) || !strings.Contains(err.Error(), "out of luck") {
		t.Errorf("AwaitListening = %v, want ErrNotRunning with the node's output", err)
	}
	// A restart must not hide it.
	node.Wrap = []string{"sh", "-c", "exec sleep 60"}
	if err := node.Start(); err != nil {
		t.Error(err)
	}
	if err := c.Close(); err == nil || !strings.Contains(err.Error(), "exit status 3") {
		t.Errorf("Close = %v, want the crash", err)
	}
}

func TestAnAwaitedExitIsNoCrash(t *testing.T) {
	c, node := scripted(t, "exit 3")
	if exit, ok := errors.AsType[*exec.ExitError](node.Wait(t.Context())); !ok || exit.ExitCode() != 3 {
		t.Errorf("Wait gave %v, want exit status 3", exit)
	}
	if err := c.Close(); err != nil {
		t.Error(err)
	}
}

func TestAPausedNodeIsNotUpAndCanBeKilled(t *testing.T) {
	c, node := scripted(t, "exec sleep 60")
	if !node.Up() || node.Start() == nil {
		t.Error("a started node is not up, or could be started twice")
	}
	if err := node.Pause(); err != nil || node.Up() {
		t.Errorf("Pause = %v, Up = %v", err, node.Up())
	}
	if err := c.Close(); err != nil {
		t.Error(err)
	}
	if err := node.Resume(); !errors.Is(err, ErrNotRunning) {
		t.Errorf("Resume after Close = %v, want ErrNotRunning", err)
	}
}

func TestPortBlocksAreExclusive(t *testing.T) {
	base, lock, err := reservePorts()
	if err != nil {
		t.Fatal(err)
	}
	defer lock.Close()
	if _, err := reserveBlock(base); err == nil {
		t.Error("a block was reserved twice")
	}
	listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", base+1))
	if err != nil {
		t.Fatalf("a reserved port is not free: %v", err)
	}
	defer listener.Close()
	if probePort(base+1) == nil {
		t.Error("a port with a listener passed for free")
	}
}
