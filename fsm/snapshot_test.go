package fsm

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/allot-ipam/allot/fsm/command"
	"github.com/allot-ipam/allot/fsm/internal/codec"
	"github.com/allot-ipam/allot/fsm/record"
)

func sampleHarness(t failer) *harness {
	h := newHarness(t)
	h.ok(&command.CreateSubnet{
		Subnet: record.Subnet{Meta: record.Meta{Name: "web"}, Prefix: prefix("10.0.0.0/16"), Exclude: ranges("10.0.0.2")},
	})
	h.ok(&command.Allocate{
		Subnet: web, Owner: "a", Count: 2, Details: record.Details{MAC: record.MAC{2}, Labels: record.Labels{{Key: "k", Value: "v"}}},
	})
	return h
}

// damagedCopies yields data with each byte flipped, cut at each length, and grown.
func damagedCopies(data []byte) (copies [][]byte) {
	for i := range data {
		flipped := slices.Clone(data)
		flipped[i] ^= 0x10
		copies = append(copies, flipped, data[:i])
	}
	return append(copies, append(slices.Clone(data), 0))
}

func TestADamagedSnapshotIsRefusedAndChangesNothing(t *testing.T) {
	target := newHarness(t)
	target.subnet("kept", "192.0.2.0/24")
	before := target.Freeze().Hash()
	for _, data := range damagedCopies(snapshotOf(sampleHarness(t).Freeze())) {
		if err := target.Restore(bytes.NewReader(data)); !errors.Is(err, codec.ErrDamaged) && !errors.Is(err, codec.ErrNewerFormat) {
			t.Fatalf("restoring %x: %v", data, err)
		}
	}
	if target.Freeze().Hash() != before {
		t.Fatal("a refused restore changed the state")
	}
}

func TestADamagedEntryIsRefused(t *testing.T) {
	h := newHarness(t)
	for _, data := range damagedCopies(h.entry(h.command("", &command.Release{Owner: "a"})).Append(nil)) {
		if _, err := DecodeEntry(data); !errors.Is(err, codec.ErrDamaged) {
			t.Fatalf("decoding %x: %v", data, err)
		}
	}
}

func TestAnEntryWithACommandFromTheFutureAppliesNothing(t *testing.T) {
	h := sampleHarness(t)
	known, resume := h.command("", &command.Release{Owner: "a"}), h.command("", new(command.Resume))
	for name, future := range map[string][]byte{
		"format":                   slices.Concat([]byte{envelopeMark, byte(record.CommandFormat + 1)}, known[2:]),
		"kind":                     slices.Concat(resume[:len(resume)-2], []byte{byte(1 + len(command.Kinds()))}, resume[len(resume)-1:]),
		"kind without an envelope": append([]byte{byte(1 + len(command.Kinds()))}, command.InFormat(known, record.FirstFormat)[1:]...),
		"field":                    slices.Concat(resume[:len(resume)-1], codec.Encode(map[int]int{99: 1})),
	} {
		_, err := h.Apply(h.entry(known, future))
		if !errors.Is(err, codec.ErrNewerFormat) || !errors.Is(h.Check(future), codec.ErrNewerFormat) {
			t.Errorf("unknown %s: %v", name, err)
		}
	}
	h.usage(web, "65534 2 0 1 65531")
}

func TestApplyGoesOnWhileASnapshotIsStuck(t *testing.T) {
	h := sampleHarness(t)
	for _, owner := range []string{"b", "c", "d"} {
		h.ok(&command.Allocate{Subnet: web, Owner: owner, Count: record.MaxCount})
	}
	want := h.Freeze().Hash()
	r, w := io.Pipe()
	snapshot := h.Snapshot()
	go func() {
		_, err := snapshot.WriteTo(w)
		w.CloseWithError(err)
	}()
	start := make([]byte, 100)
	must(io.ReadFull(r, start))

	h.ok(&command.Release{Owner: "d"})
	if got := must(ReadSnapshot(io.MultiReader(bytes.NewReader(start), r))); got.Hash() != want || h.Freeze().Hash() == want {
		t.Fatal("the snapshot is not the state at the moment that it was taken")
	}
}

func TestTheLargestOutcomesSurviveASnapshot(t *testing.T) {
	h := sampleHarness(t)
	long := strings.Repeat("x", 255)
	details := record.Details{Hostname: long, Labels: record.Labels{{Key: "k", Value: long[:250]}}}
	for i := range 4 {
		h.ok(&command.Allocate{Subnet: web, Owner: long, Interface: long[i:], Count: record.MaxCount, Details: details})
	}
	h.ok(&command.Allocate{Subnet: web, Owner: long, Interface: "last", Count: record.MaxCount, Details: details})
	h.refused("TOO_MANY", &command.Renew{Owner: long})
	h.ok(&command.Release{Owner: long, Interface: &long})
	h.ok(&command.Release{Owner: long})
	details.Labels[0].Value = long
	h.refused("TOO_MANY", &command.Allocate{Subnet: web, Owner: "b", Count: record.MaxCount, Details: details})
	h.restart()
}
