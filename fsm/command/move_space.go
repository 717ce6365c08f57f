package command

import (
	"cmp"
	"iter"
	"net/netip"
	"slices"

	"github.com/allot-ipam/allot/fsm/internal/seq"
	"github.com/allot-ipam/allot/fsm/internal/state"
	"github.com/allot-ipam/allot/fsm/query"
	"github.com/allot-ipam/allot/fsm/record"
)

// A record's space is part of its key, so a move to another space writes each record anew. Both spaces' watchers see that.

// maxMoved bounds the records of one such move.
const maxMoved = query.MaxSelected

// relocation is that move.
type relocation struct {
	*txn
	// blocks and subnets are as they are to be. Each has the name that it has now, and a block comes before its children.
	// Without blocks there is one subnet.
	blocks  []record.Block
	subnets []record.Subnet

	from         record.SpaceID
	last         []netip.Addr
	allocations  []*record.Allocation
	reservations []*record.Reservation
	cooldowns    []*record.Cooldown
	claims       []*record.Claim
}

// moveToSpace moves records of the txn's space to another of its tenant, which the txn is in afterwards.
func (t *txn) moveToSpace(name string, blocks []record.Block, subnets []record.Subnet) *record.Error {
	space, err := t.GetSpace(name)
	if err != nil {
		return err
	}
	var access record.Access
	if space.ID == record.PublicSpace {
		access.Tenant = t.Tenant
	}
	for i := range blocks {
		if blocks[i].Access = access; i == 0 {
			blocks[i].Parent = ""
		}
	}
	for i := range subnets {
		subnets[i].Access = access
	}
	t.beginPart(record.MoveToSpace)
	return cmp.Or((&relocation{txn: t, blocks: blocks, subnets: subnets}).run(space), t.checkUndoable("split it, and move the parts"))
}

func (m *relocation) run(to *record.Space) *record.Error {
	m.from = m.SpaceID
	h := m.beginHandover()
	h.noteUsage(m.Tenant)
	if err := m.gather(); err != nil {
		return err
	}
	m.change()
	m.remove()
	m.Space, m.SpaceID = to.Name, m.SpaceNamed(to.Name).ID
	if err := m.placePlan(); err != nil {
		return err
	}
	if err := m.placeHolders(h); err != nil {
		return err
	}
	return h.finish()
}

func (m *relocation) prefixes() []netip.Prefix {
	if len(m.blocks) > 0 {
		return m.blocks[0].Prefixes
	}
	return []netip.Prefix{m.subnets[0].Prefix}
}

// top returns the outermost record in the old space, and the block that it lies in there.
func (m *relocation) top() (record.Named, *state.Block) {
	if len(m.blocks) > 0 {
		b := m.Blocks.Named(m.from, m.blocks[0].Name)
		return b, m.Blocks.Named(m.from, b.Parent)
	}
	n := m.Subnets.Named(m.from, m.subnets[0].Name)
	return n, m.BlockContaining(m.from, n.Prefix)
}

// gather finds all that goes along, and checks that it may.
func (m *relocation) gather() *record.Error {
	top, parent := m.top()
	if err := cmp.Or(m.checkMayDelete(top, parent), m.checkResizable(top, parent)); err != nil {
		return err
	}
	room := func() int {
		return max(0, 1+maxMoved-len(m.blocks)-len(m.subnets)-len(m.allocations)-len(m.reservations)-len(m.cooldowns))
	}
	for _, p := range m.prefixes() {
		if g := seq.First(m.GrantsIn(m.from, p)); g != nil {
			return checkNoDriver(top, g.Driver)
		}
		m.allocations = appendUpTo(m.allocations, m.AllocationsIn(m.from, p, p.Addr()), room())
		m.reservations = appendUpTo(m.reservations, m.ReservationsIn(m.from, p, p.Addr()), room())
		m.cooldowns = appendUpTo(m.cooldowns, m.CooldownsIn(m.from, p), room())
	}
	if m.work += maxMoved - room(); room() == 0 {
		return record.Invalid.Errorf(record.ReasonTooMany,
			"%s has more than %d records, which is all that can change space at once; split it, and move the parts", top, maxMoved)
	}
	return cmp.Or(m.checkPlanMayLeave(), m.checkHoldersMayLeave(top))
}

func appendUpTo[T any](list []T, more iter.Seq[T], limit int) []T {
	taken, _ := seq.Take(more, limit)
	return append(list, taken...)
}

func (m *relocation) checkPlanMayLeave() *record.Error {
	check := func(r record.Named, driver string) *record.Error {
		if !m.Sees(r) {
			return record.Denied.Errorf(record.ReasonAdminOnly, "something of another tenant's lies in it, and cannot leave this space")
		}
		return cmp.Or(m.mayChange(r, 0), checkNoDriver(r, driver))
	}
	for _, spec := range m.blocks {
		b := m.Blocks.Named(m.from, spec.Name)
		if err := cmp.Or(check(b, b.Driver), m.checkNotDrawnOn(b)); err != nil {
			return err
		}
	}
	for _, spec := range m.subnets {
		n := m.Subnets.Named(m.from, spec.Name)
		if err := cmp.Or(check(n, n.Driver), checkNotDelegated(n, "that client looks for it in this space")); err != nil {
			return err
		}
		m.last = append(m.last, n.Last)
	}
	return nil
}

func (m *relocation) checkHoldersMayLeave(top record.Named) *record.Error {
	foreign := slices.ContainsFunc(m.reservations, func(r *record.Reservation) bool { return r.Tenant != m.Tenant }) ||
		slices.ContainsFunc(m.cooldowns, func(c *record.Cooldown) bool { return c.Tenant != m.Tenant })
	for _, a := range m.allocations {
		switch foreign = foreign || a.Tenant != m.Tenant; {
		case foreign:
		case a.IsDelegated():
			return record.Precondition.Errorf(record.ReasonDelegated,
				"%s was handed to a driver client, which looks for it in this space", a)
		case a.Renumbering != nil && !m.moves(m.from, a.Renumbering.Peer):
			return renumberingError(a)
		}
	}
	if foreign {
		return record.Precondition.Errorf(record.ReasonWouldStrand,
			"other tenants hold, reserve or rest addresses in %s, and cannot reach a space of tenant %q; end those first", top, m.Tenant)
	}
	return nil
}

func (m *relocation) moves(space record.SpaceID, addr netip.Addr) bool {
	return space == m.from && slices.ContainsFunc(m.prefixes(), func(p netip.Prefix) bool { return p.Contains(addr) })
}

// remove takes all out of the old space. A change is collected while what its record lies in is still there.
func (m *relocation) remove() {
	_, parent := m.top()
	for _, a := range m.allocations {
		m.DeleteAllocation(a)
		m.addHistory(a, nil, record.CauseMoved)
		if c := m.ClaimOf(m.from, a.Holder); c != nil && seq.First(m.HeldBy(m.from, a.Holder)) == nil {
			m.claims = append(m.claims, c)
			m.Claims.Delete(c)
		}
	}
	for _, r := range m.reservations {
		m.Reservations.Delete(r)
	}
	for _, c := range m.cooldowns {
		m.Cooldowns.Delete(c)
	}
	m.collect()
	for _, spec := range m.subnets {
		m.Subnets.Delete(m.Subnets.Named(m.from, spec.Name))
	}
	m.collect()
	for _, spec := range slices.Backward(m.blocks) {
		m.Blocks.Delete(m.Blocks.Named(m.from, spec.Name))
	}
	m.ChangeFree(parent, m.prefixes(), nil)
}

func (m *relocation) placePlan() *record.Error {
	// A new block would adopt what lies where it comes.
	for _, p := range m.prefixes() {
		if n := seq.First(m.SubnetsOverlapping(m.SpaceID, p)); n != nil {
			return m.overlapError(p, n)
		}
		if other := seq.First(m.BlockPrefixesOverlapping(m.SpaceID, m.BlockContaining(m.SpaceID, p).NameOrRoot(), p)); other != nil {
			return m.overlapError(p, m.Blocks.Named(m.SpaceID, other.Block))
		}
	}
	for i, spec := range m.blocks {
		if i == 0 {
			spec.Parent = m.BlockContaining(m.SpaceID, spec.Prefixes[0]).NameOrRoot()
		}
		if err := cmp.Or(checkNewName(m.txn, m.Blocks, spec.Name), m.create(&CreateBlock{Block: spec}, i > 0)); err != nil {
			return err
		}
	}
	for i, spec := range m.subnets {
		err := m.create(&CreateSubnet{Subnet: spec, since: spec.Since}, len(m.blocks) > 0)
		if err != nil && err.Reason == record.ReasonNetworkNotFound {
			return err.Code.Errorf(err.Reason, "%s is on a network, and %s, or take the subnet off it", &spec, err.Message)
		} else if err != nil {
			return err
		}
		m.SetLast(m.Mutable(m.Subnets.Named(m.SpaceID, spec.Name)), m.last[i])
	}
	return nil
}

// create runs an operation. What lies in a block that has moved too may be older than that block's rules.
func (m *relocation) create(op Operation, inMovedBlock bool) *record.Error {
	was := m.importing
	m.importing, m.result = was || inMovedBlock, Result{}
	err := op.apply(m.txn)
	m.importing = was
	return cmp.Or(err, m.result.Excused)
}

func (m *relocation) placeHolders(h *handover) *record.Error {
	for _, c := range m.cooldowns {
		moved := *c
		if moved.Space = m.SpaceID; m.CooldownAt(m.SpaceID, c.Address) != nil {
			return m.coolingError(m.CooldownAt(m.SpaceID, c.Address))
		}
		m.Cooldowns.Put(&moved)
	}
	for _, a := range m.allocations {
		if err := m.checkArrival(a.Address, a.AllowGateway); err != nil {
			return err
		}
		if c := m.CooldownAt(m.SpaceID, a.Address); c != nil {
			return m.coolingError(c)
		}
		moved := *a
		moved.Space, moved.Continues = m.SpaceID, a.FirstGranted()
		moved.SetTargets(m.retarget(a, m.Space))
		h.begin(&moved)
	}
	for _, a := range m.allocations {
		for _, floating := range slices.Collect(m.AttachedTo(m.from, a.Address)) {
			m.setTargets(floating, m.retarget(floating, floating.Target.From))
		}
	}
	for _, r := range m.reservations {
		moved := *r
		moved.Space, moved.Revision, moved.By = m.SpaceID, m.Revision(), m.origin.Actor
		if err := m.checkArrival(r.Address, m.heldByRouter(&moved)); err != nil && !r.IsRange() {
			return err
		}
		m.Reservations.Put(&moved)
	}
	for _, c := range m.claims {
		moved := *c
		moved.Space = m.SpaceID
		if err := h.putClaim(moved); err != nil {
			return err
		}
	}
	return nil
}

// checkArrival says whether the new space has a use of its own for an address.
func (m *relocation) checkArrival(addr netip.Addr, router bool) *record.Error {
	n := m.SubnetContaining(m.SpaceID, addr)
	if other := m.SubnetWithGateway(m.SpaceID, addr); other != nil && !router && addr != n.Gateway &&
		!slices.ContainsFunc(m.subnets, func(own record.Subnet) bool { return own.Name == other.Name }) {
		return m.gatewayError(addr, other)
	}
	if !canKeep(n, addr, true) {
		return record.Precondition.Errorf(record.ReasonWouldStrand,
			"%s is in use, and policy %q of space %q excludes it; change that, or release it first", addr, n.Policy, m.Space)
	}
	return nil
}

// retarget returns the targets of a floating address as they are after the move, when it lies in the named space.
func (m *relocation) retarget(floating *record.Allocation, from string) []record.Target {
	targets := floating.Targets()
	for i := range targets {
		moved := &targets[i]
		if moved.From = from; m.moves(moved.Space, moved.Address) {
			moved.Space, moved.SpaceName = m.SpaceID, m.Space
		}
	}
	return targets
}
