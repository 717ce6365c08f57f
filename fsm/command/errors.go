package command

import (
	"fmt"
	"iter"
	"net/netip"
	"slices"
	"strings"

	"github.com/allot-ipam/allot/fsm/record"
)

// checkRevision enforces an ifRevision condition, where zero means none.
func checkRevision(thing fmt.Stringer, actual, wanted uint64) *record.Error {
	if wanted == 0 || wanted == actual {
		return nil
	}
	return record.Aborted.Errorf(record.ReasonRevisionMismatch,
		"%s is at revision %d, not %d; read it again and decide afresh", thing, actual, wanted)
}

func checkRevisions(selected []*record.Allocation, wanted uint64) *record.Error {
	for _, a := range selected {
		if err := checkRevision(a, a.Revision, wanted); err != nil {
			return err
		}
	}
	return nil
}

// nameSome lists the first few of things for a message; "" if there are none.
func nameSome[T any](things iter.Seq[T], name func(T) string) string {
	const most = 3
	var names []string
	for thing := range things {
		if len(names) == most {
			return strings.Join(names, ", ") + " and more"
		}
		names = append(names, name(thing))
	}
	return strings.Join(names, ", ")
}

func prefixList(prefixes []netip.Prefix) string {
	return nameSome(slices.Values(prefixes), netip.Prefix.String)
}

func unknownField(field string) *record.Error {
	return record.Invalid.Errorf(record.ReasonInvalidField, "updateMask: %q cannot be changed", field)
}

// describe names a record for a message, unless the caller may not see it.
func (t *txn) describe(r record.Named) string {
	if !t.ReachesRecord(r) {
		return "something outside this credential's scope"
	}
	if !t.Sees(r) {
		return "something of another tenant's"
	}
	return r.String()
}

// nameHolders names a few holders for a message; "" if there are none.
func (t *txn) nameHolders(held iter.Seq[*record.Allocation]) string {
	return nameSome(held, func(a *record.Allocation) string {
		if !t.ReachesRecord(a) {
			return "an address outside this credential's scope"
		}
		if a.Tenant != t.Tenant && !t.Admin {
			return a.Address.String() + " (another tenant)"
		}
		return a.String()
	})
}

// nameReservations names a few reservations for a message; "" if there are none.
func (t *txn) nameReservations(reservations iter.Seq[*record.Reservation]) string {
	return nameSome(reservations, func(r *record.Reservation) string {
		if !t.ReachesRecord(r) {
			return "an address outside this credential's scope"
		}
		if r.Tenant != t.Tenant && !t.Admin {
			return r.Address.String() + " (another tenant)"
		}
		return fmt.Sprintf("%s (%s)", r.Extent(), r.Client())
	})
}

func (t *txn) overlapError(prefix netip.Prefix, other record.Named) *record.Error {
	return record.Exists.Errorf(record.ReasonOverlap, "%s overlaps %s; choose a free prefix or another space", prefix, t.describe(other))
}
