//go:build integration

package faults

import (
	"fmt"
	"os"
	"testing"
)

func TestMain(m *testing.M) {
	if _, err := Isolate(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	m.Run()
}

// "make jepsen" runs every fault, as root and with TLS. These are the ones that work in another
// way without either. Needs root.
func TestIntegrationFaultsTakeHoldOnOtherTestbeds(t *testing.T) {
	binary := build(t, "-tags", BuildTag)
	for _, c := range []struct {
		name       string
		privileged bool
		schedule   Schedule
	}{
		{name: "the switch drops traffic", schedule: Schedule{
			Faults: []string{"isolate-leader", "partition-halves", "partition-bridge", "partition-one-way", "loss"},
		}},
		{name: "members need no admission", schedule: Schedule{Faults: []string{"join", "remove-one", "partition-halves"}, Mixed: 1}},
		{name: "namespaces without TLS", privileged: true, schedule: Schedule{Faults: []string{"isolate-leader", "power-loss-one"}}},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			survive(t, newTestbed(t, binary, c.privileged), c.schedule)
		})
	}
}
