package server_test

import (
	"context"
	"crypto/sha256"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/allot-ipam/allot/fsm/record"
	"github.com/allot-ipam/allot/rpc/secret"
	"github.com/allot-ipam/allot/rpc/server"
)

var setupToken = secret.New()

func withAuth(c *server.Config) {
	c.Auth = &server.Auth{Setup: func() ([sha256.Size]byte, bool) { return secret.Digest(setupToken), true }}
}

func (a api) bearing(token string) api {
	a.token = token
	return a
}

func (a api) newToken(tenant, name, role string) string {
	a.tb.Helper()
	return a.bearing(setupToken).ok("AuthService/CreateToken",
		`{"tenant": %q, "name": %q, "role": "ROLE_%s"}`, tenant, name, role).get("secret")
}

// everyRPC reads the schema, so that a new RPC is tested without being listed.
func everyRPC(yield func(string, protoreflect.MethodDescriptor) bool) {
	protoregistry.GlobalFiles.RangeFilesByPackage("allot.v1", func(file protoreflect.FileDescriptor) bool {
		for i := range file.Services().Len() {
			service := file.Services().Get(i)
			for j := range service.Methods().Len() {
				if method := service.Methods().Get(j); !yield(fmt.Sprintf("/%s/%s", service.FullName(), method.Name()), method) {
					return false
				}
			}
		}
		return true
	})
}

// invoke returns the reply, or a stream's first message, as JSON.
func (a api) invoke(path string, method protoreflect.MethodDescriptor, message *dynamicpb.Message) (string, error) {
	ctx, cancel := context.WithCancel(a.tb.Context())
	defer cancel()
	c := connect.NewClient[dynamicpb.Message, dynamicpb.Message](http.DefaultClient, a.url+path, connect.WithSchema(method),
		connect.WithResponseInitializer(func(_ connect.Spec, reply any) error {
			*reply.(*dynamicpb.Message) = *dynamicpb.NewMessage(method.Output())
			return nil
		}))
	request := connect.NewRequest(message)
	if a.token != "" {
		request.Header().Set("Authorization", "Bearer "+a.token)
	}
	if !method.IsStreamingServer() {
		response, err := c.CallUnary(ctx, request)
		if err != nil {
			return "", err
		}
		return protojson.Format(response.Msg), nil
	}
	stream, err := c.CallServerStream(ctx, request)
	if err != nil || !stream.Receive() {
		return "", stream.Err()
	}
	return protojson.Format(stream.Msg()), nil
}

func TestEveryRPCEnforcesItsRule(t *testing.T) {
	c := startCluster(t, 3)
	nodes := []api{serve(t, c.Leader(), withAuth), serve(t, c.Followers()[0], withAuth)}
	tokens := map[record.Role]string{
		record.Reader: nodes[0].newToken("red", "r", "READER"), record.Allocator: nodes[0].newToken("red", "a", "ALLOCATOR"),
		record.TenantAdmin:  nodes[0].newToken("default", "t", "TENANT_ADMIN"),
		record.ClusterAdmin: nodes[0].newToken("", "c", "CLUSTER_ADMIN"),
	}
	for path, method := range everyRPC {
		least, name := server.LeastRole(path), string(method.Name())
		switch {
		case least == 0:
			t.Errorf("%s has no rule", path)
		case least == record.Reader && method.Input().Fields().ByName("request_id") != nil:
			t.Errorf("a reader may call %s, which writes", path)
		case least < record.ClusterAdmin && strings.Contains(path, "ClusterService") && name != "Status":
			t.Errorf("a tenant may call %s", path)
		}
		// An unknown field stops a call that is let in before it does anything.
		request := dynamicpb.NewMessage(method.Input())
		request.SetUnknown([]byte{0xf8, 0x7f, 1})
		for _, node := range nodes {
			expect := func(token string, want connect.Code) {
				if _, err := node.bearing(token).invoke(path, method, request); connect.CodeOf(err) != want {
					t.Errorf("%s with %.8q: got %v, want %s", path, token, err, want)
				}
			}
			for _, token := range []string{"", "nonsense", secret.New()} {
				expect(token, connect.CodeUnauthenticated)
			}
			for role, token := range tokens {
				if role < least {
					expect(token, connect.CodePermissionDenied)
				} else {
					expect(token, connect.CodeInvalidArgument)
				}
			}
		}
	}
}

func TestARevokedTokenEndsAtOnce(t *testing.T) {
	c := startCluster(t, 3)
	leader, follower := serve(t, c.Leader(), withAuth).bearing(setupToken), serve(t, c.Followers()[0], withAuth)
	token := leader.newToken("red", "ci", "TENANT_ADMIN")
	follower.bearing(token).ok("CreateSubnet", `{"subnet": {"name": "web", "cidr": "10.0.0.0/24"}}`).has("subnet.changedBy", "token:red/ci")
	stream := follower.bearing(token).watch("default", nil)
	if !stream.Receive() {
		t.Fatal(stream.Err())
	}

	leader.ok("AuthService/RevokeToken", `{"tenant": "red", "name": "ci"}`)
	leader.ok("Allocate", `{"tenant": "red", "subnet": "web", "owner": "later"}`)
	follower.bearing(token).call("Allocate", `{"subnet": "web", "owner": "vm"}`).fails("unauthenticated", "CREDENTIAL_REFUSED", "revoked")
	for stream.Receive() {
		if len(stream.Msg().GetEvents()) > 0 {
			t.Fatalf("got %v", stream.Msg())
		}
	}
	if connect.CodeOf(stream.Err()) != connect.CodeUnauthenticated {
		t.Fatalf("the watch ended with %v", stream.Err())
	}
}

func TestTheFirstAdminTokenCanBeRevoked(t *testing.T) {
	a := serve(t, startCluster(t, 1).Leader(), withAuth)
	admin, tenant := a.bearing(a.newToken("", "ops", "CLUSTER_ADMIN")), a.bearing(a.newToken("", "web", "TENANT_ADMIN"))
	admin.ok("AuthService/ListTokens", `{}`).has("tokens.*.name", "[ops setup web]")
	tenant.ok("AuthService/ListTokens", `{}`).has("tokens.*.name", "[web]")
	for _, name := range []string{"ops", "setup"} {
		tenant.call("AuthService/RevokeToken", `{"name": %q}`, name).has("revoked", "false", "token", "<nil>")
	}
	tenant.call("AuthService/CreateToken",
		`{"name": "up", "role": "ROLE_CLUSTER_ADMIN"}`).fails("permission_denied", "ADMIN_ONLY", "cluster admin")
	admin.ok("AuthService/RevokeToken", `{"name": "setup"}`)
	a.bearing(setupToken).call("ListSubnets", `{}`).fails("unauthenticated", "CREDENTIAL_REFUSED",
		"revoked").has("details.0.debug.header.clusterId", "<nil>")
	admin.ok("AuthService/ListTokens", `{}`).has("tokens.*.name", "[ops web]")
}

func TestARepeatedCreateTokenNeverGivesAWrongSecret(t *testing.T) {
	a, own := serve(t, startCluster(t, 1).Leader(), withAuth).bearing(setupToken), secret.New()
	const create = `{"name": %q, "role": "ROLE_READER", "requestId": %[1]q, "secret": %q}`
	a.ok("AuthService/CreateToken", create, "drawn", "")
	a.ok("AuthService/CreateToken", create, "drawn", "").has("secret", "")
	for range 2 {
		a.ok("AuthService/CreateToken", create, "given", own).has("secret", own)
	}
	a.call("AuthService/CreateToken", create, "weak", "allot_123").fails("invalid_argument", "INVALID_FIELD", "secret")
	a.bearing(own).ok("AuthService/GetIdentity", `{}`).has("subject", "token:default/given", "role", "ROLE_READER")
}

func TestWithoutAuthOtherSitesAreRefused(t *testing.T) {
	a := startNode(t)
	status := func(headers ...string) reply {
		return a.do(http.MethodPost, "/allot.v1.ClusterService/Status", strings.NewReader("{}"), headers...)
	}
	status("Origin", a.url).has("ready", "true")
	status("Host", "LOCALHOST:7420").has("ready", "true")
	for _, origin := range []string{"https://example.com", "null", "http://127.0.0.1:1"} {
		status("Origin", origin).fails("permission_denied", "FOREIGN_ORIGIN", origin)
	}
	status("Host", "example.com", "Origin", "http://example.com").fails("permission_denied", "FOREIGN_HOST", "example.com")
}
