package e2e

import (
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"connectrpc.com/connect"

	"github.com/allot-ipam/allot/jepsen/rig"
	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/client"
)

func (s *secured) asAdmin(node *rig.Node, args ...string) string {
	s.t.Helper()
	return s.cli(node, append([]string{"--ca-file", s.path("ca.pem"), "--token-file", s.path("admin.token")}, args...)...)
}

// wantStop waits for a node to fail by itself, and say why.
func (f *fixture) wantStop(node *rig.Node, why ...string) {
	f.t.Helper()
	if err := node.Wait(f.ctx); err == nil || f.ctx.Err() != nil {
		f.t.Fatalf("%s ended with %v, want it to be refused:\n%s", node.Name, err, node.Output())
	}
	f.wantText(node.Output(), why...)
}

// withoutAuthentication is the flags for all of a node's credentials but the admin digest.
func (s *secured) withoutAuthentication(name string) []string {
	return []string{
		"--credentials=", "--node-ca", s.path(name, "ca.pem"), "--node-cert", s.path(name, "node.pem"),
		"--node-key", s.path(name, "node-key.pem"), "--gossip-key-file", s.path(name, "gossip.key"),
	}
}

func TestARemovedNodesCredentialsJoinOnlyOnceAdmitted(t *testing.T) {
	t.Parallel()
	s := newSecured(t, 3)
	nodes := s.Nodes()
	first, third := nodes[0], nodes[2]
	s.wantStop(s.startOutsider("--credentials", s.path("n3")), "that of the member n3", "credentials of its own")

	third.Kill()
	s.must(third.Wipe())
	s.start(third)
	s.awaitHealthy()

	s.asAdmin(first, "cluster", "remove", "n3")
	s.wantStop(third, "it was removed", "allot cluster admit n3")
	s.cli(nil, "credentials", "renew", s.dir)
	s.must(third.Wipe())
	s.start(third)
	for _, node := range []*rig.Node{
		third, s.startOutsider("--credentials", s.path("n3")), s.startOutsider("--credentials", s.path("n3")),
	} {
		s.wantStop(node, "which was removed", "allot cluster admit n3")
	}
	s.awaitVoters(nodes[:2]...)

	token, err := s.connect(s.Access(), first).CreateToken(s.ctx, &allotv1.CreateTokenRequest{
		Name: "tenant", Role: allotv1.Role_ROLE_TENANT_ADMIN,
	})
	s.must(err)
	_, err = s.connect(client.Config{TLS: s.Access().TLS, Token: token.Secret}, first).AdmitMember(s.ctx,
		&allotv1.AdmitMemberRequest{Name: "n3"})
	s.wantRefusal(err, connect.CodePermissionDenied)

	s.wantText(s.asAdmin(nodes[1], "cluster", "admit", "n3"), "n3 may join")
	s.start(third)
	s.awaitVoters(nodes...)
}

func TestANodeWithoutAuthenticationDoesNotServeAClusterThatHasIt(t *testing.T) {
	t.Parallel()
	s := newSecured(t, 3)
	joiner := s.startOutsider(s.withoutAuthentication("n4")...)
	s.wantStop(joiner, "has authentication, and this node has none", "--admin-digest-file")
	if strings.Contains(joiner.Output(), "joined a cluster") {
		t.Error("the node joined before it stopped")
	}

	// With the others down, only its own directory can tell it.
	kill(s.Nodes()...)
	member := s.Nodes()[2]
	member.Args = s.withoutAuthentication(member.Name)
	for range 2 {
		s.start(member)
		s.wantStop(member, "a member with authentication", "--admin-digest-file")
		if strings.Contains(member.Output(), "msg=serving") {
			t.Error("the node served before it stopped")
		}
	}
	member.Args = nil
	s.start(s.Nodes()...)
	s.awaitHealthy()
}

func TestAuthenticationIsTurnedOnNodeByNode(t *testing.T) {
	t.Parallel()
	s := &secured{fixture: newFixture(t, 3), dir: t.TempDir()}
	s.cli(nil, "credentials", "create", s.dir, "--node", "n1=localhost")
	token, err := os.ReadFile(s.path("admin.token"))
	s.must(err)
	admin := client.Config{Token: strings.TrimSpace(string(token))}
	s.createSubnet("10.0.0.0/24", "")
	nodes := s.Nodes()
	for i, node := range nodes {
		s.must(node.Stop(s.ctx))
		s.allocate(s.connect(admin, slices.Concat(nodes[:i], nodes[i+1:])...), ask("without "+node.Name))
		node.Args = []string{"--admin-digest-file", s.path("admin.sha256")}
		s.start(node)
		s.awaitText(func() string { return s.get(admin, node.URL+"/readyz") }, http.StatusText(http.StatusOK))
		s.wantText(s.get(client.Config{}, node.URL+"/metrics"), "401")
		for _, other := range nodes {
			s.allocate(s.connect(admin, other), ask(node.Name+" through "+other.Name))
		}
	}
	s.wantText(nodes[0].Output()+s.read(nodes[1].LogPath)+s.read(nodes[2].LogPath), "a member has no authentication")
}
