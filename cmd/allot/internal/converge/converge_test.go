package converge

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/allot-ipam/allot/rpc/allotv1"
)

func manySubnets(count int) string {
	var text strings.Builder
	text.WriteString("managedBy: team\nblocks:\n- name: all\n  cidrs: [10.0.0.0/8]\n  subnets:\n")
	for i := range count {
		fmt.Fprintf(&text, "  - {name: s%d, cidr: 10.%d.%d.0/24, labels: {site: a}, options: {mtu: 9000}}\n", i, i>>8, i&255)
	}
	return text.String()
}

func TestALargePlanIsTakenBackIfItsEndIsRefused(t *testing.T) {
	n := startNode(t)(t)
	proposal, err := n.compare(manySubnets(maxWrites)+"  - {name: last, cidr: 10.200.0.0/24, policy: missing}\n", Options{})
	must(t, err)
	if ids, err := proposal.Apply(t.Context(), n.Client, ""); len(ids) > 0 || !strings.Contains(fmt.Sprint(err), "subnet last") {
		t.Fatalf("the writes %v stand; error %v", ids, err)
	}
	if text := n.export(); text != "managedBy: export\n" || proposal.Unchecked == 0 {
		t.Errorf("%d writes were unchecked, and the cluster has %.200s", proposal.Unchecked, text)
	}
}

func TestOtherSpellingsAreNoDifference(t *testing.T) {
	const text = `managedBy: team
pools: [{name: macs, kind: mac, ranges: ["02:00:5E:00:00:00-02:00:5E:00:00:FF"]}]
policies: [{name: p, offsets: ["3..3", "2"], lastOctets: [9, 8]}]
subnets:
- name: v6
  cidr: 2001:DB8:0::/64
  description: "two\r\nlines\n"
  exclude: [2001:db8::20-2001:db8::2f, 2001:db8::10]
  options: {ntpServers: [2001:DB8::0:7B], searchDomains: [Example.COM.], dhcpLeaseTime: 1d}
  addresses: [{address: "2001:db8::0005", owner: a, mac: 0200.5E10.0001}, {address: "2001:db8::6", owner: a, mac: "02005e100001"}]
  reservations: [{address: "2001:db8::9", mac: 02005E100002}]
`
	n := startNode(t)(t)
	n.apply(text)
	if !n.agrees(text).IsEmpty() {
		t.Error("a second apply would write")
	}
	n.agrees(n.export())
}

func TestRenamesKeepHoldersAndReferences(t *testing.T) {
	n := startNode(t)(t)
	n.apply(`{managedBy: team, spaces: [{name: a, networks: [{name: n}], blocks: [{name: b, cidrs: 10.0.0.0/16,
  subnets: [{name: s, prefixLength: 24, network: n}]}]}]}`)
	_, err := n.Allocate(t.Context(), &allotv1.AllocateRequest{Space: "a", Subnet: "s", Owner: "vm"})
	must(t, err)
	const renamed = `{managedBy: team, spaces: [{name: a}, {name: z, renamedFrom: a, networks: [{name: m, renamedFrom: n}],
  blocks: [{name: c, cidrs: 10.0.0.0/16, subnets: [{name: t, renamedFrom: s, prefixLength: 24, network: m}]}]}]}`
	proposal, err := n.compare(renamed, Options{})
	must(t, err)
	if proposal.Count(Rename) != 4 || proposal.Count(Create) != 1 || len(proposal.Changes) != 5 {
		t.Fatalf("got %+v", proposal.Changes)
	}
	n.apply(renamed)
	n.agrees(renamed)
	found, err := n.Lookup(t.Context(), &allotv1.LookupRequest{Space: "z", Address: "10.0.0.2"})
	if a := found.GetAllocation(); err != nil || a.GetSubnet() != "t" || a.GetNetwork() != "m" {
		t.Errorf("got %v, %v", a, err)
	}
}

func TestWhatOthersHoldIsNeverTaken(t *testing.T) {
	const block = "{managedBy: team, blocks: [{name: b, cidrs: 10.0.0.0/16, subnets: [%s]}]}"
	const static = "{name: s, prefixLength: 24, addresses: [{address: 10.0.0.5, owner: %s}]}"
	newTenant := startNode(t)
	refuses := func(n tenant, options Options, text, want string) {
		t.Helper()
		if _, err := n.compare(text, options); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %q of %s", err, want, text)
		}
	}
	withAddress := func(owner string) string { return fmt.Sprintf(block, fmt.Sprintf(static, owner)) }
	n := newTenant(t)
	n.apply(withAddress("a"))
	refuses(n, Options{}, fmt.Sprintf(block, "{name: s, prefixLength: 24}, {name: new, cidr: 10.0.0.0/24}"), "has lost its place")

	_, err := n.Allocate(t.Context(), &allotv1.AllocateRequest{Owner: "lb", Address: "10.0.0.9", Floating: true})
	must(t, err)
	_, err = n.AttachFloating(t.Context(), &allotv1.AttachFloatingRequest{Address: "10.0.0.9", FixedAddress: "10.0.0.5"})
	must(t, err)
	refuses(n, Options{}, withAddress("b"), "ends the attachment")

	_, err = n.TransferAddresses(t.Context(), &allotv1.TransferAddressesRequest{Address: "10.0.0.5", Owner: "a", ToOwner: "other"})
	must(t, err)
	refuses(n, Options{}, withAddress("a"), `is held by owner "other"`)
	n.agrees(fmt.Sprintf(block, "{name: s, prefixLength: 24}"))

	n.apply(fmt.Sprintf(block, "{name: s, prefixLength: 23}, {name: t, prefixLength: 24}")) // in place, around its holders
	refuses(n, Options{}, fmt.Sprintf(block, "{name: s, prefixLength: 22}, {name: t, prefixLength: 24}"), "add --prune")

	n = newTenant(t)
	n.apply(fmt.Sprintf(block, ""))
	prune, err := n.compare("managedBy: team", Options{Prune: true})
	must(t, err)
	n.apply("{managedBy: other, blocks: [{name: kid, parent: b, prefixLength: 20}]}")
	if _, err := prune.Apply(t.Context(), n.Client, ""); !strings.Contains(fmt.Sprint(err), `still has block "kid"`) {
		t.Errorf("an older plan to prune the block: got %v", err)
	}
	refuses(n, Options{}, "{managedBy: team, blocks: [{name: b, cidrs: 10.7.0.0/16}]}", `still has block "kid"`)
}

// BenchmarkPlan reads a file, and compares it with a cluster that differs in one subnet.
func BenchmarkPlan(b *testing.B) {
	newTenant := startNode(b)
	sizes := []int{1000, 10_000}
	tenants, texts, spent := map[int]tenant{}, map[int]string{}, map[int]time.Duration{}
	for _, size := range sizes {
		tenants[size], texts[size] = newTenant(b), strings.Replace(manySubnets(size), "9000", "1500", 1)
		tenants[size].apply(manySubnets(size))
	}
	for b.Loop() {
		for _, size := range sizes {
			began := time.Now()
			if proposal, err := tenants[size].compare(texts[size], Options{Prune: true}); err != nil || len(proposal.Changes) != 1 {
				b.Fatalf("got %v, %v", proposal, err)
			}
			spent[size] += time.Since(began)
		}
	}
	b.ReportMetric(spent[10_000].Seconds()/spent[1000].Seconds(), "ratio")
	b.ReportMetric(spent[10_000].Seconds()/float64(b.N), "s/10000")
}
