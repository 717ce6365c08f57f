package client_test

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/proto"

	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/allotv1/allotv1connect"
	"github.com/allot-ipam/allot/rpc/client"
)

// A reply is how a fake node answers one request: with a header, or by failing.
type reply func(ctx context.Context, w http.ResponseWriter) (*allotv1.ResponseHeader, error)

func at(cluster string, revision uint64) *allotv1.ResponseHeader {
	return &allotv1.ResponseHeader{ClusterId: cluster, Revision: revision}
}

func succeed(header *allotv1.ResponseHeader) reply {
	return func(context.Context, http.ResponseWriter) (*allotv1.ResponseHeader, error) { return header, nil }
}

func fail(code connect.Code, detail *allotv1.ErrorDetail) reply {
	return func(context.Context, http.ResponseWriter) (*allotv1.ResponseHeader, error) {
		failure := connect.NewError(code, errors.New("scripted failure"))
		packed, err := connect.NewErrorDetail(detail)
		if err != nil {
			return nil, err
		}
		failure.AddDetail(packed)
		return nil, failure
	}
}

func refuse(code connect.Code, reason string, header *allotv1.ResponseHeader) reply {
	return fail(code, &allotv1.ErrorDetail{Reason: reason, Header: header, Outcome: allotv1.WriteOutcome_WRITE_OUTCOME_NOT_APPLIED})
}

// raw writes text in place of a response, and hangs up.
func raw(text string) reply {
	return func(_ context.Context, w http.ResponseWriter) (*allotv1.ResponseHeader, error) {
		conn, _, err := http.NewResponseController(w).Hijack()
		if err == nil {
			_, _ = io.WriteString(conn, text)
			_ = conn.Close()
		}
		panic(http.ErrAbortHandler)
	}
}

func hang(ctx context.Context, _ http.ResponseWriter) (*allotv1.ResponseHeader, error) {
	<-ctx.Done()
	panic(http.ErrAbortHandler)
}

const unknown = allotv1.WriteOutcome_WRITE_OUTCOME_UNKNOWN

var (
	ok           = succeed(at("a", 1))
	noQuorum     = refuse(connect.CodeUnavailable, "NO_QUORUM", nil)
	overloaded   = refuse(connect.CodeResourceExhausted, "OVERLOADED", nil)
	full         = refuse(connect.CodeResourceExhausted, "SUBNET_FULL", nil)
	wrongCluster = refuse(connect.CodeFailedPrecondition, "WRONG_CLUSTER", at("other", 1))
	leaderLost   = fail(connect.CodeUnavailable, &allotv1.ErrorDetail{
		Reason: "NO_QUORUM", Outcome: allotv1.WriteOutcome_WRITE_OUTCOME_UNKNOWN,
	})
	tooLate     = refuse(connect.CodeDeadlineExceeded, "DEADLINE_EXCEEDED", nil)
	lateInDoubt = fail(connect.CodeDeadlineExceeded, &allotv1.ErrorDetail{Reason: "DEADLINE_EXCEEDED", Outcome: unknown})
	brokenOff   = refuse(connect.CodeCanceled, "CANCELED", nil)
	offInDoubt  = fail(connect.CodeCanceled, &allotv1.ErrorDetail{Reason: "CANCELED", Outcome: unknown})
	driverBusy  = fail(connect.CodeUnavailable, &allotv1.ErrorDetail{
		Reason: "DRIVER_PENDING", Outcome: allotv1.WriteOutcome_WRITE_OUTCOME_UNKNOWN,
	})
	driverDown = refuse(connect.CodeUnavailable, "DRIVER_UNAVAILABLE", nil)
	hangUp     = raw("")
	cutShort   = raw("HTTP/1.1 200 OK\r\nContent-Type: application/proto\r\nContent-Length: 99\r\n\r\nhalf")
	badGateway = raw("HTTP/1.1 502 Bad Gateway\r\nConnection: close\r\nContent-Length: 0\r\n\r\n")
	notAllot   = raw("HTTP/1.1 404 Not Found\r\nConnection: close\r\nContent-Length: 0\r\n\r\n")
)

// A fake is a node on a real socket that follows a script, for the faults that a
// real one cannot be made to have on cue. Its last reply repeats.
type fake struct {
	url         string
	script      []reply
	connections atomic.Int64

	mu       sync.Mutex
	requests []proto.Message
}

func newFake(t *testing.T, script ...reply) *fake {
	f := &fake{script: script}
	mux := http.NewServeMux()
	route[allotv1.AllocateRequest, allotv1.AllocateResponse](f, mux, allotv1connect.IpamServiceAllocateProcedure)
	route[allotv1.LookupRequest, allotv1.LookupResponse](f, mux, allotv1connect.IpamServiceLookupProcedure)
	route[allotv1.CreateTenantRequest, allotv1.CreateTenantResponse](f, mux, allotv1connect.IpamServiceCreateTenantProcedure)
	route[allotv1.UpdateSpaceRequest, allotv1.UpdateSpaceResponse](f, mux, allotv1connect.IpamServiceUpdateSpaceProcedure)
	route[allotv1.InitRequest, allotv1.InitResponse](f, mux, allotv1connect.ClusterServiceInitProcedure)
	route[allotv1.StatusRequest, allotv1.StatusResponse](f, mux, allotv1connect.ClusterServiceStatusProcedure)
	route[allotv1.CreateTokenRequest, allotv1.CreateTokenResponse](f, mux, allotv1connect.AuthServiceCreateTokenProcedure)
	server := httptest.NewUnstartedServer(mux)
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			f.connections.Add(1)
		}
	}
	server.Start()
	t.Cleanup(server.Close)
	f.url = server.URL
	return f
}

func route[Request, Response any](f *fake, mux *http.ServeMux, procedure string) {
	mux.HandleFunc(procedure, func(w http.ResponseWriter, r *http.Request) {
		connect.NewUnaryHandlerSimple(procedure, func(_ context.Context, request *Request) (*Response, error) {
			header, err := f.next(any(request).(proto.Message))(r.Context(), w)
			if err != nil {
				return nil, err
			}
			response := new(Response)
			message := any(response).(proto.Message).ProtoReflect()
			proto.Merge(message.Mutable(message.Descriptor().Fields().ByName("header")).Message().Interface(), header)
			return response, nil
		}).ServeHTTP(w, r)
	})
}

func (f *fake) next(request proto.Message) reply {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.requests = append(f.requests, request)
	return f.script[min(len(f.requests), len(f.script))-1]
}

func (f *fake) seen() []proto.Message {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.requests)
}

// closedPort returns an address that refuses connections. It is the near end of a
// connection that the test holds, so no other program is given the port meanwhile.
func closedPort(t *testing.T) string {
	conn, err := net.Dial("tcp", newFake(t).url[len("http://"):])
	must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return conn.LocalAddr().String()
}

func newClient(t *testing.T, config client.Config, endpoints ...string) *client.Client {
	t.Helper()
	config.Endpoints = endpoints
	c, err := client.New(config)
	must(t, err)
	t.Cleanup(c.Close)
	return c
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write(ctx context.Context, c *client.Client) error {
	_, err := c.Allocate(ctx, &allotv1.AllocateRequest{Subnet: "web", Owner: "vm"})
	return err
}

func read(ctx context.Context, c *client.Client) error {
	_, err := c.Lookup(ctx, &allotv1.LookupRequest{Address: "10.0.0.2"})
	return err
}
