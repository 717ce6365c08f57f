package command

import (
	"cmp"
	"crypto/sha256"
	"net/netip"
	"slices"
	"time"

	"github.com/allot-ipam/allot/fsm/internal/codec"
	"github.com/allot-ipam/allot/fsm/internal/seq"
	"github.com/allot-ipam/allot/fsm/internal/state"
	"github.com/allot-ipam/allot/fsm/query"
	"github.com/allot-ipam/allot/fsm/record"
)

// This file has a parent cluster's side of its regions.

// maxRegions bounds those of one space, since one question goes to all of them.
const maxRegions = 1000

func (t *txn) validateRegion(r, old *record.Region) *record.Error {
	_, full := seq.Take(countWork(t, t.Regions.After(r.Space, "")), maxRegions-1)
	switch {
	case len(r.Blocks) == 0:
		return record.Invalid.Errorf(record.ReasonInvalidField, "region.blocks: is required")
	case r.Shared || old != nil && r.Access != old.Access:
		return record.Invalid.Errorf(record.ReasonInvalidField, "region.assignedTo: cannot be changed, and a region is never shared")
	case old == nil && full:
		return record.Exhausted.Errorf(record.ReasonTooMany,
			"space %q has %d regions, which is the limit; put some beneath a region of their own", t.Space, maxRegions)
	}
	for _, name := range r.Blocks {
		if old != nil && slices.Contains(old.Blocks, name) {
			continue
		}
		b, err := query.Find(t.View, t.Blocks, name)
		if err != nil {
			return err
		}
		if !t.OwnerView(&r.Meta).MayUse(b) {
			return record.Precondition.Errorf(record.ReasonAssignedElsewhere,
				"%s is assigned to tenant %q; act as that tenant", b, b.Tenant)
		}
	}
	return nil
}

func (t *txn) validateDeleteRegion(r *record.Region) *record.Error {
	if held := nameSome(t.DelegatedTo(r), func(n *state.Subnet) string { return n.Prefix.String() }); held != "" {
		return record.Precondition.Errorf(record.ReasonInUse,
			"%s still holds %s; delete its blocks there, or set revoke if that cluster is gone for good", r, held)
	}
	if k := t.TokenOfRegion(r); k != nil {
		t.Tokens.Delete(k)
	}
	if report := t.ReportOf(r); report != nil {
		t.Reports.Delete(report)
	}
	return nil
}

// CreateRegion ensures a region and its token. It sets Result.Region and Result.Token, and Result.Repeated if both were there.
type CreateRegion struct {
	Spec   record.Region     `cbor:"1,keyasint"`
	Digest [sha256.Size]byte `cbor:"2,keyasint"`
}

// identity leaves out the digest, as in [CreateToken].
func (op *CreateRegion) identity() []byte { return codec.Encode(&op.Spec) }

func (op *CreateRegion) apply(t *txn) *record.Error {
	if err := (&Create[record.Region]{Spec: op.Spec}).apply(t); err != nil {
		return err
	}
	r := t.result.Region
	if t.result.Token = t.TokenOfRegion(r); t.result.Token != nil {
		return nil
	}
	k := &record.Token{Tenant: t.OwnerView(&r.Meta).Tenant, Name: r.TokenName(), Role: record.Reader, Digest: op.Digest}
	switch {
	case t.TokensByName.Get(k) != nil:
		return record.Exists.Errorf(record.ReasonNameTaken, "%s needs the name of %s; revoke that, or choose another name", r, k)
	case t.TokenWith(k.Digest) != nil:
		return errSecretTaken()
	}
	k.Limits = &record.Limits{Spaces: []record.Limit{{Name: t.Space, Space: r.Space}}, Token: k.ID(), Region: r.Name}
	k.Revision, k.Created, k.By = t.change(), t.wall, t.origin.Actor
	t.Tokens.Put(k)
	t.result.Token, t.result.Repeated = k, false
	return nil
}

// DeleteRegion removes a region and its token. It sets Result.Region, and Result.More if it has more to take back first.
type DeleteRegion struct {
	Name       string `cbor:"1,keyasint"`
	IfRevision uint64 `cbor:"2,keyasint,omitzero"`
	// Revoke takes back what it holds.
	Revoke bool `cbor:"3,keyasint,omitzero"`
}

func (*DeleteRegion) deletes() {}

func (op *DeleteRegion) apply(t *txn) *record.Error {
	r, err := findToChange(t, t.Regions, op.Name, op.IfRevision)
	if err != nil {
		return t.ignoreNotFound(err)
	}
	if op.Revoke {
		held, more := seq.Take(t.DelegatedTo(r), stepRecords)
		for _, n := range held {
			if err := (&DeleteSubnet{Subnet: record.Ref{Name: n.Name}, Revoke: true}).apply(t); err != nil {
				return err
			}
		}
		if t.result = (Result{More: more}); more {
			if k := t.TokenOfRegion(r); k != nil { // Or it would ask for them again.
				t.Tokens.Delete(k)
			}
			t.result.Region = r
			return nil
		}
	}
	return (&Delete[record.Region]{Name: op.Name}).apply(t)
}

// ReportRegion keeps what a region says of itself, and sets Result.Digest. It takes a revision only when another cluster becomes
// the region.
type ReportRegion struct {
	// Report has no times, and Prefixes only if it is Detailed.
	Report   record.Report `cbor:"1,keyasint"`
	Detailed bool          `cbor:"2,keyasint,omitzero"`
	Cluster  string        `cbor:"3,keyasint"`
	Replaces []string      `cbor:"4,keyasint,omitempty"`
	// Joining says that it has nothing to report yet.
	Joining bool `cbor:"5,keyasint,omitzero"`
}

// milestoneAge is that at which a report takes the place of the later milestone.
const milestoneAge = 12 * time.Hour

func (op *ReportRegion) apply(t *txn) *record.Error {
	r, err := query.Find(t.View, t.Regions, op.Report.Region)
	if err == nil && r.Cluster != op.Cluster {
		err = op.bind(t, r)
	}
	if err != nil || op.Joining {
		return err
	}
	old := t.ReportOf(r)
	next := *cmp.Or(old, &record.Report{Space: r.Space, Region: r.Name, Tenant: t.OwnerOf(&r.Meta)})
	before := next.Bytes()
	if next.Contact, next.Rooms = t.wall, op.Report.Rooms; op.Detailed {
		next.Prefixes, next.Omitted, next.Digest = op.Report.Prefixes, op.Report.Omitted, op.Report.Digest
	}
	if next.Digest == op.Report.Digest {
		next.Vouched = t.wall
	}
	if last := len(next.Earlier) - 1; last < 0 || t.wall-next.Earlier[last].Wall > int64(milestoneAge) {
		next.Earlier = slices.Concat(next.Earlier[max(0, last):], []record.Milestone{{Wall: t.wall, Rooms: next.Rooms}})
	}
	if err := t.checkBudget(next.Bytes() - before); err != nil {
		return err
	}
	t.work += len(next.Prefixes)
	t.Reports.Put(&next)
	t.result.Digest = next.Digest
	return nil
}

func (op *ReportRegion) bind(t *txn, r *record.Region) *record.Error {
	const wayOut = "if this cluster is meant to have it, run `allot region update %s --joined-cluster %s` in the parent"
	switch {
	case r.Cluster == "" && seq.First(t.DelegatedTo(r)) != nil:
		return record.Precondition.Errorf(record.ReasonRegionTaken,
			"%s holds prefixes already, which may be another cluster's; "+wayOut, r, r.Name, op.Cluster)
	case r.Cluster != "" && !slices.Contains(op.Replaces, r.Cluster):
		return record.Precondition.Errorf(record.ReasonRegionTaken,
			"cluster %s has joined as %s; "+wayOut, r.Cluster, r, r.Name, op.Cluster)
	}
	bound := *r
	bound.Cluster = op.Cluster
	t.stamp(&bound.Meta)
	t.Regions.Put(&bound)
	return nil
}

// checkNotRegion keeps all but a region's own token from acting as a region that has joined.
func (t *txn) checkNotRegion(client string) *record.Error {
	r := t.Regions.Named(t.SpaceID, client)
	if r == nil || r.Cluster == "" || t.imported || t.OwnerView(&r.Meta).Tenant != t.Tenant {
		return nil
	}
	if k := t.TokenOfRegion(r); k != nil && k.ID() == t.token {
		return nil
	}
	return record.Denied.Errorf(record.ReasonNotYours,
		"client %q is a region, for which only its own token acts; choose another name", client)
}

// carveForRegion makes a delegation in one of a region's blocks.
func (op *Delegate) carveForRegion(t *txn, create *CreateSubnet, areas []netip.Prefix) *record.Error {
	r, err := query.Find(t.View, t.Regions, op.To.Client)
	if err != nil {
		return err
	}
	err = record.Denied.Errorf(record.ReasonOutOfScope, "%s lies in no block of %s; ask for another prefix", prefixList(areas), r)
	for _, b := range t.blocksToTry(r, op.Exact) {
		reach, parts := t.Reach(b), areas
		if t.work += len(reach) * len(areas); !op.Exact.IsValid() && state.Covers(areas, reach) {
			parts = []netip.Prefix{b.Family().Everything()}
		}
		for _, area := range parts {
			if !slices.ContainsFunc(reach, area.Overlaps) {
				continue
			}
			create.Block, create.Bits, create.within = b.Name, op.Bits, area
			err = t.attempt(func() *record.Error {
				if op.Exact.IsValid() {
					if err := t.growOver(b.Name, op.Exact); err != nil {
						return err
					}
				}
				return create.apply(t)
			})
			if err == nil || err.Reason != record.ReasonBlockFull {
				return err
			}
		}
	}
	return err
}

// blocksToTry returns a region's blocks. One that has some of an exact prefix comes alone, since no other could grow over that.
func (t *txn) blocksToTry(r *record.Region, exact netip.Prefix) (blocks []*state.Block) {
	for _, name := range r.Blocks {
		switch b := t.Blocks.Named(r.Space, name); {
		case b == nil:
		case slices.ContainsFunc(b.Prefixes, exact.Overlaps):
			return []*state.Block{b}
		default:
			blocks = append(blocks, b)
		}
	}
	return blocks
}
