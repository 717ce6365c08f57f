package fsm

import (
	"bytes"
	"net/netip"
	"testing"
	"time"

	"github.com/allot-ipam/allot/fsm/command"
	"github.com/allot-ipam/allot/fsm/record"
)

func TestAReopenedStateChoosesNothingUntilItIsResumed(t *testing.T) {
	h := newHarness(t)
	h.ok(&command.CreateBlock{Block: record.Block{Meta: record.Meta{Name: "site"}, Prefixes: []netip.Prefix{prefix("10.0.0.0/16")}}})
	h.subnet("web", "10.0.0.0/24")
	h.subnet("web6", "2001:db8::/64")
	h.ok(&command.Allocate{Owner: "a", Subnet: web, TTL: time.Minute})
	h.advance(59 * time.Second)
	if _, err := h.Freeze().Reopen(time.Unix(5, 0)); err == nil {
		t.Fatal("a clock from before the data was accepted")
	}
	must(0, h.Restore(bytes.NewReader(snapshotOf(must(h.Freeze().Reopen(time.Unix(2e9, 0)))))))
	h.advance(59 * time.Second)

	h.refused("ALLOCATION_PAUSED", &command.Allocate{Owner: "b", Subnet: web})
	h.refused("ALLOCATION_PAUSED", &command.CreateSubnet{Subnet: record.Subnet{Meta: record.Meta{Name: "db"}}, Block: "site", Bits: 24})
	h.gives("10.0.0.1", &command.Renew{Owner: "a"})
	live := &command.Allocate{Owner: "b", Addresses: []netip.Addr{addr("10.0.0.2"), addr("10.0.0.3"), addr("2001:db8::2")}}
	for range 2 {
		if got := h.gives("10.0.0.2 10.0.0.3 2001:db8::2", live).Revision; got != 2e15+2 {
			t.Fatalf("revision %d", got)
		}
	}
	h.refused("ADDRESS_TAKEN", &command.Allocate{Owner: "c", Addresses: []netip.Addr{addr("10.0.0.4"), addr("2001:db8::2")}})
	h.ok(new(command.Resume))
	h.gives("10.0.0.4", &command.Allocate{Owner: "c", Subnet: web})
}
