package server_test

import (
	"fmt"
	"math/rand/v2"
	"net/netip"
	"testing"
	"time"

	"github.com/allot-ipam/allot/fsm"
	"github.com/allot-ipam/allot/fsm/command"
	"github.com/allot-ipam/allot/fsm/query"
	"github.com/allot-ipam/allot/fsm/record"
)

// BenchmarkPlanSize times the state machine alone, where the number of subnets
// could matter: a whole call would hide it behind the network and the disk.
func BenchmarkPlanSize(b *testing.B) {
	for _, subnets := range []int{1000, 100_000} {
		machine, calls := fsm.NewMachine(), 0
		apply := func(op command.Operation) {
			calls++
			caller := command.Caller{Scope: query.Scope{Tenant: record.Default, Space: record.Default}, RequestID: fmt.Sprint(calls)}
			outcomes, err := machine.Apply(fsm.Entry{
				Time: time.Duration(calls) * 100 * time.Millisecond, Commands: [][]byte{
					command.Command{Caller: caller, Operation: op}.Encode(),
				},
			})
			if err != nil {
				b.Fatal(err)
			}
			if result, err := command.DecodeResult(outcomes[0]); err != nil || result.Err != nil {
				b.Fatal(err, result)
			}
		}
		name := func(i int) string { return fmt.Sprint("s", i) }
		carve := func(i int) {
			apply(&command.CreateSubnet{
				Subnet: record.Subnet{Meta: record.Meta{Name: name(i)}}, Block: "all", Bits: 26, DefaultGateway: true,
			})
		}
		apply(&command.CreateBlock{
			Block: record.Block{Meta: record.Meta{Name: "all"}, Prefixes: []netip.Prefix{netip.MustParsePrefix("10.0.0.0/8")}},
		})
		for i := range subnets {
			carve(i)
		}
		random := rand.New(rand.NewPCG(1, 1))

		// Each step is undone, so that the plan keeps its size.
		b.Run(fmt.Sprint("carve/subnets=", subnets), func(b *testing.B) {
			for b.Loop() {
				i := random.IntN(subnets)
				apply(&command.DeleteSubnet{Subnet: record.Ref{Name: name(i)}})
				carve(i)
			}
		})
		b.Run(fmt.Sprint("allocate/subnets=", subnets), func(b *testing.B) {
			for b.Loop() {
				apply(&command.Allocate{Subnet: record.Ref{Name: name(random.IntN(subnets))}, Owner: "vm"})
				apply(&command.Release{Owner: "vm"})
			}
		})
	}
}
