package server_test

import (
	"bytes"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/iotest"

	"connectrpc.com/connect"

	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/allotv1/allotv1connect"
	"github.com/allot-ipam/allot/rpc/client"
	"github.com/allot-ipam/allot/rpc/secret"
)

// exchange makes one request, whose headers are given in pairs, and reads all of the reply.
func (a api) exchange(method, path string, body io.Reader, headers ...string) (header http.Header, status int, text string) {
	a.tb.Helper()
	request, err := http.NewRequestWithContext(a.tb.Context(), method, a.url+path, body)
	if err != nil {
		a.tb.Fatal(err)
	}
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		a.tb.Fatal(err)
	}
	defer response.Body.Close()
	all, err := io.ReadAll(response.Body)
	if err != nil {
		a.tb.Fatal(err)
	}
	return response.Header, response.StatusCode, string(all)
}

// unsized sends requests over HTTP/2 and without their length, as gRPC's own clients do.
type unsized struct{ *http.Transport }

func (u unsized) Do(request *http.Request) (*http.Response, error) {
	request.ContentLength = -1
	return u.RoundTrip(request)
}

func TestRefusalsHaveTheirReasonInEveryProtocol(t *testing.T) {
	a := serve(t, startCluster(t, 1).Leader(), withAuth)
	transport := &http.Transport{Protocols: new(http.Protocols)}
	transport.Protocols.SetUnencryptedHTTP2(true)
	defer transport.CloseIdleConnections()
	for name, protocol := range map[string][]connect.ClientOption{"Connect": nil, "gRPC": {connect.WithGRPC()},
		"gRPC-Web": {connect.WithGRPCWeb()}} {
		ipam := allotv1connect.NewIpamServiceClient(unsized{transport}, a.url, protocol...)
		want := func(err error, code connect.Code, reason string) {
			t.Helper()
			if connect.CodeOf(err) != code || client.Reason(err) != reason {
				t.Errorf("%s: got %v with the reason %q, want %s, %s", name, err, client.Reason(err), code, reason)
			}
		}
		_, err := ipam.Lookup(t.Context(), &allotv1.LookupRequest{})
		want(err, connect.CodeUnauthenticated, "CREDENTIAL_REQUIRED")
		stream, err := ipam.Watch(t.Context(), &allotv1.WatchRequest{})
		if err == nil && !stream.Receive() {
			err = stream.Err()
			_ = stream.Close()
		}
		want(err, connect.CodeUnauthenticated, "CREDENTIAL_REQUIRED")

		ctx, info := connect.NewClientContext(t.Context())
		info.RequestHeader().Set("Authorization", "Bearer "+setupToken)
		_, err = ipam.Lookup(ctx, &allotv1.LookupRequest{Address: strings.Repeat("x", 9<<20)})
		want(err, connect.CodeInvalidArgument, "BODY_TOO_LARGE")
	}
}

func TestABodyThatProvesTooLargeIsRefusedLikeOneThatSaysSo(t *testing.T) {
	a := serve(t, startCluster(t, 1).Leader(), withAuth)
	huge := strings.Repeat(" ", 4<<20+1)
	for _, body := range []func() io.Reader{
		func() io.Reader { return strings.NewReader(huge) },
		func() io.Reader { return iotest.HalfReader(strings.NewReader(huge)) },
	} {
		a.bearing(setupToken).do(http.MethodPost, "/allot.v1.IpamService/Lookup", body(), "Expect", "100-continue").
			fails("invalid_argument", "BODY_TOO_LARGE", "4 MiB").has("details.0.debug.outcome", "<nil>")
		// A caller without a credential learns nothing of the cluster.
		a.do(http.MethodPost, "/grpc.health.v1.Health/Check", body(), "Expect", "100-continue").
			fails("invalid_argument", "BODY_TOO_LARGE", "4 MiB").has("details.0.debug.header.clusterId", "<nil>")
	}
}

func TestAGetThatNamesNoCompressionCountsAsItsSize(t *testing.T) {
	a := serve(t, startCluster(t, 1).Leader(), withMemory(16))
	if status, _ := a.admitted("/allot.v1.IpamService/Lookup", 4<<10, ""); status != http.StatusContinue {
		t.Fatalf("got status %d", status)
	}
	path := "/allot.v1.IpamService/ListSpaces?encoding=json&message=%7B%7D&padding=" + strings.Repeat("x", 4<<10)
	a.do(http.MethodGet, path+"&compression=identity", nil).has("spaces.0.name", "default")
	a.do(http.MethodGet, path+"&compression=gzip", nil).has("code", "resource_exhausted")
}

func TestAWrongContentTypeIsExplained(t *testing.T) {
	a := startNode(t)
	for _, c := range []struct{ call, kind, want string }{
		{"Allocate", "application/x-www-form-urlencoded", "send the header Content-Type"},
		{"Watch", "application/json", "is a stream"},
		{"Export", "application/json; charset=utf-8", "is a stream"},
	} {
		_, status, text := a.exchange(http.MethodPost, "/allot.v1.IpamService/"+c.call, strings.NewReader("{}"), "Content-Type", c.kind)
		if status != http.StatusUnsupportedMediaType || !strings.Contains(text, c.want) {
			t.Errorf("%s as %s: got status %d and %q, want 415 and %q", c.call, c.kind, status, text, c.want)
		}
	}
}

func TestNoGetMayBeCached(t *testing.T) {
	a := startNode(t)
	const query = "?connect=v1&encoding=json&message=%7B%7D"
	for path, want := range map[string]int{
		"/healthz": http.StatusOK,
		"/readyz":  http.StatusOK,
		"/allot.v1.IpamService/ListSubnets" + query:          http.StatusOK,
		"/allot.v1.IpamService/Allocate" + query:             http.StatusMethodNotAllowed,
		"/allot.v1.IpamService/Missing" + query:              http.StatusNotImplemented,
		"/allot.v1.IpamService/ListSubnets?encoding=unknown": http.StatusUnsupportedMediaType,
	} {
		if header, status, _ := a.exchange(http.MethodGet, path, nil); status != want || header.Get("Cache-Control") != "no-store" {
			t.Errorf("%s: got status %d and %v, want %d and no-store", path, status, header, want)
		}
	}
}

func TestTheChallengeSaysWhetherATokenWasBad(t *testing.T) {
	a := serve(t, startCluster(t, 1).Leader(), withAuth)
	for token, want := range map[string]string{"": `Bearer realm="allot"`, secret.New(): `Bearer realm="allot", error="invalid_token"`} {
		header, status, _ := a.exchange(http.MethodGet, "/metrics", nil, "Authorization", "Bearer "+token)
		if got := header.Get("WWW-Authenticate"); status != http.StatusUnauthorized || got != want {
			t.Errorf("got status %d and %s, want %s", status, got, want)
		}
	}
}

func TestAStreamEndsAtTheCallersDeadline(t *testing.T) {
	a := startNode(t)
	// Far more than can be exported in the time.
	a.ok("CreateSubnet", `{"subnet": {"name": "web", "cidr": "10.0.0.0/16"}}`)
	for owner := range 30 {
		a.ok("Allocate", `{"subnet": "web", "owner": "vm-%d", "count": 1024}`, owner)
	}
	for _, method := range []string{"Watch", "Export"} {
		_, status, text := a.exchange(http.MethodPost, "/allot.v1.IpamService/"+method, bytes.NewReader(make([]byte, 5)),
			"Content-Type", "application/connect+proto", "Connect-Timeout-Ms", "5")
		if status != http.StatusOK || !strings.Contains(text, `"code":"deadline_exceeded"`) {
			t.Errorf("%s: got status %d, and at the end %q", method, status, text[max(0, len(text)-200):])
		}
	}
}
