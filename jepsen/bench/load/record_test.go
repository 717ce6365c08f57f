package load

import (
	"fmt"
	"testing"

	"github.com/google/uuid"
)

func TestFilledRecordsDifferAndNameTheirOwner(t *testing.T) {
	const count = 10_000
	unique, sets := map[string]bool{}, map[string]bool{}
	for o := range Owner(count) {
		o *= 1021
		r := o.Filled()
		if parsed, ok := ParseOwner(r.Owner); !ok || parsed != o || uuid.MustParse(r.Owner).Version() != 4 {
			t.Fatalf("owner %d is %s, which reads as %d, %v", uint64(o), r.Owner, uint64(parsed), ok)
		}
		unique[r.Owner], unique[r.Hostname], unique[r.MAC], sets[fmt.Sprint(r.Labels)] = true, true, true, true
	}
	if len(unique) != 3*count || len(sets) != len(labelSets) {
		t.Errorf("got %d different owners, hostnames and MACs, and %d sets of labels", len(unique), len(sets))
	}
	if _, ok := ParseOwner(uuid.NewString()); ok {
		t.Error("a stranger's UUID reads as an owner")
	}
}
