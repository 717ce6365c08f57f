package mutants

import (
	"slices"
	"testing"

	"github.com/allot-ipam/allot/jepsen/faults"
)

func TestEveryMutantStillFitsTheSource(t *testing.T) {
	for _, m := range append(All(), withoutChangeLog()) {
		if _, _, err := m.apply(t.Context()); err != nil {
			t.Error(err)
		}
		for _, fault := range m.Faults {
			if !slices.Contains(faults.Names(true), fault) {
				t.Errorf("mutant %s wants the unknown fault %s", m.Name, fault)
			}
		}
	}
}
