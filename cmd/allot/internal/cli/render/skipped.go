package render

import (
	"fmt"

	"github.com/allot-ipam/allot/rpc/allotv1"
)

// Skipped lists the holders that a write for many passes over, and fails if there are any. It is empty otherwise.
func Skipped(first []*allotv1.SkippedAddress, count uint64, dryRun bool) Table {
	if count == 0 {
		return Table{}
	}
	t := Columns("PASSED-OVER OWNER INTERFACE REASON WHY", first, func(s *allotv1.SkippedAddress) []any {
		return []any{s.GetAddress(), s.GetOwner(), s.GetInterface(), s.GetReason(), s.GetMessage()}
	})
	holders := Plural(int(count), "holder")
	if count > uint64(len(first)) {
		holders += fmt.Sprintf(", of which the first %d are listed", len(first))
	}
	if t.Failure = fmt.Errorf("passed over %s; all others are done, and the command can be run again", holders); dryRun {
		t.Failure = fmt.Errorf("it would pass over %s", holders)
	}
	return t.ForDryRunToo()
}
