package fsm

import (
	"fmt"
	"slices"
	"testing"

	"github.com/allot-ipam/allot/fsm/command"
	"github.com/allot-ipam/allot/fsm/query"
	"github.com/allot-ipam/allot/fsm/record"
)

func TestFullestRanksTheSubnetsOfAllTenants(t *testing.T) {
	h := newHarness(t)
	fill := func(name, cidr string, count int) {
		h.subnet(name, cidr)
		for i := range count {
			h.ok(&command.Allocate{Owner: fmt.Sprint(name, i), Subnet: record.Ref{Name: name}})
		}
	}
	fill("web", "10.0.0.0/29", 3)
	fill("link", "10.0.1.0/31", 2)
	fill("huge", "2001:db8::/32", 1)
	h.ok(&command.CreateSubnet{Subnet: record.Subnet{Meta: record.Meta{Name: "old"}, Prefix: prefix("10.0.2.0/24"), Draining: true}})
	h.ok(&command.Create[record.Tenant]{Spec: record.Tenant{Meta: record.Meta{Name: "red"}}})
	h.scope.Tenant = "red"
	h.ok(&command.Create[record.Space]{Spec: record.Space{Meta: record.Meta{Name: "lab"}}})
	h.scope.Space = "lab"
	fill("web", "10.0.0.0/29", 6)
	h.scope = query.Scope{Tenant: record.Default, Space: record.Public, Admin: true}
	fill("edge", "192.0.2.0/24", 0)

	want := []string{"red/lab/web 1.00", "default/default/web 0.50", "default/default/huge 0.00", "/public/edge 0.00"}
	for _, limit := range []int{0, 2, 100} {
		var got []string
		for _, load := range h.Freeze().Fullest(limit) {
			got = append(got, fmt.Sprintf("%s/%s/%s %.2f", load.TenantName, load.SpaceName, load.Name, load.Fullness))
		}
		if !slices.Equal(got, want[:min(limit, len(want))]) {
			t.Errorf("the fullest %d are %q, want the first of %q", limit, got, want)
		}
	}
}
