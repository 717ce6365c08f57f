package fsm

import (
	"crypto/rand"
	"testing"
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
			caller := Caller{Scope: h.scope, RequestID: rand.Text(), Actor: "127.0.0.1"}
			commands[i] = Command{Caller: caller, Operation: &Allocate{Owner: caller.RequestID[:12], Subnet: web}}.Encode()
		}
		for _, outcome := range must(h.Apply(h.entry(commands...))) {
			if err := must(DecodeResult(outcome)).Err; err != nil {
				b.Fatal(err)
			}
		}
	}
}
