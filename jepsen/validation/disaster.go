package validation

import (
	"net/netip"
	"time"

	"github.com/allot-ipam/allot/jepsen/history"
)

// mostLost is how far the archive may be behind.
const mostLost = 2 * time.Second

// CheckRestore requires a cluster that was restored from the archive to hold what the old one held before the disaster's
// load, and all of that load but its last two seconds. It must not go on to give any address that the old one gave.
func CheckRestore(before history.Replica, d *history.Disaster) Check {
	c := Check{Name: "a restore loses seconds", Safety: true}
	earlier := 0
	for _, contents := range before.Subnets {
		for _, h := range contents.Holdings {
			if earlier++; d.Restored[h.Address] != h.Owner {
				c.violate("%s was held long before, and now %q has it", h, d.Restored[h.Address])
			}
		}
	}
	granted, lost, due := map[netip.Addr]history.Receipt{}, 0, 0
	var span time.Duration
	for _, r := range d.Receipts {
		age := d.Struck - r.At
		if granted[r.Address] = r; age > mostLost {
			due++
		}
		if d.Restored[r.Address] != r.Owner {
			if lost, span = lost+1, max(span, age); age > mostLost {
				c.violate("%s is lost, though the nodes lived for another %v", r, age.Round(time.Millisecond))
			}
		}
	}
	for _, address := range d.Given {
		if r, found := granted[address]; found {
			c.violate("the restored cluster gave an address again: %s", r)
		}
	}
	minimum(100).need(&c, due, "writes were old enough to be due in the archive")
	minimum(1000).need(&c, len(d.Given), "addresses were given afterwards")
	c.summarize("%d of %d acknowledged writes were lost, from the last %v; compared with %d addresses given next, and %d earlier holdings",
		lost, len(d.Receipts), span.Round(time.Millisecond), len(d.Given), earlier)
	c.countOmitted()
	return c
}
