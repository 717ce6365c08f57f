package e2e

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/allot-ipam/allot/cmd/internal/e2etest"
	"github.com/allot-ipam/allot/jepsen/rig"
	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/client"

	// The test cache does not see what "go build" reads, but does see imports.
	_ "github.com/allot-ipam/allot/cmd/allot-cni/internal/plugin"
)

const testTimeout = time.Minute

var suite = e2etest.Suite{Programs: []string{"allot", "allot-cni"}, Isolate: isolate}

func TestMain(m *testing.M) { suite.Main(m) }

type object = map[string]any

// site is a cluster with a network "lan". Its methods fail the test on any error.
type site struct {
	*testing.T
	cluster  *rig.Cluster
	api      *client.Client
	bin, dir string
	// ipam is the configuration that every call starts from.
	ipam object
}

func newSite(t *testing.T, subnets ...*allotv1.Subnet) *site {
	return startSite(t, 1, false, subnets...)
}

func startSite(t *testing.T, nodes int, secure bool, subnets ...*allotv1.Subnet) *site {
	s := &site{T: t, dir: t.TempDir()}
	var err error
	s.bin, err = suite.Binaries()
	s.check(nil, err)
	s.cluster = rig.New(rig.Config{Binary: filepath.Join(s.bin, "allot"), Dir: s.dir})
	t.Cleanup(func() { s.check(nil, s.cluster.Close()) })
	ctx, cancel := context.WithTimeout(t.Context(), testTimeout)
	defer cancel()
	if secure {
		s.check(nil, s.cluster.Secure(ctx, nodes))
	}
	s.check(nil, s.cluster.Grow(ctx, nodes))
	access := s.cluster.Access()
	for _, node := range s.cluster.Nodes() {
		access.Endpoints = append(access.Endpoints, node.URL)
	}
	s.api, err = client.New(access)
	s.check(nil, err)
	t.Cleanup(func() { s.api.Close() })
	s.ipam = object{"type": "allot-cni", "endpoints": access.Endpoints, "network": "lan", "node": "node-1"}
	s.check(s.api.CreateNetwork(ctx, &allotv1.CreateNetworkRequest{Network: &allotv1.Network{Name: "lan"}}))
	for _, subnet := range subnets {
		s.check(s.api.CreateSubnet(ctx, &allotv1.CreateSubnetRequest{Subnet: subnet}))
	}
	return s
}

func lan(name, cidr string) *allotv1.Subnet {
	return &allotv1.Subnet{Name: name, Cidr: cidr, Network: "lan"}
}

func dualStack() []*allotv1.Subnet {
	return []*allotv1.Subnet{lan("v4", "10.0.0.0/24"), lan("v6", "fd00::/64")}
}

func (s *site) check(_ any, err error) {
	if err != nil {
		s.Helper()
		s.Fatal(err)
	}
}

func (s *site) want(what string, got any, want string) {
	if fmt.Sprint(got) != want {
		s.Helper()
		s.Fatalf("%s:\n got %v\nwant %s", what, got, want)
	}
}

func (s *site) allocations() []*allotv1.Allocation {
	s.Helper()
	reply, err := s.api.ListAllocations(s.Context(), &allotv1.ListAllocationsRequest{
		Consistency: allotv1.Consistency_CONSISTENCY_LINEARIZABLE,
	})
	s.check(nil, err)
	return reply.GetAllocations()
}

// wantOwners checks the owner of each held address, in address order.
func (s *site) wantOwners(want ...string) {
	s.Helper()
	var owners []string
	for _, a := range s.allocations() {
		owners = append(owners, a.GetOwner())
	}
	s.want("owners", owners, fmt.Sprint(want))
}

// input is what sets a call apart. Keys of ipam and top replace the configuration's.
type input struct {
	// container is "ID", or "ID/INTERFACE" for another interface than eth0.
	container, args string
	ipam, top       object
}

// output is a result or an error.
type output struct {
	CNIVersion   string
	IPs          []struct{ Address string }
	Code         int
	Msg, Details string

	// text is compact JSON, or empty.
	text string
}

func (o output) addresses() (addresses []string) {
	for _, ip := range o.IPs {
		addresses = append(addresses, ip.Address)
	}
	return addresses
}

func merged(base, changes object) object {
	both := maps.Clone(base)
	maps.Copy(both, changes)
	return both
}

// try runs the plugin. Any goroutine may call it.
func (s *site) try(command string, in input) (out output) {
	s.Helper()
	config, err := json.Marshal(merged(object{
		"cniVersion": "1.1.0", "name": "pods", "type": "bridge", "ipam": merged(s.ipam, in.ipam),
	}, in.top))
	if err != nil {
		s.Error(err)
	}
	cmd := exec.CommandContext(s.Context(), filepath.Join(s.bin, "allot-cni"))
	cmd.Stdin, cmd.Stderr = bytes.NewReader(config), s.Output()
	cmd.Env = []string{"CNI_COMMAND=" + command, "CNI_PATH=" + s.bin, "CNI_ARGS=" + in.args}
	if in.container != "" {
		parts := strings.Split(in.container+"/eth0", "/")
		cmd.Env = append(cmd.Env, "CNI_CONTAINERID="+parts[0], "CNI_IFNAME="+parts[1], "CNI_NETNS="+filepath.Join(s.dir, "netns"))
	}
	text, err := cmd.Output()
	var compact bytes.Buffer
	if len(text) > 0 && (json.Unmarshal(text, &out) != nil || json.Compact(&compact, text) != nil) || (err != nil) != (out.Code != 0) {
		s.Errorf("%s ended with %v, and printed %s", command, err, text)
	}
	out.text = compact.String()
	return out
}

func (s *site) ok(command string, in input) output {
	s.Helper()
	out := s.try(command, in)
	if out.Code != 0 || (out.text != "") != (command == "ADD" || command == "VERSION") {
		s.Fatalf("%s %+v printed %q", command, in, out.text)
	}
	return out
}

func (s *site) fails(code int, phrase, command string, in input) {
	s.Helper()
	if out := s.try(command, in); out.Code != code || out.CNIVersion == "" || !strings.Contains(out.Msg+out.Details, phrase) {
		s.Fatalf("%s %+v printed %q, want code %d and %q", command, in, out.text, code, phrase)
	}
}

func (s *site) adds(in input, want ...string) output {
	s.Helper()
	out := s.ok("ADD", in)
	s.want("the addresses of "+in.container, out.addresses(), fmt.Sprint(want))
	return out
}
