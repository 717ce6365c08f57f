//go:build integration

package e2e

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"connectrpc.com/connect"

	"github.com/allot-ipam/allot/jepsen/rig"
	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/allotv1/allotv1connect"
	"github.com/allot-ipam/allot/rpc/client"
)

// keystoneNode is a node that trusts a real Keystone.
type keystoneNode struct {
	*fixture
	*realKeystone
	node        *rig.Node
	credentials string
	transport   *http.Transport
	// sent are the tokens that the node has seen.
	sent []string
}

// keystoneCaller sends one token.
type keystoneCaller struct {
	allotv1connect.IpamServiceClient
	allotv1connect.AuthServiceClient
	token     string
	transport http.RoundTripper
}

func (c *keystoneCaller) Do(request *http.Request) (*http.Response, error) {
	request.Header.Set("Authorization", "Bearer "+c.token)
	return c.transport.RoundTrip(request)
}

func newKeystoneNode(t *testing.T) *keystoneNode {
	f := newFixture(t, 0)
	var cancel context.CancelFunc
	f.ctx, cancel = context.WithTimeout(t.Context(), 4*patience) // Keystone is slow to set up.
	t.Cleanup(cancel)
	k := &keystoneNode{fixture: f, node: f.add(), realKeystone: f.startKeystone(), credentials: filepath.Join(t.TempDir(), "credentials")}
	f.succeed(f.binary, "credentials", "create", k.credentials, "--node", k.node.Name+"=127.0.0.1")
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(f.textOf(filepath.Join(k.credentials, "ca.pem"))))
	k.transport = &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}
	return k
}

// serve starts the node afresh, and returns the holder of allot's own admin token.
func (k *keystoneNode) serve(password string, args ...string) *keystoneCaller {
	k.node.Kill()
	k.transport.CloseIdleConnections()
	k.node.Wrap = []string{"env", "ALLOT_KEYSTONE_PASSWORD=" + password}
	k.node.Args = slices.Concat(args, []string{
		"--credentials", filepath.Join(k.credentials, k.node.Name), "--log-level", "debug",
		"--keystone-url", k.url(), "--keystone-cache", "1s",
	})
	k.must(k.node.Start())
	k.sent = append(k.sent, password)
	own := k.as(strings.TrimSpace(k.textOf(filepath.Join(k.credentials, "admin.token"))))
	k.must(rig.Await(k.ctx, func(ctx context.Context) error {
		if !k.node.Up() {
			return rig.ErrNotRunning
		}
		_, err := own.ListTenants(ctx, &allotv1.ListTenantsRequest{Consistency: linearizable})
		return err
	}))
	return own
}

func (k *keystoneNode) as(token string) *keystoneCaller {
	k.sent = append(k.sent, token)
	c := &keystoneCaller{token: token, transport: k.transport}
	patient := connect.WithInterceptors(connect.UnaryInterceptorFunc(k.outlastSlowKeystone))
	c.IpamServiceClient = allotv1connect.NewIpamServiceClient(c, "https://"+k.node.API, patient)
	c.AuthServiceClient = allotv1connect.NewAuthServiceClient(c, "https://"+k.node.API)
	return c
}

// outlastSlowKeystone repeats a call that failed only because Keystone, though it runs, was too slow for the node.
func (k *keystoneNode) outlastSlowKeystone(next connect.UnaryFunc) connect.UnaryFunc {
	return func(ctx context.Context, request connect.AnyRequest) (response connect.AnyResponse, err error) {
		_ = rig.Await(ctx, func(context.Context) error { // If it gives up, err says why.
			if response, err = next(ctx, request); client.Reason(err) == "CREDENTIAL_UNVERIFIABLE" && !k.process.Exited() {
				return err
			}
			return nil
		})
		return response, err
	}
}

// await waits until the caller is taken for want: a tenant and a role, or a refusal's reason. Keystone
// may be as slow as it likes, but no call may begin long after a token has ended and still be let in.
func (k *keystoneNode) await(c *keystoneCaller, want string) {
	k.t.Helper()
	cacheEnds := time.Now().Add(25 * time.Second) // sooner than by default, and far later than the node was told
	k.must(rig.Await(k.ctx, func(ctx context.Context) error {
		late := time.Now().After(cacheEnds)
		identity, err := c.GetIdentity(ctx, &allotv1.GetIdentityRequest{})
		if client.Reason(err) == want || identity.GetTenant()+" "+identity.GetRole().String() == want {
			return nil
		}
		if late && err == nil {
			k.t.Fatalf("still got %v, want %s", identity, want)
		}
		return fmt.Errorf("got %v (%w), want %s", identity, err, want)
	}))
}

func TestIntegrationKeystone(t *testing.T) {
	t.Parallel()
	k := newKeystoneNode(t)
	services := k.create("project", "service", `"domain_id": "default"`)
	k.addUser("allot", "service", services)
	k.addUser("auditor", "reader", "")
	// Two projects of one name.
	blue := k.create("project", "web", `"domain_id": "default"`)
	red := k.create("project", "web", fmt.Sprintf(`"domain_id": %q`, k.create("domain", "Acme", `"enabled": true`)))
	ids := map[string]string{}
	join := func(user, role, project string) *keystoneCaller {
		ids[user] = k.addUser(user, role, project)
		return k.as(k.logIn(user, project))
	}
	blueAdmin, blueMember, blueReader := join("ana", "admin", blue), join("ben", "member", blue), join("cy", "reader", blue)
	redAdmin := join("dee", "admin", red)
	own := k.serve(keystonePassword, "--keystone-user", "allot", "--keystone-project", "service")

	t.Log("projects are tenants, and roles are roles")
	k.await(blueAdmin, blue+" ROLE_TENANT_ADMIN")
	k.await(blueMember, blue+" ROLE_ALLOCATOR")
	k.await(blueReader, blue+" ROLE_READER")
	k.await(redAdmin, red+" ROLE_TENANT_ADMIN")
	k.await(k.as(k.admin), "default ROLE_CLUSTER_ADMIN")
	k.await(k.as(k.logIn("allot", services)), "CREDENTIAL_REFUSED")
	k.await(k.as("gAAAAAB"+strings.Repeat("x", 100)), "CREDENTIAL_REFUSED")

	t.Log("two projects are kept apart")
	create := &allotv1.CreateSubnetRequest{Subnet: &allotv1.Subnet{Name: subnet, Cidr: "10.0.0.0/24"}}
	_, err := blueMember.CreateSubnet(k.ctx, create)
	k.wantRefusal(err, connect.CodePermissionDenied)
	_, err = blueAdmin.CreateSubnet(k.ctx, create)
	k.must(err)
	_, err = blueReader.Allocate(k.ctx, ask("vm"))
	k.wantRefusal(err, connect.CodePermissionDenied)
	given, err := blueMember.Allocate(k.ctx, ask("vm"))
	k.must(err)
	address := given.Allocations[0].Address
	found, err := blueReader.Lookup(k.ctx, &allotv1.LookupRequest{Address: address})
	k.must(err)
	k.wantText(found.String(), `"vm"`, "keystone:Default/ben")
	_, err = redAdmin.Lookup(k.ctx, &allotv1.LookupRequest{Address: address})
	k.wantRefusal(err, connect.CodeNotFound)
	_, err = redAdmin.Lookup(k.ctx, &allotv1.LookupRequest{Address: address, Tenant: blue})
	k.wantRefusal(err, connect.CodePermissionDenied)
	_, err = redAdmin.CreateSubnet(k.ctx, create)
	k.must(err)

	t.Log("revoking a token ends it and its watch")
	watch, err := blueMember.Watch(k.ctx, &allotv1.WatchRequest{})
	k.must(err)
	if !watch.Receive() {
		t.Fatal(watch.Err())
	}
	k.call(k.admin, blueMember.token, http.MethodDelete, "/auth/tokens", "")
	k.await(blueMember, "CREDENTIAL_REFUSED")
	for watch.Receive() {
	}
	k.wantRefusal(watch.Err(), connect.CodeUnauthenticated)
	k.await(blueReader, blue+" ROLE_READER")
	k.call(k.admin, "", http.MethodPatch, "/users/"+ids["cy"], `{"user": {"enabled": false}}`)
	k.await(blueReader, "CREDENTIAL_REFUSED")

	t.Log("while Keystone is stopped, only allot's own tokens work")
	k.process.Kill()
	k.await(blueAdmin, "CREDENTIAL_UNVERIFIABLE")
	_, err = blueAdmin.Allocate(k.ctx, ask("late"))
	k.wantRefusal(err, connect.CodeUnavailable)
	k.await(own, "default ROLE_CLUSTER_ADMIN")

	t.Log("a node starts without Keystone, here with a user of the system and mappings")
	k.serve(keystonePassword, "--keystone-user", "auditor", "--keystone-tenant-map", "Acme/web=acme", "--keystone-admin-project",
		"Default/web")
	k.await(redAdmin, "CREDENTIAL_UNVERIFIABLE")
	k.realKeystone.start()
	k.await(redAdmin, "acme ROLE_TENANT_ADMIN")
	k.await(blueAdmin, blue+" ROLE_CLUSTER_ADMIN")

	t.Log("an application credential serves as well")
	const secret = "nor-is-this-for-a-log"
	service := k.addUser("robot", "service", services)
	_, reply := k.call(k.logIn("robot", services), "", http.MethodPost, "/users/"+service+"/application_credentials",
		fmt.Sprintf(`{"application_credential": {"name": "allot", "secret": %q}}`, secret))
	k.serve(secret, "--keystone-application-credential", k.idIn(reply, "application_credential"))
	k.await(redAdmin, red+" ROLE_TENANT_ADMIN")

	t.Log("a caller whose user is gone is refused, though the service's credential has access rules")
	_, reply = k.call(k.logIn("robot", services), "", http.MethodPost, "/users/"+service+"/application_credentials",
		fmt.Sprintf(`{"application_credential": {"name": "narrow", "secret": %q,
			"access_rules": [{"service": "identity", "method": "GET", "path": "/v3/auth/tokens"}]}}`, secret))
	k.serve(secret, "--keystone-application-credential", k.idIn(reply, "application_credential"))
	k.await(blueAdmin, blue+" ROLE_TENANT_ADMIN")
	k.call(k.admin, "", http.MethodDelete, "/users/"+ids["ana"], "")
	k.await(blueAdmin, "CREDENTIAL_REFUSED")

	t.Log("no caller is blamed while the service's own user or project is gone, and the node logs in once they are back")
	for _, kind := range []string{"user", "project"} {
		name := "lost-" + kind
		own := map[string]string{"project": k.create("project", name, `"domain_id": "default"`)}
		own["user"] = k.addUser(name, "service", own["project"])
		k.serve(keystonePassword, "--keystone-user", name, "--keystone-project", name)
		k.await(redAdmin, red+" ROLE_TENANT_ADMIN")
		k.call(k.admin, "", http.MethodDelete, "/"+kind+"s/"+own[kind], "")
		k.await(redAdmin, "CREDENTIAL_UNVERIFIABLE")
		if kind == "project" {
			k.call(k.admin, "", http.MethodDelete, "/users/"+own["user"], "")
			own["project"] = k.create("project", name, `"domain_id": "default"`)
		}
		k.addUser(name, "service", own["project"])
		k.await(redAdmin, red+" ROLE_TENANT_ADMIN")
	}

	log := k.textOf(k.node.LogPath)
	k.wantText(log, "cannot use the identity service", "works again", "keystone:Default/ana")
	for _, secret := range k.sent {
		if strings.Contains(log, secret) {
			t.Errorf("the log holds the secret %q", secret)
		}
	}
}
