package fsm

import (
	"bytes"
	"flag"
	"fmt"
	"net/netip"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/allot-ipam/allot/fsm/internal/codec"
	"github.com/allot-ipam/allot/fsm/internal/state"
	"github.com/allot-ipam/allot/fsm/query"
	"github.com/allot-ipam/allot/fsm/record"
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
				h.scope = oneOf(d, d.scope(), d.scope(), d.scope(), query.Scope{Tenant: "red", Space: "lab"})
			}
			cmd := h.command(rapid.SampledFrom([]string{"", "", "", "reused"}).Draw(t, "id"), d.operation(h.scope))
			if commands = append(commands, cmd); rapid.Bool().Draw(t, "repeat") {
				commands = append(commands, cmd)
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
		frozen := map[*query.State][]byte{}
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
		for st, was := range frozen {
			if !bytes.Equal(snapshotOf(st), was) {
				t.Fatalf("the state frozen at revision %d changed", st.Revision())
			}
			checkDerived(t, st)
		}
		checkDerived(t, got)
	})
}

var pointers = regexp.MustCompile(`0x[0-9a-f]+`)

// describeState prints every entry of every index, and so all that a state derives from its records.
func describeState(s *query.State) string {
	var out strings.Builder
	for index, row := range s.Contents() {
		fmt.Fprintf(&out, "%d %T %x", index, row, codec.Encode(row))
		switch row := row.(type) {
		case *state.Block:
			fmt.Fprint(&out, row, row.Free.Size(), slices.Collect(row.Free.Pieces(netip.Addr{})))
		case *state.Subnet:
			fmt.Fprint(&out, row, row.Info.Name, row.Info.Network, row.Used, row.Cooling, row.Pool.Total(), row.Pool.Available())
			for _, a := range universe {
				if row.Pool.Taken(a) {
					fmt.Fprint(&out, " ", a)
				}
			}
		case record.Named, query.Subject:
		default:
			out.WriteString(pointers.ReplaceAllString(fmt.Sprintf("%+v", row), ""))
		}
		out.WriteByte('\n')
	}
	for index, row := range s.Seating() {
		if side, ok := row.(*state.SideTally); ok {
			row = pointers.ReplaceAllString(fmt.Sprint(side), "")
		}
		fmt.Fprintln(&out, "seating", index, row)
	}
	fmt.Fprintln(&out, s.Revision(), s.LastSpace, s.Paused, s.Format(), s.MemoryUse())
	return out.String()
}

// checkDerived compares what a state keeps up as it goes with what a restore
// works out from the records.
func checkDerived(t failer, s *query.State) {
	t.Helper()
	checkRenumberings(t, s)
	checkNumbers(t, s)
	rebuilt := must(ReadSnapshot(bytes.NewReader(snapshotOf(s))))
	if got, want := describeState(s), describeState(rebuilt); got != want {
		t.Fatalf("the state has\n%s\nbut its records make it\n%s", got, want)
	}
}
