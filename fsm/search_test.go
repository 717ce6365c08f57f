package fsm

import (
	"fmt"
	"iter"
	"math/rand/v2"
	"net/netip"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/allot-ipam/allot/fsm/command"
	"github.com/allot-ipam/allot/fsm/query"
	"github.com/allot-ipam/allot/fsm/record"
)

func (h *harness) search(text string, limit int) query.Found {
	return h.view().Search(query.Search{Query: text, Limit: limit, Index: h.SearchIndex()})
}

// awaitIndex has the index built for the harness's scope.
func (h *harness) awaitIndex() {
	for h.search("nothing", 1); h.SearchIndex().Building(); {
		runtime.Gosched()
	}
}

func hitNames(found query.Found) (names []string) {
	for _, hit := range found.Hits {
		if e, ended := hit.Record.(*record.HistoryEntry); ended {
			names = append(names, "past:"+e.Allocation.Owner)
		} else {
			names = append(names, query.NameOf(hit.Record))
		}
	}
	return names
}

func (h *harness) finds(text, want string) {
	h.t.Helper()
	if got := strings.Join(hitNames(h.search(text, 100)), " "); got != want {
		h.t.Fatalf("a search for %q found %q, want %q", text, got, want)
	}
}

func TestSearchReadsAQueryInEveryWay(t *testing.T) {
	h := newHarness(t)
	ams, fra := record.Labels{{Key: "region", Value: "ams"}}, record.Labels{{Key: "region", Value: "fra"}}
	h.ok(&command.CreateBlock{Block: record.Block{
		Meta: record.Meta{Name: "site", Labels: ams}, Prefixes: []netip.Prefix{prefix("10.20.0.0/16")},
	}})
	h.subnet("web", "10.20.0.0/24")
	h.subnet("far", "10.200.0.0/24")
	hold := func(owner, address string, d record.Details) {
		h.ok(&command.Allocate{Owner: owner, Address: addr(address), Details: d})
	}
	hold("a", "10.20.0.5", record.Details{Notes: record.Notes{Description: "Lent to Alice in Zürich"}})
	hold("alice-mbp", "10.20.0.6", record.Details{MAC: record.MAC{2, 0, 0x5e, 0x10, 0, 0xab}, Labels: fra})
	hold("b", "10.20.0.7", record.Details{Hostname: "Alice.Example.com."})
	hold("alice", "10.200.0.8", record.Details{Labels: ams})
	h.ok(&command.Create[record.Space]{Spec: record.Space{Meta: record.Meta{Name: "lab"}}})
	h.scope.Space = "lab"
	h.subnet("six", "2001:db8:1f::/64")
	hold("c", "2001:db8:1f::9", record.Details{Hostname: "printer.example.com"})

	for text, want := range map[string]string{
		"ALICE":              "10.200.0.8 10.20.0.7 10.20.0.6 10.20.0.5",
		"alice.example.com":  "10.20.0.7",
		" .EXAMPLE.com. ":    "10.20.0.7 2001:db8:1f::9",
		"ZÜRICH":             "10.20.0.5",
		"10.20.0.6":          "10.20.0.6 web site",
		"10.20.0.":           "web site 10.20.0.5 10.20.0.6 10.20.0.7",
		"10.20":              "site web far 10.20.0.5 10.20.0.6 10.20.0.7 10.200.0.8",
		"10.200.0.0/24":      "far 10.200.0.8",
		"10.20.0.7/31":       "web site 10.20.0.6 10.20.0.7",
		"2001:DB8:1F:0::09":  "2001:db8:1f::9 six",
		"2001:db8:1":         "six 2001:db8:1f::9",
		"2001:db8:1f::":      "six 2001:db8:1f::9",
		"2001:db8:2":         "",
		"0200.5E10.00AB":     "10.20.0.6",
		"2:0:5e:10:0:ab":     "10.20.0.6",
		"00:00:00:00:00:00":  "",
		"Region=AMS":         "site 10.200.0.8 web 10.20.0.5 10.20.0.7",
		"region=am":          "",
		"lab":                "lab",
		"1.2.3.4.5":          "",
		"::":                 "",
		"1:2:3:4:5:6:7:8:9:": "",
	} {
		h.finds(text, want)
	}
	if found := h.search("alice", 2); !found.More || fmt.Sprint(hitNames(found)) != "[10.200.0.8 10.20.0.7]" {
		t.Errorf("with a limit of two it found %v, more: %v", hitNames(found), found.More)
	}
	h.scope.Space = record.Default
	h.scope.Limits = record.NewLimits(nil, []string{"web"}, nil, nil, []string{"alice"})
	h.finds("alice", "10.20.0.6")
	h.finds("six", "")
	h.scope = query.Scope{Tenant: "other", Space: record.Default}
	h.finds("alice", "")
	h.finds("10.", "")
}

func TestSearchFindsFormerHoldersNewestFirst(t *testing.T) {
	h := newHarness(t)
	h.subnet("web", "10.0.0.0/24")
	var log []record.Change
	for _, owner := range []string{"vm-1", "db", "vm-22"} {
		h.ok(&command.Allocate{Owner: owner, Address: addr("10.0.0.5")})
		h.ok(&command.Release{Owner: owner})
		log = append(log, h.LastChanges()...)
	}
	h.ok(&command.Allocate{Owner: "vm-3", Address: addr("10.0.0.6")})
	past := func(keys []query.KeyRange) iter.Seq[*record.Change] {
		return func(yield func(*record.Change) bool) {
			for _, c := range slices.Backward(log) {
				if slices.Contains(query.AppendKeys(nil, &c), keys[0].First) && !yield(&c) {
					return
				}
			}
		}
	}
	for text, want := range map[string]string{"vm": "[10.0.0.6 past:vm-22 past:vm-1]", "10.0.0.5": "[past:vm-22 past:db past:vm-1 web]"} {
		if got := fmt.Sprint(hitNames(h.view().Search(query.Search{Query: text, Limit: 10, Past: past}))); got != want {
			t.Errorf("a search for %q found %s, want %s", text, got, want)
		}
	}
}

// crowd is a state with enough named allocations for an index.
type crowd struct {
	*harness
	random *rand.Rand
}

const crowdSize = 4200

func newCrowd(t *testing.T, space string) crowd {
	c := crowd{newHarness(t), rand.New(rand.NewPCG(1, 2))}
	c.scope.Space, c.scope.Admin = space, true
	meta := record.Meta{Name: "web", Access: record.Access{Shared: space == record.Public}}
	c.ok(&command.CreateSubnet{Subnet: record.Subnet{Meta: meta, Prefix: prefix("10.0.0.0/16")}})
	c.scope.Admin = false
	var commands [][]byte
	for range crowdSize {
		commands = append(commands, c.command("", c.newcomer()))
	}
	for some := range slices.Chunk(commands, 100) {
		must(c.Apply(c.entry(some...)))
	}
	return c
}

func (c crowd) details() record.Details {
	role := []string{"Web", "db", "küche"}[c.random.IntN(3)]
	return record.Details{Hostname: fmt.Sprintf("%s-%d.Example.com.", role, c.random.IntN(1e5))}
}

func (c crowd) newcomer() *command.Allocate {
	return &command.Allocate{Subnet: web, Owner: fmt.Sprintf("%x", c.random.Uint64()), Details: c.details()}
}

func (c crowd) all(v *query.View) []*record.Allocation {
	return slices.Collect(v.AllocationsOfSpace(v.SpaceID))
}

// check compares a search for part of a text with a naive scan.
func (c crowd) check(v *query.View, text string) {
	c.t.Helper()
	const limit = 20
	plain := func(text string) string { return strings.ToLower(strings.TrimSuffix(text, ".")) }
	runes := []rune(plain(text))
	from := c.random.IntN(len(runes)) * c.random.IntN(2)
	part := strings.Trim(string(runes[from:min(len(runes), from+1+c.random.IntN(24))]), ".")
	if part == "" {
		return
	}
	var want []string
	for _, a := range c.all(v) {
		if strings.Contains(a.Owner, part) || strings.Contains(plain(a.Hostname), part) {
			want = append(want, a.Address.String())
		}
	}
	for _, name := range []string{"web", record.Default, record.Public} {
		if strings.Contains(name, part) {
			want = append(want, name)
		}
	}
	found := v.Search(query.Search{Query: part, Limit: limit, Index: c.SearchIndex()})
	got := slices.Compact(slices.Sorted(slices.Values(hitNames(found))))
	if len(got) != min(limit, len(want)) || found.More != (len(want) > limit) || found.Incomplete ||
		slices.ContainsFunc(got, func(name string) bool { return !slices.Contains(want, name) }) {
		c.t.Fatalf("a search for %q found %v (more: %v), and a scan %v", part, got, found.More, want)
	}
	if found.More {
		unindexed := v.Search(query.Search{Query: part, Limit: limit})
		if !slices.EqualFunc(found.Hits, unindexed.Hits, func(a, b query.Hit) bool { return a.Fit == b.Fit }) {
			c.t.Fatalf("a search for %q found %v, and without the index %v", part, found.Hits, unindexed.Hits)
		}
	}
}

func TestSearchFindsWhatAScanFinds(t *testing.T) {
	c := newCrowd(t, record.Default)
	early := c.view()
	gone := c.all(early)[0]
	c.ok(&command.Release{Owner: gone.Owner})
	c.awaitIndex()
	if found := early.Search(query.Search{Query: gone.Owner, Limit: 1, Index: c.SearchIndex()}); len(found.Hits) != 1 {
		t.Fatal("a state that is older than the index lacks what has left since")
	}
	for round := range 60 {
		before := c.view()
		all := c.all(before)
		a, fresh := all[c.random.IntN(len(all))], c.newcomer()
		switch c.random.IntN(3) {
		case 0:
			c.ok(&command.Release{Owner: a.Owner})
			fresh.Address = a.Address
			c.ok(fresh)
		case 1:
			c.ok(&command.UpdateAllocation{Owner: a.Owner, Address: a.Address, Details: fresh.Details, Fields: []string{"hostname"}})
		default:
			c.ok(fresh)
		}
		switch round {
		case 20: // So many writes drop the index.
			c.ok(&command.Allocate{Subnet: web, Owner: "many", Count: 1000})
			c.ok(&command.Release{Owner: "many"})
			c.ok(&command.Allocate{Subnet: web, Owner: "many", Count: 1000})
			if c.search("nothing", 1).Work < crowdSize {
				t.Fatal("the index is kept however much has changed")
			}
			c.ok(&command.Release{Owner: "many"})
		case 25:
			c.awaitIndex()
		case 40: // A snapshot brings what no change has told of.
			other := &harness{Machine: c.Machine, t: t, scope: c.scope, ids: 1e6}
			other.restart()
			fresh = c.newcomer()
			other.ok(fresh)
			c.Adopt(other.Copy(nil))
			c.awaitIndex()
			if len(c.search(fresh.Owner, 1).Hits) != 1 {
				t.Fatal("what a snapshot has brought is not found")
			}
		}
		c.check(c.view(), []string{fresh.Hostname, fresh.Owner}[c.random.IntN(2)])
		c.check([]*query.View{before, c.view()}[c.random.IntN(2)], a.Hostname)
	}
}

func TestASearchCostsLittleAndHoldsUpNoWrite(t *testing.T) {
	c := newCrowd(t, record.Public)
	asked := 0
	found := c.view().Search(query.Search{Query: "nothing", Limit: 1, Canceled: func() bool {
		c.ok(c.newcomer()) // This would wait for good if the search held a lock.
		asked++
		return asked == 2
	}})
	if asked != 2 || !found.Incomplete || !c.view().Search(query.Search{Query: "nothing", Limit: 1, MaxWork: 100}).Incomplete {
		t.Errorf("a search did not stop, or did not say so")
	}
	one := c.all(c.view())[crowdSize/2]
	for _, c.scope.Admin = range []bool{true, false} {
		c.awaitIndex()
		c.ok(&command.Allocate{Subnet: web, Owner: fmt.Sprint("late-", c.scope.Admin), Details: record.Details{
			Labels: record.Labels{{Key: "admin", Value: fmt.Sprint(c.scope.Admin)}},
		}})
		for text, hits := range map[string]int{
			"nothing": 0, "zq": 0, one.Owner[3:12]: 1, one.Address.String(): 2, "example": 10, fmt.Sprint("admin=", c.scope.Admin): 1,
		} {
			if found := c.search(text, 10); len(found.Hits) != hits || found.Work > crowdSize/10 {
				t.Errorf("a search for %q found %v with %d work", text, hitNames(found), found.Work)
			}
		}
	}
	c.scope.Tenant = "other"
	for _, text := range []string{"example", "10.0.", one.Address.String()} {
		if found := c.search(text, 10); len(found.Hits) > 1 || found.Work > 10 || slices.Contains(hitNames(found), one.Address.String()) {
			t.Errorf("another tenant's search for %q found %v with %d work", text, hitNames(found), found.Work)
		}
	}
}

func TestSearchFindsPoolsAndWhatHasAVLAN(t *testing.T) {
	h := newHarness(t)
	h.ok(newPool("amsterdam", record.VLANs, 100, 199))
	h.ok(taggedNetwork("lan", record.Tags{VLANPool: "amsterdam"}))
	h.ok(taggedSubnet("web", "10.0.0.0/24", "lan", record.Tags{}))
	h.ok(taggedSubnet("lab", "10.0.1.0/24", "", record.Tags{VLAN: 7, VNI: 100}))
	for text, want := range map[string]string{
		"100": "lan lab web", "VLAN 100": "lan web", "vni=100": "lab", "vlan7": "lab", "vlan 0": "", "101": "", "Amst": "amsterdam",
	} {
		h.finds(text, want)
	}
	h.limited("subnet=lab").finds("100", "lab")
}

func TestSearchKeepsTheHoldersOfAnEarlierSubnetFromAScope(t *testing.T) {
	h := newHarness(t)
	h.subnet("old", "10.0.0.0/24")
	h.ok(&command.Allocate{Owner: "secret", Address: addr("10.0.0.5")})
	h.ok(&command.Release{Owner: "secret"})
	ended := h.LastChanges()[0]
	h.ok(&command.DeleteSubnet{Subnet: record.Ref{Name: "old"}})
	h.subnet("new", "10.0.0.0/24")
	s := h.limited("subnet=new")
	// A state of format 1, or one that was restored, has former holders in a table.
	h.state.History.Put(&record.HistoryEntry{
		Allocation: ended.Before.(*record.Allocation), Subnet: ended.Subnet, Cause: record.CauseReleased, Revision: ended.Revision,
	})
	q := query.Search{Query: "secret", Limit: 10, Past: func([]query.KeyRange) iter.Seq[*record.Change] {
		return slices.Values([]*record.Change(nil))
	}}
	if all, scoped := hitNames(h.view().Search(q)), hitNames(s.view().Search(q)); len(all) != 1 || len(scoped) != 0 {
		t.Errorf("the tenant finds %v, and the scoped token %v", all, scoped)
	}
}
