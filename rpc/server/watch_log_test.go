package server_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/allotv1/allotv1connect"
)

// events is an open watch.
type events struct {
	tb     testing.TB
	stream *connect.ServerStreamForClient[allotv1.WatchResponse]
}

// watchKinds returns once the watch has begun, or has been refused. request is JSON without its braces.
func (a api) watchKinds(kinds, request string) events {
	a.tb.Helper()
	req := new(allotv1.WatchRequest)
	if err := protojson.Unmarshal([]byte("{"+request+"}"), req); err != nil {
		a.tb.Fatal(err)
	}
	for kind := range strings.FieldsSeq(kinds) {
		req.Kinds = append(req.Kinds, allotv1.EventKind(allotv1.EventKind_value["EVENT_KIND_"+strings.ToUpper(kind)]))
	}
	ctx, cancel := context.WithTimeout(a.tb.Context(), time.Minute)
	a.tb.Cleanup(cancel)
	ctx, info := connect.NewClientContext(ctx)
	if a.token != "" {
		info.RequestHeader().Set("Authorization", "Bearer "+a.token)
	}
	stream, err := allotv1connect.NewIpamServiceClient(http.DefaultClient, a.url).Watch(ctx, req)
	if err != nil {
		a.tb.Fatal(err)
	}
	stream.Receive()
	return events{tb: a.tb, stream: stream}
}

// expect checks the next events, each written as "TYPE KIND NAME".
func (e events) expect(want ...string) {
	e.tb.Helper()
	var got []string
	for len(got) < len(want) && e.stream.Receive() {
		for _, event := range e.stream.Msg().GetEvents() {
			message := event.ProtoReflect()
			kind := message.WhichOneof(message.Descriptor().Oneofs().Get(0))
			text := strings.ToLower(strings.TrimPrefix(event.GetType().String(), "EVENT_TYPE_")) + " " + string(kind.Name())
			if named, ok := message.Get(kind).Message().Interface().(interface{ GetName() string }); ok {
				text += " " + named.GetName()
			}
			if got = append(got, text); strings.Contains(event.String(), "hunter2") {
				e.tb.Errorf("%s shows a secret", text)
			}
		}
	}
	if strings.Join(got, ", ") != strings.Join(want, ", ") {
		e.tb.Fatalf("got %q and %v, want %q", got, e.stream.Err(), want)
	}
}

// awaitMembers waits for their records, which a leader commits in its own time.
func (a api) awaitMembers(count int) api {
	a.tb.Helper()
	for began := time.Now(); strings.Count(a.ok("ListChanges", `{"kind": "member"}`).get("changes.*.action"), "created") < count; {
		if time.Since(began) > time.Minute {
			a.tb.Fatalf("the change log never had %d members", count)
		}
	}
	return a
}

func TestAWatchGetsEveryKindThatItNames(t *testing.T) {
	t.Parallel()
	a := serve(t, startCluster(t, 1).Leader(), withAuth).bearing(setupToken).awaitMembers(1)
	var every string
	for name, number := range allotv1.EventKind_value {
		if number != 0 {
			every += " " + strings.TrimPrefix(name, "EVENT_KIND_")
		}
	}
	live, plain := a.watchKinds(every, ""), a.watchKinds("", "")
	a.ok("CreateTenant", `{"tenant": {"name": "red"}}`)
	a.ok("CreateBlock", `{"block": {"name": "corp", "cidrs": ["10.0.0.0/8"]}}`)
	a.ok("CreateNetwork", `{"network": {"name": "prod", "labels": {"k": "v"}}}`)
	a.ok("CreatePolicy", `{"policy": {"name": "p"}}`)
	a.ok("CreateSpace", `{"name": "lab"}`)
	a.ok("CreatePolicy", `{"space": "lab", "policy": {"name": "elsewhere"}}`)
	a.ok("PutHost", `{"host": {"name": "h"}}`)
	a.ok("CreateDriver", `{"driver": {"name": "far", "urls": ["https://127.0.0.1:1"], "token": "hunter2"}}`)
	a.ok("ClusterService/UpdateSettings", `{"settings": {"changeLogMib": 64}}`)
	a.ok("CreateSubnet", `{"subnet": {"name": "web", "cidr": "10.0.0.0/24"}}`)
	a.ok("Allocate", `{"subnet": "web", "owner": "vm"}`)
	a.ok("DeletePolicy", `{"space": "lab", "name": "elsewhere"}`)
	a.ok("DeleteSpace", `{"name": "lab"}`)
	want := []string{
		"created tenant red", "created block corp", "created network prod", "created policy p", "created space lab", "created host h",
		"created driver far", "updated settings", "created subnet web", "created allocation", "deleted space lab",
	}
	live.expect(want...)
	plain.expect("created subnet web", "created allocation")
	a.watchKinds(every, `"afterRevision": 0`).expect(append([]string{"created member n1"}, want...)...)
	a.watchKinds(every, `"afterRevision": 0, "labels": {"k": "v"}`).expect("created network prod")
	a.watchKinds(every, `"afterRevision": 0, "host": "h"`).expect("created host h")
	a.watchKinds(every, `"afterRevision": 0, "owner": "vm"`).expect("created allocation")

	second := a.bearing(a.newToken("default", "second", "CLUSTER_ADMIN"))
	tokens := second.watchKinds("token", `"afterRevision": 0`)
	second.ok("AuthService/RevokeToken", `{"name": "setup"}`)
	tokens.expect("created token second", "deleted token setup")
	second.ok("ListChanges", `{"name": "setup"}`).has("changes.*.action", "[deleted]")
}

func TestATenantWatchesOnlyWhatItMaySee(t *testing.T) {
	t.Parallel()
	admin := serve(t, startCluster(t, 1).Leader(), withAuth).bearing(setupToken)
	red := admin.bearing(admin.newToken("red", "boss", "TENANT_ADMIN"))
	const kinds = "block network policy space tenant token"
	public, own := red.watchKinds(kinds, `"space": "public"`), red.watchKinds(kinds, "")
	plantVictim(admin)
	admin.ok("CreateBlock", `{"space": "public", "block": {"name": "hidden", "cidrs": ["172.16.0.0/16"]}}`)
	admin.ok("CreatePolicy", `{"space": "public", "policy": {"name": "lent"}}`)
	admin.ok("UpdatePolicy", `{"space": "public", "policy": {"name": "lent", "assignedTo": "red"}}`)
	admin.ok("UpdatePolicy", `{"space": "public", "policy": {"name": "lent", "assignedTo": "hidden-tenant"}}`)
	red.ok("CreateNetwork", `{"network": {"name": "mine"}}`)
	reader := admin.bearing(admin.newToken("red", "last", "READER"))
	public.expect("created network guess", "created policy lent", "deleted policy lent", "created token last")
	own.expect("created network mine", "created token last")

	for kind, caller := range map[string]api{"token": reader, "host": red, "driver": red, "settings": red, "member": red} {
		if err := caller.watchKinds(kind, "").stream.Err(); connect.CodeOf(err) != connect.CodePermissionDenied {
			t.Errorf("a watch of %s: %v", kind, err)
		}
	}
}

func TestAMembersChangeIsWatchedWithoutARevision(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3)
	a, other := serve(t, c.Leader()).awaitMembers(3), c.Followers()[0].Name()
	revision := a.ok("PutHost", `{"host": {"name": "h"}}`).get("header.revision")
	live := a.watchKinds("member host", "")
	a.ok("ClusterService/DemoteMember", `{"name": %q, "comment": "bad disk"}`, other)
	live.expect("updated member " + other)
	a.ok("DeleteHost", `{"name": "h"}`)
	live.expect("deleted host h")
	a.watchKinds("member host", `"afterRevision": `+revision).expect("updated member "+other, "deleted host h")
	a.ok("ListChanges", `{"kind": "member"}`).has("changes.0.comment", "bad disk", "changes.0.subject", "127.0.0.1")
}

func TestAWatchReadsALongLogInSteps(t *testing.T) {
	t.Parallel()
	a := startNode(t).awaitMembers(1)
	var want []string
	for i := range 80 {
		a.ok("PutHost", `{"host": {"name": "h%d", "description": %q}}`, i, strings.Repeat("x", 4000))
		want = append(want, fmt.Sprint("created host h", i))
	}
	a.watchKinds("host member", `"afterRevision": 1`).expect(want[1:]...)
}
