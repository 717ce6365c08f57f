package client_test

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/proto"

	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/client"
)

func TestDefaultsFillACopy(t *testing.T) {
	node := newFake(t, ok)
	c := newClient(t, client.Config{Tenant: "red", Space: "lab"}, node.url)
	blank := &allotv1.AllocateRequest{}
	explicit := &allotv1.AllocateRequest{Tenant: "blue", Space: "prod", RequestId: "mine"}
	for _, request := range []*allotv1.AllocateRequest{blank, explicit, nil} {
		_, err := c.Allocate(t.Context(), request)
		must(t, err)
	}
	if proto.Size(blank) != 0 {
		t.Errorf("the caller's request became %v", blank)
	}
	if got := node.seen()[0].(*allotv1.AllocateRequest); got.GetTenant() != "red" || got.GetSpace() != "lab" {
		t.Errorf("sent %v without the defaults", got)
	}
	if got := node.seen()[1]; !proto.Equal(got, explicit) {
		t.Errorf("sent %v, want %v", got, explicit)
	}
}

func TestDefaultsLeaveResourcesOfTheSameNameAlone(t *testing.T) {
	node := newFake(t, ok)
	c := newClient(t, client.Config{Tenant: "red", Space: "lab"}, node.url)
	_, err := c.CreateTenant(t.Context(), &allotv1.CreateTenantRequest{RequestId: "a"})
	must(t, err)
	_, err = c.UpdateSpace(t.Context(), &allotv1.UpdateSpaceRequest{RequestId: "b"})
	must(t, err)
	for i, want := range []proto.Message{
		&allotv1.CreateTenantRequest{RequestId: "a"},
		&allotv1.UpdateSpaceRequest{RequestId: "b", Tenant: "red"},
	} {
		if got := node.seen()[i]; !proto.Equal(got, want) {
			t.Errorf("sent %v, want %v", got, want)
		}
	}
}

func TestUnencodableRequestIsNotSent(t *testing.T) {
	node := newFake(t, ok)
	_, err := newClient(t, client.Config{}, node.url).Allocate(t.Context(), &allotv1.AllocateRequest{Owner: "\xff"})
	if connect.CodeOf(err) != connect.CodeInvalidArgument || client.MaybeApplied(err) || len(node.seen()) != 0 {
		t.Errorf("got %v after %d requests", err, len(node.seen()))
	}
}

func TestReadsCarryTheRevisionOfWrites(t *testing.T) {
	behind := func(header *allotv1.ResponseHeader) reply { return refuse(connect.CodeUnavailable, "BEHIND", header) }
	taken := refuse(connect.CodeAlreadyExists, "ADDRESS_TAKEN", at("a", 9))
	readFrom := func(revision uint64) func(context.Context, *client.Client) error {
		return func(ctx context.Context, c *client.Client) error {
			_, err := c.Lookup(ctx, &allotv1.LookupRequest{MinRevision: revision})
			return err
		}
	}
	type calls []func(context.Context, *client.Client) error
	for _, test := range []struct {
		name   string
		config client.Config
		calls  calls
		script []reply
		want   []uint64 // the minRevision of each read that is sent
	}{
		{name: "the highest write", calls: calls{write, write, read},
			script: []reply{succeed(at("a", 7)), succeed(at("a", 3))}, want: []uint64{7}},
		{name: "a refusal counts", calls: calls{write, read}, script: []reply{taken, ok}, want: []uint64{9}},
		{name: "a read does not", calls: calls{read, read}, script: []reply{succeed(at("a", 7))}, want: []uint64{0, 0}},
		{name: "the higher of the caller's and ours", calls: calls{write, readFrom(2), readFrom(20)},
			script: []reply{succeed(at("a", 7))}, want: []uint64{7, 20}},
		{name: "a node that is behind is retried", calls: calls{write, read},
			script: []reply{succeed(at("a", 7)), behind(at("a", 5)), ok}, want: []uint64{7, 7}},
		{name: "a rebuilt cluster starts afresh", config: client.Config{RetryFor: client.NoRetry}, calls: calls{write, read},
			script: []reply{succeed(at("a", 7)), behind(at("b", 1)), succeed(at("b", 1))}, want: []uint64{7, 0}},
		{name: "each cluster keeps its own", calls: calls{write, write, read},
			script: []reply{succeed(at("a", 7)), succeed(at("b", 2)), succeed(at("a", 3)), succeed(at("a", 7))}, want: []uint64{2, 7}},
		{name: "a pin ignores other clusters", config: client.Config{ClusterID: "a"}, calls: calls{write, write, read},
			script: []reply{succeed(at("a", 7)), wrongCluster, ok}, want: []uint64{7}},
	} {
		t.Run(test.name, func(t *testing.T) {
			node := newFake(t, test.script...)
			c := newClient(t, test.config, node.url)
			var err error
			for _, call := range test.calls {
				err = call(t.Context(), c)
			}
			must(t, err)
			var got []uint64
			for _, request := range node.seen() {
				if lookup, ok := request.(*allotv1.LookupRequest); ok {
					got = append(got, lookup.GetMinRevision())
				}
			}
			if !slices.Equal(got, test.want) {
				t.Errorf("sent minRevisions %v, want %v", got, test.want)
			}
		})
	}
}

func TestConnectionsAreKept(t *testing.T) {
	const callers, waves = 32, 5
	var arrived [waves]sync.WaitGroup
	var script []reply
	for wave := range waves {
		arrived[wave].Add(callers)
		script = append(script, slices.Repeat([]reply{func(context.Context, http.ResponseWriter) (*allotv1.ResponseHeader, error) {
			arrived[wave].Done()
			arrived[wave].Wait() // so that each caller needs a connection of its own
			return at("a", 1), nil
		}}, callers)...)
	}
	node := newFake(t, script...)
	c := newClient(t, client.Config{NoMerge: true, AttemptTimeout: client.MaxRetry}, node.url)
	for range waves {
		var group sync.WaitGroup
		for range callers {
			group.Go(func() {
				if err := write(t.Context(), c); err != nil {
					t.Error(err)
				}
			})
		}
		group.Wait()
	}
	// Go's default pool would open nearly callers*waves. A starved machine makes
	// net/http drop a few, hence the slack.
	if n := node.connections.Load(); n > 3*callers {
		t.Errorf("%d callers opened %d connections", callers, n)
	}
}

func TestBadConfig(t *testing.T) {
	good := []string{"node:7420"}
	for want, config := range map[string]client.Config{
		"no server":      {},
		"RetryFor":       {Endpoints: good, RetryFor: time.Minute},
		"AttemptTimeout": {Endpoints: good, AttemptTimeout: -1},
		"cluster id":     {Endpoints: good, ClusterID: "a\nb"},
	} {
		if _, err := client.New(config); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error about %s", err, want)
		}
	}
}

func TestEndpointForms(t *testing.T) {
	for endpoint, valid := range map[string]bool{
		"node:7420": true, " node:7420 ": true, "[::1]:7420": true, "http://node": true, "https://node:1/allot/": true,
		"": false, "node": false, ":7420": false, "node:0": false, "node:70000": false, "::1": false, "::1:7420": false,
		"ftp://node:1": false, "http://": false, "http://user:secret@node": false, "http://node?x=1": false,
	} {
		if _, err := client.New(client.Config{Endpoints: []string{endpoint}}); (err == nil) != valid {
			t.Errorf("%q: got %v, want valid = %v", endpoint, err, valid)
		}
	}
}
