package history

import (
	"fmt"
	"net/netip"
	"time"
)

// Disaster is the last part of a run, in which all nodes are destroyed under load and a cluster is restored from the
// archive. It has subnets of its own, in which nothing is released. Its times count from the start of that load.
type Disaster struct {
	// Receipts are for the allocations that were acknowledged before.
	Receipts []Receipt
	// Struck is when all nodes had been stopped.
	Struck time.Duration
	// Restored has the holder of each address of the default space, before anything new was given.
	Restored map[netip.Addr]string
	// Given are the first addresses that the restored cluster chose in those subnets.
	Given []netip.Addr
}

// Receipt is an acknowledged allocation.
type Receipt struct {
	Address netip.Addr
	Owner   string
	// At is when the answer arrived.
	At time.Duration
}

func (r Receipt) String() string {
	return fmt.Sprintf("%s=%s, acknowledged at %.3fs", r.Address, r.Owner, r.At.Seconds())
}
