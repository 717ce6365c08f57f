package command

import (
	"cmp"
	"net/netip"
	"slices"
	"time"

	"github.com/allot-ipam/allot/fsm/internal/codec"
	"github.com/allot-ipam/allot/fsm/internal/state"
	"github.com/allot-ipam/allot/fsm/query"
	"github.com/allot-ipam/allot/fsm/record"
)

// maxCopiedBytes bounds the labels and notes of one holding, which each of its
// addresses carries, and so the size of an outcome.
const maxCopiedBytes = 256 << 10

// Allocate ensures that an owner's interface holds addresses. It sets
// Result.Holdings and Result.Created.
type Allocate struct {
	Owner     string
	Interface string
	// Subnet is zero if Network is given, and may be if Address is.
	Subnet  record.Ref
	Address netip.Addr
	// Count is how many addresses of each family to choose. Zero means one.
	Count uint16
	record.Details
	AllowGateway bool
	Network      string
	Family       record.Family
	Host         string
	Contiguous   bool
	// TTL is zero for a permanent allocation.
	TTL      time.Duration
	Floating bool
	// InUseFor is as in [Renew].
	InUseFor time.Duration
	// Addresses, in order and each once, asks for exactly these, in any subnets. It takes
	// the place of Subnet, Network, Address, Count and Family.
	Addresses []netip.Addr
	// Add lets the interface hold others beside Addresses.
	Add        bool   `since:"2"`
	IfRevision uint64 `since:"2"`
	// MACPool chooses the MAC, or must have the one that is given.
	MACPool string `since:"2"`
	// Members share each address that is granted.
	Members record.Members `since:"2"`

	// binds says that it stands for a pending claim, which holds its MAC already.
	binds bool
	// fresh passes over what is kept for the client.
	fresh bool
}

func (op *Allocate) count() int {
	if op.Address.IsValid() {
		return 1
	}
	return max(1, int(op.Count))
}

func checkCopies(copies int, d *record.Details, limit int) *record.Error {
	if copies*(d.Labels.Size()+d.NotesSize()) > limit {
		return record.Invalid.Errorf(record.ReasonTooMany,
			"%d addresses with these labels and description are over %d KiB; ask for fewer, or shorten those", copies, limit>>10)
	}
	return nil
}

func (op *Allocate) apply(t *txn) *record.Error {
	if err := checkCopies(max(op.count(), len(op.Addresses)), &op.Details, maxCopiedBytes); err != nil {
		return err
	}
	named, err := op.namedSubnet(t)
	if err != nil {
		return err
	}
	holder := t.HolderOf(op.Owner, op.Interface)
	held := t.CollectHeld(t.SpaceID, holder)
	t.work += 4 * len(held)
	if t.Limits != nil && slices.ContainsFunc(held, func(a *record.Allocation) bool { return !t.ReachesRecord(a) }) {
		return t.OutOfScope("what %s holds already", holder)
	}
	if err := op.checkGuard(t, held, named); err != nil {
		return err
	}
	if op, err = op.withPooledMAC(t, held, named); err != nil {
		return err
	}
	switch claim := t.ClaimOf(t.SpaceID, holder); {
	case len(held) == 0 && claim != nil:
		return record.Precondition.Errorf(record.ReasonClaimPending, "%s waits for a host; bind it or delete it", claim)
	case len(held) == 0:
		held, err = op.grant(t, named, 0)
		t.result.Created = true
	case op.Add:
		held, err = op.addTo(t, held)
	default:
		held, err = op.repeat(t, held, named)
	}
	t.result.Holdings = t.HoldingsOf(held...)
	return err
}

// grant gives an interface addresses that it does not hold, and returns them in order.
// Of the tenant's quota, setAside addresses are counted already.
func (op *Allocate) grant(
	t *txn, named *state.Subnet, setAside int, edits ...func(*record.Allocation),
) (granted []*record.Allocation, err *record.Error) {
	if named != nil || len(op.Addresses) > 0 || t.GrowingNetworks.Empty() {
		return op.take(t, named, setAside, edits)
	}
	err = op.growUntil(t, func() (err *record.Error) {
		granted, err = op.take(t, nil, setAside, edits)
		return err
	})
	return granted, err
}

// take is grant from the subnets that there are.
func (op *Allocate) take(
	t *txn, named *state.Subnet, setAside int, edits []func(*record.Allocation),
) ([]*record.Allocation, *record.Error) {
	families, err := op.sources(t, named)
	if err != nil {
		return nil, err
	}
	holder := t.HolderOf(op.Owner, op.Interface)
	like := record.Allocation{Holder: holder, Details: op.Details, Host: op.Host}
	like.SetMembers(record.NewMembers(op.Members))
	t.work += len(families) * op.count() * len(op.Members)
	if err := checkMembers(len(families)*op.count(), like.Members()); err != nil {
		return nil, err
	}
	if err := cmp.Or(op.checkMAC(t, families), t.checkBudget(int64(len(families)*op.count())*like.Bytes())); err != nil {
		return nil, err
	}
	picks, err := op.pick(t, families, setAside)
	if err != nil {
		return nil, err
	}

	revision, term := t.change(), t.lease(op.TTL)
	granted := make([]*record.Allocation, len(picks))
	for i, p := range picks {
		granted[i] = &record.Allocation{
			Space: t.SpaceID, Address: p.addr, Holder: holder, Details: op.Details, Host: op.Host, Lease: term, Floating: op.Floating,
			Revision: revision, Since: revision, Created: t.wall, Touched: t.Now, By: t.origin.Actor, InUseUntil: t.after(op.InUseFor),
			SoleFamily:   op.Network != "" && op.Family == 0 && len(families) == 1,
			AllowGateway: t.HasFormat(2) && op.AllowGateway && (p.addr == op.Address || len(op.Addresses) > 0),
			Sharing:      like.Sharing,
		}
		if r := t.ReservationAt(t.SpaceID, p.addr); r != nil && r.Hostname != "" && op.Hostname == "" && t.undoing == 0 {
			if err := t.checkBudget(like.Bytes() + record.TextBytes(r.Hostname)); err != nil {
				return nil, err
			}
			granted[i].Hostname = r.Hostname
		}
		for _, edit := range edits {
			edit(granted[i])
		}
		if c := t.CooldownAt(t.SpaceID, p.addr); c != nil {
			granted[i].InUseUntil = max(granted[i].InUseUntil, c.InUseUntil)
			t.Cooldowns.Delete(c)
		}
		if t.PutAllocation(granted[i]); p.chosen {
			t.SetLast(p.subnet, p.addr)
		}
	}
	slices.SortFunc(granted, record.CompareAddresses)
	return granted, nil
}

// namedSubnet returns the one subnet that the request points at, or nil for a network or a list.
func (op *Allocate) namedSubnet(t *txn) (*state.Subnet, *record.Error) {
	switch {
	case len(op.Addresses) > 0:
		return nil, nil
	case op.Network != "":
		_, err := query.Find(t.View, t.Networks, op.Network)
		return nil, err
	case op.Subnet == record.Ref{}:
		if n := t.SubnetContaining(t.SpaceID, op.Address); n != nil && t.Sees(n) {
			return n, nil
		}
		return nil, query.NotFound(t.View, t.Subnets, "that contains "+op.Address.String())
	}
	n, err := t.FindSubnet(op.Subnet)
	if err == nil && op.Address.IsValid() && !n.Prefix.Contains(op.Address) {
		return nil, record.Invalid.Errorf(record.ReasonAddressOutsideSubnet, "%s is outside %s; ask for an address in it", op.Address, n)
	}
	return n, err
}

// sources returns, for each family that the request gets, the subnets to try in order.
// For a list, it returns each address's subnet.
func (op *Allocate) sources(t *txn, named *state.Subnet) ([]supply, *record.Error) {
	host, err := t.hostLabels(op.Host)
	switch {
	case err != nil:
		return nil, err
	case len(op.Addresses) > 0:
		return op.listSources(t)
	case named == nil:
		return op.networkSources(t, host)
	case !t.MayUse(named):
		return nil, record.Precondition.Errorf(record.ReasonAssignedElsewhere,
			"%s is assigned to tenant %q; act as that tenant", named, named.Tenant)
	case named.Delegation != record.Delegation{}:
		return nil, checkNotDelegated(named, "allocate there")
	case !op.Family.Includes(named.Prefix.Addr()):
		return nil, record.Invalid.Errorf(record.ReasonInvalidField, "family: %s is not IPv%d", named, op.Family)
	}
	return []supply{{t: t, named: named}}, checkServes(named, op.Host, host)
}

func (op *Allocate) listSources(t *txn) (each []supply, err *record.Error) {
	for _, addr := range op.Addresses {
		one := &Allocate{Address: addr, Host: op.Host}
		n, err := one.namedSubnet(t)
		if err == nil {
			_, err = one.sources(t, n)
		}
		if err != nil {
			return nil, err
		}
		each = append(each, supply{t: t, named: n})
	}
	return each, nil
}

func (op *Allocate) networkSources(t *txn, host record.Labels) (families []supply, err *record.Error) {
	addressFound := !op.Address.IsValid()
	for _, family := range bothFamilies {
		if cmp.Or(op.Family, family) != family {
			continue
		}
		switch s := t.supplyFor(op.Network, family, host); {
		case !s.empty():
			families, addressFound = append(families, s), addressFound || s.subnetWith(op.Address) != nil
		case t.wholeSupply(op.Network, family).empty():
		case op.Host == "":
			return nil, record.Precondition.Errorf(record.ReasonNoSubnetForHost,
				"the IPv%d subnets of network %q serve only certain hosts; name the host, or another family", family, op.Network)
		default:
			return nil, record.Precondition.Errorf(record.ReasonNoSubnetForHost,
				"no IPv%d subnet of network %q serves host %q; see their hostSelectors, or name another family", family, op.Network,
				op.Host)
		}
	}
	switch {
	case len(families) == 0:
		return nil, t.emptyNetworkError(op.Network)
	case !addressFound:
		return nil, record.Invalid.Errorf(record.ReasonAddressOutsideSubnet,
			"%s is in no subnet of network %q that serves this request", op.Address, op.Network)
	}
	return families, nil
}

func (t *txn) emptyNetworkError(name string) *record.Error {
	return record.Precondition.Errorf(record.ReasonNetworkEmpty,
		"network %q has no subnet of the family wanted that tenant %q may use; add one", name, t.Tenant)
}

func (op *Allocate) Pack(p *codec.Packer) {
	p.Text(&op.Owner, &op.Interface, &op.Subnet.Name, &op.Network, &op.Host)
	noted, guarded := op.Notes != record.Notes{}, op.IfRevision != 0
	shared := op.Members != nil
	pooled := op.MACPool != ""
	p.Flags(&op.AllowGateway, &op.Contiguous, &op.Floating, &op.Add, &noted, &guarded, &shared, &pooled)
	p.Prefix(&op.Subnet.Prefix)
	p.Addr(&op.Address)
	codec.PackNumber(p, &op.Count)
	codec.PackNumber(p, &op.Family)
	codec.PackNumber(p, &op.TTL)
	codec.PackNumber(p, &op.InUseFor)
	op.PackDetails(p, noted)
	for i := range codec.PackList(p, &op.Addresses) {
		p.Addr(&op.Addresses[i])
	}
	if pooled {
		p.Text(&op.MACPool)
	}
	if guarded {
		codec.PackNumber(p, &op.IfRevision)
	}
	if shared {
		p.CBOR(&op.Members)
	}
}
