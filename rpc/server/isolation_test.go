package server_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/allotv1/allotv1connect"
)

func (a api) watch(space string, after *uint64) *connect.ServerStreamForClient[allotv1.WatchResponse] {
	a.tb.Helper()
	ctx, info := connect.NewClientContext(a.tb.Context())
	info.RequestHeader().Set("Authorization", "Bearer "+a.token)
	stream, err := allotv1connect.NewIpamServiceClient(http.DefaultClient, a.url).Watch(ctx,
		&allotv1.WatchRequest{Space: space, AfterRevision: after})
	if err != nil {
		a.tb.Fatal(err)
	}
	return stream
}

// plantVictim gives a tenant a little of everything. All that others must not learn says "hidden".
func plantVictim(admin api) (victim api) {
	victim = admin.bearing(admin.newToken("hidden-tenant", "guess", "TENANT_ADMIN"))
	admin.ok("PutHost", `{"host": {"name": "h"}}`)
	admin.ok("CreateNetwork", `{"space": "public", "network": {"name": "guess", "shared": true}}`)
	admin.ok("CreateSubnet", `{"space": "public", "subnet": {"name": "guess", "cidr": "10.0.0.0/24", "network": "guess", "shared": true}}`)
	admin.ok("CreateSubnet",
		`{"space": "public", "subnet": {"name": "hidden", "cidr": "10.0.1.0/24", "network": "guess", "assignedTo": "hidden-tenant"}}`)
	victim.ok("CreateSpace", `{"name": "guess", "labels": {"k": "hidden"}}`)
	for _, space := range []string{"default", "guess"} {
		victim.ok("CreateNetwork", `{"space": %q, "network": {"name": "guess", "labels": {"k": "hidden"}}}`, space)
		victim.ok("CreateSubnet",
			`{"space": %q, "subnet": {"name": "guess", "cidr": "10.0.0.0/24", "network": "guess", "labels": {"k": "hidden"}}}`, space)
	}
	for _, space := range []string{"default", "guess", "public"} {
		const request = `{"space": %q, "owner": %q, "address": %q, "hostname": "hidden", "labels": {"k": "guess"},
		"mac": %q, "requestId": %q}`
		victim.ok("Allocate", request, space, "hidden-before", "10.0.0.2", "", "")
		victim.ok("Release", `{"space": %q, "owner": "hidden-before"}`, space)
		victim.ok("Allocate", request, space, "guess", "10.0.0.2", "02:00:00:00:00:01", "guess-"+space)
		victim.ok("CreateReservation", `{"space": %q, "reservation": {"address": "10.0.0.3", "owner": "hidden"}}`, space)
		victim.ok("CreateClaim", `{"space": %q, "owner": "guess", "interface": "guess", "network": "guess", "hostname": "hidden"}`, space)
	}
	return victim
}

// aim fills every text field that it has a guess for, also inside a resource.
func aim(m protoreflect.Message, guesses map[string]string, top bool) {
	for i := range m.Descriptor().Fields().Len() {
		field := m.Descriptor().Fields().Get(i)
		guess := guesses[string(field.Name())]
		switch {
		case field.IsMap() && guess != "":
			m.Mutable(field).Map().Set(protoreflect.ValueOfString("k").MapKey(), protoreflect.ValueOfString(guess))
		case field.IsList() || field.IsMap():
		case field.Message() != nil && top && field.Message().ParentFile().Package() == "allot.v1":
			aim(m.Mutable(field).Message(), guesses, false)
		case guess != "" && field.Kind() == protoreflect.StringKind:
			m.Set(field, protoreflect.ValueOfString(guess))
		case guess != "" && field.Kind() == protoreflect.BoolKind:
			m.Set(field, protoreflect.ValueOfBool(true))
		}
	}
}

var aims = []map[string]string{
	{},
	{"all_tenants": "true"},
	{"query": "hid", "past": "true"},
	{"query": "10.0.", "past": "true"},
	{"name": "guess", "labels": "guess"},
	{"name": "guess-other", "cidr": "10.0.1.0/25"},
	{"owner": "guess", "interface": "guess", "host": "h"},
	{"owner": "guess", "address": "10.0.0.2", "fixed_address": "10.0.0.2", "request_id": "guess-public"},
	{"owner": "other", "address": "10.0.0.3"},
	{"owner": "other", "network": "guess", "mac": "02:00:00:00:00:01"},
	{"address": "10.0.0.2", "force": "true"},
	{"address": "10.0.0.3"},
	{"address": "10.0.1.2", "owner": "other"},
	{"subnet": "guess", "mac": "02:00:00:00:00:01"},
	{"owner": "guess", "address": "10.0.0.2", "to_owner": "other", "to": "guess", "from": "guess"},
	{"owner": "guess", "to_owner": "other", "from": "10.0.1.0/24", "finish": "true", "dry_run": "true"},
	{"name": "guess", "kind": "subnet", "new_name": "other", "to_space": "default", "from": "guess", "to": "10.0.1.0/24"},
}

func TestNoRPCShowsOrChangesAnotherTenantsData(t *testing.T) {
	c := startCluster(t, 3)
	admin := serve(t, c.Leader(), withAuth).bearing(setupToken)
	victim := plantVictim(admin)
	holdings := func() (all string) {
		for _, space := range []string{"default", "guess", "public"} {
			for _, list := range []string{"Allocations", "Claims", "Reservations"} {
				all += victim.ok("List"+list, `{"space": %q}`, space).has(strings.ToLower(list)+".0.tenant",
					"hidden-tenant").get(strings.ToLower(list))
			}
		}
		return all
	}
	before := holdings()

	// The tenant "default" is a cluster admin's own too, so its admin is the likeliest to get through.
	for i, node := range []api{admin, serve(t, c.Followers()[0], withAuth)} {
		thief := node.bearing(admin.newToken([]string{"blue", "default"}[i], "thief", "TENANT_ADMIN"))
		for path, method := range everyRPC {
			for _, space := range []string{"default", "guess", "public"} {
				for _, guesses := range aims {
					request := dynamicpb.NewMessage(method.Input())
					aim(request, guesses, true)
					aim(request, map[string]string{"space": space}, false)
					if reply, err := thief.invoke(path, method, request); strings.Contains(fmt.Sprint(reply, err), "hidden") {
						t.Fatalf("%s %v shows %s %v", path, request, reply, err)
					}
				}
			}
			request := dynamicpb.NewMessage(method.Input())
			if aim(request, map[string]string{"tenant": "hidden-tenant"}, false); request.String() != "" {
				if _, err := thief.invoke(path, method, request); connect.CodeOf(err) != connect.CodePermissionDenied {
					t.Errorf("%s as another tenant: %v", path, err)
				}
			}
		}
		thief.call("GetTenant", `{"name": "hidden-tenant"}`).has("code", "not_found")
		thief.watchesNothingHidden()
	}
	if after := holdings(); after != before {
		t.Fatalf("the victim had %s, and has %s", before, after)
	}
}

func (a api) watchesNothingHidden() {
	a.ok("Allocate", `{"space": "public", "subnet": "guess", "owner": "last"}`)
	for stream, seen := a.watch("public", new(uint64(0))), ""; !strings.Contains(seen, `"last"`); seen = stream.Msg().String() {
		if strings.Contains(seen, "hidden") || !stream.Receive() {
			a.tb.Fatalf("the watch shows %s, %v", seen, stream.Err())
		}
	}
}

func TestOnlyAClusterAdminScrapesSubnets(t *testing.T) {
	admin := serve(t, startCluster(t, 1).Leader(), withAuth).bearing(setupToken)
	plantVictim(admin)
	for token, want := range map[string]string{"": "401 false", admin.newToken("blue", "r", "READER"): "200 false",
		setupToken: "200 true"} {
		request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, admin.url+"/metrics", nil)
		request.Header.Set("Authorization", "Bearer "+token)
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		body, _ := io.ReadAll(response.Body)
		_ = response.Body.Close()
		if got := fmt.Sprint(response.StatusCode, strings.Contains(string(body), "hidden")); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
