package history

import (
	"fmt"
	"net/netip"
	"time"
)

// Pool names a subnet that is kept for one feature. The pools share a space.
type Pool string

const (
	Reserved   Pool = "reserved"
	Cooled     Pool = "cooled"
	Reconciled Pool = "reconciled"
	Driven     Pool = "driven"
	Imported   Pool = "imported"
)

func AllPools() []Pool { return []Pool{Reserved, Cooled, Reconciled, Driven, Imported} }

// PoolVerb names an RPC on a pool.
type PoolVerb uint8

// The RPCs that a [PoolCall] can record.
const (
	// Hold is an Allocate, and Free a Release of what an owner holds.
	Hold PoolVerb = iota
	Free
	// Reserve is a CreateReservation, and Unreserve a DeleteReservation.
	Reserve
	Unreserve
	Reconcile
	Import
	// ListHolds and ListReservations cover the whole pool in one page.
	ListHolds
	ListReservations
)

// PoolCall is the Detail of an operation on a pool. An owner holds one address at
// most, in one pool and one scope. Fields that the request left out are zero.
type PoolCall struct {
	Pool    Pool
	Verb    PoolVerb
	Owner   string
	Address netip.Addr
	// IfRevision is set in every Free and Unreserve, so each can end only one entry.
	IfRevision uint64
	Quarantine time.Duration
	// Scope is the label that a Hold gives, and that a Reconcile speaks for.
	Scope string
	Live  []string
	Grace time.Duration
	Rows  []Row
	// Written is the flag in the reply to an Import.
	Written bool
	// Entries are those in the reply.
	Entries []Entry
}

func (c *PoolCall) String() string {
	text := words(
		string(c.Pool), c.Owner, part("%s", c.Address), part("ifRevision=%d", c.IfRevision),
		part("quarantine=%v", c.Quarantine), part("scope=%s", c.Scope),
	)
	switch c.Verb {
	case Import:
		return fmt.Sprintf("%s %v written=%t", text, c.Rows, c.Written)
	case Reconcile:
		text += fmt.Sprintf(" live=%v grace=%v", c.Live, c.Grace)
	}
	return fmt.Sprintf("%s -> %v", text, c.Entries)
}

// Assignment is an owner's allocation of an address or, with Reserved, its reservation.
type Assignment struct {
	Address  netip.Addr
	Owner    string
	Reserved bool
}

func (s Assignment) String() string {
	if s.Reserved {
		return fmt.Sprintf("%s for %s", s.Address, s.Owner)
	}
	return fmt.Sprintf("%s=%s", s.Address, s.Owner)
}

// Entry is an assignment from the write that made it to the one that ends it. Nothing in a
// pool is edited, so its revision is the first of those.
type Entry struct {
	Assignment
	Scope    string
	Revision uint64
}

func (e Entry) String() string { return fmt.Sprintf("{%s@%d}", e.Assignment, e.Revision) }

// Row is one record of an import.
type Row struct {
	Assignment
	// Outcome is empty if there was no reply.
	Outcome RowOutcome
}

func (r Row) String() string { return "{" + words(r.Assignment.String(), string(r.Outcome)) + "}" }

// RowOutcome is the API's ImportOutcome.
type RowOutcome string

// The outcomes that a row may rightly have.
const (
	RowCreated   RowOutcome = "created"
	RowUnchanged RowOutcome = "unchanged"
	RowProblem   RowOutcome = "problem"
)

// Pools is what a run knows of the pools, besides its operations.
type Pools struct {
	// Cooldown is that of the pool Cooled.
	Cooldown time.Duration
	// Grants are all that the driver of the pool Driven ever made, oldest first.
	Grants []DriverGrant
	// The cluster had no business with the driver left at a time after Quiet and before
	// the final state was read, and again at a time after that and before Finished. Then
	// it was told to repair its drift. Failure says why not all of that came about.
	Quiet, Finished time.Duration
	Failure         string
}

// DriverGrant is the driver's own record of an address that a key held.
type DriverGrant struct {
	Key, Owner string
	Address    netip.Addr
	// To is zero if it was never released.
	From, To time.Duration
	// Late marks the grant of a key that had been released or refused before. The
	// cluster may never hear of it.
	Late bool
}

func (g DriverGrant) String() string {
	return words(fmt.Sprintf("grant %s of %s to %s at %.4fs", g.Key, g.Address, g.Owner, g.From.Seconds()),
		part("until %.4fs", g.To.Seconds()), part("late=%t", g.Late))
}
