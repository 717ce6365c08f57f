package fsm

import (
	"crypto/rand"
	"fmt"
	"testing"

	"github.com/allot-ipam/allot/fsm/command"
	"github.com/allot-ipam/allot/fsm/record"
)

// BenchmarkApply is what every node spends on one allocation, and what the node that
// was asked spends on encoding it and decoding its outcome.
func BenchmarkApply(b *testing.B) {
	h := newHarness(b)
	h.subnet("web", "10.0.0.0/8")
	b.ReportAllocs()
	commands := make([][]byte, 256)
	for done := 0; done < b.N; done += len(commands) {
		for i := range commands {
			caller := command.Caller{Scope: h.scope, RequestID: rand.Text(), Actor: "127.0.0.1"}
			commands[i] = command.Command{Caller: caller, Operation: &command.Allocate{Owner: caller.RequestID[:12], Subnet: web}}.Encode()
		}
		for _, outcome := range must(h.Apply(h.entry(commands...))) {
			if err := must(command.DecodeResult(outcome)).Err; err != nil {
				b.Fatal(err)
			}
		}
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
