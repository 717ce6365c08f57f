package rig

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/allotv1/allotv1connect"
)

// ErrNotRunning means that a call needed a node's process, and there is none.
var ErrNotRunning = errors.New("not running")

// Node is one member's name, ports and files, and its current process if any.
// Its methods are safe for concurrent use. DataDir, Args and Wrap may be
// changed between runs; the other fields are for reading.
type Node struct {
	Name string
	// DataDir is created by the node's first run. Every run appends to LogPath.
	DataDir, LogPath string
	// API, Raft and Gossip are host:port pairs, and URL is the API's.
	API, Raft, Gossip, URL string
	// IPAM, Admin and Auth reach this node alone, and never retry or fail over.
	IPAM  allotv1connect.IpamServiceClient
	Admin allotv1connect.ClusterServiceClient
	Auth  allotv1connect.AuthServiceClient

	// Args are further flags. They come last, so they override the rig's.
	Args []string
	// Wrap is a command that sets the stage and then executes its arguments in
	// its own place, such as "ip netns exec NAME".
	Wrap []string

	cluster   *Cluster
	ports     io.Closer
	transport *http.Transport

	mu        sync.Mutex
	process   *Process // nil once its end is accounted for
	logStart  int64
	paused    bool
	crashes   []error
	allowExit func(output string) bool
}

func nodeName(number int) string { return fmt.Sprintf("n%d", number) }

func newNode(c *Cluster, number int) (*Node, error) {
	base, ports, err := reservePorts()
	if err != nil {
		return nil, err
	}
	address := func(offset int) string { return net.JoinHostPort(c.config.Host(number), strconv.Itoa(base+offset)) }
	name, scheme := nodeName(number), "http://"
	if c.admin.TLS != nil {
		scheme = "https://"
	}
	n := &Node{
		Name:      name,
		DataDir:   filepath.Join(c.config.Dir, name),
		LogPath:   filepath.Join(c.config.Dir, name+".log"),
		API:       address(1),
		Raft:      address(2),
		Gossip:    address(3),
		URL:       scheme + address(1),
		cluster:   c,
		ports:     ports,
		transport: &http.Transport{MaxIdleConnsPerHost: 256, TLSClientConfig: c.admin.TLS},
	}
	caller := &http.Client{Transport: bearer{c.admin.Token, n.transport}}
	n.IPAM = allotv1connect.NewIpamServiceClient(caller, n.URL)
	n.Admin = allotv1connect.NewClusterServiceClient(caller, n.URL)
	n.Auth = allotv1connect.NewAuthServiceClient(caller, n.URL)
	return n, nil
}

func (n *Node) command() *exec.Cmd {
	args := slices.Concat(n.Wrap, []string{
		n.cluster.config.Binary, "serve", "--name", n.Name, "--data-dir", n.DataDir,
		"--api", n.API, "--raft", n.Raft, "--gossip", n.Gossip,
	})
	for _, peer := range n.cluster.Others(n) {
		args = append(args, "--join", peer.Gossip)
	}
	if dir := n.cluster.credentials; dir != "" {
		args = append(args, "--credentials", filepath.Join(dir, n.Name))
	}
	args = slices.Concat(args, n.cluster.config.Args, n.Args)
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Env = Environ()
	return cmd
}

// Run runs another command of the program, aimed at this node as a cluster admin.
func (n *Node) Run(ctx context.Context, args ...string) error {
	cmd := exec.CommandContext(ctx, n.cluster.config.Binary, args...)
	cmd.Env = append(Environ(), "ALLOT_SERVER="+n.URL)
	if dir := n.cluster.credentials; dir != "" {
		cmd.Env = append(cmd.Env, "ALLOT_CA_FILE="+filepath.Join(dir, "ca.pem"), "ALLOT_TOKEN_FILE="+filepath.Join(dir, "admin.token"))
	}
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("allot %s: %w; it printed:\n%s", strings.Join(args, " "), err, output)
	}
	return nil
}

// Advertise puts the node behind forwarders, as NAT does. It goes on listening
// where it did, while Raft and Gossip become the given addresses, which are all that
// other nodes are told. Call it once, before any node starts.
func (n *Node) Advertise(raft, gossip string) {
	n.Args = append(n.Args, "--raft", n.Raft, "--gossip", n.Gossip, "--advertise-raft", raft, "--advertise-gossip", gossip)
	n.Raft, n.Gossip = raft, gossip
}

// Start runs "allot serve", without waiting for it to listen.
func (n *Node) Start() error {
	cmd := n.command()
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.running() {
		return fmt.Errorf("%s is already running", n.Name)
	}
	log, err := os.OpenFile(n.LogPath, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	n.forget()
	if n.logStart, err = log.Seek(0, io.SeekEnd); err != nil {
		return err
	}
	cmd.Stdout, cmd.Stderr = log, log
	if n.process, err = Spawn(cmd); err != nil {
		return fmt.Errorf("start %s: %w", n.Name, err)
	}
	return nil
}

// Kill sends SIGKILL and returns once the process is gone. A node that is not
// running is left as it is.
func (n *Node) Kill() {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.running() {
		n.process.Kill()
		n.process = nil
	}
	n.forget()
}

// Stop sends SIGTERM, then acts as Wait.
func (n *Node) Stop(ctx context.Context) error {
	if err := n.signal(syscall.SIGTERM); err != nil {
		return err
	}
	return n.Wait(ctx)
}

// Wait waits for the process to end. Unless its exit status is 0, the error
// wraps an [exec.ExitError].
func (n *Node) Wait(ctx context.Context) error {
	n.mu.Lock()
	process := n.process
	n.mu.Unlock()
	if process == nil {
		return fmt.Errorf("%s is %w", n.Name, ErrNotRunning)
	}
	err := process.Wait(ctx)

	n.mu.Lock()
	defer n.mu.Unlock()
	if n.process == process && process.Exited() {
		n.process = nil
		n.forget()
	}
	if err != nil {
		return fmt.Errorf("%s: %w", n.Name, err)
	}
	return nil
}

// Pause freezes the process with SIGSTOP. Its sockets stay open.
func (n *Node) Pause() error { return n.signal(syscall.SIGSTOP) }

// Resume undoes Pause.
func (n *Node) Resume() error { return n.signal(syscall.SIGCONT) }

// Wipe kills the node and deletes its data directory.
func (n *Node) Wipe() error {
	n.Kill()
	return os.RemoveAll(n.DataDir)
}

// AllowExit lets the node end by itself, without that counting as a crash, if accept
// likes what it printed. Nil withdraws that.
func (n *Node) AllowExit(accept func(output string) bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.allowExit = accept
}

// ExitAllowed reports whether the latest process has printed what AllowExit accepts.
func (n *Node) ExitAllowed() bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.exitAllowed()
}

// Up reports whether the process is running and not paused.
func (n *Node) Up() bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.running() && !n.paused
}

// PID returns the id of the process, or 0 if none is running.
func (n *Node) PID() int {
	n.mu.Lock()
	defer n.mu.Unlock()
	if !n.running() {
		return 0
	}
	return n.process.PID()
}

// Output returns what the current or latest process has printed.
func (n *Node) Output() string {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.output()
}

// Status asks the node once.
func (n *Node) Status(ctx context.Context) (*allotv1.StatusResponse, error) {
	return n.Admin.Status(ctx, &allotv1.StatusRequest{})
}

// AwaitListening waits until the API answers, in a cluster or not.
func (n *Node) AwaitListening(ctx context.Context) error {
	return n.AwaitStatus(ctx, func(*allotv1.StatusResponse) error { return nil })
}

// AwaitStatus waits until check accepts the node's status.
func (n *Node) AwaitStatus(ctx context.Context, check func(*allotv1.StatusResponse) error) error {
	err := Await(ctx, func(ctx context.Context) error {
		status, err := n.Status(ctx)
		if err == nil {
			return check(status)
		}
		if n.PID() == 0 {
			return ErrNotRunning
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("%s: %w; it printed:\n%s", n.Name, err, n.Output())
	}
	return nil
}

func (n *Node) signal(signal syscall.Signal) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	if !n.running() {
		return fmt.Errorf("%s is %w", n.Name, ErrNotRunning)
	}
	if signal != syscall.SIGTERM {
		n.paused = signal == syscall.SIGSTOP
	}
	return n.process.Signal(signal)
}

func (n *Node) close() error {
	n.Kill()
	n.mu.Lock()
	defer n.mu.Unlock()
	return errors.Join(errors.Join(n.crashes...), n.ports.Close())
}

// The methods below need n.mu.

func (n *Node) running() bool { return n.process != nil && !n.process.Exited() }

func (n *Node) exitAllowed() bool { return n.allowExit != nil && n.allowExit(n.output()) }

// forget drops what belonged to a process that has ended. If nobody killed it
// or waited for it, and AllowExit does not cover it, it crashed.
func (n *Node) forget() {
	if n.process != nil && !n.exitAllowed() {
		n.crashes = append(n.crashes, fmt.Errorf("%s ended by itself (%v); it printed:\n%s",
			n.Name, n.process.cmd.ProcessState, n.output()))
	}
	n.process, n.paused = nil, false
	n.transport.CloseIdleConnections()
}

func (n *Node) output() string {
	log, err := os.ReadFile(n.LogPath)
	if err != nil {
		return fmt.Sprintf("(%v)", err)
	}
	return strings.TrimSpace(string(log[min(n.logStart, int64(len(log))):]))
}
