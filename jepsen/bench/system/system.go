// Package system starts the systems that are compared, as real processes on
// loopback that sync every write, and gives them one face. It needs Linux.
package system

import (
	"context"
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"github.com/allot-ipam/allot/jepsen/bench/load"
	"github.com/allot-ipam/allot/jepsen/rig"
)

// Allocate durably gives the record's owner one address.
type Allocate func(ctx context.Context, record load.Record) (netip.Addr, error)

// Lookup returns the owner of an address.
type Lookup func(ctx context.Context, address netip.Addr) (string, error)

// A Route is a way for calls to reach a system.
type Route int

// A system that lacks a route refuses it.
const (
	// Leader is the system's own Go client, shared by all callers and aimed at the leader.
	Leader Route = iota
	// Merged is as Leader, with waiting callers merged into one request.
	Merged
	// Separate is as Leader, with a client and a connection for each caller.
	Separate
	// Follower is as Leader, but aimed at a follower.
	Follower
	// Anywhere is a client that knows all nodes, and so outlives the leader.
	Anywhere
	// Plain is one request for each call, over HTTP/1.1 with a connection for each caller.
	Plain
)

// A System is a running, empty store of allocations.
type System interface {
	// Connect returns a function for that many callers to share, until Close.
	Connect(ctx context.Context, route Route, callers int) (Allocate, error)
	// List passes every allocation to visit, with no stale read.
	List(ctx context.Context, visit func(address netip.Addr, record load.Record)) error
	// Processes returns the ids of the servers.
	Processes() ([]int, error)
	Close() error
}

// A Cluster is a system with replicas.
type Cluster interface {
	System
	// Reader returns a function that asks the leader.
	Reader(linearizable bool) Lookup
	// KillLeader sends SIGKILL, and returns when it did so once the process is gone.
	KillLeader(ctx context.Context) (time.Time, error)
}

// separately makes a client for each caller, and lends each to one call at a time.
func separately(callers int, connect func() (Allocate, error)) (Allocate, error) {
	idle := make(chan Allocate, callers)
	for range callers {
		allocate, err := connect()
		if err != nil {
			return nil, err
		}
		idle <- allocate
	}
	return func(ctx context.Context, record load.Record) (netip.Addr, error) {
		allocate := <-idle
		defer func() { idle <- allocate }()
		return allocate(ctx, record)
	}, nil
}

// CPU returns the processor time that the processes have used, user and system.
func CPU(ids ...int) (time.Duration, error) {
	var sum time.Duration
	for _, id := range ids {
		// This is the clock that clock_getcpuclockid(3) gives. /proc counts only hundredths of a second.
		var used unix.Timespec
		if err := unix.ClockGettime(int32(^id<<3|2), &used); err != nil {
			return 0, fmt.Errorf("read the processor time of process %d: %w", id, err)
		}
		sum += time.Duration(used.Nano())
	}
	return sum, nil
}

// RSS returns the resident bytes of the largest of a system's processes.
func RSS(s System) (int, error) {
	ids, err := s.Processes()
	if err != nil {
		return 0, err
	}
	largest := 0
	for _, id := range ids {
		process, err := procfs.NewProc(id)
		if err != nil {
			return 0, err
		}
		stat, err := process.Stat()
		if err != nil {
			return 0, err
		}
		largest = max(largest, stat.ResidentMemory())
	}
	return largest, nil
}

func spawn(logPath string, command ...[]string) (*rig.Process, error) {
	log, err := os.Create(logPath)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	args := slices.Concat(command...)
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = "/", log, log
	cmd.Env = cleanEnvironment()
	return rig.Spawn(cmd)
}

// cleanEnvironment keeps a peer from being configured by ETCD_ and PG variables.
// Go's own, such as GOGC, reach etcd as they reach allot.
func cleanEnvironment() []string {
	return slices.DeleteFunc(os.Environ(), func(entry string) bool {
		return strings.HasPrefix(entry, "ETCD_") || strings.HasPrefix(entry, "PG")
	})
}
