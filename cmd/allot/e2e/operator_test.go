package e2e

import (
	"bytes"
	"fmt"
	"os/exec"
	"slices"

	"github.com/allot-ipam/allot/jepsen/rig"
	"github.com/allot-ipam/allot/rpc/allotv1"
)

// cli runs a command that must succeed, against node unless that is nil, and returns its stdout.
func (f *fixture) cli(node *rig.Node, args ...string) string {
	f.t.Helper()
	if node != nil {
		args = append([]string{"--server", node.URL}, args...)
	}
	var stderr bytes.Buffer
	program, err := cliBinary()
	f.must(err)
	cmd := exec.CommandContext(f.ctx, program, args...)
	cmd.Env, cmd.Stderr = rig.Environ(), &stderr
	stdout, err := cmd.Output()
	if err != nil {
		f.t.Fatalf("allot %v: %v\n%s%s", args, err, stdout, &stderr)
	}
	return string(stdout)
}

// refused runs a command that must fail, and returns all that it printed.
func (f *fixture) refused(args ...string) string {
	f.t.Helper()
	output, err := f.run(f.binary, args...)
	if err == nil {
		f.t.Fatalf("allot %v succeeded:\n%s", args, output)
	}
	return output
}

// awaitVoters is awaitHealthy for a cluster that only some of the nodes belong to: it waits
// until each of them sees exactly them, as healthy voters.
func (f *fixture) awaitVoters(nodes ...*rig.Node) {
	f.t.Helper()
	var want []string
	for _, node := range nodes {
		want = append(want, node.Name)
	}
	slices.Sort(want)
	for _, node := range nodes {
		f.must(node.AwaitStatus(f.ctx, func(status *allotv1.StatusResponse) error {
			if !status.Ready || !slices.EqualFunc(status.Members, want, func(m *allotv1.Member, name string) bool {
				return m.Name == name && m.Voter && m.Healthy
			}) {
				return fmt.Errorf("the healthy voters are not %v: %v", want, status)
			}
			return nil
		}))
	}
}

// grow starts count blank nodes, and returns them after members once all vote.
func (f *fixture) grow(members []*rig.Node, count int) []*rig.Node {
	f.t.Helper()
	members = slices.Clone(members)
	for range count {
		members = append(members, f.add())
		f.start(members[len(members)-1])
	}
	f.awaitVoters(members...)
	return members
}
