package server_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"

	"google.golang.org/protobuf/reflect/protoreflect"
)

type write struct{ method, body string }

// everyStep has each write that a transaction can carry. Each changes something after those before it, and little is left at the end.
var everyStep = []write{
	{"CreateTenant", `{"tenant": {"name": "red"}}`},
	{"UpdateTenant", `{"tenant": {"name": "red", "maxAddresses": 5}}`},
	{"CreateSpace", `{"name": "lab"}`},
	{"UpdateSpace", `{"space": {"name": "lab", "description": "why"}}`},
	{"PutHost", `{"host": {"name": "h"}}`},
	{"CreateDriver", `{"driver": {"name": "far", "urls": ["https://127.0.0.1:1"]}}`},
	{"UpdateDriver", `{"driver": {"name": "far", "timeout": "3s"}}`},
	{"CreatePolicy", `{"policy": {"name": "p", "offsets": ["1..3"]}}`},
	{"UpdatePolicy", `{"policy": {"name": "p", "offsets": ["1..4"]}}`},
	{"CreatePool", `{"pool": {"name": "v", "kind": "vlan", "ranges": ["100-199"]}}`},
	{"UpdatePool", `{"pool": {"name": "v", "ranges": ["100-299"]}}`},
	{"CreateNetwork", `{"network": {"name": "lan"}}`},
	{"UpdateNetwork", `{"network": {"name": "lan", "description": "why"}}`},
	{"CreateBlock", `{"block": {"name": "b", "cidrs": ["10.9.0.0/16"]}}`},
	{"UpdateBlock", `{"block": {"name": "b"}, "addCidrs": ["10.10.0.0/16"]}`},
	{"MoveBlock", `{"name": "b", "toSpace": "lab"}`},
	{"CreateSubnet", `{"subnet": {"name": "old", "cidr": "10.0.0.0/24", "network": "lan"}}`},
	{"CreateSubnet", `{"subnet": {"name": "next", "cidr": "10.1.0.0/24"}}`},
	{"Allocate", `{"owner": "vm", "subnet": "old", "ttl": "3600s"}`},
	{"Renew", `{"owner": "vm", "ttl": "7200s"}`},
	{"UpdateAllocation", `{"allocation": {"owner": "vm", "hostname": "vm"}}`},
	{"Allocate", `{"owner": "vip", "subnet": "next", "floating": true}`},
	{"AttachFloating", `{"address": "10.1.0.2", "fixedAddress": "10.0.0.2"}`},
	{"CreateClaim", `{"owner": "c", "network": "lan"}`},
	{"BindClaim", `{"owner": "c", "host": "h"}`},
	{"DeleteClaim", `{"owner": "c"}`},
	{"CreateReservation", `{"reservation": {"owner": "r", "address": "10.0.0.50"}}`},
	{"CreateReservation", `{"reservation": {"owner": "s", "address": "10.0.0.51"}}`},
	{"DeleteReservation", `{"address": "10.0.0.51"}`},
	{"Rename", `{"kind": "subnet", "name": "next", "newName": "new"}`},
	{"MoveSubnet", `{"name": "new", "toNetwork": "lan"}`},
	{"SplitSubnet", `{"name": "old", "prefixLength": 25, "names": ["low", "high"]}`},
	{"MergeSubnets", `{"names": ["low", "high"], "subnet": {"name": "old"}}`},
	{"CreateSubnet", `{"subnet": {"name": "six", "cidr": "fd00::/64", "network": "lan"}}`},
	{"AddFamily", `{"network": "lan"}`},
	{"Renumber", `{"from": "old", "to": "new"}`},
	{"TransferAddresses", `{"owner": "vm", "toOwner": "heir"}`},
	{"Renumber", `{"from": "old", "to": "new", "finish": true}`},
	{"UpdateSubnet", `{"subnet": {"name": "new", "cooldown": "3600s"}}`},
	{"DetachFloating", `{"address": "10.1.0.2"}`},
	{"Release", `{"owner": "heir"}`},
	{"DeleteSubnet", `{"name": "six"}`},
	{"DeleteBlock", `{"space": "lab", "name": "b"}`},
	{"CreateNetwork", `{"network": {"name": "spare", "vlanPool": "v"}}`},
	{"DeleteNetwork", `{"name": "spare"}`},
	{"DeletePool", `{"name": "v"}`},
	{"DeletePolicy", `{"name": "p"}`},
	{"DeleteDriver", `{"name": "far"}`},
	{"DeleteHost", `{"name": "h"}`},
	{"DeleteSpace", `{"name": "lab"}`},
	{"DeleteTenant", `{"name": "red"}`},
}

// otherWrites follow everyStep.
var otherWrites = []write{
	{"EndCooling", `{"name": "default"}`},
	{"Transact", `{"operations": [{"allocate": {"owner": "a", "subnet": "old", "labels": {"k": "v"}}}, {"release": {"owner": "vip"}}]}`},
	{"Reconcile", `{"labels": {"k": "v"}, "live": {}, "grace": "0s"}`},
	{"Import", `{"records": [{"subnet": {"name": "in", "cidr": "10.5.0.0/24"}}, {"allocation": {"address": "10.5.0.9", "owner": "b"}}]}`},
	{"Undo", `{"ofRequestId": "Import"}`},
	{"ClusterService/UpdateSettings", `{"settings": {"historyMaxCount": 500}}`},
	{"AuthService/CreateToken", `{"name": "ci", "role": "ROLE_READER"}`},
	{"AuthService/RevokeToken", `{"name": "ci"}`},
	{"CreateBlock", `{"block": {"name": "eu", "cidrs": ["10.64.0.0/12"]}}`},
	{"RegionService/CreateRegion", `{"region": {"name": "eu", "blocks": ["eu"]}}`},
	{"RegionService/UpdateRegion", `{"region": {"name": "eu", "description": "why"}}`},
	{"RegionService/DeleteRegion", `{"name": "eu"}`},
}

// with returns the body with more fields.
func (w write) with(fields string) string { return "{" + fields + ", " + w.body[1:] }

// without returns a part of a reply as JSON, less the times and some other fields at any depth.
func (r reply) without(path string, fields ...string) string {
	var strip func(any)
	strip = func(value any) {
		switch value := value.(type) {
		case []any:
			for _, item := range value {
				strip(item)
			}
		case map[string]any:
			maps.DeleteFunc(value, func(key string, item any) bool {
				strip(item)
				return strings.HasSuffix(strings.ToLower(key), "time") || slices.Contains(fields, key)
			})
		}
	}
	var copied any
	if err := json.Unmarshal([]byte(jsonOf(follow(r.body, strings.Fields(strings.ReplaceAll(path, ".", " "))))), &copied); err != nil {
		r.tb.Fatal(err)
	}
	strip(copied)
	return jsonOf(copied)
}

func TestEveryDryRunChangesNothingAndForeseesWhatIsLogged(t *testing.T) {
	t.Parallel()
	node := startCluster(t, 1).Leader()
	a, tried := serve(t, node, withAuth).bearing(setupToken), map[string]bool{}
	for i, w := range slices.Concat(everyStep, otherWrites) {
		id := w.method // The dry run must not use it up.
		if i < len(everyStep) {
			id = fmt.Sprint(i)
		}
		tried[w.method[strings.Index(w.method, "/")+1:]] = true
		before := node.Machine.Freeze()
		dry := a.ok(w.method, "%s", w.with(fmt.Sprintf(`"dryRun": true, "requestId": %q, "comment": "why"`, id)))
		if node.Machine.Freeze().Hash() != before.Hash() || dry.revision() != fmt.Sprint(before.Revision()) {
			t.Fatalf("the dry run of %v has changed the state, or says so: %v", w, dry.body)
		}
		a.ok(w.method, "%s", w.with(fmt.Sprintf(`"requestId": %q, "comment": "why"`, id))).has("header.dryRun", "<nil>")
		foreseen := follow(dry.body, []string{"header", "dryRun", "changes"})
		if w.method == "Undo" {
			foreseen = follow(dry.body, []string{"changes"})
		}
		if w.method == "Import" { // It answers for each record instead.
			continue
		}
		changes, _ := foreseen.([]any)
		for _, kind := range []string{"", "cooldown"} { // The log shows cooldowns only by themselves.
			some := slices.DeleteFunc(slices.Clone(changes), func(c any) bool {
				return (follow(c, []string{"kind"}) == "cooldown") != (kind == "cooldown")
			})
			want := a.ok("ListChanges",
				`{"revision": %d, "kind": %q, "subject": "token:default/setup", "oldestFirst": true, "renewals": true}`,
				before.Revision()+1, kind).without("changes", "revision", "requestId")
			if got := (reply{t, some}).without("", "@type", "revision", "requestId"); got != want || len(changes) == 0 {
				t.Errorf("%v foresaw\n%s\nand logged\n%s", w, got, want)
			}
		}
	}
	// Batch's operations are independent. The others change the members, which are no records, or need a restored cluster or a parent.
	others := []string{"Batch", "RemoveMember", "AdmitMember", "DemoteMember", "PromoteMember", "Resume", "ResumeTokens", "JoinRegion"}
	for path, method := range everyRPC {
		name := string(method.Name())
		if method.Input().Fields().ByName("comment") != nil && !tried[name] && !slices.Contains(others, name) {
			t.Errorf("%s is not tried", path)
		}
	}
}

func TestTwoEditorsKeepEachOthersLabelsOnEveryKind(t *testing.T) {
	t.Parallel()
	a := startNode(t)
	for _, w := range everyStep[:slices.IndexFunc(everyStep, func(w write) bool { return w.method == "Renew" })] {
		a.ok(w.method, "%s", w.body)
	}
	subjects := map[protoreflect.Name]string{
		"tenant": `"name": "red"`, "space": `"name": "lab"`, "host": `"name": "h"`, "driver": `"name": "far"`, "policy": `"name": "p"`,
		"network": `"name": "lan"`, "block": `"name": "kept"`, "subnet": `"name": "old"`, "allocation": `"owner": "vm"`,
		"pool": `"name": "v"`, "region": `"name": "eu"`,
	}
	a.ok("CreateBlock", `{"block": {"name": "kept", "cidrs": ["10.20.0.0/16"]}}`)
	a.ok("RegionService/CreateRegion", `{"region": {"name": "eu", "blocks": ["kept"]}}`)
	for path, method := range everyRPC {
		name, fields := string(method.Name()), method.Input().Fields()
		if !strings.HasPrefix(name, "Update") && name != "PutHost" || fields.ByNumber(1).Message().Fields().ByName("labels") == nil {
			continue
		}
		kind := fields.ByNumber(1).Name()
		edit := func(own, rest string) reply {
			return a.call(strings.TrimPrefix(path, "/allot.v1."), `{%q: {%s%s}, %s}`, kind, subjects[kind], own, rest)
		}
		before := edit(`, "labels": {"gone": "1", "kept": "1"}, "description": "why"`, `"comment": ""`).has("message", "<nil>")
		var editors sync.WaitGroup
		for _, rest := range []string{`"addLabels": {"a": "1"}`, `"addLabels": {"b": "1"}, "removeLabels": ["gone", "never"]`} {
			editors.Go(func() { edit("", rest) })
		}
		editors.Wait()
		after, at := edit("", `"addLabels": {"a": "2"}`), strings.Replace(string(kind), "allocation", "allocations.0", 1)
		after.has(at+".labels", "map[a:2 b:1 kept:1]")
		if was, is := before.without(at, "labels", "revision"), after.without(at, "labels", "revision"); was != is {
			t.Errorf("%s changed more than labels: %s, then %s", path, was, is)
		}
		edit("", `"addLabels": {"a": "2"}, "removeLabels": ["gone"]`).has("header.revision", after.revision())
		edit("", `"addLabels": {"a": "3"}, "removeLabels": ["a"]`).fails("invalid_argument", "INVALID_FIELD", "removeLabels")
		many := map[string]string{}
		for i := range 63 {
			many[fmt.Sprint("k", i)] = "v"
		}
		edit("", `"addLabels": `+jsonOf(many)).fails("invalid_argument", "TOO_MANY", "66 labels")
	}
}
