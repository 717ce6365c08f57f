package e2e

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"connectrpc.com/connect"

	"github.com/allot-ipam/allot/jepsen/rig"
	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/allotv1/allotv1connect"
	"github.com/allot-ipam/allot/rpc/client"
)

// Connections are shared out by address, and on Linux all of these are loopback.
const adminIP, flooderIP, stallerIP, neighbourIP = "127.0.0.1", "127.0.0.2", "127.0.0.3", "127.0.0.4"

// floodSite is three secured nodes with small limits, and two tenants with a subnet each.
type floodSite struct {
	*fixture
	tls                *tls.Config
	flooder, neighbour *party
	owners             int
}

func newFloodSite(t *testing.T) *floodSite {
	// With the wan timing, it takes more than other programs' load to cause an election.
	s := &floodSite{fixture: newFixture(t, 0, "--timing", "wan",
		"--limit-tenant-rate", strconv.Itoa(limitRate), "--limit-calls", strconv.Itoa(limitCalls),
		"--limit-streams", strconv.Itoa(limitStreams), "--limit-connections", strconv.Itoa(limitConnections),
		"--limit-memory", strconv.Itoa(limitMiB))}
	s.must(s.Secure(s.ctx, 3))
	s.tls = &tls.Config{RootCAs: s.Access().TLS.RootCAs, ServerName: "localhost"}
	admin := s.party(adminIP, s.Access().Token)
	s.must(s.Grow(s.ctx, 3))
	newTenant := func(tenant, ip string) *party {
		made, err := allotv1connect.NewAuthServiceClient(admin, s.leader().URL).CreateToken(s.ctx,
			&allotv1.CreateTokenRequest{Tenant: tenant, Name: "app", Role: allotv1.Role_ROLE_ALLOCATOR})
		s.must(err)
		_, err = admin.ipam(s.leader()).CreateSubnet(s.ctx, &allotv1.CreateSubnetRequest{
			Tenant: tenant, Subnet: &allotv1.Subnet{Name: subnet, Cidr: "10.0.0.0/16"},
		})
		s.must(err)
		return s.party(ip, made.Secret)
	}
	s.flooder, s.neighbour = newTenant("flooder", flooderIP), newTenant("neighbour", neighbourIP)
	// This leaves a connection to each node, so that the flood's calls do not race to dial.
	s.serve(s.flooder)
	return s
}

// peakMiB is the most that a node has ever had resident.
func (s *floodSite) peakMiB(node *rig.Node) int {
	_, line, _ := strings.Cut(s.textOf(fmt.Sprintf("/proc/%d/status", node.PID())), "VmHWM:")
	var kibibytes int
	_, err := fmt.Sscan(line, &kibibytes)
	s.must(err)
	return kibibytes >> 10
}

// serve has a party write and list on every node, over a new connection and with no retry.
func (s *floodSite) serve(p *party) {
	s.t.Helper()
	p.transport.CloseIdleConnections()
	for _, node := range s.Nodes() {
		s.owners++
		owner := fmt.Sprint("vm-", s.owners)
		_, err := p.ipam(node).Allocate(s.ctx, ask(owner))
		s.must(err)
		listed, err := p.ipam(node).ListAllocations(s.ctx, &allotv1.ListAllocationsRequest{Owner: owner, Consistency: linearizable})
		if len(listed.GetAllocations()) != 1 {
			s.t.Fatalf("%s lists %v for %s: %v", node.Name, listed, owner, err)
		}
	}
}

// party calls over HTTP/2 from one address with one token.
type party struct {
	transport *http.Transport
	token     string
}

func dialerAt(ip string) *net.Dialer {
	return &net.Dialer{LocalAddr: &net.TCPAddr{IP: net.ParseIP(ip)}}
}

func (s *floodSite) party(ip, token string) *party {
	transport := &http.Transport{DialContext: dialerAt(ip).DialContext, TLSClientConfig: s.tls.Clone(), ForceAttemptHTTP2: true}
	s.t.Cleanup(transport.CloseIdleConnections)
	return &party{transport: transport, token: token}
}

func (p *party) Do(request *http.Request) (*http.Response, error) {
	request.Header.Set("Authorization", "Bearer "+p.token)
	return p.transport.RoundTrip(request)
}

func (p *party) ipam(node *rig.Node) allotv1connect.IpamServiceClient {
	return allotv1connect.NewIpamServiceClient(p, node.URL)
}

// watch leaves a watch open until ctx ends.
func (p *party) watch(ctx context.Context, node *rig.Node) error {
	stream, err := p.ipam(node).Watch(ctx, &allotv1.WatchRequest{})
	if err != nil || stream.Receive() {
		return err
	}
	return errors.Join(stream.Err(), stream.Close())
}

// postError is the code and the reason of a refused post.
type postError string

func (r postError) Error() string { return string(r) }

// post sends any bytes to Allocate. A size of -1 is not announced.
func (p *party) post(ctx context.Context, node *rig.Node, body io.Reader, size int64, encoding string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, node.URL+allotv1connect.IpamServiceAllocateProcedure, body)
	if err != nil {
		return err
	}
	request.ContentLength, request.Header = size, http.Header{"Content-Type": {"application/json"}, "Content-Encoding": {encoding}}
	response, err := p.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	var refusal struct {
		Code    connect.Code
		Details [1]struct{ Debug struct{ Reason string } }
	}
	if err := json.NewDecoder(response.Body).Decode(&refusal); err != nil || response.StatusCode == http.StatusOK {
		return err
	}
	return connect.NewError(refusal.Code, postError(refusal.Details[0].Debug.Reason))
}

// outcomes counts calls by their code and reason, or as "ok".
type outcomes struct {
	mu     sync.Mutex
	counts map[string]int
	total  int
}

func (o *outcomes) add(err error) {
	outcome := "ok"
	if reason, ok := errors.AsType[postError](err); ok {
		outcome = strings.TrimSpace(fmt.Sprint(connect.CodeOf(err), " ", reason))
	} else if reason := client.Reason(err); reason != "" {
		outcome = fmt.Sprint(connect.CodeOf(err), " ", reason)
	} else if err != nil {
		outcome = err.Error()
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.counts == nil {
		o.counts = map[string]int{}
	}
	o.counts[outcome]++
	o.total++
}

func (o *outcomes) reached(total int) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.total < total {
		return fmt.Errorf("%d calls should have ended, but these have: %v", total, o.counts)
	}
	return nil
}

func (o *outcomes) reachedOf(outcome string, count int) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.counts[outcome] < count {
		return fmt.Errorf("%d calls should have ended with %q, but these have: %v", count, outcome, o.counts)
	}
	return nil
}

func (o *outcomes) want(t *testing.T, what string, want map[string]int) {
	t.Helper()
	if t.Logf("%s: %v", what, o.counts); !maps.Equal(o.counts, want) {
		t.Errorf("want %v", want)
	}
}

// wantSome checks that one outcome occurred, and no other but those tolerated.
func (o *outcomes) wantSome(t *testing.T, what, want string, tolerated ...string) {
	t.Helper()
	if t.Logf("%s: %v", what, o.counts); o.counts[want] == 0 {
		t.Errorf("want some %q", want)
	}
	for outcome := range o.counts {
		if outcome != want && !slices.Contains(tolerated, outcome) {
			t.Errorf("want no %q", outcome)
		}
	}
}
