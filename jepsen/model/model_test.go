package model

import (
	"net/netip"
	"strings"
	"testing"

	"github.com/allot-ipam/allot/jepsen/history"
	"github.com/allot-ipam/allot/rpc/allotv1"
)

func TestAnswers(t *testing.T) {
	type call = history.AddressCall
	type step struct {
		call call
		want string // a reason, or the addresses after "+" if something changed
	}
	at := netip.MustParseAddr
	v4 := netip.MustParsePrefix("10.0.0.0/29")
	for name, c := range map[string]struct {
		subnet history.Subnet
		steps  []step
	}{
		"next wraps, and takes all or none": {history.Subnet{Prefix: v4}, []step{
			{call{Owner: "a"}, "+ 10.0.0.2"},
			{call{Owner: "b", Count: 3}, "+ 10.0.0.3 10.0.0.4 10.0.0.5"},
			{call{Verb: history.Release, Owner: "a"}, "+ 10.0.0.2"},
			{call{Owner: "c", Count: 3}, allotv1.ReasonSubnetFull},
			{call{Owner: "c", Count: 2}, "+ 10.0.0.2 10.0.0.6"},
		}},
		"lowest packs": {history.Subnet{Prefix: v4, Lowest: true}, []step{
			{call{Owner: "a"}, "+ 10.0.0.2"},
			{call{Verb: history.Release, Address: at("10.0.0.2"), Force: true}, "+ 10.0.0.2"},
			{call{Owner: "b"}, "+ 10.0.0.2"},
		}},
		"IPv6 keeps its last address": {history.Subnet{Prefix: netip.MustParsePrefix("fd00::/126")}, []step{
			{call{Owner: "a", Count: 2}, "+ fd00::2 fd00::3"},
		}},
		"allocate ensures": {history.Subnet{Prefix: v4}, []step{
			{call{Owner: "a", Address: at("10.0.0.4")}, "+ 10.0.0.4"},
			{call{Owner: "a"}, "10.0.0.4"},
			{call{Owner: "a", Count: 2}, allotv1.ReasonHoldsOther},
			{call{Owner: "a", Address: at("10.0.0.5")}, allotv1.ReasonHoldsOther},
			{call{Owner: "a", Interface: "eth1", Address: at("10.0.0.4")}, allotv1.ReasonAddressTaken},
		}},
		"release checks the holder": {history.Subnet{Prefix: v4}, []step{
			{call{Owner: "a", Interface: "eth0"}, "+ 10.0.0.2"},
			{call{Verb: history.Release, Owner: "b", Address: at("10.0.0.2")}, allotv1.ReasonWrongHolder},
			{call{Verb: history.Release, Owner: "a", Interface: "eth1"}, ""},
			{call{Verb: history.Release, Owner: "a", IfRevision: 9}, allotv1.ReasonRevisionMismatch},
			{call{Verb: history.List, Owner: "b"}, ""},
			{call{Verb: history.Lookup, Address: at("10.0.0.2")}, "10.0.0.2"},
			{call{Verb: history.Release, Owner: "a", IfRevision: 1}, "+ 10.0.0.2"},
			{call{Verb: history.Lookup, Address: at("10.0.0.2")}, allotv1.ReasonAddressNotHeld},
		}},
	} {
		t.Run(name, func(t *testing.T) {
			var state State
			for i, step := range c.steps {
				step.call.Subnet = &c.subnet
				next, answer := state.Apply(&step.call, uint64(i+1), uint64(i+1))
				got := answer.Reason
				if answer.Changed {
					got += "+"
				}
				for _, h := range answer.Holdings {
					got += " " + h.Address.String()
				}
				if got = strings.TrimSpace(got); got != step.want || next.Equal(state) == answer.Changed {
					t.Fatalf("step %d answered %q and left %s, want %q", i, got, next, step.want)
				}
				state = next
			}
		})
	}
}
