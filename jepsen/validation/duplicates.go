package validation

import (
	"github.com/allot-ipam/allot/jepsen/history"
)

// checkDuplicates requires a write that is sent again to get its first answer.
func checkDuplicates(c *Check, r *run) {
	repeats := map[uint64][]*history.Op{}
	for i := range r.Ops {
		if op := &r.Ops[i]; op.Duplicate && op.Acknowledged() {
			repeats[op.ID] = append(repeats[op.ID], op)
		}
	}
	compared := 0
	for i := range r.Ops {
		first := &r.Ops[i]
		if !first.Write || !first.Ordered() {
			continue
		}
		for _, again := range repeats[first.ID] {
			compared++
			if again.Reason() != first.Reason() || again.Revision != first.Revision || again.Digest != first.Digest {
				c.violate("one requestId had two outcomes: %s; then %s", first, again)
			}
		}
	}
	minimum(r.minPerKind()).need(c, compared, "repeated requests were answered")
	c.summarize("%d late duplicates compared with their first outcome", compared)
}
