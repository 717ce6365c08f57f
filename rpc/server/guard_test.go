package server_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"connectrpc.com/connect"

	"github.com/allot-ipam/allot/fsm/record"
	"github.com/allot-ipam/allot/rpc/auth"
	"github.com/allot-ipam/allot/rpc/server"
)

// admitted sends a call's headers, and waits until the server asks for the body. It returns
// the first status, and a function that sends the body and returns the last.
func (a api) admitted(path string, size int, headers string) (status int, finish func(body string) int) {
	a.tb.Helper()
	conn, err := net.Dial("tcp", strings.TrimPrefix(a.url, "http://"))
	if err != nil {
		a.tb.Fatal(err)
	}
	a.tb.Cleanup(func() { _ = conn.Close() })
	replies := bufio.NewReader(conn)
	send := func(text string) int {
		if _, err := io.WriteString(conn, text); err != nil {
			a.tb.Fatal(err)
		}
		response, err := http.ReadResponse(replies, nil)
		if err != nil {
			a.tb.Fatal(err)
		}
		defer response.Body.Close()
		return response.StatusCode
	}
	return send(fmt.Sprintf("POST %s HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer %s\r\nContent-Type: application/json\r\n"+
		"Expect: 100-continue\r\nContent-Length: %d\r\n%s\r\n", path, a.token, size, headers)), send
}

func withMemory(mebibytes int) func(*server.Config) {
	return func(c *server.Config) { c.Limits.Bytes = mebibytes << 20 }
}

func TestACompressedBodyCountsAsWhatItCouldInflateTo(t *testing.T) {
	for size, want := range map[int]int{5000: 3, 250: 48} {
		a, got := serve(t, startCluster(t, 1).Leader(), withMemory(128)), 0
		for ; got < 100; got++ {
			if status, _ := a.admitted("/allot.v1.IpamService/Lookup", size, "Content-Encoding: gzip\r\n"); status != http.StatusContinue {
				break
			}
		}
		if got != want {
			t.Errorf("%d bodies of %d bytes were let in, want %d", got, size, want)
		}
	}
}

func TestPublicCallsTakeNothingFromTenants(t *testing.T) {
	a := serve(t, startCluster(t, 1).Leader(), withAuth, withMemory(32))
	if status, _ := a.admitted("/grpc.health.v1.Health/Check", 4<<20, ""); status != http.StatusContinue {
		t.Fatalf("got status %d", status)
	}
	a.bearing(setupToken).ok("ListSubnets", `{}`)
}

func TestATokenRevokedDuringACallDoesNothing(t *testing.T) {
	admin := serve(t, startCluster(t, 1).Leader(), withAuth).bearing(setupToken)
	admin.ok("CreateSubnet", `{"subnet": {"name": "web", "cidr": "10.0.0.0/24"}}`)
	for _, c := range []struct{ method, body string }{
		{method: "IpamService/Allocate", body: `{"subnet": "web", "owner": "vm"}`},
		{method: "IpamService/Allocate", body: `{"subnet": "web", "owner": "vm", "dryRun": true}`},
		{method: "IpamService/ListSubnets", body: `{}`},
		{method: "ClusterService/RemoveMember", body: `{"name": "any"}`},
	} {
		first, finish := admin.bearing(admin.newToken("", "ops", "CLUSTER_ADMIN")).admitted("/allot.v1."+c.method, len(c.body), "")
		admin.ok("AuthService/RevokeToken", `{"name": "ops"}`)
		if last := finish(c.body); first != http.StatusContinue || last != http.StatusUnauthorized {
			t.Errorf("%s %s: got status %d, and then %d", c.method, c.body, first, last)
		}
	}
}

// changingSource takes every credential for whoever it holds just now.
type changingSource struct{ atomic.Pointer[auth.Identity] }

func (s *changingSource) Authenticate(context.Context, string) (auth.Identity, error) {
	return *s.Load(), nil
}

func TestAWatchEndsWhenItsCredentialChangesHands(t *testing.T) {
	source := new(changingSource)
	a := serve(t, startCluster(t, 1).Leader(), withAuth, func(c *server.Config) { c.Auth.Sources = []auth.Source{source} })
	for name, next := range map[string]auth.Identity{
		"tenant": {Tenant: "blue", Role: record.ClusterAdmin},
		"role":   {Tenant: "red", Role: record.Reader},
	} {
		source.Store(&auth.Identity{Tenant: "red", Role: record.ClusterAdmin})
		stream := a.bearing("outside").watch("default", nil)
		if !stream.Receive() {
			t.Fatal(stream.Err())
		}
		source.Store(&next)
		a.bearing(setupToken).ok("CreateSubnet", `{"tenant": "red", "subnet": {"name": %q, "cidr": "10.%d.0.0/24"}}`, name, next.Role)
		for stream.Receive() {
			if len(stream.Msg().GetEvents()) > 0 {
				t.Fatalf("with another %s, got %v", name, stream.Msg())
			}
		}
		if connect.CodeOf(stream.Err()) != connect.CodeUnauthenticated {
			t.Errorf("with another %s, the watch ended with %v", name, stream.Err())
		}
	}
}
