package server_test

import (
	"crypto/hkdf"
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"
	"time"

	"connectrpc.com/connect"
	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/allot-ipam/allot/rpc/secret"
)

// mayOnlyCall checks every RPC. An unknown field stops a call that is let in before it does anything.
func (a api) mayOnlyCall(names string) {
	a.tb.Helper()
	for path, method := range everyRPC {
		request, want := dynamicpb.NewMessage(method.Input()), connect.CodePermissionDenied
		if request.SetUnknown([]byte{0xf8, 0x7f, 1}); listed(names, string(method.Name())) {
			want = connect.CodeInvalidArgument
		}
		if _, err := a.invoke(path, method, request); connect.CodeOf(err) != want {
			a.tb.Errorf("%s: got %v, want %s", path, err, want)
		}
	}
}

// unanswered checks that just one cluster is named as having failed to answer.
func (r reply) unanswered(name string) reply {
	r.tb.Helper()
	var failed []string
	for i := 0; r.get(fmt.Sprint("answers.", i)) != "<nil>"; i++ {
		if failure := r.get(fmt.Sprintf("answers.%d.failure", i)); failure != "<nil>" && failure != "" {
			failed = append(failed, r.get(fmt.Sprintf("answers.%d.region", i)))
		}
	}
	if got := strings.Join(failed, " "); got != name {
		r.tb.Fatalf("%q failed, want %q, in %v", got, name, r.body)
	}
	return r
}

func TestARegionsTokenActsOnlyAsThatRegionInItsBlocks(t *testing.T) {
	global := startGlobal(t)
	global.ok("CreateSpace", `{"name": "lab"}`)
	global.ok("CreateBlock", `{"space": "lab", "block": {"name": "ams", "cidrs": ["10.16.0.0/16"]}}`)
	global.ok("CreateSubnet", `{"subnet": {"name": "web", "cidr": "10.1.0.0/24"}}`)
	const take, report = "DriverService/AllocateSubnet", "RegionService/ReportRegion"
	regions := map[string]api{}
	for name, cidr := range map[string]string{"ams": "10.16.0.0/24", "sfo": "10.32.0.0/24"} {
		created := global.ok("RegionService/CreateRegion", `{"region": {"name": %q, "blocks": [%[1]q]}}`, name)
		regions[name] = global.bearing(created.get("secret"))
		regions[name].ok(report, `{"clusterId": %q}`, "of-"+name).has("region", name, "blocks.*.name", "["+name+"]")
		regions[name].ok(take, `{"client": %q, "key": "k", "cidr": %q}`, name, cidr)
	}
	ams := regions["ams"]
	ams.mayOnlyCall("AllocateSubnet ReleaseSubnet ListGrants ConfirmGrants ReportRegion GetIdentity")
	ams.call(take, `{"client": "ams", "key": "x", "cidr": "10.32.1.0/24"}`).fails("permission_denied", "OUT_OF_SCOPE", "no block")
	ams.call(take, `{"client": "ams", "key": "x", "within": ["10.32.0.0/16"], "prefixLength": 24}`).
		fails("permission_denied", "OUT_OF_SCOPE", "no block")
	if r := ams.call(take, `{"client": "ams", "key": "x", "cidr": "10.16.0.0/15"}`); r.get("cidr") != "<nil>" {
		t.Errorf("it took more than its block: %v", r.body)
	}
	ams.ok(take, `{"client": "ams", "key": "wide", "within": ["10.0.0.0/8"], "prefixLength": 24, "space": "lab"}`).
		has("cidr", "10.16.1.0/24")
	global.ok("ListSubnets", `{"space": "lab"}`).has("subnets", "[]")

	asSfo := map[string]string{
		take: `"key": "x", "cidr": "10.32.1.0/24"`, "DriverService/ReleaseSubnet": `"key": "k"`, "ConfirmGrants": `"awaitedSync": 1`,
		"DriverService/AllocateAddress": `"key": "a", "subnet": "10.1.0.0/24"`,
	}
	for method, fields := range asSfo {
		ams.call(method, `{"client": "sfo", %s}`, fields).fails("permission_denied", "OUT_OF_SCOPE", `"ams"`)
		global.call(method, `{"client": "sfo", %s}`, fields).fails("permission_denied", "NOT_YOURS", `"sfo"`)
	}
	ams.call("DriverService/ListGrants", `{"client": "sfo"}`).fails("permission_denied", "OUT_OF_SCOPE", `"ams"`)
	global.call(report, `{"clusterId": "of-sfo"}`).fails("permission_denied", "ROLE_REQUIRED", "region's token")

	ams.call(report, `{"clusterId": "of-ams", "detailed": true, "prefixes": [{"cidr": "10.16.0.0/24", "description": "\u001b[2J"}]}`).
		fails("invalid_argument", "INVALID_FIELD", "control character")
	ams.ok(report, `{"clusterId": "of-ams", "detailed": true, "prefixes": [{"cidr": "10.16.0.0/24", "name": "own"},
		{"cidr": "10.32.0.0/24", "name": "false"}]}`)
	global.ok("RegionService/GetRegion", `{"name": "ams"}`).has("prefixes.*.name", "[own]")
	ams.ok("DriverService/ReleaseSubnet", `{"client": "ams", "key": "wide"}`)
	global.ok("ListSubnets", `{}`).has("subnets.*.cidr", "[10.1.0.0/24 10.16.0.0/24 10.32.0.0/24]",
		"subnets.*.reported.name", "[<nil> own <nil>]")
}

func TestOnlyAClusterAdminSaysWhereARegionIs(t *testing.T) {
	global := startGlobal(t)
	global.ok("RegionService/CreateRegion", `{"region": {"name": "ams", "blocks": ["ams"], "urls": ["127.0.0.1:1"]}}`)
	moved := global.ok("RegionService/UpdateRegion", `{"region": {"name": "ams", "urls": ["127.0.0.1:2"]}}`).revision()
	global.call("RegionService/UpdateRegion", `{"region": {"name": "ams", "urls": ["http://ams.example"]}}`).
		fails("invalid_argument", "INVALID_FIELD", "https")
	global.ok("Import", `{"update": true, "records": [{"region": {"name": "ams", "urls": ["ftp://localhost"]}}]}`).has("written", "false")
	tenant := global.bearing(global.newToken("", "web", "TENANT_ADMIN"))
	tenant.call("Undo", `{"revision": %s}`, moved)
	tenant.call("Import", `{"update": true, "records": [{"region": {"name": "ams", "urls": ["127.0.0.1:3"]}}]}`)
	tenant.call("Import", `{"records": [{"region": {"name": "sfo", "blocks": ["sfo"], "urls": ["127.0.0.1:3"]}}]}`)
	global.ok("RegionService/ListRegions", `{}`).has("regions.*.urls", "[[127.0.0.1:2]]")
}

func TestAskingTheRegions(t *testing.T) {
	global := startGlobal(t)
	ams, sfo := global.adopt(t, "ams", "ams", byDemand), global.adopt(t, "sfo", "sfo", byDemand)
	ams.ok("CreateSubnet", `{"subnet": {"name": "web", "block": "ams", "prefixLength": 26}}`)
	ams.ok("Allocate", `{"subnet": "web", "owner": "vm-joined"}`)
	ams.ok("CreateSpace", `{"name": "lab"}`)
	for _, where := range []string{`"space": "lab"`, `"tenant": "red"`} {
		ams.ok("CreateSubnet", `{%s, "subnet": {"name": "vm-hidden", "cidr": "10.16.0.0/24"}}`, where)
		ams.ok("Allocate", `{%s, "subnet": "vm-hidden", "owner": "vm-hidden"}`, where)
	}
	ams.ok("AuthService/CreateToken", `{"name": "vm-hidden", "role": "ROLE_READER"}`)
	const ask = "RegionService/AskRegions"
	reader := global.bearing(global.newToken("", "reader", "READER"))
	for _, caller := range []api{global, reader} {
		for _, question := range []string{
			`"lookup": {"address": "10.16.0.2", "space": "lab"}`, `"search": {"query": "vm-", "tenant": "red", "past": true}`,
			`"changes": {}`,
		} {
			r := caller.ok(ask, `{%s}`, question).has("answers.*.region", "[. ams sfo]").unanswered("")
			if said := r.get("answers.1"); !strings.Contains(said, "vm-joined") || strings.Contains(said, "hidden") {
				t.Errorf("to %s, ams says %s", question, said)
			}
		}
	}
	ams.down.credentials.Range(func(credential, _ any) bool {
		if text, _ := credential.(string); !strings.HasPrefix(text, "allot-parent.") || strings.Contains(text, secret.Prefix) {
			t.Errorf("the region was sent %q", text)
		}
		return true
	})

	const lookup = `{"lookup": {"address": "10.16.0.2"}}`
	global.bearing(global.newToken("red", "other", "TENANT_ADMIN")).ok(ask, lookup).has("answers.*.region", "[.]")
	global.ok("CreateSpace", `{"name": "lab"}`)
	scoped := func(kind, value string) reply {
		return global.bearing(global.ok("AuthService/CreateToken", `{"name": "%s-%s", "role": "ROLE_READER", "scope": {%[1]q: [%[2]q]}}`,
			kind, value).get("secret")).call(ask, lookup)
	}
	scoped("spaces", "default").has("answers.1.lookup.allocation.owner", "vm-joined")
	for kind, value := range map[string]string{"spaces": "lab", "blocks": "ams", "ownerPrefixes": "other"} {
		scoped(kind, value).fails("permission_denied", "OUT_OF_SCOPE", "scope")
	}

	reader.ok(ask, lookup).has("answers.2.notHeld.state", "ADDRESS_STATE_OUTSIDE_PLAN")
	sfo.down.cut.Store(true)
	reader.ok(ask, lookup).unanswered("sfo").has("answers.1.lookup.allocation.owner", "vm-joined")
	global.ok("RegionService/UpdateRegion", `{"region": {"name": "sfo", "urls": [%q, %q, %q]}}`, sfo.down.url, sfo.down.url, sfo.url)
	reader.ok(ask, lookup).unanswered("")
	global.ok("RegionService/UpdateRegion", `{"region": {"name": "sfo", "urls": [%q]}}`, ams.url)
	reader.ok(ask, lookup).unanswered("sfo")
}

// assertion is what a parent of any release sends to the region that has a token.
func assertion(t *testing.T, token, region string, at time.Time) string {
	digest := secret.Digest(token)
	key, err := hkdf.Key(sha256.New, digest[:], nil, "allot: a parent asks a region", sha256.Size)
	if err != nil {
		t.Fatal(err)
	}
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.HS256, Key: key}, nil)
	if err != nil {
		t.Fatal(err)
	}
	signed, err := jwt.Signed(signer).Claims(map[string]any{
		"sub": "ops", "aud": region, "iat": at.Unix(), "exp": at.Unix(), "tenant": "default", "admin": true, "hops": 1,
	}).Serialize()
	if err != nil {
		t.Fatal(err)
	}
	return "allot-parent." + signed
}

func TestARegionChecksItsParentsAssertion(t *testing.T) {
	ams, now := startGlobal(t).adopt(t, "ams", "ams", byDemand), time.Now()
	const ask, lookup = "RegionService/AskRegions", `{"lookup": {"address": "10.16.0.2"}}`
	parent := ams.bearing(assertion(t, ams.secret, "ams", now.Add(-time.Minute)))
	parent.ok(ask, lookup).has("answers.0.notHeld.block", "ams")
	parent.mayOnlyCall("AskRegions")
	for credential, mention := range map[string]string{
		assertion(t, secret.New(), "ams", now): "region join", assertion(t, ams.secret, "sfo", now): "region join",
		assertion(t, ams.secret, "ams", now.Add(-6*time.Minute)): "clock", assertion(t, ams.secret, "ams", now.Add(6*time.Minute)): "clock",
		"allot-parent.nonsense": "region join",
	} {
		ams.bearing(credential).call(ask, lookup).fails("unauthenticated", "CREDENTIAL_REFUSED", mention)
	}
}

func TestClustersWithoutAuthenticationKeepToTheirSpaces(t *testing.T) {
	t.Parallel()
	global, ams := startNode(t), startNode(t)
	const there, here = `"tenant": "red", "space": "wan"`, `"space": "lab"`
	global.ok("CreateSpace", `{"tenant": "red", "name": "wan"}`)
	global.ok("CreateBlock", `{%s, "block": {"name": "six", "cidrs": ["fd00::/40"]}}`, there)
	token := global.ok("RegionService/CreateRegion", `{%s, "region": {"name": "ams", "blocks": ["six"], "urls": [%q]}}`, there, ams.url).
		get("secret")
	ams.ok("CreateSpace", `{"name": "lab"}`)
	const join = `{%s, "urls": [%q], "token": %q}`
	ams.call("RegionService/JoinRegion", join, here, global.url, secret.New()).
		fails("failed_precondition", "DRIVER_REFUSED", "no such token")
	ams.ok("RegionService/JoinRegion", join, here, global.url, token).
		has("blocks.0.cidrs", "[fd00::/48]", "blocks.0.growth.keepFree", "/49")
	ams.ok("CreateSubnet", `{%s, "subnet": {"name": "web", "block": "six", "prefixLength": 64}}`, here)
	ams.ok("Allocate", `{%s, "subnet": "web", "owner": "vm"}`, here)
	global.ok("ListSubnets", `{%s}`, there).has("subnets.*.cidr", "[fd00::/48]")
	global.ok("RegionService/AskRegions", `{%s, "lookup": {"address": "fd00::2"}}`, there).has("answers.1.lookup.allocation.owner", "vm")
	ams.bearing(assertion(t, secret.New(), "ams", time.Now())).call("RegionService/AskRegions", `{"changes": {}}`).
		fails("unauthenticated", "CREDENTIAL_REFUSED", "region join")
}

func TestANodeWithoutALeaderDoesNotSayThatNobodyHoldsAnAddress(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 2)
	a := serve(t, c.Followers()[0])
	const ask, lookup = "RegionService/AskRegions", `{"lookup": {"address": "10.16.0.2"}}`
	a.await("answers.0.notHeld.state", "ADDRESS_STATE_OUTSIDE_PLAN", ask, lookup)
	c.Kill(c.Leader())
	a.await("header.stale", "true", ask, lookup).unanswered(".")
}
