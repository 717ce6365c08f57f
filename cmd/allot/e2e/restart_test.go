package e2e

import (
	"context"
	"errors"
	"maps"
	"path/filepath"
	"strings"
	"testing"

	"connectrpc.com/connect"

	"github.com/allot-ipam/allot/jepsen/rig"
	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/client"
)

const localRead = allotv1.Consistency_CONSISTENCY_LOCAL

// restartAlone kills every node, and starts one.
func (f *fixture) restartAlone(node *rig.Node) {
	f.t.Helper()
	kill(f.Nodes()...)
	f.start(node)
	f.must(node.AwaitListening(f.ctx))
}

func lookupOf(address string) *allotv1.LookupRequest { return &allotv1.LookupRequest{Address: address} }

// streamError returns why a stream ended before its first message.
func streamError[T any](stream *connect.ServerStreamForClient[T], err error) error {
	if err != nil {
		return err
	}
	defer stream.Close()
	if stream.Receive() {
		return nil
	}
	return stream.Err()
}

func errorOf[T any](_ T, err error) error { return err }

// wantNothingFromTheState checks every kind of answer that a node gives from its own state.
func (f *fixture) wantNothingFromTheState(node *rig.Node, address, reason string) {
	f.t.Helper()
	lookup := &allotv1.Operation{Request: &allotv1.Operation_Lookup{Lookup: lookupOf(address)}}
	for name, err := range map[string]error{
		"lookup":             errorOf(node.IPAM.Lookup(f.ctx, lookupOf(address))),
		"lookup at revision": errorOf(node.IPAM.Lookup(f.ctx, &allotv1.LookupRequest{Address: address, MinRevision: 1})),
		"list":               errorOf(node.IPAM.ListAllocations(f.ctx, &allotv1.ListAllocationsRequest{})),
		"batch":              errorOf(node.IPAM.Batch(f.ctx, &allotv1.BatchRequest{Operations: []*allotv1.Operation{lookup}})),
		"hash":               errorOf(node.Admin.StateHash(f.ctx, &allotv1.StateHashRequest{})),
		"watch":              streamError(node.IPAM.Watch(f.ctx, &allotv1.WatchRequest{})),
		"export":             streamError(node.IPAM.Export(f.ctx, &allotv1.ExportRequest{Consistency: localRead})),
		"backup":             streamError(node.Admin.SaveSnapshot(f.ctx, &allotv1.SaveSnapshotRequest{Consistency: localRead})),
	} {
		if connect.CodeOf(err) != connect.CodeUnavailable || client.Reason(err) != reason ||
			client.Detail(err).GetHeader().GetRevision() != 0 {
			f.t.Errorf("%s: got %v with %v, want unavailable for %s and no revision", name, err, client.Detail(err), reason)
		}
	}
	if header := f.status(node).Header; header.Revision != 0 || !header.Stale {
		f.t.Errorf("the status has the header %v, want a stale one with no revision", header)
	}
	scrape := f.awaitMetrics(node, "allot_ready 0")
	for _, name := range []string{
		"allot_revision", "allot_records", "allot_subnet_", "allot_allocation_paused", "allot_raft_applied_index",
	} {
		if strings.Contains(scrape, name) {
			f.t.Errorf("the metrics have %s", name)
		}
	}
}

func TestARestartedNodeNeverGoesBackInTime(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 3)
	node, dir := f.Nodes()[0], t.TempDir()
	f.createSubnet("192.0.2.0/24", "")

	// The node is left with a snapshot that has one holder, and a log that has another.
	node.Kill()
	node.Args = []string{"--snapshot-threshold", "1"}
	f.start(node)
	want := holders{f.allocate(f.client(f.Nodes()...), ask(markedOwner)): markedOwner}
	f.awaitSnapshotWith(node, markedOwner)
	node.Kill()
	node.Args = nil
	f.start(node)
	address := f.allocate(f.client(f.Nodes()...), ask("later"))
	want[address] = "later"
	f.wantEverywhere(want)
	export, backup := filepath.Join(dir, "all.jsonl"), filepath.Join(dir, "all.backup")
	f.cli(node, "export", export)
	f.cli(node, "snapshot", "save", backup)
	files := f.fingerprint(dir)

	scheduled := t.TempDir()
	node.Args = []string{"--backup-dir", scheduled, "--backup-interval", "1s"}
	f.restartAlone(node)
	f.wantNothingFromTheState(node, address, "NOT_CAUGHT_UP")
	f.wantRefusal(errorOf(node.IPAM.Allocate(f.ctx, &allotv1.AllocateRequest{Subnet: subnet, Owner: "dry", DryRun: true})),
		connect.CodeUnavailable)
	f.wantText(f.refused("--server", node.URL, "export", export, "--consistency", "local"), "NOT_CAUGHT_UP")
	f.wantText(f.refused("--server", node.URL, "snapshot", "save", backup, "--consistency", "local"), "NOT_CAUGHT_UP", "cluster recover")
	if !maps.Equal(files, f.fingerprint(dir)) {
		t.Error("a refused export or backup changed a file")
	}
	f.must(rig.Await(f.ctx, func(context.Context) error {
		if !strings.Contains(node.Output(), "no backup was saved") {
			return errors.New("no scheduled backup has come due")
		}
		return nil
	}))
	if saved, err := filepath.Glob(filepath.Join(scheduled, "*.backup")); err != nil || len(saved) > 0 {
		t.Errorf("the schedule saved %v (%v)", saved, err)
	}

	f.start(f.Others(node)[0])
	f.wantHeld(f.client(node), address, "later")
	f.awaitMetrics(node, `allot_records\{kind="allocation"\} 2`)
}

func (f *fixture) wantHeld(via *client.Client, address, owner string) {
	f.t.Helper()
	found, err := via.Lookup(f.ctx, lookupOf(address))
	if err != nil || found.GetAllocation().GetOwner() != owner {
		f.t.Errorf("the lookup of %s gave %v, %v, want %s", address, found, err, owner)
	}
}

func TestABlankNodeAnswersNothingFromItsState(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 0)
	node := f.add()
	f.add() // a seed that never starts
	f.start(node)
	f.must(node.AwaitListening(f.ctx))
	f.wantNothingFromTheState(node, "192.0.2.2", "NOT_INITIALIZED")
}

func TestClientsLeaveANodeThatHasNotCaughtUp(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 5) // so that two nodes are no quorum
	restarted, kept := f.Nodes()[0], f.Nodes()[1]
	f.createSubnet("192.0.2.0/24", "")
	address := f.allocate(f.client(f.Nodes()...), ask("vm"))
	f.wantEverywhere(holders{address: "vm"})
	kill(f.Others(kept)...)
	f.must(kept.AwaitStatus(f.ctx, func(status *allotv1.StatusResponse) error {
		if status.Leader != "" {
			return errors.New("it still has a leader")
		}
		return nil
	}))
	f.start(restarted)
	f.must(restarted.AwaitListening(f.ctx))
	f.wantRefusal(errorOf(restarted.IPAM.Lookup(f.ctx, lookupOf(address))), connect.CodeUnavailable)

	f.wantHeld(f.client(restarted, kept), address, "vm")
	lookup := &allotv1.Operation{Request: &allotv1.Operation_Lookup{Lookup: lookupOf(address)}}
	batch, err := f.client(restarted, kept).Batch(f.ctx, &allotv1.BatchRequest{Operations: []*allotv1.Operation{lookup}})
	f.must(err)
	f.must(client.OperationError(batch.Results[0]))
	for message, err := range f.client(restarted, kept).Follow(f.ctx, &allotv1.WatchRequest{}) {
		if err != nil || message.GetHeader().GetNode() != kept.Name {
			t.Errorf("the watch began with %v, %v", message, err)
		}
		break
	}
	both := restarted.URL + "," + kept.URL
	f.wantText(f.cli(nil, "--server", both, "export", "--consistency", "local"), address)
	f.wantText(f.cli(nil, "--server", both, "snapshot", "save", filepath.Join(t.TempDir(), "all.backup"), "--consistency", "local"),
		"from "+kept.Name)
}

func TestARestartedNodeTakesNoTokenThatItSawRevoked(t *testing.T) {
	t.Parallel()
	s := newSecured(t, 3)
	node, setup := s.Nodes()[0], s.adminOf(s.dir)
	create := func(name string) client.Config {
		created, err := s.connect(setup, s.Nodes()...).CreateToken(s.ctx, &allotv1.CreateTokenRequest{
			Name: name, Role: allotv1.Role_ROLE_CLUSTER_ADMIN,
		})
		s.must(err)
		config := setup
		config.Token = created.Secret
		return config
	}
	revoke := func(config client.Config, name string) {
		s.must(errorOf(s.connect(config, node).RevokeToken(s.ctx, &allotv1.RevokeTokenRequest{Name: name})))
	}
	applyAll := func(config client.Config) {
		s.must(errorOf(s.connect(config, node).StateHash(s.ctx, &allotv1.StateHashRequest{Consistency: linearizable})))
	}
	wantScrape := func(config client.Config, status string) {
		t.Helper()
		s.awaitText(func() string { return s.get(config, node.URL+"/healthz") }, "200 OK")
		if got := s.get(config, node.URL+"/metrics"); !strings.HasPrefix(got, status) {
			t.Errorf("a scrape gave %.200q, want %s", got, status)
		}
	}

	node.Kill()
	node.Args = []string{"--snapshot-threshold", "1"}
	s.start(node)
	revoked, good := create("revoked"), create(markedOwner)
	s.awaitSnapshotWith(node, markedOwner)
	node.Kill()
	node.Args = nil
	s.start(node)
	recent, brief := create("recent"), create("brief")
	revoke(setup, "brief")
	revoke(setup, "revoked")
	applyAll(setup)

	s.restartAlone(node)
	wantScrape(good, "200")
	wantScrape(revoked, "503")
	wantScrape(recent, "200") // Only the log has it.
	wantScrape(brief, "503")
	// Without a quorum the command prints what it knows, whatever its exit status.
	status, _ := s.run(s.binary, "--server", node.URL, "--ca-file", s.path("ca.pem"), "--token-file", s.path("admin.token"), "cluster",
		"status")
	s.wantText(status, "n1", "n2", "n3")

	s.start(s.Others(node)...)
	applyAll(recent)
	wantScrape(revoked, "401")
	revoke(good, "setup")
	applyAll(good)
	kill(s.Nodes()...)
	s.start(node)
	wantScrape(setup, "503")
	wantScrape(good, "200")
}
