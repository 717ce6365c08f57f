package command

import (
	"cmp"
	"net/netip"
	"slices"

	"github.com/allot-ipam/allot/alloc"
	"github.com/allot-ipam/allot/fsm/internal/codec"
	"github.com/allot-ipam/allot/fsm/internal/seq"
	"github.com/allot-ipam/allot/fsm/internal/state"
	"github.com/allot-ipam/allot/fsm/record"
)

// This file has a region's side: how it joins, and how it comes to agree with its parent again when one of them has lost writes.

// JoinRegion ensures the driver that stands for a parent cluster, and a block under that driver for each of the parent's. It sets
// Result.Driver.
type JoinRegion struct {
	// Driver is found by its Client, if it is there already.
	Driver record.Driver `cbor:"1,keyasint"`
	// Offered have a name and prefixes.
	Offered []record.Block `cbor:"2,keyasint,omitempty"`
}

func (op *JoinRegion) apply(t *txn) *record.Error {
	if t.Restricted() {
		return record.Denied.Errorf(record.ReasonAdminOnly, "only a cluster admin who names no other tenant can join the public space")
	}
	if t.SpaceID == 0 {
		t.change() // The space needs an id.
	}
	spec := op.Driver
	old := seq.Find(t.Drivers.All(), func(d *record.Driver) bool { return d.Client == spec.Client })
	if old == nil {
		if err := checkNameFree(t, t.Drivers, spec.Name); err != nil {
			return err
		}
	} else if old.Joined != 0 && old.Joined != t.SpaceID {
		return record.Exists.Errorf(record.ReasonNameTaken, "another space has joined as region %q, through %s", old.Client, old)
	} else {
		spec = *old
		spec.URLs, spec.Token, spec.CA, spec.Insecure = op.Driver.URLs, op.Driver.Token, op.Driver.CA, op.Driver.Insecure
	}
	if spec.Joined = t.SpaceID; !codec.Same(&spec, old) {
		if err := resourceOf[record.Driver](t).store(&spec, old); err != nil {
			return err
		}
	}
	for _, offer := range op.Offered {
		if err := t.mirror(spec.Name, offer); err != nil {
			return err
		}
	}
	t.result = Result{NamedResult: NamedResult{Driver: &spec}}
	return nil
}

// mirror lets a driver decide for all of a block that its cluster offers.
func (t *txn) mirror(driver string, offer record.Block) *record.Error {
	blocks := t.BlocksOfDriver(t.SpaceID, driver)
	t.work += t.Blocks.Len()
	name, lacking := driver+"-"+offer.Name, offer.Prefixes
	name = name[:min(len(name), record.MaxNameBytes)]
	var kin *record.Block
	for _, b := range blocks {
		if rest := alloc.Merge(lacking, b.Prefixes); !slices.Equal(rest, lacking) || kin == nil && b.Name == name {
			kin, lacking = b, rest
		}
	}
	switch {
	case len(lacking) == 0:
		return nil
	case kin != nil:
		return (&UpdateBlock{Block: record.Block{Meta: record.Meta{Name: kin.Name}}, Add: lacking, MaySetDriver: true}).apply(t)
	}
	offer.Name, offer.Driver = name, driver
	return (&CreateBlock{Block: offer, MaySetDriver: true}).apply(t)
}

// Reclaim gives a growing block a prefix that its driver holds for this cluster, and that the lost writes may have put to use.
type Reclaim struct {
	Driver string       `cbor:"1,keyasint"`
	Key    string       `cbor:"2,keyasint"`
	Prefix netip.Prefix `cbor:"3,keyasint"`
	// Space and Block name the growing block.
	Space record.SpaceID `cbor:"4,keyasint"`
	Block string         `cbor:"5,keyasint"`
}

func (op *Reclaim) apply(t *txn) *record.Error {
	granted, b := record.PrefixRange(op.Prefix), t.Blocks.Named(op.Space, op.Block)
	// Once the cluster has resumed, a release of the key may be under way.
	if b == nil || !t.Paused || !op.Prefix.IsValid() || op.Prefix != op.Prefix.Masked() ||
		t.Grants.Get(&record.Grant{Driver: op.Driver, Key: op.Key}) != nil {
		return changedMeanwhile(granted)
	}
	parent := t.Blocks.Named(op.Space, b.Parent)
	if parent == nil || parent.Driver != op.Driver || !t.MayTake(parent, op.Prefix) {
		return changedMeanwhile(granted)
	}
	return t.asOwner(&b.Meta, func() *record.Error {
		for _, g := range slices.Collect(countWork(t, t.GrantsIn(op.Space, op.Prefix))) {
			if g.Subnet && g.Block == parent.Name && !g.Releasing {
				t.Grants.Delete(g)
			}
		}
		t.Grants.Put(&record.Grant{GrantedRange: granted, Driver: op.Driver, Key: op.Key, Space: op.Space, Block: parent.Name})
		t.Admin = true // It has been granted, whatever the quotas say now.
		return t.addToBlock(b, op.Prefix)
	})
}

// Forfeit stops the use of a prefix that its driver has given to another cluster. No block has it afterwards, and its subnets
// drain, or go if they were grown and are empty. It sets Result.More if it must be sent again, and Result.Count to the subnets that stay.
type Forfeit struct {
	Driver string            `cbor:"1,keyasint"`
	InUse  record.RangeInUse `cbor:"2,keyasint"`
}

func (op *Forfeit) apply(t *txn) *record.Error {
	u := op.InUse
	if _, stands := t.stillInUse(op.Driver, u); !stands || !u.Subnet {
		return changedMeanwhile(u.GrantedRange)
	}
	t.view = *t.OwnerView(&t.Blocks.Named(u.Space, u.Block).Meta)
	t.Admin = true
	// A wider delegation stays: its other part would be free here while its region still uses it.
	goes := func(n *state.Subnet) bool {
		return n.Delegation.Client != "" && state.Contains(u.Prefix, n.Prefix) || n.Grown && t.IsEmpty(n)
	}
	open, more := seq.Take(seq.Filter(countWork(t, t.SubnetsOverlapping(u.Space, u.Prefix)), func(n *state.Subnet) bool {
		return !n.Draining || goes(n)
	}), stepRecords)
	for _, n := range open {
		var err *record.Error
		if t.markAutomatic(&n.Subnet); goes(n) { // A region further down finds its grant gone, and forfeits it in turn.
			err = (&DeleteSubnet{Subnet: record.Ref{Name: n.Name}, Revoke: true}).apply(t)
		} else {
			err = t.reviseSubnet(n, func(spec *record.Subnet) { spec.Draining = true })
		}
		if err != nil {
			return err
		}
	}
	t.result = Result{More: more, Count: uint32(seq.Count(t.SubnetsOverlapping(u.Space, u.Prefix)))}
	if more || seq.First(t.BlockPrefixesOverlapping(u.Space, u.Block, u.Prefix)) == nil {
		return nil
	}
	if n := t.SubnetContaining(u.Space, u.Prefix.Addr()); n != nil && !state.Contains(u.Prefix, n.Prefix) {
		return nil // No block may end within a subnet. The prefix stays missing, and can be forfeited once that is gone.
	}
	t.releaseGrants(u.Space, u.GrantedRange, u.Block)
	return t.evict(u.Block, u.Prefix)
}

// evict takes a prefix from all the blocks beneath one, and deletes those that have no other.
func (t *txn) evict(parent string, prefix netip.Prefix) *record.Error {
	for {
		part := seq.First(t.BlockPrefixesOverlapping(t.SpaceID, parent, prefix))
		if part == nil {
			return nil
		}
		piece := slices.MaxFunc([]netip.Prefix{part.Prefix, prefix}, func(a, b netip.Prefix) int { return cmp.Compare(a.Bits(), b.Bits()) })
		err := t.evict(part.Block, piece)
		switch b := t.Blocks.Named(t.SpaceID, part.Block); {
		case err != nil:
		case slices.Equal(b.Prefixes, []netip.Prefix{piece}):
			t.change()
			t.markAutomatic(&b.Block)
			t.Blocks.Delete(b)
			t.leaveToParent(b, piece)
		default:
			err = t.takeFromBlock(b, piece)
		}
		if err != nil {
			return err
		}
	}
}
