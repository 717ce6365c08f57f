package fsm

import (
	"net/netip"
	"testing"
	"time"

	"github.com/allot-ipam/allot/fsm/command"
	"github.com/allot-ipam/allot/fsm/record"
)

func TestAddingToAnInterfaceLeavesTheRestAlone(t *testing.T) {
	h := newHarness(t)
	h.subnet("web", "10.0.0.0/24")
	h.subnet("web6", "fd00::/64")
	add := func(ttl time.Duration, addresses ...string) *command.Allocate {
		op := &command.Allocate{Owner: "vm", Add: true, TTL: ttl}
		for _, address := range addresses {
			op.Addresses = append(op.Addresses, netip.MustParseAddr(address))
		}
		return op
	}
	first := h.gives("10.0.0.5", add(time.Hour, "10.0.0.5")).Holdings.Allocations[0]
	if !h.gives("fd00::5", add(time.Minute, "fd00::5")).Created || h.gives("fd00::5", add(time.Minute, "fd00::5")).Created {
		t.Fatal("only the first of two like requests creates")
	}
	h.gives("10.0.0.4 fd00::5", add(2*time.Minute, "10.0.0.4", "fd00::5"))

	h.ok(&command.Allocate{Owner: "other", Address: addr("fd00::9")})
	h.refused("ADDRESS_TAKEN", add(time.Hour, "10.0.0.4", "10.0.0.6", "fd00::9"))
	h.refused("IS_LEASE", add(0, "10.0.0.5", "10.0.0.6"))
	floating := add(time.Hour, "10.0.0.6")
	floating.Floating = true
	h.refused("HOLDS_OTHER", floating)
	tooMany := add(time.Hour)
	for next := addr("fd00::100"); len(tooMany.Addresses) < 2*record.MaxCount; next = next.Next() {
		tooMany.Addresses = append(tooMany.Addresses, next)
	}
	h.refused("TOO_MANY", tooMany)

	h.advance(time.Minute)
	h.gives("10.0.0.4 10.0.0.5 fd00::5", &command.Renew{Owner: "vm", TTL: time.Second})
	h.advance(time.Minute)
	if left := h.gives("10.0.0.5", &command.Release{Owner: "vm"}).Holdings.Allocations[0]; left.Revision != first.Revision {
		t.Fatalf("%s was changed at revision %d", left, left.Revision)
	}
}
