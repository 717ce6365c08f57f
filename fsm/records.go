package fsm

import (
	"errors"
	"fmt"
	"iter"
	"net/netip"
	"time"
)

// record is one item of a snapshot. Exactly one field is set.
type record struct {
	Counters    *counters      `cbor:"1,keyasint,omitzero"`
	Now         *time.Duration `cbor:"2,keyasint,omitzero"`
	Outcome     *outcome       `cbor:"3,keyasint,omitzero"`
	Space       *Space         `cbor:"4,keyasint,omitzero"`
	Subnet      *subnetRecord  `cbor:"5,keyasint,omitzero"`
	Allocation  *Allocation    `cbor:"6,keyasint,omitzero"`
	Tenant      *Tenant        `cbor:"7,keyasint,omitzero"`
	Host        *Host          `cbor:"8,keyasint,omitzero"`
	Network     *Network       `cbor:"9,keyasint,omitzero"`
	Policy      *Policy        `cbor:"10,keyasint,omitzero"`
	Block       *Block         `cbor:"11,keyasint,omitzero"`
	Settings    *Settings      `cbor:"12,keyasint,omitzero"`
	Reservation *Reservation   `cbor:"13,keyasint,omitzero"`
	Rest        *rest          `cbor:"14,keyasint,omitzero"`
	Claim       *Claim         `cbor:"15,keyasint,omitzero"`
	Tenure      *Tenure        `cbor:"16,keyasint,omitzero"`
	Sighting    *sighting      `cbor:"17,keyasint,omitzero"`
	Token       *Token         `cbor:"18,keyasint,omitzero"`
	Driver      *Driver        `cbor:"19,keyasint,omitzero"`
	Grant       *Grant         `cbor:"20,keyasint,omitzero"`
	Intent      *Intent        `cbor:"21,keyasint,omitzero"`
	Format      uint64         `cbor:"22,keyasint,omitzero" since:"2"`
	Capacity    *capacity      `cbor:"23,keyasint,omitzero" since:"2"`
}

type subnetRecord struct {
	Subnet Subnet     `cbor:"1,keyasint"`
	Last   netip.Addr `cbor:"2,keyasint,omitzero"`
}

// each yields a record for every item, and reports whether to go on.
func each[T any](yield func(record) bool, items iter.Seq[T], wrap func(T) record) bool {
	for item := range items {
		if !yield(wrap(item)) {
			return false
		}
	}
	return true
}

// revisedRecords yields all that changes only together with the revision. A
// record follows those that it refers to.
func (s *State) revisedRecords(yield func(record) bool) {
	_ = yield(record{Counters: &s.counters}) && yield(record{Settings: &s.settings}) &&
		each(yield, s.spaces.all(), func(space *Space) record { return record{Space: space} }) &&
		each(yield, s.tenants.all(), func(r *Tenant) record { return record{Tenant: r} }) &&
		each(yield, s.tokensByDigest.all(), func(k *Token) record { return record{Token: k} }) &&
		each(yield, s.hosts.all(), func(r *Host) record { return record{Host: r} }) &&
		each(yield, s.networks.all(), func(r *Network) record { return record{Network: r} }) &&
		each(yield, s.policies.all(), func(r *Policy) record { return record{Policy: r} }) &&
		each(yield, s.blocks.all(), func(b *block) record { return record{Block: &b.Block} }) &&
		each(yield, s.subnetsByPrefix.all(), func(n *subnet) record {
			return record{Subnet: &subnetRecord{Subnet: n.Subnet, Last: n.last}}
		}) &&
		each(yield, s.allocationsByAddr.all(), func(a *Allocation) record { return record{Allocation: a} }) &&
		each(yield, s.reservationsByAddr.all(), func(r *Reservation) record { return record{Reservation: r} }) &&
		each(yield, s.restsByAddr.all(), func(r *rest) record { return record{Rest: r} }) &&
		each(yield, s.claims.all(), func(c *Claim) record { return record{Claim: c} }) &&
		each(yield, s.drivers.all(), func(d *Driver) record { return record{Driver: d} }) &&
		each(yield, s.grantsByKey.all(), func(g *Grant) record { return record{Grant: g} }) &&
		each(yield, s.intents.all(), func(in *Intent) record { return record{Intent: in} })
}

// timedRecords yields the rest, which time and refusals change too.
func (s *State) timedRecords(yield func(record) bool) {
	_ = yield(record{Now: &s.now}) &&
		each(yield, s.sightings.all(), func(r *sighting) record { return record{Sighting: r} }) &&
		each(yield, s.historyByAge.all(), func(e *Tenure) record { return record{Tenure: e} }) &&
		s.outcomeRecords(yield) &&
		(s.format == firstFormat || yield(record{Capacity: &s.capacity}) && yield(record{Format: s.format})) // last, so that takeUp finds all records
}

func (s *State) outcomeRecords(yield func(record) bool) bool {
	for o := range s.outcomes.all() {
		if !yield(record{Outcome: o}) {
			return false
		}
	}
	return true
}

// load adds a record, refusing one that would break an invariant.
func (s *State) load(r *record) error {
	switch {
	case s.format > firstFormat:
		return errors.New("a record follows the last")
	case r.Allocation != nil:
		a := r.Allocation
		n := s.subnetContaining(a.Space, a.Address)
		if n == nil || n.pool.Taken(a.Address) {
			return fmt.Errorf("%s is held twice or lies in no subnet", a.Address)
		}
		s.hold(n, a)
	case r.Reservation != nil:
		return s.loadReservation(r.Reservation)
	case r.Rest != nil:
		if at := r.Rest; s.allocationAt(at.Space, at.Address) != nil || s.restAt(at.Space, at.Address) != nil {
			return fmt.Errorf("%s rests twice, or while it is held", at.Address)
		}
		s.putRest(s.subnetContaining(r.Rest.Space, r.Rest.Address), r.Rest)
	case r.Claim != nil:
		if s.claimBy(r.Claim.Space, r.Claim.Holder) != nil {
			return fmt.Errorf("%s is there twice", r.Claim)
		}
		s.putClaim(r.Claim)
	case r.Tenure != nil:
		if r.Tenure.Allocation == nil || r.Tenure.Link == nil {
			return errors.New("a history record is incomplete")
		}
		s.putTenure(r.Tenure)
	case r.Sighting != nil:
		s.sightings.put(r.Sighting)
	case r.Token != nil:
		s.putToken(r.Token)
	case r.Driver != nil:
		s.drivers.put(r.Driver)
	case r.Grant != nil:
		s.putGrant(r.Grant)
	case r.Intent != nil:
		return s.loadIntent(r.Intent)
	case r.Settings != nil:
		s.settings = *r.Settings
	case r.Outcome != nil:
		return s.loadOutcome(r.Outcome)
	case r.Subnet != nil:
		return s.loadSubnet(r.Subnet)
	case r.Block != nil:
		return s.loadBlock(r.Block)
	case r.Tenant != nil:
		s.tenants.put(r.Tenant)
	case r.Host != nil:
		s.hosts.put(r.Host)
	case r.Network != nil:
		s.networks.put(r.Network)
	case r.Policy != nil:
		s.policies.put(r.Policy)
	case r.Space != nil:
		s.spaces.put(r.Space)
	case r.Counters != nil:
		s.counters = *r.Counters
	case r.Now != nil:
		s.now = *r.Now
	case r.Capacity != nil:
		s.capacity = *r.Capacity
	case r.Format != 0:
		s.finishLoading()
		s.takeUp(r.Format)
	default:
		return errors.New("a record is empty")
	}
	return nil
}

func (s *State) loadReservation(r *Reservation) error {
	n := s.subnetContaining(r.Space, r.Address)
	if n == nil || s.reservationAt(r.Space, r.Address) != nil {
		return fmt.Errorf("%s is reserved twice or lies in no subnet", r.Address)
	}
	s.pin(n, r)
	return nil
}

func (s *State) loadIntent(in *Intent) error {
	for _, a := range in.Asks {
		if s.DriverNamed(a.Want.Driver) == nil || len(a.Want.Within) == 0 {
			return fmt.Errorf("intent %d has no driver, or no range", in.ID)
		}
	}
	if _, err := decodeCommand(in.Command, CommandFormat); err != nil {
		return err
	}
	s.intents.put(in)
	return nil
}

func (s *State) loadSubnet(r *subnetRecord) error {
	n, err := s.newSubnet(r.Subnet, s.policies.named(r.Subnet.Space, r.Subnet.Policy), nil)
	if err != nil {
		return err
	}
	if s.subnetsByName.get(n) != nil || first(s.subnetsOverlapping(n.Space, n.Prefix)) != nil {
		return fmt.Errorf("%s clashes with another", n)
	}
	n.last = r.Last
	s.putSubnet(n)
	return nil
}

func (s *State) loadBlock(b *Block) error {
	if err := b.validate(); err != nil {
		return fmt.Errorf("%s: %w", b, err)
	}
	if s.blocks.named(b.Space, b.Name) != nil {
		return fmt.Errorf("%s is there twice", b)
	}
	s.putBlock(&block{Block: *b})
	return nil
}

// finishLoading works out what depends on records of several kinds.
func (s *State) finishLoading() {
	for b := range s.blocks.all() {
		if b.free == nil {
			b.free = s.surveyFree(&b.Block)
		}
	}
}
