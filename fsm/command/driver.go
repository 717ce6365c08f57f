package command

import (
	"net/netip"
	"slices"

	"github.com/allot-ipam/allot/fsm/internal/seq"
	"github.com/allot-ipam/allot/fsm/internal/state"
	"github.com/allot-ipam/allot/fsm/query"
	"github.com/allot-ipam/allot/fsm/record"
)

// validateDriver keeps two records from sharing grants, which each would take for the other's leaks.
func (t *txn) validateDriver(d *record.Driver, _ *record.Driver) *record.Error {
	if len(d.URLs) == 0 {
		return record.Invalid.Errorf(record.ReasonInvalidField, "driver.urls: is required")
	}
	for other := range t.Drivers.All() {
		if other.Name != d.Name && other.Client == d.Client {
			return record.Exists.Errorf(record.ReasonNameTaken, "%s has the client name %q already; choose another", other, d.Client)
		}
	}
	return nil
}

func (t *txn) validateDeleteDriver(d *record.Driver) *record.Error {
	if n := seq.Find(t.Subnets.All(), func(n *state.Subnet) bool { return n.Driver == d.Name }); n != nil {
		return record.Precondition.Errorf(record.ReasonInUse, "%s decides for %s; delete that, or clear its driver", d, n)
	}
	if b := seq.Find(t.Blocks.All(), func(b *state.Block) bool { return b.Driver == d.Name }); b != nil {
		return record.Precondition.Errorf(record.ReasonInUse, "%s decides for %s; delete that, or clear its driver", d, b)
	}
	if t.CountIntents(d.Name) > 0 {
		return record.Precondition.Errorf(record.ReasonInUse, "%s has requests to answer; try again shortly", d)
	}
	for _, g := range slices.Collect(t.GrantsOf(d.Name)) {
		t.Grants.Delete(g)
	}
	return nil
}

// checkDriver checks the driver that a block or subnet newly names.
func (t *txn) checkDriver(name, before string, permitted bool) *record.Error {
	switch {
	case name == before:
		return nil
	case !permitted:
		return record.Denied.Errorf(record.ReasonAdminOnly, "only a cluster admin can set or clear driver")
	case name == "":
		return nil
	}
	_, err := query.Find(t.View, t.Drivers, name)
	return err
}

// checkDriverExtent keeps a tenant from pointing a driver, and so an admin's credentials, at more addresses.
func checkDriverExtent(r record.Named, driver string, before, after []netip.Prefix, permitted bool) *record.Error {
	if driver == "" || permitted || state.Covers(before, after) {
		return nil
	}
	return record.Denied.Errorf(record.ReasonAdminOnly, "%s has a driver, so only a cluster admin can extend it", r)
}

// changeDriver makes a driver, or with "" none, the one that decides for the prefixes of a block,
// or with no block for their addresses. The one before is not told, since they are still in use.
func (t *txn) changeDriver(driver string, prefixes []netip.Prefix, block string) {
	for _, p := range prefixes {
		for _, g := range slices.Collect(t.GrantsIn(t.SpaceID, p)) {
			if g.Block != block || g.Releasing {
				continue
			}
			// What was disowned may have been resized or moved since.
			_, stands := t.requestFor(record.RangeInUse{GrantedRange: g.GrantedRange, Space: g.Space, Block: block})
			if g.Subnet && !stands {
				t.Grants.Delete(g)
				continue
			}
			next := *g
			next.Disowned = g.Driver != driver
			t.Grants.Put(&next)
		}
	}
}

func (t *txn) noteRejection(name string, r record.Rejection) {
	d := *t.DriverNamed(name)
	d.Rejections = append(slices.Clone(d.Rejections[max(0, len(d.Rejections)+1-record.MaxRejections):]), r)
	t.Drivers.Put(&d)
}
