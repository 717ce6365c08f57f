package command

import (
	"cmp"
	"fmt"
	"iter"
	"net/netip"
	"slices"

	"github.com/allot-ipam/allot/alloc"
	"github.com/allot-ipam/allot/fsm/internal/seq"
	"github.com/allot-ipam/allot/fsm/internal/state"
	"github.com/allot-ipam/allot/fsm/record"
)

// pick is an address that is marked in its subnet's pool, but not yet recorded.
type pick struct {
	addr netip.Addr
	// subnet is mutable. It is nil if the address was marked already: as reserved, cooling down or a gateway.
	subnet *state.Subnet
	// chosen is true if a strategy chose it.
	chosen bool
}

// picker gathers the addresses of one request.
type picker struct {
	*txn
	op    *Allocate
	picks []pick
}

// pick finds all of a request's addresses within the tenant's quota, of which
// setAside are counted already. After a refusal, the command must be rolled back.
func (op *Allocate) pick(t *txn, families []supply, setAside int) ([]pick, *record.Error) {
	p := picker{txn: t, op: op}
	var err, asking *record.Error
	for i := 0; i < len(families) && err == nil; i++ {
		if len(op.Addresses) > 0 {
			// An earlier pick may have replaced the subnet with a mutable copy.
			err = p.exactly(t.SubnetContaining(t.SpaceID, op.Addresses[i]), op.Addresses[i])
		} else {
			err = p.fromFamily(&families[i])
		}
		if err == errDriverPending { // One intent takes all the questions.
			err, asking = nil, err
		}
	}
	return p.picks, cmp.Or(t.checkAddressQuota(len(families)*op.count()-setAside-t.countCharged(p.picks)), err, asking)
}

func (t *txn) countReserved(picks []pick) (reserved int) {
	for _, p := range picks {
		if p.subnet == nil && t.ReservationAt(t.SpaceID, p.addr) != nil {
			reserved++
		}
	}
	return reserved
}

// countCharged counts the picks that count toward the tenant's quota already.
func (t *txn) countCharged(picks []pick) int {
	charged := t.countReserved(picks)
	for _, p := range picks {
		if p.subnet == nil && t.HasFormat(2) && t.ReservationAt(t.SpaceID, p.addr) == nil {
			if r := t.CooldownAt(t.SpaceID, p.addr); r != nil && r.Tenant == t.Tenant {
				charged++
			}
		}
	}
	return charged
}

func (p *picker) add(n *state.Subnet, addr netip.Addr, chosen bool) {
	p.Take(n, addr)
	p.work += 4 + n.Pool.Spans()/4
	p.picks = append(p.picks, pick{subnet: n, addr: addr, chosen: chosen})
}

// keptFor returns up to limit addresses of a supply that wait for a client: those
// reserved for it, then those that it was the last to hold. It refuses if one that is
// reserved cannot be had, since another address would be the wrong one.
func (t *txn) keptFor(holder record.Holder, mac record.MAC, from *supply, limit int) (kept []pick, err *record.Error) {
	if t.Reservations.Empty() && t.Cooldowns.Empty() {
		return nil, nil
	}
	for _, reservations := range []iter.Seq[*record.Reservation]{
		t.ReservationsFor(t.SpaceID, holder, record.MAC{}), t.ReservationsFor(t.SpaceID, record.Holder{Tenant: holder.Tenant}, mac),
	} {
		for r := range countWork(t, reservations) {
			if len(kept) == limit || from.subnetWith(r.Address) == nil {
				continue
			}
			if own := t.AllocationAt(r.Space, r.Address); own != nil && own.Holder == holder && t.HasFormat(2) {
				continue // It is being given another beside that one.
			}
			if busy := t.checkVacant(r.Address, holder, mac); busy != nil {
				err = cmp.Or(err, busy)
			} else {
				kept = append(kept, pick{addr: r.Address})
			}
		}
	}
	if err != nil && len(kept) < limit {
		return nil, err
	}
	// One holder may have left any number cooling down, and taking them back is only a courtesy.
	cooling, _ := seq.Take(t.CooldownsOf(t.SpaceID, holder), 2*record.MaxCount)
	t.work += len(cooling)
	for _, r := range cooling {
		if n := from.subnetWith(r.Address); len(kept) < limit && n != nil && !n.Draining && n.Strategy != record.StrategyEUI64 &&
			t.isOfferedTo(holder, n, r.Address) && r.AvailableTo(holder, mac, false, t.Now) &&
			t.ReservationAt(r.Space, r.Address) == nil && t.SubnetWithGateway(r.Space, r.Address) == nil {
			kept = append(kept, pick{addr: r.Address})
		}
	}
	return kept, nil
}

func (p *picker) fromFamily(from *supply) *record.Error {
	if n := from.subnetWith(p.op.Address); n != nil {
		return p.exactly(n, p.op.Address)
	}
	if err := p.checkNotPaused("ask for exact addresses"); err != nil {
		return err
	}
	goal := len(p.picks) + p.op.count()
	wanted := p.op.count()
	if p.op.fresh {
		wanted = 0
	}
	kept, err := p.keptFor(p.HolderOf(p.op.Owner, p.op.Interface), p.op.MAC, from, wanted)
	if err != nil {
		return err
	}
	if !p.op.Contiguous || isRun(kept, p.op.count()) {
		if p.picks = append(p.picks, kept...); len(p.picks) == goal {
			return nil
		}
	}
	if p.fromRanges(from, goal) {
		return nil
	}
	var refusal *record.Error
	var doubted []*state.Subnet
	for n := range from.open {
		switch {
		case n.Draining:
		case n.Strategy == record.StrategyEUI64:
			if refusal = p.fromMAC(n); refusal == nil || refusal == errDriverPending {
				return refusal
			}
		case n.Driver != "":
			if refusal = p.fromDriver(n, goal); refusal == nil || refusal == errDriverPending {
				return refusal
			}
		case n.Pool.HasAvailable(1):
			if p.choose(n, goal, alloc.Clear); len(p.picks) == goal {
				return nil
			}
			if len(n.Doubts) > 0 && n.ChoosesItself() {
				doubted = append(doubted, n)
			}
		}
	}
	// Lost writes filled a network's subnets in their order, so the last is the least in doubt.
	for level := alloc.Far; level <= alloc.Known; level++ {
		for _, n := range slices.Backward(doubted) {
			if p.choose(n, goal, level); len(p.picks) == goal {
				return nil
			}
		}
	}
	if refusal == nil {
		p.short = from.family
	}
	return cmp.Or(refusal, p.exhaustedError(from, len(p.picks)+p.op.count()-goal))
}

// isRun reports whether picks are that many consecutive addresses.
func isRun(picks []pick, length int) bool {
	for i := 1; i < len(picks); i++ {
		if picks[i].addr != picks[i-1].addr.Next() {
			return false
		}
	}
	return len(picks) == length
}

// choose adds what n can give at a level of doubt, until there are goal picks.
func (p *picker) choose(n *state.Subnet, goal int, level alloc.Level) {
	if len(n.Doubts) > 0 || p.op.Contiguous {
		n = p.Subnets.Get(n) // It may give nothing, and a growth rule takes a copy for a sign of use.
	} else {
		n = p.Mutable(n)
	}
	hint := alloc.Hint{Last: n.Last, Seed: p.seed + uint64(len(p.picks))}
	if p.op.Contiguous {
		p.work += int(n.Used+n.Cooling)/2 + n.Pool.Spans() // It may pass every gap.
		addr, found := p.find(n, level, hint, p.op.count())
		for ; found && len(p.picks) < goal; addr = addr.Next() {
			n = p.Mutable(n)
			p.add(n, addr, true)
		}
		return
	}
	for ; len(p.picks) < goal; hint.Seed++ {
		addr, found := p.find(n, level, hint, 1)
		if !found {
			return
		}
		n = p.Mutable(n)
		p.add(n, addr, true)
		hint.Last = addr
	}
}

// find returns the first of so many free addresses in a row. Under format 1, "random" keeps to no course.
func (p *picker) find(n *state.Subnet, level alloc.Level, hint alloc.Hint, length int) (netip.Addr, bool) {
	if len(n.Doubts) == 0 && (n.Strategy != record.StrategyRandom || !p.HasFormat(2)) {
		return n.Pool.PickRun(n.Picker, hint, length)
	}
	p.work += len(n.Doubts) * (1 + n.Pool.Spans()/4)
	if level != alloc.Clear {
		p.work += n.Prefix.Addr().BitLen() - n.Prefix.Bits()
	}
	return n.Pool.PickAt(level, n.Doubts, n.Picker, hint, length)
}

func (p *picker) fromMAC(n *state.Subnet) *record.Error {
	addr, err := alloc.EUI64(n.Prefix, p.op.MAC)
	if err != nil || p.op.count() > 1 {
		return record.Invalid.Errorf(record.ReasonMACRequired, "%s derives one address from the holder's MAC; give mac, and no count", n)
	}
	return p.exactly(n, addr)
}

// checkVacant says whether a holder, a reservation or a cooldown keeps a client from addr.
func (t *txn) checkVacant(addr netip.Addr, holder record.Holder, mac record.MAC) *record.Error {
	if other := t.AllocationAt(t.SpaceID, addr); other != nil {
		by := "another tenant"
		if other.Tenant == t.Tenant {
			by = t.nameHolder(other)
		}
		return record.Exists.Errorf(record.ReasonAddressTaken, "%s is held by %s; ask for another address", addr, by)
	}
	reserved, cooling := t.ReservationAt(t.SpaceID, addr), t.CooldownAt(t.SpaceID, addr)
	switch {
	case reserved != nil && reserved.Tenant != t.Tenant:
		return record.Precondition.Errorf(record.ReasonAddressReserved, "%s is reserved by another tenant; ask for another address", addr)
	case reserved != nil && !reserved.IsFor(holder, mac) && !t.ReachesRecord(reserved):
		return record.Precondition.Errorf(record.ReasonAddressReserved, "%s is reserved for %s; ask for another address", addr, outsider)
	case reserved != nil && !reserved.IsFor(holder, mac):
		return record.Precondition.Errorf(record.ReasonAddressReserved,
			"%s is reserved for %s; ask for another address, or delete the reservation", addr, reserved.Client())
	case cooling != nil && !cooling.AvailableTo(holder, mac, reserved != nil, t.Now):
		return t.coolingError(cooling)
	case reserved == nil:
		return t.checkOutsideRanges(addr, holder)
	}
	return nil
}

// exactly adds one address of n, or says why it cannot be had.
func (p *picker) exactly(n *state.Subnet, addr netip.Addr) *record.Error {
	if err := p.checkVacant(addr, p.HolderOf(p.op.Owner, p.op.Interface), p.op.MAC); err != nil {
		return err
	}
	switch {
	case n.Draining && p.ReservationAt(n.Space, addr) == nil && !p.importsInto(n):
		return drainingError(n.String())
	case n.Pool.Excluded(addr):
		return record.Precondition.Errorf(record.ReasonAddressExcluded, "%s is excluded in %s; ask for another address", addr, n)
	case addr == n.Gateway: // In IPv6 it may be the otherwise unusable first address.
		if !p.op.AllowGateway {
			return p.gatewayError(addr, n)
		}
	case !n.Pool.Usable().Contains(addr):
		return record.Precondition.Errorf(record.ReasonAddressUnusable,
			"%s is not usable by a host in %s; ask for an address in %s", addr, n, n.Pool.Usable())
	case n.Pool.Classify(addr) == alloc.Excluded:
		return record.Precondition.Errorf(record.ReasonAddressExcluded, "%s is an IPv4-mapped address; ask for another", addr)
	}
	if other := p.SubnetWithGateway(n.Space, addr); other != nil && !p.op.AllowGateway {
		return p.gatewayError(addr, other)
	}
	marked := n.Pool.Taken(addr)
	if !marked || !p.Occupied(n.Space, addr) {
		if err := p.confirm(n, addr); err != nil {
			return err
		}
	}
	if marked {
		p.picks = append(p.picks, pick{addr: addr})
	} else {
		p.add(p.Mutable(n), addr, false)
	}
	return nil
}

func drainingError(what string) *record.Error {
	return record.Precondition.Errorf(record.ReasonDraining, "%s is draining, and takes no new holders; use another subnet", what)
}

// exhaustedError explains why a supply, which gave found addresses, could not give enough.
func (p *picker) exhaustedError(from *supply, found int) *record.Error {
	what, sum := p.describeSupply(from), from.tally()
	if sum.Draining == sum.Subnets {
		return drainingError(what)
	}
	wayOut := "release some or use another subnet"
	if p.HasFormat(2) && sum.Ranged > 0 {
		wayOut = "widen the ranges, " + wayOut
	}
	switch {
	case sum.Cooling == 1:
		wayOut = "1 address is cooling down, so wait, " + wayOut
	case sum.Cooling > 1:
		wayOut = fmt.Sprintf("%d addresses are cooling down, so wait, %s", sum.Cooling, wayOut)
	}
	if p.op.Contiguous {
		return record.Exhausted.Errorf(record.ReasonSubnetFull, "%s has no %d free addresses in a row; %s", what, p.op.count(), wayOut)
	}
	return record.Exhausted.Errorf(record.ReasonSubnetFull,
		"%s has %d free addresses, and the request needs %d; %s", what, found, p.op.count(), wayOut)
}

// describeSupply names a subnet, or those of one family that a request may take from on its network.
func (p *picker) describeSupply(from *supply) string {
	if from.named != nil {
		return from.named.String()
	}
	side, names := fmt.Sprintf("the IPv%d side of network %q", from.family, from.network), nameSome(from.all, (*state.Subnet).String)
	switch {
	case p.op.Host != "":
		return fmt.Sprintf("the part of %s that serves host %q, which is %s,", side, p.op.Host, names)
	case seq.First(from.selective) != nil:
		return fmt.Sprintf("the part of %s that needs no host, which is %s,", side, names)
	}
	return side
}
