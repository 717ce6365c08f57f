package command

import (
	"net/netip"
	"slices"

	"github.com/allot-ipam/allot/fsm/internal/seq"
	"github.com/allot-ipam/allot/fsm/record"
)

// releaseAddressGrants is releaseGrants for an address, unless something still occupies it.
func (t *txn) releaseAddressGrants(space record.SpaceID, addr netip.Addr) {
	if !t.Grants.Empty() && !t.Occupied(space, addr) {
		t.releaseGrants(space, record.AddressRange(addr), "")
	}
}

// releaseGrants has the leader release a range that is no longer in use, if a driver granted it.
func (t *txn) releaseGrants(space record.SpaceID, granted record.GrantedRange, block string) {
	for _, g := range slices.Collect(t.GrantsFor(space, granted, block)) {
		if g.Disowned {
			t.Grants.Delete(g)
			continue
		}
		releasing := *g
		releasing.Releasing = true
		t.Grants.Put(&releasing)
	}
}

// checkCooledDown refuses to give a driver back a prefix of r's that machines may still be using.
func (t *txn) checkCooledDown(r record.Named, prefix netip.Prefix, block string) *record.Error {
	for g := range t.GrantsFor(t.SpaceID, record.PrefixRange(prefix), block) {
		if !g.Disowned && seq.First(t.CooldownsIn(t.SpaceID, prefix)) != nil {
			return record.Precondition.Errorf(record.ReasonInUse,
				"%s has addresses that are cooling down, and would go back to its driver; wait, or end their cooling", r)
		}
	}
	return nil
}

// addGrant records that g's range is in use under its key. The driver has granted the range again,
// so earlier keys are done with it.
func (t *txn) addGrant(g *record.Grant) {
	for _, old := range slices.Collect(t.GrantsAt(g.Space, g.GrantedRange)) {
		if old.Driver == g.Driver && old.Block == g.Block {
			t.Grants.Delete(old)
		}
	}
	t.Grants.Put(g)
}

// Released says that a driver has confirmed the release of some keys.
type Released struct {
	Driver string   `cbor:"1,keyasint"`
	Keys   []string `cbor:"2,keyasint,omitempty"`
}

func (op *Released) apply(t *txn) *record.Error {
	for _, key := range op.Keys {
		if g := t.GrantsReleasing.Get(&record.Grant{Driver: op.Driver, Key: key}); g != nil {
			t.change()
			t.Grants.Delete(g)
		}
	}
	return nil
}

// Regrant gives something in use a new grant, unless it has changed since it was found.
type Regrant struct {
	Driver string            `cbor:"1,keyasint"`
	InUse  record.RangeInUse `cbor:"2,keyasint"`
	// Adopt is a key under which the driver holds it already. Without one, the driver is asked.
	Adopt string `cbor:"3,keyasint,omitzero"`
}

func (op *Regrant) apply(t *txn) *record.Error {
	u := op.InUse
	req, stands := t.stillInUse(op.Driver, u)
	if !stands || t.Grants.Get(&record.Grant{Driver: op.Driver, Key: op.Adopt}) != nil {
		return changedMeanwhile(u.GrantedRange)
	}
	if op.Adopt == "" {
		req.Exact, req.Bits = u.Prefix, uint8(u.Prefix.Bits())
		return t.askDriver(req, 1, func(netip.Prefix) string { return "" })
	}
	t.change()
	t.addGrant(&record.Grant{GrantedRange: u.GrantedRange, Driver: op.Driver, Key: op.Adopt, Space: u.Space, Block: u.Block})
	return nil
}

// stillInUse enters u's space, and is requestFor for what a sync has found under a driver.
func (t *txn) stillInUse(driver string, u record.RangeInUse) (record.DriverRequest, bool) {
	t.SpaceID = u.Space
	req, found := t.requestFor(u)
	return req, found && driver != "" && req.Driver == driver && t.GrantKey(driver, u.Space, u.GrantedRange, u.Block) == u.Key
}

func changedMeanwhile(granted record.GrantedRange) *record.Error {
	return record.Aborted.Errorf(record.ReasonRevisionMismatch, "%s has changed meanwhile; sync again", granted)
}

// requestFor returns what a driver would be asked for u, and whether u is still in use.
func (t *txn) requestFor(u record.RangeInUse) (req record.DriverRequest, found bool) {
	addr := u.Prefix.Addr()
	if !u.Prefix.IsValid() || u.Subnet != (u.Block != "") {
		return req, false
	}
	n := t.SubnetContaining(u.Space, addr)
	if !u.Subnet {
		if n == nil || !u.Prefix.IsSingleIP() || !t.Occupied(u.Space, addr) {
			return req, false
		}
		req = record.DriverRequest{Driver: n.Driver, Within: []netip.Prefix{n.Prefix}, Gateway: addr == n.Gateway}
		if a := t.AllocationAt(u.Space, addr); a != nil {
			req.Name, req.Hostname, req.MAC = a.Owner, a.Hostname, a.MAC
		}
		return req, true
	}
	b := t.Blocks.Named(u.Space, u.Block)
	if b == nil {
		return req, false
	}
	if child := seq.First(t.BlockPrefixesOverlapping(u.Space, b.Name, u.Prefix)); child != nil {
		return blockRequest(b, child.Block), slices.Contains(t.Blocks.Named(u.Space, child.Block).Pieces(), u.Prefix)
	}
	if n == nil {
		return req, false
	}
	return blockRequest(b, n.Name), n.Prefix == u.Prefix
}
