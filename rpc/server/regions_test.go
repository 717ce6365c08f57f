package server_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
)

// wire lies between two clusters. It can be cut, and notes the credentials that pass.
type wire struct {
	url         string
	cut         atomic.Bool
	credentials sync.Map
}

func wireTo(t *testing.T, to api) *wire {
	target, err := url.Parse(to.url)
	if err != nil {
		t.Fatal(err)
	}
	w, proxy := new(wire), httputil.NewSingleHostReverseProxy(target)
	proxy.ErrorHandler = func(reply http.ResponseWriter, _ *http.Request, _ error) { reply.WriteHeader(http.StatusBadGateway) }
	relay := httptest.NewServer(http.HandlerFunc(func(reply http.ResponseWriter, r *http.Request) {
		if w.credentials.Store(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "), true); w.cut.Load() {
			panic(http.ErrAbortHandler)
		}
		proxy.ServeHTTP(reply, r)
	}))
	t.Cleanup(relay.Close)
	w.url = relay.URL
	return w
}

// member is a cluster that has joined another as a region.
type member struct {
	api
	secret   string
	up, down *wire
}

func startGuarded(t *testing.T) api {
	return serve(t, startCluster(t, 1).Leader(), withAuth).bearing(setupToken)
}

// startGlobal returns a cluster with the blocks "ams" and "sfo".
func startGlobal(t *testing.T) api {
	t.Parallel()
	global := startGuarded(t)
	global.ok("CreateBlock", `{"block": {"name": "ams", "cidrs": ["10.16.0.0/16"]}}`)
	global.ok("CreateBlock", `{"block": {"name": "sfo", "cidrs": ["10.32.0.0/16"]}}`)
	return global
}

// adopt starts a cluster and makes it a region. The fields are further ones of JoinRegion.
func (a api) adopt(t *testing.T, name, block, fields string) member {
	t.Helper()
	m := member{api: startGuarded(t), up: wireTo(t, a)}
	m.down = wireTo(t, m.api)
	m.secret = a.ok("RegionService/CreateRegion", `{"region": {"name": %q, "blocks": [%q], "urls": [%q]}}`, name, block, m.down.url).
		has("created", "true").get("secret")
	m.ok("RegionService/JoinRegion", `{"urls": [%q], "token": %q, %s}`, m.up.url, m.secret, fields).has("region", name)
	return m
}

// byDemand makes a region's block take a /24 at a time, and only when it is full.
const byDemand = `"growBy": 24, "keepFree": "1"`

// await repeats a call until a path of its reply has a value.
func (a api) await(path, want, method, body string) reply {
	a.tb.Helper()
	for began := time.Now(); ; time.Sleep(10 * time.Millisecond) {
		if r := a.call(method, "%s", body); r.get(path) == want || time.Since(began) > 15*time.Second {
			return r.has(path, want)
		}
	}
}

func TestARegionGrowsReportsAnswersAndShrinks(t *testing.T) {
	global := startGlobal(t)
	ams := global.adopt(t, "ams", "ams", byDemand)
	ams.ok("ListBlocks", `{}`).has("blocks.*.name", "[ams global-ams]")
	ams.ok("CreateNetwork", `{"network": {"name": "pods", "ipv4Growth": {"growFrom": "ams", "growBy": 25, "growLabels": {"k": "v"}}}}`)
	for i := range 3 {
		ams.ok("Allocate", `{"network": "pods", "owner": "vm-%d", "count": 125}`, i)
	}
	ams.ok("ListSubnets", `{}`).has("subnets.*.cidr", "[10.16.0.0/25 10.16.0.128/25 10.16.1.0/25]")
	ams.ok("GetBlock", `{"name": "ams"}`).has("block.cidrs", "[10.16.0.0/23]", "block.grownCidrs", "[10.16.1.0/24]")

	global.await("region.rooms.0.used", "375", "RegionService/GetRegion", `{"name": "ams"}`).has(
		"region.cidrs", "[10.16.0.0/23]", "region.rooms.0.uncarved", "128", "prefixes.*.used", "[250 125 125 125 125]",
		"prefixes.1.name", "pods-10-16-0-0", "prefixes.1.labels.k", "v")
	global.ok("ListSubnets", `{}`).has("subnets.*.reported.used", "[250 125]")
	global.call("Lookup", `{"address": "10.16.1.2"}`).fails("not_found", "ADDRESS_NOT_HELD", `region "ams"`)
	global.ok("RegionService/AskRegions", `{"lookup": {"address": "10.16.1.2"}}`).has(
		"answers.*.region", "[. ams]", "answers.0.notHeld.region", "ams", "answers.1.lookup.allocation.owner", "vm-2")

	ams.ok("UpdateNetwork", `{"network": {"name": "pods", "ipv4Growth": {"shrinkAfter": "1s"}}}`)
	ams.ok("UpdateBlock", `{"block": {"name": "ams", "growth": {"shrinkAfter": "1s"}}}`)
	ams.ok("Release", `{"owner": "vm-2"}`)
	ams.ok("Release", `{"owner": "vm-1"}`)
	ams.ok("Release", `{"owner": "vm-0"}`)
	global.await("regions.0.cidrs", "[10.16.0.0/24]", "RegionService/ListRegions", `{}`)
	ams.ok("ListSubnets", `{}`).has("subnets.*.cidr", "[10.16.0.0/25]")
	ams.ok("SyncDriver", `{"name": "global"}`).has("agreed", "1", "drift", "[]")
}

func TestARegionThatIsCutOffUsesItsSpareRoomAndThenSaysWhy(t *testing.T) {
	global := startGlobal(t)
	ams := global.adopt(t, "ams", "ams", `"growBy": 24, "keepFree": "/23"`)
	ams.await("usage.free", "512", "GetBlock", `{"name": "ams"}`)
	ams.ok("UpdateDriver", `{"driver": {"name": "global", "timeout": "0.5s"}}`)
	ams.ok("CreateNetwork", `{"network": {"name": "pods", "ipv4Growth": {"growFrom": "ams", "growBy": 26}}}`)
	ams.up.cut.Store(true)
	const carve, allocate = `{"subnet": {"name": "s%d", "block": "ams", "prefixLength": 26}}`, `{"network": "pods", "owner": "vm-%d"}`
	for i := range 4 {
		ams.ok("CreateSubnet", carve, i)
		ams.ok("Allocate", `{"network": "pods", "owner": "many-%d", "count": 60}`, i)
		ams.ok("Allocate", allocate, i)
	}
	ams.ok("GetBlock", `{"name": "ams"}`).has("usage.free", "0")
	for _, r := range []reply{ams.call("CreateSubnet", carve, 4), ams.call("Allocate", allocate, 4)} {
		r.fails("unavailable", "DRIVER_UNAVAILABLE", "cannot grow").fails("unavailable", "DRIVER_UNAVAILABLE", `driver "global"`).
			has("details.0.debug.outcome", "WRITE_OUTCOME_NOT_APPLIED")
	}
	ams.ok("Release", `{"owner": "vm-0"}`)
	ams.ok("Allocate", allocate, 5)

	ams.ok("UpdateDriver", `{"driver": {"name": "global", "timeout": "4s"}}`)
	ams.up.cut.Store(false)
	ams.await("created", "true", "Allocate", fmt.Sprintf(allocate, 4))
	ams.await("usage.releasing", "0", "GetDriver", `{"name": "global"}`)
	ams.ok("SyncDriver", `{"name": "global"}`).has("drift", "[]")
}

func TestRequestsThatFindNoRoomShareOnePrefix(t *testing.T) {
	global := startGlobal(t)
	ams := global.adopt(t, "ams", "ams", byDemand)
	ams.ok("UpdateBlock", `{"block": {"name": "ams"}, "updateMask": "growth.keepFree"}`)
	ams.ok("CreateNetwork", `{"network": {"name": "pods", "ipv4Growth": {"growFrom": "ams", "growBy": 24}}}`)
	ams.ok("Allocate", `{"network": "pods", "owner": "many", "count": 253}`)
	ams.up.cut.Store(true) // The call is repeated until all of them wait.
	const requests = 20
	var callers sync.WaitGroup
	for i := range requests {
		callers.Go(func() {
			if r := ams.call("Allocate", `{"network": "pods", "owner": "vm-%d"}`, i); r.get("created") != "true" {
				t.Error(r.body)
			}
		})
	}
	ams.await("usage.pending", fmt.Sprint(requests), "GetDriver", `{"name": "global"}`)
	ams.up.cut.Store(false)
	callers.Wait()
	ams.ok("ListSubnets", `{}`).has("subnets.*.cidr", "[10.16.0.0/24 10.16.1.0/24]")
	global.ok("ListChanges", `{"kind": "subnet", "oldestFirst": true}`).has("changes.*.after.subnet.cidr", "[10.16.0.0/24 10.16.1.0/24]")
}

func TestOnlyOneClusterIsARegion(t *testing.T) {
	global := startGlobal(t)
	ams, second := global.adopt(t, "ams", "ams", byDemand), startGuarded(t)
	const join = `{"urls": [%q], "token": %q, "growBy": %d}`
	before := ams.ok("ListBlocks", `{}`).revision()
	ams.ok("RegionService/JoinRegion", join, ams.up.url, ams.secret, 24).has("blocks.*.name", "[ams]", "header.revision", before)
	ams.call("RegionService/JoinRegion", join, ams.up.url, ams.secret, 20).fails("already_exists", "DIFFERS", "block update")

	second.call("RegionService/JoinRegion", join, global.url, ams.secret, 24).fails("failed_precondition", "REGION_TAKEN", "region update")
	second.call("RegionService/JoinRegion", join, global.url, global.newToken("", "plain", "TENANT_ADMIN"), 24).
		fails("failed_precondition", "DRIVER_REFUSED", "region's token")
	id := second.ok("ListDrivers", `{}`).has("drivers", "[]").get("header.clusterId")
	global.ok("RegionService/GetRegion", `{"name": "ams"}`).has("region.cidrs", "[10.16.0.0/24]")

	// Once an admin has given the region to the second, the first neither takes nor returns anything.
	global.ok("RegionService/UpdateRegion", `{"region": {"name": "ams", "clusterId": %q}}`, id)
	second.ok("RegionService/JoinRegion", join, global.url, ams.secret, 24)
	ams.call("CreateSubnet", `{"subnet": {"name": "big", "block": "ams", "prefixLength": 23}}`).
		fails("failed_precondition", "DRIVER_REFUSED", "REGION_TAKEN")
	if r := ams.call("SyncDriver", `{"name": "global", "repair": true}`); !strings.Contains(r.get("message"), id) {
		t.Errorf("the first cluster's sync gave %v", r.body)
	}
	second.ok("SyncDriver", `{"name": "global"}`).has("agreed", "1", "drift", "[]")
}

func TestATreeThreeDeepGrowsAndAnswers(t *testing.T) {
	global := startGlobal(t)
	eu := global.adopt(t, "eu", "ams", `"growBy": 23, "keepFree": "1"`)
	city := eu.adopt(t, "city", "ams", byDemand)
	city.ok("CreateNetwork", `{"network": {"name": "pods", "ipv4Growth": {"growFrom": "ams", "growBy": 24}}}`)
	for i := range 3 {
		city.ok("Allocate", `{"network": "pods", "owner": "vm-%d", "count": 253}`, i)
	}
	global.await("region.rooms.0.used", "759", "RegionService/GetRegion", `{"name": "eu"}`).has("prefixes.1.name", "city")
	const lookup = `"lookup": {"address": "10.16.2.2"}`
	global.ok("RegionService/AskRegions", `{%s}`, lookup).has("answers.*.region", "[. eu eu/city]",
		"answers.*.notHeld.region", "[eu city <nil>]", "answers.2.lookup.allocation.owner", "vm-2")
	for _, name := range []string{".", "eu", "eu/city"} {
		global.ok("RegionService/AskRegions", `{%s, "region": %q}`, lookup, name).has("answers.*.region", "["+name+"]")
	}
	const page = `{"changes": {"owner": "vm-0", "oldestFirst": true, "pageSize": 1, "pageToken": %q}, "region": %q}`
	token := global.ok("RegionService/AskRegions", page, "", "").get("answers.2.changes.nextPageToken")
	global.ok("RegionService/AskRegions", page, token, "eu/city").has("answers.0.changes.changes.0.after.allocation.address", "10.16.0.3")
	global.call("RegionService/AskRegions", page, token, "").fails("invalid_argument", "INVALID_FIELD", "region")
	city.down.cut.Store(true)
	global.ok("RegionService/AskRegions", `{%s}`, lookup).unanswered("eu/city")
}

func TestARegionFollowsWhatItsParentAddsToItsBlock(t *testing.T) {
	global := startGlobal(t)
	ams := global.adopt(t, "ams", "ams", byDemand)
	global.ok("UpdateBlock", `{"block": {"name": "ams"}, "addCidrs": ["10.20.0.0/16"]}`)
	ams.ok("CreateSubnet", `{"subnet": {"name": "news", "block": "ams", "prefixLength": 26}}`)
	ams.await("block.cidrs", "[10.16.0.0/16 10.20.0.0/16]", "GetBlock", `{"name": "global-ams"}`)
	ams.ok("CreateSubnet", `{"subnet": {"name": "big", "block": "ams", "prefixLength": 16}}`).has("subnet.cidr", "10.20.0.0/16")
}

func TestARegionSyncsThoughItCannotFollowItsParentsBlock(t *testing.T) {
	global := startGlobal(t)
	ams := global.adopt(t, "ams", "ams", byDemand)
	ams.ok("CreateBlock", `{"block": {"name": "own", "cidrs": ["10.20.0.0/15"]}}`)
	global.ok("UpdateBlock", `{"block": {"name": "ams"}, "addCidrs": ["10.20.0.0/16"]}`)
	global.bearing(ams.secret).ok("DriverService/AllocateSubnet", `{"client": "ams", "key": "leak", "cidr": "10.16.9.0/24"}`)
	ams.ok("CreateSubnet", `{"subnet": {"name": "news", "block": "ams", "prefixLength": 26}}`)
	global.await("region.cidrs", "[10.16.0.0/24]", "RegionService/GetRegion", `{"name": "ams"}`)
	ams.ok("GetBlock", `{"name": "global-ams"}`).has("block.cidrs", "[10.16.0.0/16]")
}

func TestRulesAndRegionsSurviveExportAndImport(t *testing.T) {
	t.Parallel()
	from, to := startNode(t), startNode(t)
	from.ok("CreatePolicy", `{"policy": {"name": "p", "lastOctets": [9]}}`)
	from.ok("PutHost", `{"host": {"name": "h"}}`)
	from.ok("CreateBlock", `{"block": {"name": "all", "cidrs": ["10.0.0.0/8"]}}`)
	from.ok("CreateBlock", `{"block": {"name": "site", "growth": {"growFrom": "all", "growBy": 24, "growMax": 9, "shrinkAfter": "600s"}}}`)
	from.ok("CreateNetwork", `{"network": {"name": "pods", "ipv4Growth": {"growFrom": "site", "growBy": 24, "growPerHost": true,
		"growPolicy": "p", "growLabels": {"k": "v"}, "growCooldown": "60s", "options": {"mtu": 9000}}}}`)
	from.ok("Allocate", `{"network": "pods", "owner": "vm", "host": "h", "count": 300}`)
	token := from.ok("RegionService/CreateRegion", `{"region": {"name": "eu", "blocks": ["all"], "urls": ["127.0.0.1:1"]}}`).get("secret")
	from.bearing(token).ok("RegionService/ReportRegion", `{"clusterId": "c1", "joining": true}`)
	from.bearing(token).ok("DriverService/AllocateSubnet", `{"client": "eu", "key": "k", "cidr": "10.9.0.0/24"}`)

	want := from.export("default")
	imported := to.ok("Import", "%s", protojson.Format(want)).has("written", "true").revision()
	to.ok("Import", "%s", protojson.Format(want)).has("written", "true", "header.revision", imported)
	from.ok("Import", "%s", protojson.Format(want)).has("written", "true", "header.revision", from.ok("ListBlocks", `{}`).revision())
	if got := to.export("default"); !proto.Equal(got, want) {
		t.Fatalf("exported\n%v\nand after the import\n%v", want, got)
	}
	to.ok("GetBlock", `{"name": "site"}`).has("block.grownCidrs", "[10.0.1.0/24]", "block.growth.growMax", "9")
	to.ok("GetSubnet", `{"name": "10.0.1.0/24"}`).has("subnet.grown", "true")
	to.ok("RegionService/GetRegion", `{"name": "eu"}`).has("region.clusterId", "c1", "region.cidrs", "[10.9.0.0/24]")
	to.ok("AuthService/ListTokens", `{}`).has("tokens", "[]")
	token = to.ok("RegionService/CreateRegion", `{"region": {"name": "eu", "blocks": ["all"], "urls": ["127.0.0.1:1"]}}`).get("secret")
	to.bearing(token).ok("DriverService/ListGrants", `{"client": "eu"}`).has("grants.*.cidr", "[10.9.0.0/24]")
}

func TestARegionThatHoldsPrefixesIsDeletedOnlyWithRevoke(t *testing.T) {
	global := startGlobal(t)
	ams := global.adopt(t, "ams", "ams", byDemand)
	global.call("RegionService/DeleteRegion", `{"name": "ams"}`).fails("failed_precondition", "IN_USE", "10.16.0.0/24")
	global.ok("RegionService/DeleteRegion", `{"name": "ams", "revoke": true}`).has("deleted", "true", "region.name", "ams")
	global.ok("RegionService/DeleteRegion", `{"name": "ams", "revoke": true}`).has("deleted", "false")
	global.ok("ListSubnets", `{}`).has("subnets", "[]")
	global.bearing(ams.secret).call("AuthService/GetIdentity", `{}`).fails("unauthenticated", "CREDENTIAL_REFUSED", "revoked")
	ams.call("CreateSubnet", `{"subnet": {"name": "big", "block": "ams", "prefixLength": 23}}`).
		fails("failed_precondition", "DRIVER_REFUSED", "CREDENTIAL_REFUSED")
	global.ok("DeleteBlock", `{"name": "ams"}`)
}

func TestABlockGrowsThroughAPlainDriver(t *testing.T) {
	global, site := startGlobal(t), startNode(t)
	site.ok("CreateDriver", `{"driver": {"name": "up", "urls": [%q], "client": "eu", "token": %q}}`,
		global.url, global.newToken("", "eu", "TENANT_ADMIN"))
	site.ok("CreateBlock", `{"block": {"name": "far", "cidrs": ["10.16.0.0/16"], "driver": "up"}}`)
	site.ok("CreateBlock", `{"block": {"name": "near", "parent": "far", "prefixLength": 24}}`)
	site.ok("UpdateBlock",
		`{"block": {"name": "near", "growth": {"growFrom": "far", "growBy": 24, "keepFree": "128", "shrinkAfter": "1s"}}}`)
	site.ok("CreateSubnet", `{"subnet": {"name": "web", "block": "near", "prefixLength": 24}}`)
	site.await("block.cidrs", "[10.16.0.0/23]", "GetBlock", `{"name": "near"}`)
	global.ok("ListSubnets", `{}`).has("subnets.*.delegatedTo", "[eu eu]")
	site.ok("DeleteSubnet", `{"name": "web"}`)
	global.await("subnets.*.cidr", "[10.16.0.0/24]", "ListSubnets", `{}`)
	site.ok("SyncDriver", `{"name": "up"}`).has("agreed", "1", "drift", "[]")
}
