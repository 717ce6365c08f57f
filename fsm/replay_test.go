package fsm

import (
	"bytes"
	"flag"
	"fmt"
	"net/netip"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func TestMain(m *testing.M) {
	must(0, flag.Set("rapid.seed", "1")) // The command line overrides it.
	m.Run()
}

func drawLog(t *rapid.T) (log [][]byte) {
	d, h := drawer{t}, newHarness(t)
	for range rapid.IntRange(30, 90).Draw(t, "entries") {
		h.now += time.Duration(rapid.IntRange(0, 10).Draw(t, "seconds")) * time.Second
		var commands [][]byte
		for range rapid.IntRange(0, 4).Draw(t, "commands") {
			if d.oneIn(20) {
				h.scope = oneOf(d, d.scope(), d.scope(), d.scope(), Scope{Tenant: "red", Space: "lab"})
			}
			command := h.command(rapid.SampledFrom([]string{"", "", "", "reused"}).Draw(t, "id"), d.operation(h.scope))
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

// describePlan prints what a state derives from its records.
func describePlan(s *State) string {
	var out strings.Builder
	line := func(fields ...any) { fmt.Fprintln(&out, fields...) }
	for b := range s.blocks.all() {
		line(b.Space, b, b.Access, b.Parent, b.Prefixes, b.free.Size(), slices.Collect(b.free.Pieces(netip.Addr{})))
	}
	for p := range s.pieces.all() {
		line("piece", p.space, p.parent, p.prefix, p.block)
	}
	for i, x := range s.subnetIndexes() {
		for n := range x.all() {
			line(i, n.Space, n, n.Access, n.Revision, n.last, n.usage())
		}
	}
	for i, x := range s.allocationIndexes() {
		for a := range x.all() {
			line(i, a.Space, a.Tenant, a, a.Revision)
		}
	}
	for t := range s.tallies.all() {
		line("tally", t.tenant, t.Tally, t.pledged)
	}
	for d := range s.demands.all() {
		line("demand", *d)
	}
	line(s.reservationsByClient.len(), s.restsByHolder.len(), s.restsByDeadline.len(), s.claimsByDeadline.len(), s.historyByAddr.len())
	line(s.claimsByMAC.len(), s.claimsByHost.len(), s.format, s.restsByTenant.len(), s.MemoryUse())
	for f := range s.footprints.all() {
		line("footprint", f.tenant, f.Footprint)
	}
	for owner := range s.spaceOwners.all() {
		line("owner", *owner)
	}
	return out.String()
}

// checkDerived compares what a state keeps up as it goes with what a restore
// works out from the records.
func checkDerived(t failer, s *State) {
	t.Helper()
	rebuilt := must(ReadSnapshot(bytes.NewReader(snapshotOf(s))))
	if got, want := describePlan(s), describePlan(rebuilt); got != want {
		t.Fatalf("the state has\n%s\nbut its records make it\n%s", got, want)
	}
}
