package command

import (
	"fmt"
	"net/netip"
	"slices"

	"github.com/allot-ipam/allot/fsm/internal/state"
	"github.com/allot-ipam/allot/fsm/record"
)

// A write for many holders is one revision if it can be. Otherwise it goes in steps, by address, and each holder is in one of them.

const (
	// MaxHoldersPerStep bounds a step, and maxDriverHolders one that asks drivers.
	MaxHoldersPerStep = 4096
	maxDriverHolders  = 256
	// MaxSkipped bounds the addresses that an outcome names as left alone.
	MaxSkipped = 100
)

// Progress is what one step has done.
type Progress struct {
	// Last is the After of the next step, if the Result has More.
	Last         netip.Addr    `cbor:"1,keyasint,omitzero"`
	Replacements []Replacement `cbor:"2,keyasint,omitempty"`
	Skipped      []Skipped     `cbor:"3,keyasint,omitempty"`
	SkippedCount uint32        `cbor:"4,keyasint,omitzero"`
}

// Replacement is an old address and the new one.
type Replacement struct {
	_                struct{} `cbor:",toarray"`
	From, To         netip.Addr
	Owner, Interface string
}

// Skipped is an address that was left alone. It has no message, whose length would count in the retry memory.
type Skipped struct {
	_                        struct{} `cbor:",toarray"`
	Address                  netip.Addr
	Owner, Interface, Reason string
}

// bulk is one step.
type bulk struct {
	*txn
	Progress
	more bool
	// asking is errDriverPending once a driver has yet to answer. The step goes on, to gather all questions.
	asking *record.Error
}

func (b *bulk) skip(addr netip.Addr, holder record.Holder, reason string) {
	if b.SkippedCount++; len(b.Skipped) < MaxSkipped {
		b.Skipped = append(b.Skipped, Skipped{Address: addr, Owner: holder.Owner, Interface: holder.Interface, Reason: reason})
	}
}

// page returns up to limit of the tenant's allocations in prefixes, which are in order, that follow an address and are wanted.
func (b *bulk) page(
	prefixes []netip.Prefix, after netip.Addr, limit int, wanted func(*record.Allocation) bool,
) (page []*record.Allocation) {
	visited := 0
	for _, p := range prefixes {
		from := p.Addr()
		if from.Less(after) {
			from = after
		}
		for a := range countWork(b.txn, b.AllocationsIn(b.SpaceID, p, from)) {
			if b.more = len(page) == limit || visited == 16*MaxHoldersPerStep; b.more {
				return page
			}
			if visited, b.Last = visited+1, a.Address; a.Address != after && a.Tenant == b.Tenant && b.ReachesRecord(a) && wanted(a) {
				page = append(page, a)
			}
		}
	}
	return page
}

// full leaves room for the largest holder.
func (b *bulk) full() bool { return b.loggedBytes() > maxLoggedBytes-(1<<20) || b.work > maxBulkWork/2 }

// each does something for one allocation after another, until the step is full. A refusal names the holder.
func (b *bulk) each(page []*record.Allocation, verb string, do func(*record.Allocation) *record.Error) *record.Error {
	for i, a := range page {
		if i > 0 && b.full() {
			b.more, b.Last = true, page[i-1].Address
			break
		}
		b.advanceSeed()
		if err := b.note(do(a), verb, a); err != nil {
			return err
		}
	}
	return nil
}

func (b *bulk) note(err *record.Error, verb string, subject fmt.Stringer) *record.Error {
	switch {
	case err == errDriverPending:
		b.asking = err
	case err != nil:
		return err.Code.Errorf(err.Reason, "cannot %s %s: %s", verb, subject, err.Message)
	}
	return nil
}

func (b *bulk) finish(added []*record.Allocation) *record.Error {
	slices.SortFunc(added, record.CompareAddresses)
	b.result = Result{Holdings: b.HoldingsOf(added...), Progress: &b.Progress, More: b.more}
	return b.asking
}

// stepLimit returns how many holders a step takes that gives addresses from some subnets.
func stepLimit(from ...*state.Subnet) int {
	if slices.ContainsFunc(from, func(n *state.Subnet) bool { return n != nil && n.Driver != "" }) {
		return maxDriverHolders
	}
	return MaxHoldersPerStep
}

// grantBeside gives a's holder more addresses, which are described and leased as a is.
func (t *txn) grantBeside(
	a *record.Allocation, request Allocate, named *state.Subnet, edit func(*record.Allocation),
) ([]*record.Allocation, *record.Error) {
	request.Owner, request.Interface, request.Details, request.Floating = a.Owner, a.Interface, a.Details, a.Floating
	request.Host, request.Members = t.knownHost(a), a.Members()
	return request.grant(t, named, 0, func(next *record.Allocation) { next.Host, next.Lease = a.Host, a.Lease }, edit)
}
