package server_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/client"
)

// story has a line for each message of a watch until one has the owner "last", and then its error's reason, if it ends sooner.
func (e events) story() (lines []string) {
	for e.stream.Receive() {
		m, last := e.stream.Msg(), false
		var words []string
		for _, r := range m.GetRenames() {
			words = append(words, fmt.Sprintf("%s>%s@%d", r.GetOldName(), r.GetNewName(), r.GetEventsBefore()))
		}
		for _, event := range m.GetEvents() {
			sign := map[allotv1.EventType]string{allotv1.EventType_EVENT_TYPE_CREATED: "+", allotv1.EventType_EVENT_TYPE_DELETED: "-"}
			word := sign[event.GetType()] + event.GetSubnet().GetName() + event.GetNetwork().GetName() + event.GetAllocation().GetOwner()
			if a := event.GetAllocation(); a.GetOwner() == "last" {
				word, last = fmt.Sprintf("%s(%s %s %s %s)", word, a.GetSpace(), a.GetSubnet(), a.GetNetwork(), a.GetHost()), true
			}
			words = append(words, word)
		}
		if n := m.GetNames(); last && n != nil {
			words = append(words, strings.Join([]string{n.GetSpace(), n.GetSubnet(), n.GetNetwork(), n.GetHost()}, "/"))
		}
		if words != nil {
			lines = append(lines, strings.Join(words, " "))
		}
		if last {
			return lines
		}
	}
	return append(lines, client.Reason(e.stream.Err()))
}

// everyWay opens a watch now, and returns a check of its story and of those of the same watch resumed from the journal and from the log.
func (a api) everyWay(kinds, request string) func(want string) {
	now := a.ok("ListHosts", `{}`).revision()
	live := a.watchKinds(kinds, request)
	return func(want string) {
		a.tb.Helper()
		resumed := request + `, "afterRevision": ` + now
		for way, e := range map[string]events{
			"live": live, "resumed": a.watchKinds(kinds, resumed), "from the log": a.watchKinds(kinds+" policy", resumed),
		} {
			if got := strings.Join(e.story(), "; "); got != want {
				a.tb.Errorf("%s, %s:\n got %s (%v)\nwant %s", request, way, got, e.stream.Err(), want)
			}
		}
	}
}

func (a api) rename(space, kind, from, to string) reply {
	a.tb.Helper()
	return a.ok("Rename", `{"space": %q, "kind": %q, "name": %q, "newName": %q}`, space, kind, from, to)
}

func TestAWatchFollowsRenamesThoughOthersTakeTheOldNames(t *testing.T) {
	t.Parallel()
	a := startNode(t)
	plan := func(space, cidr string) {
		a.ok("CreateNetwork", `{"space": %q, "network": {"name": "net"}}`, space)
		a.ok("CreateSubnet", `{"space": %q, "subnet": {"name": "web", "cidr": %q, "network": "net"}}`, space, cidr)
	}
	a.ok("PutHost", `{"host": {"name": "h"}}`)
	a.ok("CreateSpace", `{"name": "lab"}`)
	plan("lab", "10.0.0.0/24")
	all := a.everyWay("allocation", `"space": "lab", "subnet": "web", "network": "net", "host": "h"`)
	owner := a.everyWay("allocation", `"space": "lab", "owner": "last"`)
	subnets := a.everyWay("allocation subnet network", `"space": "lab", "network": "net"`)

	a.rename("lab", "subnet", "web", "www")
	a.rename("lab", "network", "net", "lan")
	a.rename("", "host", "h", "g")
	renamed := a.rename("", "space", "lab", "prod").revision()
	a.ok("PutHost", `{"host": {"name": "h"}}`)
	a.ok("CreateSpace", `{"name": "lab"}`)
	plan("lab", "10.0.0.0/24")
	plan("prod", "10.1.0.0/24")
	a.ok("Allocate", `{"space": "lab", "subnet": "web", "host": "h", "owner": "other"}`)
	a.ok("Allocate", `{"space": "prod", "subnet": "web", "host": "h", "owner": "other"}`)
	a.ok("Allocate", `{"space": "prod", "subnet": "www", "host": "g", "owner": "last"}`)

	const last = "+last(prod www lan g) "
	all("web>www@0; net>lan@0; h>g@0; lab>prod@0; " + last + "prod/www/lan/g")
	owner("web>www@0; net>lan@0; h>g@0; lab>prod@0; " + last + "prod///")
	subnets("web>www@0 -web +www; net>lan@0 -net +lan; h>g@0; lab>prod@0; " + last + "prod//lan/")

	// These resume as a client does that knows nothing of renames.
	for request, want := range map[string]string{
		`"space": "lab", "subnet": "web", "network": "net"`: last + "prod/www/lan/",
		`"space": "lab", "host": "h"`:                       "WATCH_TOO_OLD",
	} {
		if got := a.watchKinds("allocation", request+`, "afterRevision": `+renamed).story(); fmt.Sprint(got) != "["+want+"]" {
			t.Errorf("%s: got %s, want %s", request, got, want)
		}
	}
}

func TestAWatchFollowsASwapOfNamesInOneRevision(t *testing.T) {
	t.Parallel()
	a := startNode(t)
	a.subnet("a", "10.0.0.0/24", "")
	a.subnet("b", "10.0.1.0/24", "")
	check := a.everyWay("allocation", `"subnet": "a"`)
	a.ok("Transact", `{"operations": [{"allocate": {"subnet": "a", "owner": "first"}},
		{"rename": {"kind": "subnet", "name": "a", "newName": "c"}}, {"rename": {"kind": "subnet", "name": "b", "newName": "a"}},
		{"rename": {"kind": "subnet", "name": "c", "newName": "b"}},
		{"allocate": {"subnet": "a", "owner": "other"}}, {"allocate": {"subnet": "b", "owner": "last"}}]}`)
	check("a>c@1 b>a@1 c>b@1 +first +last(default b  ) default/b//")
}

func TestAWatchEndsWhenHoldersCrossItsFilterWithoutAnEvent(t *testing.T) {
	t.Parallel()
	a := startNode(t)
	const ended, split = "+early; WATCH_TOO_OLD", `{"name": "low", "prefixLength": 25}`
	for i, c := range []struct{ filter, method, request, want string }{
		{`"subnet": "low"`, "SplitSubnet", split, ended},
		{`"subnet": "10.0.0.0/24", "owner": "early"`, "SplitSubnet", split, ended},
		{`"network": "net"`, "SplitSubnet", split, "+early; +last(%s low net )"},
		{`"subnet": "low"`, "MergeSubnets", `{"names": ["low", "high"]}`, "+early; +last(%s low net )"},
		{`"subnet": "high"`, "MergeSubnets", `{"names": ["high", "low"]}`, "WATCH_TOO_OLD"},
		{`"network": "net"`, "MergeSubnets", `{"names": ["high", "low"]}`, "+early; +last(%s high net )"},
		{`"network": "net"`, "MoveSubnet", `{"name": "low", "toNetwork": "other"}`, ended},
		{`"network": "other"`, "UpdateSubnet", `{"subnet": {"name": "low", "network": "other"}}`, "WATCH_TOO_OLD"},
		{`"network": "net"`, "MoveSubnet", `{"name": "high", "toNetwork": "other"}`, "+early; +last(%s low net )"},
		{`"subnet": "low"`, "MoveSubnet", `{"name": "low", "toNetwork": "other"}`, "+early; +last(%s low other )"},
		{`"subnet": "high"`, "Transact", `{"operations": [{"deleteSubnet": {"name": "high"}},
			{"rename": {"kind": "subnet", "name": "low", "newName": "high"}}]}`, "WATCH_TOO_OLD"},
	} {
		space := fmt.Sprint("s", i)
		in := fmt.Sprintf(`"space": %q, `, space)
		a.ok("CreateSpace", `{"name": %q}`, space)
		a.ok("CreateNetwork", `{%s "network": {"name": "net"}}`, in)
		a.ok("CreateNetwork", `{%s "network": {"name": "other"}}`, in)
		a.ok("CreateSubnet", `{%s "subnet": {"name": "low", "cidr": "10.0.0.0/24", "network": "net"}}`, in)
		a.ok("CreateSubnet", `{%s "subnet": {"name": "high", "cidr": "10.0.1.0/24", "network": "net"}}`, in)
		check := a.everyWay("allocation", in+c.filter)
		a.ok("Allocate", `{%s "address": "10.0.0.200", "owner": "early"}`, in)
		a.ok(c.method, "{%s%s", in, c.request[1:])
		a.ok("Allocate", `{%s "address": "10.0.0.9", "owner": "last"}`, in)
		check(strings.ReplaceAll(c.want, "%s", space))
	}
}

func TestAWatchOfAnOwnerGetsATransferAsADeletionOrACreation(t *testing.T) {
	t.Parallel()
	a := startWeb(t)
	from, to := a.watchKinds("allocation", `"owner": "old"`), a.everyWay("allocation", `"owner": "last"`)
	all := a.everyWay("allocation", `"subnet": "web"`)
	a.ok("Allocate", `{"subnet": "web", "owner": "old"}`)
	a.ok("TransferAddresses", `{"owner": "old", "toOwner": "last"}`)
	from.expect("created allocation", "deleted allocation")
	to("+last(default web net )")
	all("+old; last(default web net )")
}

func TestATenantHearsOfNoRenameThatItMayNotSee(t *testing.T) {
	t.Parallel()
	admin := serve(t, startCluster(t, 1).Leader(), withAuth).bearing(setupToken)
	red := admin.bearing(admin.newToken("red", "boss", "TENANT_ADMIN"))
	admin.ok("CreateSubnet", `{"space": "public", "subnet": {"name": "all", "cidr": "10.0.0.0/24", "shared": true}}`)
	admin.ok("CreateSubnet", `{"space": "public", "subnet": {"name": "hidden", "cidr": "10.0.1.0/24"}}`)
	admin.ok("CreateSpace", `{"name": "hidden"}`)
	admin.ok("CreateDriver", `{"driver": {"name": "hidden", "urls": ["https://127.0.0.1:1"]}}`)
	check := red.everyWay("allocation", `"space": "public"`)
	for _, kind := range []string{"subnet", "space", "driver"} {
		admin.rename("public", kind, "hidden", "secret")
	}
	admin.rename("public", "subnet", "all", "ours")
	red.ok("Allocate", `{"space": "public", "subnet": "ours", "owner": "last"}`)
	check("all>ours@0; +last(public ours  )")
}

func TestFollowResumesOnAnotherNodeUnderTheNewNames(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 2)
	a := serve(t, c.Leader())
	proxy := func(to api) http.Handler {
		p := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: strings.TrimPrefix(to.url, "http://")})
		p.ErrorLog = log.New(io.Discard, "", 0)
		return p
	}
	first := httptest.NewServer(proxy(a))
	defer first.Close()
	plan := func() {
		a.ok("CreateSpace", `{"name": "lab"}`)
		a.ok("CreateSubnet", `{"space": "lab", "subnet": {"name": "web", "cidr": "10.0.0.0/24"}}`)
	}
	plan()
	second := serve(t, c.Followers()[0])
	var resumed atomic.Bool
	late := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !resumed.Load() {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		proxy(second).ServeHTTP(w, r)
	}))
	defer late.Close()
	follower, err := client.New(client.Config{Endpoints: []string{first.URL, late.URL}, Space: "lab"})
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	var renamed bool
	for m, err := range follower.Follow(ctx, &allotv1.WatchRequest{Subnet: "web"}) {
		switch events := m.GetEvents(); {
		case err != nil:
			t.Fatal(err)
		case !renamed:
			renamed = true
			a.rename("lab", "subnet", "web", "www")
			a.rename("", "space", "lab", "prod")
			plan()
			a.ok("CreateSubnet", `{"space": "prod", "subnet": {"name": "web", "cidr": "10.1.0.0/24"}}`)
			a.ok("Allocate", `{"space": "prod", "subnet": "www", "owner": "before"}`)
		case len(events) > 0 && events[0].GetAllocation().GetOwner() == "before":
			resumed.Store(true)
			_ = first.Listener.Close()
			first.CloseClientConnections()
			a.ok("Allocate", `{"space": "lab", "subnet": "web", "owner": "other"}`)
			a.ok("Allocate", `{"space": "prod", "subnet": "web", "owner": "other"}`)
			a.ok("Allocate", `{"space": "prod", "subnet": "www", "owner": "last"}`)
		case len(events) > 0 && resumed.Load():
			if got := events[0].GetAllocation(); got.GetOwner() != "last" || m.GetHeader().GetNode() == c.Leader().Name() {
				t.Errorf("got %v", m)
			}
			return
		}
	}
}
