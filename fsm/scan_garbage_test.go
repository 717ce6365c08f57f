package fsm

import (
	"fmt"
	"net/netip"
	"testing"

	"github.com/allot-ipam/allot/fsm/command"
	"github.com/allot-ipam/allot/fsm/record"
)

func TestAScanOfASubnetCopiesNoAllocationThatItPassesOver(t *testing.T) {
	const owners, each = 4, 1000
	ref := record.Ref{Name: "wide"}
	update := func(field string, spec record.Subnet) command.Operation {
		return &command.UpdateSubnet{Subnet: ref, Spec: spec, Fields: []string{field}}
	}
	for name, scan := range map[string]job{
		"join a network": cycle(update("network", record.Subnet{Network: "net"}), update("network", record.Subnet{})),
		"resize": cycle(&command.UpdateSubnet{Subnet: ref, Fields: []string{"prefix_length"}, Bits: 15},
			&command.UpdateSubnet{Subnet: ref, Fields: []string{"prefix_length"}, Bits: 16}),
		"map": func(h *harness) {
			if _, err := granted(h.state.In(h.scope)).MapSubnet(ref, netip.Prefix{}); err != nil {
				h.t.Fatalf("%v", err)
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHarness(t)
			h.ok(&command.Create[record.Network]{Spec: record.Network{Meta: record.Meta{Name: "net"}}})
			h.ok(&command.CreateSubnet{Subnet: record.Subnet{Meta: record.Meta{Name: ref.Name}, Prefix: prefix("10.0.0.0/16")}})
			empty := testing.AllocsPerRun(1, func() { scan(h) })
			for i := range owners {
				h.ok(&command.Allocate{Owner: fmt.Sprint("vm", i), Subnet: ref, Count: each})
			}
			if more := testing.AllocsPerRun(1, func() { scan(h) }) - empty; more > owners*each/4 {
				t.Errorf("%d addresses cost %.0f more objects", owners*each, more)
			}
		})
	}
}
