package e2e

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/allot-ipam/allot/jepsen/rig"
	"github.com/allot-ipam/allot/rpc/allotv1"
)

const webhookSecret = "whsec_MDEyMzQ1Njc4OTAxMjM0NTY3ODkwMTIz"

// A delivery is a verified POST, which stays open until the test gives a status.
type delivery struct {
	id, owner string
	status    chan<- int
}

func (f *fixture) startReceiver() (url string, _ <-chan delivery) {
	verifier, err := standardwebhooks.NewWebhook(webhookSecret)
	f.must(err)
	deliveries := make(chan delivery, 16)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		message := &allotv1.WatchResponse{}
		if err := errors.Join(err, verifier.Verify(body, r.Header), protojson.Unmarshal(body, message)); err != nil {
			f.t.Errorf("%v: %s", err, body)
			return
		}
		status := make(chan int, 1)
		deliveries <- delivery{id: r.Header.Get("webhook-id"), owner: message.Events[0].GetAllocation().GetOwner(), status: status}
		select {
		case code := <-status:
			w.WriteHeader(code)
		case <-r.Context().Done():
		}
	}))
	f.t.Cleanup(server.Close)
	return server.URL, deliveries
}

func TestAWebhookRelayResumesAfterACrash(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1)
	f.createSubnet("10.0.0.0/24", "")
	c := f.client(f.Nodes()...)
	url, deliveries := f.startReceiver()
	position := filepath.Join(t.TempDir(), "position")
	startRelay := func() *exec.Cmd {
		cmd := exec.CommandContext(t.Context(), f.binary, "watch", "--server", f.Nodes()[0].URL,
			"--kind", "allocation", "--after-revision", "0", "--webhook", url, "--position-file", position)
		cmd.Env = append(rig.Environ(), "ALLOT_WEBHOOK_SECRET="+webhookSecret)
		f.must(cmd.Start())
		return cmd
	}
	expect := func(owner string) (d delivery) {
		t.Helper()
		select {
		case d = <-deliveries:
		case <-f.ctx.Done():
		}
		if d.owner != owner {
			t.Fatalf("the receiver was told of %q, want %q", d.owner, owner)
		}
		return d
	}

	relay := startRelay()
	f.allocate(c, ask("a"))
	f.allocate(c, ask("b"))
	expect("a").status <- http.StatusServiceUnavailable
	expect("a").status <- http.StatusOK
	unanswered := expect("b")
	f.must(relay.Process.Kill())
	_ = relay.Wait() // which reports the kill

	f.allocate(c, ask("c"))
	relay = startRelay()
	again := expect("b")
	if again.id != unanswered.id {
		t.Errorf("delivery %s came again as %s", unanswered.id, again.id)
	}
	again.status <- http.StatusNoContent
	expect("c")
	f.must(relay.Process.Signal(os.Interrupt))
	f.must(relay.Wait())
}

func TestAWatchResumesFromBeforeARestartsSnapshotUnlessTheChangesAreGone(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1, "--snapshot-threshold", "32")
	f.createSubnet("10.0.0.0/16", "")
	node := f.Nodes()[0]
	position := filepath.Join(t.TempDir(), "position")
	watch := []string{"watch", "--server", node.URL, "--after-revision", "0", "--position-file", position, "--until-revision"}
	_, err := f.run(f.binary, append(watch, "1")...)
	f.must(err)

	c, count := f.client(node), 0
	f.must(rig.Await(f.ctx, func(context.Context) error {
		count++
		f.allocate(c, ask(fmt.Sprint("vm-", count)))
		// A snapshot's files appear before it counts, but it counts before the next is begun.
		if len(f.snapshots(node)) < 2 {
			return errors.New("there is no second snapshot yet")
		}
		return nil
	}))
	node.Kill()
	f.start(node)
	f.awaitHealthy()

	output, err := f.run(f.binary, append(watch, "2")...)
	f.must(err)
	f.wantText(output, "vm-1")

	node.Kill()
	f.must(os.RemoveAll(filepath.Join(node.DataDir, "changes")))
	f.start(node)
	f.awaitHealthy()
	if output, err = f.run(f.binary, append(watch, "3")...); err == nil {
		t.Error("the watch succeeded")
	}
	f.wantText(output, "WATCH_TOO_OLD", "changes have been missed", "delete "+position)
}
