package e2e

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/containernetworking/cni/libcni"

	"github.com/allot-ipam/allot/jepsen/rig"
	"github.com/allot-ipam/allot/rpc/allotv1"
)

const validKey = "cni.dev/valid-attachments"

// valid is a GC that keeps attachments, each "ID/INTERFACE". An empty grace is the default.
func valid(grace string, attachments ...string) input {
	list := []object{}
	for _, attachment := range attachments {
		container, ifname, _ := strings.Cut(attachment, "/")
		list = append(list, object{"containerID": container, "ifname": ifname})
	}
	return input{ipam: object{"gcGrace": grace}, top: object{validKey: list}}
}

func TestGCWithoutAListReleasesNothing(t *testing.T) {
	s := newSite(t, lan("v4", "10.0.0.0/24"))
	s.ipam["gcGrace"] = "0s"
	s.ok("ADD", input{container: "c1"})
	s.ok("GC", input{})
	s.fails(7, "ifname", "GC", valid("0s", "c1"))
	s.wantOwners("cni/pods/c1/eth0")
}

func TestGCWithAnEmptyListReleasesAll(t *testing.T) {
	s := newSite(t, lan("v4", "10.0.0.0/24"))
	s.ipam["gcGrace"] = "0s"
	for _, key := range []string{validKey, "cni.dev/attachments"} {
		for _, empty := range []any{nil, []object{}} {
			s.ok("ADD", input{container: "c1"})
			s.ok("GC", input{top: object{key: empty}})
			s.wantOwners()
		}
	}

	s.ok("ADD", input{container: "c1"})
	text, err := json.Marshal(object{"cniVersion": "1.1.0", "name": "pods", "plugins": []object{{"type": "allot-cni", "ipam": s.ipam}}})
	s.check(nil, err)
	network, err := libcni.NetworkConfFromBytes(text)
	s.check(nil, err)
	s.check(nil, libcni.NewCNIConfigWithCacheDir([]string{s.bin}, t.TempDir(), nil).GCNetworkList(t.Context(), network, &libcni.GCArgs{}))
	s.wantOwners()
}

func TestGCKeepsToItsNodeAndNetwork(t *testing.T) {
	s := newSite(t, lan("v4", "10.0.0.0/24"))
	for _, in := range []input{
		{container: "c1"}, {container: "c1/net1"}, {container: "c2"},
		{container: "c3", ipam: object{"node": "node-2"}},
		{container: "c2", top: object{"name": "other"}},
	} {
		s.ok("ADD", in)
	}
	s.check(s.api.Allocate(t.Context(), &allotv1.AllocateRequest{Owner: "vm", Network: "lan"}))
	s.ok("GC", valid("0s", "c1/net1", "c9/eth0"))
	s.wantOwners("cni/pods/c1/net1", "cni/pods/c3/eth0", "cni/other/c2/eth0", "vm")
	s.ok("GC", valid("0s"))
	s.wantOwners("cni/pods/c3/eth0", "cni/other/c2/eth0", "vm")
}

func TestGCSparesConcurrentAdds(t *testing.T) {
	s := newSite(t, dualStack()...)
	var running sync.WaitGroup
	for i := range 16 {
		for command, in := range map[string]input{"ADD": {container: fmt.Sprint("c", i)}, "GC": valid("")} {
			running.Go(func() {
				if out := s.try(command, in); out.Code != 0 {
					t.Errorf("%s: %s", command, out.text)
				}
			})
		}
	}
	running.Wait()
	s.ok("GC", valid(""))
	s.want("addresses held", len(s.allocations()), "32")

	// They go once they are older than the grace.
	ctx, cancel := context.WithTimeout(t.Context(), testTimeout)
	defer cancel()
	s.check(nil, rig.Await(ctx, func(context.Context) error {
		if s.ok("GC", valid("200ms")); len(s.allocations()) > 0 {
			return errors.New("addresses are still held")
		}
		return nil
	}))
}
