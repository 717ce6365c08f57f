package e2e

import (
	"debug/buildinfo"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/allot-ipam/allot/rpc/allotv1"
)

func TestStatus(t *testing.T) {
	s := newSite(t, lan("tiny", "10.0.0.0/30"))
	s.ok("STATUS", input{})
	s.wantOwners()
	s.fails(50, "NETWORK_NOT_FOUND", "STATUS", input{ipam: object{"network": "missing"}})
	s.ok("ADD", input{container: "c1"})
	s.fails(50, "SUBNET_FULL", "STATUS", input{})
	s.ok("DEL", input{container: "c1"})
	s.ok("STATUS", input{})
}

func TestOutage(t *testing.T) {
	s := startSite(t, 3, false, lan("v4", "10.0.0.0/24"))
	nodes := s.cluster.Nodes()
	nodes[0].Kill()
	s.adds(input{container: "c1"}, "10.0.0.2/24")

	s.ipam["timeout"] = "300ms"
	// First the quorum is lost, and then the last node.
	for _, node := range nodes[1:] {
		node.Kill()
		s.fails(11, "try again later", "ADD", input{container: "c2"})
		s.fails(11, "try again later", "DEL", input{container: "c1"})
		s.fails(11, "try again later", "CHECK", input{container: "c1", top: object{"prevResult": object{}}})
		s.fails(11, "try again later", "GC", valid(""))
		s.fails(50, "cannot give out", "STATUS", input{})
	}
	s.fails(11, nodes[0].API, "ADD", input{container: "c2"})
}

func TestTLSAndAnAllocatorsToken(t *testing.T) {
	s := startSite(t, 1, true)
	ctx := t.Context()
	s.check(s.api.CreateSpace(ctx, &allotv1.CreateSpaceRequest{Tenant: "red", Name: "pods"}))
	s.check(s.api.CreateSubnet(ctx, &allotv1.CreateSubnetRequest{
		Tenant: "red", Space: "pods", Subnet: &allotv1.Subnet{Name: "web", Cidr: "10.7.0.0/24"},
	}))
	token, err := s.api.CreateToken(ctx, &allotv1.CreateTokenRequest{Tenant: "red", Name: "cni", Role: allotv1.Role_ROLE_ALLOCATOR})
	s.check(nil, err)
	tokenFile := filepath.Join(s.dir, "cni.token")
	s.check(nil, os.WriteFile(tokenFile, []byte(token.GetSecret()+"\n"), 0o600))
	s.ipam = merged(s.ipam, object{
		"caFile": filepath.Join(s.dir, "credentials", "ca.pem"), "tokenFile": tokenFile,
		"tenant": "red", "space": "pods", "network": "", "subnet": "web",
	})

	s.ok("STATUS", input{})
	s.adds(input{container: "c1", args: "IP=10.7.0.8,10.7.0.9"}, "10.7.0.8/24", "10.7.0.9/24")
	s.ok("GC", valid("0s"))
	s.adds(input{container: "c2", args: "IP=10.7.0.8"}, "10.7.0.8/24")
	s.ok("DEL", input{container: "c2"})
	s.fails(7, "CREDENTIAL_REQUIRED", "ADD", input{container: "c3", ipam: object{"tokenFile": ""}})
	s.fails(7, "token file", "ADD", input{container: "c3", ipam: object{"tokenFile": tokenFile + ".missing"}})
	s.fails(7, "certificate", "ADD", input{container: "c3", ipam: object{"caFile": ""}})
	s.fails(7, "WRONG_CLUSTER", "ADD", input{container: "c3", ipam: object{"clusterId": "another"}})
}

func TestPluginLinksNoServerCode(t *testing.T) {
	bin, err := suite.Binaries()
	if err != nil {
		t.Fatal(err)
	}
	info, err := buildinfo.ReadFile(filepath.Join(bin, "allot-cni"))
	if err != nil || len(info.Deps) == 0 {
		t.Fatalf("the program lists no modules: %v", err)
	}
	for _, module := range info.Deps {
		if strings.Contains(module.Path, "raft") || strings.Contains(module.Path, "bolt") {
			t.Errorf("allot-cni links %s", module.Path)
		}
	}
}
