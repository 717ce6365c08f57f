package converge

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"strings"
	"testing"

	"github.com/allot-ipam/allot/cluster"
	"github.com/allot-ipam/allot/cmd/allot/internal/planfile"
	"github.com/allot-ipam/allot/fsm"
	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/client"
	"github.com/allot-ipam/allot/rpc/server"
	"github.com/allot-ipam/allot/rpc/textfile"
)

type fataler interface {
	Helper()
	Fatalf(string, ...any)
}

func must(t fataler, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

// A tenant is a fresh one of a real node.
type tenant struct {
	*client.Client
	t fataler
}

// startNode returns what makes its tenants.
func startNode(t testing.TB) func(fataler) tenant {
	const freePort = "127.0.0.1:0"
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", freePort)
	must(t, err)
	endpoint, machine := "http://"+listener.Addr().String(), fsm.NewMachine()
	node, err := cluster.Start(cluster.Config{
		Name: "n1", DataDir: t.TempDir(), APIAddr: endpoint, RaftAddr: freePort, GossipAddr: freePort,
		Logger: slog.New(slog.DiscardHandler),
	}, machine)
	must(t, err)
	api, served := server.New(server.Config{Node: node, Machine: machine}), make(chan error, 1)
	go func() { served <- api.Serve(listener) }()
	t.Cleanup(func() {
		must(t, errors.Join(api.Shutdown(context.Background()), <-served, node.Shutdown(context.Background())))
	})
	tenants := 0
	return func(inner fataler) tenant {
		tenants++
		c, err := client.New(client.Config{Endpoints: []string{endpoint}, Tenant: fmt.Sprint("t", tenants)})
		must(inner, err)
		t.Cleanup(func() { c.Close() })
		return tenant{c, inner}
	}
}

func (n tenant) compare(text string, options Options) (*Proposal, error) {
	n.t.Helper()
	plan, err := planfile.Read([]string{"-"}, strings.NewReader(text), new(textfile.Encoding))
	must(n.t, err)
	return Compare(context.Background(), n.Client, plan, options)
}

func (n tenant) apply(text string) []string {
	n.t.Helper()
	proposal, err := n.compare(text, Options{Prune: true})
	must(n.t, err)
	ids, err := proposal.Apply(context.Background(), n.Client, "")
	must(n.t, err)
	return ids
}

// agrees fails unless there are no differences.
func (n tenant) agrees(text string) *Proposal {
	n.t.Helper()
	proposal, err := n.compare(text, Options{Prune: true})
	must(n.t, err)
	for _, change := range proposal.Changes {
		n.t.Fatalf("a plan would %s %s: %d fields, of\n%s", change.Action, change.Label(), len(change.Fields), text)
	}
	return proposal
}

func (n tenant) export() string {
	n.t.Helper()
	var text strings.Builder
	w := &planfile.Writer{To: &text, ManagedBy: "export", Addresses: true}
	for piece, err := range n.Exported(context.Background(), new(allotv1.ExportRequest)) {
		must(n.t, err)
		for _, record := range piece.GetRecords() {
			must(n.t, w.Write(record))
		}
	}
	must(n.t, w.Close())
	return text.String()
}
