package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/allot-ipam/allot/jepsen/rig"
	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/client"
)

const reloaded = "reloaded credentials"

// put overwrites a file in place, as cp does.
func (s *secured) put(node *rig.Node, name, text string) {
	s.t.Helper()
	s.must(os.WriteFile(s.path(node.Name, name), []byte(text), 0o600))
}

// reloadAfter makes a change, and waits until every node has reloaded once more.
func (s *secured) reloadAfter(change func()) {
	s.t.Helper()
	seen := map[*rig.Node]int{}
	for _, node := range s.Nodes() {
		seen[node] = len(node.Output())
	}
	change()
	for node, from := range seen {
		s.awaitText(func() string { return node.Output()[from:] }, reloaded)
	}
}

func TestCertificatesAndTheCAAreReplacedUnderLoad(t *testing.T) {
	t.Parallel()
	s := newSecured(t, 3)
	nodes, next := s.Nodes(), s.otherCredentials(4)
	oldCA, newCA := s.read(s.path("ca.pem")), s.read(filepath.Join(next, "ca.pem"))
	trustsOld, trustsNew, trustsBoth := s.Access(), s.adminOf(next), s.adminOf(next)
	trustsBoth.TLS.RootCAs.AppendCertsFromPEM([]byte(oldCA))
	trustsNew.Token, trustsBoth.Token = trustsOld.Token, trustsOld.Token
	load := s.startLoadVia(func(caller int) *client.Client {
		return s.connect(trustsBoth, slices.Concat(nodes[caller%3:], nodes[:caller%3])...)
	})
	load.awaitAllNodes()
	everywhere := func(change func(*rig.Node)) {
		s.reloadAfter(func() {
			for _, node := range nodes {
				change(node)
			}
		})
		load.awaitProgress()
	}
	scrape := func() string { return s.get(trustsBoth, nodes[0].URL+"/metrics") }
	expiry := func() string {
		_, rest, _ := strings.Cut(scrape(), `allot_certificate_expiry_timestamp_seconds{certificate="node"} `)
		value, _, _ := strings.Cut(rest, "\n")
		return value
	}

	before := expiry()
	s.reloadAfter(func() { s.cli(nil, "credentials", "renew", s.dir, "--ttl", "3d") })
	if after := expiry(); after == before || after == "" {
		t.Errorf("the expiry went from %q to %q", before, after)
	}

	s.put(nodes[0], "ca.pem", oldCA+newCA[:len(newCA)/2])
	s.awaitText(scrape, "allot_credentials_reload_failing 1")
	s.awaitText(nodes[0].Output, "keeping the last good ones")

	everywhere(func(node *rig.Node) { s.put(node, "ca.pem", oldCA+newCA) })
	everywhere(func(node *rig.Node) {
		for _, name := range []string{"node.pem", "node-key.pem"} {
			s.put(node, name, s.read(filepath.Join(next, node.Name, name)))
		}
	})
	everywhere(func(node *rig.Node) { s.put(node, "ca.pem", newCA) })
	acked := load.finish()
	s.wantText(scrape(), "allot_credentials_reload_failing 0")
	for _, node := range nodes {
		s.wantText(s.get(trustsNew, node.URL+"/healthz"), "200 OK")
		s.wantText(s.get(trustsOld, node.URL+"/healthz"), "unknown authority")
	}

	// Open connections outlive a reload, so only newcomers show whom the nodes now trust.
	newcomer := s.startOutsider("--credentials", filepath.Join(next, "n4"), "--admin-digest-file", s.path("admin.sha256"))
	latecomer := s.startOutsider()
	s.awaitText(latecomer.Output, "does not trust this node's certificate")
	s.awaitText(func() string { return s.get(trustsNew, newcomer.URL+"/readyz") }, "200 OK")
	if strings.Contains(latecomer.Output(), "joined a cluster") {
		t.Error("a node of the old CA joined")
	}
	request := &allotv1.ListAllocationsRequest{Consistency: linearizable, PageSize: 1000}
	list := s.connect(trustsNew, newcomer).ListAllocations
	for allocation, err := range client.Items(s.ctx, list, request, (*allotv1.ListAllocationsResponse).GetAllocations) {
		s.must(err)
		if acked[allocation.Address] != allocation.Owner {
			t.Fatalf("the newcomer has %v, but it went to %q", allocation, acked[allocation.Address])
		}
		delete(acked, allocation.Address)
	}
	if len(acked) > 0 {
		t.Errorf("the newcomer lacks %d acknowledged writes", len(acked))
	}
}

func TestTheGossipKeyAndTheAdminTokenAreReplaced(t *testing.T) {
	t.Parallel()
	s := newSecured(t, 3)
	const newKey = "dGhlIG5leHQgZ29zc2lwIGtleSBvZiAzMiBieXRlcyE=\n"
	oldKey := s.read(s.path("gossip.key"))
	s.secrets = append(s.secrets, strings.TrimSpace(newKey))
	for _, keys := range []string{oldKey + newKey, newKey + oldKey, newKey} {
		for _, node := range s.Nodes() {
			s.put(node, "gossip.key", keys)
			s.must(node.Stop(s.ctx))
			s.start(node)
			s.awaitHealthy() // which takes gossip's word that every member is alive
		}
	}

	first := s.Nodes()[0]
	_, err := s.connect(s.Access(), first).RevokeToken(s.ctx, &allotv1.RevokeTokenRequest{Name: "setup"})
	s.must(err)
	s.wantText(s.get(s.Access(), first.URL+"/metrics"), "401")
	s.reloadAfter(func() { s.cli(nil, "credentials", "renew", s.dir, "--new-admin-token") })
	s.noteSecrets(s.dir)
	for _, node := range s.Nodes() {
		s.awaitText(func() string { return s.get(s.adminOf(s.dir), node.URL+"/metrics") }, "200 OK")
		s.allocate(s.connect(s.adminOf(s.dir), node), ask(node.Name))
		s.wantText(s.get(s.Access(), node.URL+"/metrics"), "401")
	}
}
