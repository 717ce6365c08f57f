package fsm

import "testing"

func TestReleaseChecksTheHolder(t *testing.T) {
	h := newHarness(t)
	h.subnet("web", "10.0.0.0/24")
	held := h.gives("10.0.0.1", &Allocate{Subnet: web, Owner: "a", Interface: "eth1"})
	h.gives("10.0.0.2", &Allocate{Subnet: web, Owner: "a"})
	h.gives("10.0.0.3", &Allocate{Subnet: web, Owner: "a", Interface: "eth0"})
	h.gives("10.0.0.4", &Allocate{Subnet: web, Owner: "a", Interface: "eth2"})
	last := h.gives("10.0.0.5", &Allocate{Subnet: web, Owner: "b"})

	h.refused("WRONG_HOLDER", &Release{Owner: "b", Address: addr("10.0.0.1")})
	h.refused("WRONG_HOLDER", &Release{Owner: "a", Interface: new("eth0"), Address: addr("10.0.0.1")})
	h.refused("REVISION_MISMATCH", &Release{Owner: "a", IfRevision: held.Revision})
	for _, idle := range []*Release{{Owner: "nobody"}, {Owner: "a", Address: addr("10.0.0.99")}} {
		if result := h.gives("", idle); result.Revision != last.Revision {
			t.Fatalf("releasing nothing took revision %d", result.Revision)
		}
	}

	h.gives("10.0.0.2", &Release{Owner: "a", Interface: new("")})
	h.gives("10.0.0.4", &Release{Force: true, Address: addr("10.0.0.4")})
	h.gives("10.0.0.1 10.0.0.3", &Release{Owner: "a"})
	h.gives("10.0.0.5", &Release{Owner: "b", IfRevision: last.Revision})
	h.usage(web, "254 0 0 0 254")
}
