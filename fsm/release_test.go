package fsm

import (
	"testing"

	"github.com/allot-ipam/allot/fsm/command"
)

func TestReleaseChecksTheHolder(t *testing.T) {
	h := newHarness(t)
	h.subnet("web", "10.0.0.0/24")
	held := h.gives("10.0.0.1", &command.Allocate{Subnet: web, Owner: "a", Interface: "eth1"})
	h.gives("10.0.0.2", &command.Allocate{Subnet: web, Owner: "a"})
	h.gives("10.0.0.3", &command.Allocate{Subnet: web, Owner: "a", Interface: "eth0"})
	h.gives("10.0.0.4", &command.Allocate{Subnet: web, Owner: "a", Interface: "eth2"})
	last := h.gives("10.0.0.5", &command.Allocate{Subnet: web, Owner: "b"})

	h.refused("WRONG_HOLDER", &command.Release{Owner: "b", Address: addr("10.0.0.1")})
	h.refused("WRONG_HOLDER", &command.Release{Owner: "a", Interface: new("eth0"), Address: addr("10.0.0.1")})
	h.refused("REVISION_MISMATCH", &command.Release{Owner: "a", IfRevision: held.Revision})
	for _, idle := range []*command.Release{{Owner: "nobody"}, {Owner: "a", Address: addr("10.0.0.99")}} {
		if result := h.gives("", idle); result.Revision != last.Revision {
			t.Fatalf("releasing nothing took revision %d", result.Revision)
		}
	}

	h.gives("10.0.0.2", &command.Release{Owner: "a", Interface: new("")})
	h.gives("10.0.0.4", &command.Release{Force: true, Address: addr("10.0.0.4")})
	h.gives("10.0.0.1 10.0.0.3", &command.Release{Owner: "a"})
	h.gives("10.0.0.5", &command.Release{Owner: "b", IfRevision: last.Revision})
	h.usage(web, "254 0 0 0 254")
}
