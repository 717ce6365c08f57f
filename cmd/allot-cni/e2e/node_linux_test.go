package e2e

import (
	"encoding/json"
	"maps"
	"testing"

	"github.com/allot-ipam/allot/rpc/allotv1"
)

// on runs a call on this machine under a name, as a host name or "host" gives one.
func (s *site) on(name string, in input) input {
	s.check(s.api.PutHost(s.Context(), &allotv1.PutHostRequest{Host: &allotv1.Host{Name: name}}))
	in.ipam = merged(object{"node": "", "host": name}, in.ipam)
	return in
}

// plant allocates as an ADD with these labels would have.
func (s *site) plant(container string, labels map[string]string) {
	maps.Copy(labels, map[string]string{"cni.network": "pods"})
	s.check(s.api.Allocate(s.Context(), &allotv1.AllocateRequest{
		Owner: "cni/pods/" + container + "/eth0", Interface: "eth0", Network: "lan", Labels: labels,
	}))
}

func TestARenamedNodeKeepsItsAddresses(t *testing.T) {
	s := newSite(t, lan("v4", "10.0.0.0/24"))
	running := s.ok("ADD", s.on("old", input{container: "running"}))
	s.ok("ADD", s.on("old", input{container: "stopped"}))
	s.ok("ADD", s.on("old", input{container: "lost"}))

	s.adds(s.on("new", input{container: "running"}), running.addresses()...)
	s.ok("CHECK", s.on("new", input{container: "running", top: object{"prevResult": json.RawMessage(running.text)}}))
	s.ok("DEL", s.on("new", input{container: "stopped"}))
	s.wantOwners("cni/pods/running/eth0", "cni/pods/lost/eth0")
	s.ok("GC", s.on("new", valid("0s", "running/eth0")))
	s.wantOwners("cni/pods/running/eth0")
	s.want("its node", s.allocations()[0].GetLabels()["cni.node"], "new")
}

func TestANodeSparesTheMachineThatHadItsName(t *testing.T) {
	s := newSite(t, lan("v4", "10.0.0.0/24"))
	s.plant("c1", map[string]string{"cni.node": "a", "cni.node-id": "another-machine"})
	s.ok("ADD", s.on("a", input{container: "c2"}))
	s.ok("DEL", s.on("a", input{container: "c1"}))
	s.ok("GC", s.on("a", valid("0s")))
	s.wantOwners("cni/pods/c1/eth0")
}

func TestWhatWasAddedWithNoIDIsStillReleased(t *testing.T) {
	s := newSite(t, lan("v4", "10.0.0.0/24"))
	for _, container := range []string{"early", "stopped", "lost", "running"} {
		s.plant(container, map[string]string{"cni.node": "old"})
	}
	s.ok("DEL", s.on("new", input{container: "early", top: object{"prevResult": object{"ips": []object{{"address": "10.0.0.2/24"}}}}}))
	s.ok("DEL", s.on("old", input{container: "stopped"}))
	s.wantOwners("cni/pods/lost/eth0", "cni/pods/running/eth0")
	s.ok("GC", s.on("old", valid("0s", "running/eth0")))
	s.wantOwners("cni/pods/running/eth0")
	s.ok("GC", s.on("new", valid("0s")))
	s.wantOwners()
}
