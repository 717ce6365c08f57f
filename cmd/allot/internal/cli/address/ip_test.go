package address

import (
	"slices"
	"testing"

	"github.com/allot-ipam/allot/rpc/allotv1"
)

func TestAllocShowsTheMACThatAPoolChose(t *testing.T) {
	const mac = "02:00:5e:00:00:07"
	reply := &allotv1.AllocateResponse{Allocations: []*allotv1.Allocation{{Address: "10.0.0.2", Mac: mac}}}
	for _, pool := range []string{"", "vms"} {
		if rows := allocateTable(reply, &allotv1.AllocateRequest{MacPool: pool}).Rows; slices.Contains(rows[1], mac) != (pool != "") {
			t.Errorf("with pool %q: got %q", pool, rows)
		}
	}
}
