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

// Needs root.
func TestIntegrationEveryFaultTakesHold(t *testing.T) {
	binary := build(t, "-tags", BuildTag)
	for mode, privileged := range map[string]bool{"switch": false, "root": true} {
		names := Names(privileged)
		halves := make([][]string, 2)
		for i, name := range names {
			halves[i%2] = append(halves[i%2], name)
		}
		for i, faults := range halves {
			t.Run(fmt.Sprint(mode, i), func(t *testing.T) {
				t.Parallel()
				survive(t, newBed(t, binary, privileged), Schedule{Seed: uint64(i), Faults: faults, Mixed: 2})
			})
		}
	}
}
