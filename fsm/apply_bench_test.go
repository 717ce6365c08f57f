package fsm

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"testing"

	"github.com/allot-ipam/allot/fsm/command"
	"github.com/allot-ipam/allot/fsm/internal/retry"
	"github.com/allot-ipam/allot/fsm/query"
	"github.com/allot-ipam/allot/fsm/record"
)

// filled asks for an address with a record as users fill them: a UUID, an interface, a hostname, a MAC and two labels.
func filled(i int) *command.Allocate {
	id := sha256.Sum256([]byte(strconv.Itoa(i)))
	return &command.Allocate{
		Subnet: web, Owner: fmt.Sprintf("%x-%x-%x-%x-%x", id[:4], id[4:6], id[6:8], id[8:10], id[10:16]), Interface: "eth0",
		Details: record.Details{
			MAC: record.MAC{2, id[16], id[17], id[18], id[19], id[20]}, Hostname: fmt.Sprintf("vm-%07d.ams.example.com", i),
			Labels: record.Labels{
				{Key: "env", Value: []string{"prod", "test", "dev"}[id[21]%3]}, {Key: "team", Value: fmt.Sprint("team-", id[22]%24)},
			},
		},
	}
}

// filledEntries yields entries that make so many such allocations.
func (h *harness) filledEntries(count int) iter.Seq[Entry] {
	return func(yield func(Entry) bool) {
		for done := 0; done < count; {
			commands := make([][]byte, min(250, count-done))
			for i := range commands {
				caller := command.Caller{Scope: h.scope, RequestID: rand.Text(), Actor: "127.0.0.1", Source: "127.0.0.1"}
				commands[i], done = command.Command{Caller: caller, Operation: filled(done)}.Encode(), done+1
			}
			if !yield(h.entry(commands...)) {
				return
			}
		}
	}
}

func (h *harness) holdFilled(count int) {
	h.subnet("web", "10.0.0.0/8")
	for entry := range h.filledEntries(count) {
		must(h.Apply(entry))
	}
	if held := h.state.HeldByTenant(h.scope.Tenant).Addresses; held != uint64(count) {
		h.t.Fatalf("it holds %d addresses; want %d", held, count)
	}
}

// BenchmarkApply is what every node spends on one allocation, its change's encoding included.
func BenchmarkApply(b *testing.B) {
	h := newHarness(b)
	h.subnet("web", "10.0.0.0/8")
	entries := slices.Collect(h.filledEntries(b.N))
	var data []byte
	var keys []uint64
	b.ReportAllocs()
	b.ResetTimer()
	for _, entry := range entries {
		must(h.Apply(entry))
		for i, changes := 0, h.LastChanges(); i < len(changes); i++ {
			keys, data = query.AppendKeys(keys[:0], &changes[i]), query.AppendChange(data[:0], &changes[i])
		}
	}
}

func BenchmarkReadASnapshotOfAMillion(b *testing.B) {
	h := newHarness(b)
	h.holdFilled(1_000_000)
	h.advance(retry.Window)
	var snapshot bytes.Buffer
	must(h.Snapshot().WriteTo(&snapshot))
	b.SetBytes(int64(snapshot.Len()))
	for b.Loop() {
		must(ReadSnapshot(bytes.NewReader(snapshot.Bytes())))
	}
}

func BenchmarkEditAPolicyOfTenThousandSubnets(b *testing.B) {
	h := newHarness(b)
	h.ok(&command.Create[record.Policy]{Spec: record.Policy{Meta: record.Meta{Name: "p"}}})
	for i := range 10_000 {
		h.ok(&command.CreateSubnet{
			Subnet: record.Subnet{
				Meta: record.Meta{Name: fmt.Sprint("s", i)}, Prefix: prefix(fmt.Sprintf("fd00:%x::/120", i)), Policy: "p",
			},
		})
	}
	for i := 0; b.Loop(); i++ {
		h.ok(&command.Update[record.Policy]{
			Spec: record.Policy{Meta: record.Meta{Name: "p"}, Offsets: everyOtherOffset(1023 + i%2)}, Fields: []string{"offsets"},
		})
	}
}
