package fsm

import (
	"bytes"
	"flag"
	"fmt"
	"net/netip"
	"reflect"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func TestMain(m *testing.M) {
	must(0, flag.Set("rapid.seed", "1")) // The command line overrides it.
	m.Run()
}

// The generators draw from so few names and addresses that commands collide often.
var (
	anyName  = rapid.SampledFrom([]string{"web", "db", "mgmt"})
	anyOwner = rapid.SampledFrom([]string{"a", "b", "c", "d", "e", "f"})
	anyAddr  = rapid.Custom(func(t *rapid.T) netip.Addr {
		base := rapid.SampledFrom([]string{"10.0.0.%d", "2001:db8::%x"}).Draw(t, "family")
		return addr(fmt.Sprintf(base, rapid.IntRange(0, 31).Draw(t, "offset")))
	})
	anyPrefix = rapid.Custom(func(t *rapid.T) netip.Prefix {
		a := anyAddr.Draw(t, "address")
		return must(a.Prefix(a.BitLen() - rapid.IntRange(1, 4).Draw(t, "host bits")))
	})
)

func drawOperation(t *rapid.T) Operation {
	name, owner := anyName.Draw(t, "name"), anyOwner.Draw(t, "owner")
	switch rapid.IntRange(0, 9).Draw(t, "kind") {
	case 0, 1:
		strategy := rapid.SampledFrom([]string{"next", "lowest"}).Draw(t, "strategy")
		return &CreateSubnet{Subnet: Subnet{Meta: Meta{Name: name}, Prefix: anyPrefix.Draw(t, "prefix"), Strategy: strategy}}
	case 2:
		return &DeleteSubnet{Subnet: Ref{Name: name}}
	case 3:
		return &Allocate{Owner: owner, Address: anyAddr.Draw(t, "address"), Details: Details{Labels: Labels{{Key: "k", Value: name}}}}
	case 4, 5:
		return &Release{Owner: owner}
	default:
		return &Allocate{Owner: owner, Interface: name, Subnet: Ref{Name: name}, Count: uint16(rapid.IntRange(0, 3).Draw(t, "count"))}
	}
}

func drawLog(t *rapid.T) (log [][]byte) {
	h := newHarness(t)
	for range rapid.IntRange(10, 60).Draw(t, "entries") {
		h.now += time.Duration(rapid.IntRange(0, 10).Draw(t, "seconds")) * time.Second
		var commands [][]byte
		for range rapid.IntRange(0, 4).Draw(t, "commands") {
			h.scope.Tenant = rapid.SampledFrom([]string{Default, Default, "red"}).Draw(t, "tenant")
			command := h.command(rapid.SampledFrom([]string{"", "", "", "reused"}).Draw(t, "id"), drawOperation(t))
			if commands = append(commands, command); rapid.Bool().Draw(t, "repeat") {
				commands = append(commands, command)
			}
		}
		log = append(log, h.entry(commands...).Append(nil))
	}
	return log
}

// One machine replays the log undisturbed. The other is frozen and restored at
// random, and must not be told apart from it, nor may its frozen copies change.
func TestReplayAndSnapshotPlusReplayAgree(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		plain, disturbed := newHarness(t), newHarness(t)
		frozen := map[*State][]byte{}
		for _, data := range drawLog(t) {
			entry := must(DecodeEntry(data))
			if want, got := must(plain.Apply(entry)), must(disturbed.Apply(entry)); !reflect.DeepEqual(got, want) {
				t.Fatalf("outcomes differ: %x, %x", got, want)
			}
			switch rapid.IntRange(0, 5).Draw(t, "disturbance") {
			case 0:
				disturbed.restart()
			case 1, 2:
				frozen[disturbed.Freeze()] = snapshotOf(disturbed.Freeze())
			}
		}
		want, got := plain.Freeze(), disturbed.Freeze()
		if got.Hash() != want.Hash() || !bytes.Equal(snapshotOf(got), snapshotOf(want)) {
			t.Fatalf("states differ")
		}
		for state, was := range frozen {
			if !bytes.Equal(snapshotOf(state), was) {
				t.Fatalf("the state frozen at revision %d changed", state.Revision())
			}
			checkDerived(t, state)
		}
		checkDerived(t, got)
	})
}

// checkDerived compares what a state keeps up as it goes with what a restore
// works out from the records.
func checkDerived(t failer, s *State) {
	t.Helper()
	rebuilt := must(ReadSnapshot(bytes.NewReader(snapshotOf(s))))
	for n := range s.subnetsByName.all() {
		if got, want := fmt.Sprint(n.usage()), fmt.Sprint(rebuilt.subnetsByName.get(n).usage()); got != want {
			t.Fatalf("usage of %s is %s, but its records make it %s", n, got, want)
		}
	}
	if !reflect.DeepEqual(s.allocationsByHolder.tree.Items(), rebuilt.allocationsByHolder.tree.Items()) {
		t.Fatalf("the index by holder disagrees with the records")
	}
}
