package faults

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/allot-ipam/allot/jepsen/rig"
)

// namespaceDir is where "ip netns" keeps its names.
const namespaceDir = "/var/run/netns"

// harnessNumber ends the harness's own address on a bridge.
const harnessNumber = 254

// HarnessHost returns an address of this process that every node can reach.
func (b *Testbed) HarnessHost() string {
	if b.hosts == nil {
		return "127.0.0.1"
	}
	return b.hosts.address(harnessNumber)
}

// hosts gives each node a network namespace on one bridge. The harness is on
// the bridge too, and no rule names its address.
type hosts struct {
	number int // tells apart the testbeds of one process
	nodes  []*rig.Node
}

func newHosts(ctx context.Context) (h *hosts, err error) {
	if !isolated() {
		return nil, errors.New("a privileged testbed would change this machine's network and mounts: call Isolate first, as root on Linux")
	}
	for _, program := range []string{"ip", "nft", "nsenter", "mount", "mkfs.ext4"} {
		if _, err := exec.LookPath(program); err != nil {
			return nil, fmt.Errorf("%w: install iproute2, nftables, util-linux and e2fsprogs, or run without root", err)
		}
	}
	for number := range 256 {
		h = &hosts{number: number}
		if err = ip(ctx, "link add "+h.bridge()+" type bridge"); err == nil {
			return h, ip(ctx, fmt.Sprintf("address add %s/24 dev %s", h.address(harnessNumber), h.bridge()), "link set "+h.bridge()+" up")
		}
		if !strings.Contains(err.Error(), "exists") {
			break
		}
	}
	return nil, err
}

func ip(ctx context.Context, commands ...string) error {
	for _, command := range commands {
		if err := execute(ctx, strings.Fields("ip "+command)...); err != nil {
			return err
		}
	}
	return nil
}

func (h *hosts) bridge() string            { return fmt.Sprint("bed", h.number) }
func (h *hosts) address(number int) string { return fmt.Sprintf("10.77.%d.%d", h.number, number) }

// name is that of both the node's namespace and its port on the bridge.
func (h *hosts) name(node *rig.Node) string { return h.bridge() + node.Name }

// enter avoids "ip netns exec", whose copy of the mounts would pin every disk.
func (h *hosts) enter(node *rig.Node, args ...string) []string {
	return slices.Concat([]string{"nsenter", "--net=" + namespaceDir + "/" + h.name(node)}, args)
}

func hostOf(node *rig.Node) string {
	host, _, _ := net.SplitHostPort(node.Raft)
	return host
}

func (h *hosts) attach(ctx context.Context, node *rig.Node) error {
	name := h.name(node)
	if err := ip(ctx, "netns add "+name); err != nil {
		return err
	}
	h.nodes = append(h.nodes, node)
	node.Wrap = h.enter(node, node.Wrap...)
	return ip(ctx,
		fmt.Sprintf("link add %s type veth peer name eth0 netns %[1]s", name),
		fmt.Sprintf("link set %s master %s up", name, h.bridge()),
		fmt.Sprintf("-n %s address add %s/24 dev eth0", name, hostOf(node)),
		fmt.Sprintf("-n %s link set eth0 up", name),
		fmt.Sprintf("-n %s link set lo up", name))
}

// drop loses packets as they arrive, so that the sender learns nothing.
func (h *hosts) drop(ctx context.Context, shaping shaping) error {
	for _, to := range h.nodes {
		script := "add table inet faults; add chain inet faults in { type filter hook input priority 0; }"
		for _, from := range h.nodes {
			loss := shaping(from, to).Loss
			if from == to || loss == 0 {
				continue
			}
			script += "; add rule inet faults in ip saddr " + hostOf(from)
			if loss < 1 {
				script += fmt.Sprintf(" numgen random mod 1000 < %d", int(loss*1000))
			}
			script += " counter drop"
		}
		if err := execute(ctx, h.enter(to, "nft", script)...); err != nil {
			return err
		}
	}
	return nil
}

var packetCount = regexp.MustCompile(`counter packets (\d+)`)

// restore undoes drop, and returns how many packets were lost.
func (h *hosts) restore(ctx context.Context) (dropped int64, err error) {
	for _, node := range h.nodes {
		table, err := outputOf(ctx, h.enter(node, "nft", "list table inet faults")...)
		if err != nil {
			return 0, err
		}
		for _, match := range packetCount.FindAllStringSubmatch(table, -1) {
			count, _ := strconv.ParseInt(match[1], 10, 64)
			dropped += count
		}
		if err := execute(ctx, h.enter(node, "nft", "delete table inet faults")...); err != nil {
			return 0, err
		}
	}
	return dropped, nil
}

func (h *hosts) close(ctx context.Context) error {
	var errs []error
	for _, node := range h.nodes {
		// A namespace's links go some time after it does, and the next testbed may
		// want this name at once.
		errs = append(errs, ip(ctx, "link delete "+h.name(node)), ip(ctx, "netns delete "+h.name(node)))
	}
	return errors.Join(append(errs, ip(ctx, "link delete "+h.bridge()))...)
}
