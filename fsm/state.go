package fsm

import "time"

// State is everything that is replicated, at one moment. Its exported methods
// only read. The records that they return are shared, and must not be changed.
type State struct {
	counters
	now time.Duration
	// format says which rules hold: it is the newest of any entry so far. See [CommandFormat].
	format uint64
	// epoch differs between a state and every copy frozen from it. A mutable
	// record from another epoch is shared, and is copied before it is changed.
	epoch *byte

	tenants  catalog[Tenant, *Tenant]
	tallies  index[tally]
	spaces   catalog[Space, *Space]
	hosts    catalog[Host, *Host]
	networks catalog[Network, *Network]
	policies catalog[Policy, *Policy]
	blocks   catalog[block, *block]
	pieces   index[piece]

	subnetsByName    catalog[subnet, *subnet]
	subnetsByPrefix  index[subnet]
	subnetsByNetwork index[subnet]
	subnetsByTenant  index[subnet]
	// subnetsByGateway has those whose gateway lies outside them.
	subnetsByGateway index[subnet]

	allocationsByAddr     index[Allocation]
	allocationsByHolder   index[Allocation]
	allocationsByMAC      index[Allocation]
	allocationsByHostname index[Allocation]
	allocationsByDeadline index[Allocation]
	allocationsByTarget   index[Allocation]
	allocationsByHandover index[Allocation]

	reservationsByAddr   index[Reservation]
	reservationsByClient index[Reservation]

	restsByAddr     index[rest]
	restsByHolder   index[rest]
	restsByDeadline index[rest]
	restsByTenant   index[rest]

	claims           index[Claim]
	claimsByDeadline index[Claim]
	claimsByMAC      index[Claim]
	claimsByHost     index[Claim]
	demands          index[demand]

	historyByAddr index[Tenure]
	historyByAge  index[Tenure]

	tokensByName   index[Token]
	tokensByDigest index[Token]

	drivers                                     catalog[Driver, *Driver]
	intents                                     index[Intent]
	grantsByKey, grantsByPlace, grantsReleasing index[Grant]
	// errands counts what has been added for the leader to do. It is not replicated.
	errands uint64

	// recordBytes is the sum of the footprints. These and historyBytes are zero under format 1.
	footprints                index[footprint]
	spaceOwners               index[spaceOwner]
	recordBytes, historyBytes int64
	capacity                  capacity

	sightings index[sighting]
	settings  Settings
	outcomes  outcomeQueue
	// journal is nil in all but a machine's current state.
	journal *journal
}

type counters struct {
	Revision  uint64  `cbor:"1,keyasint"`
	LastSpace SpaceID `cbor:"2,keyasint"`
	// Paused stops automatic allocation; see [State.Reopened].
	Paused bool `cbor:"3,keyasint,omitzero"`
}

func newState() *State {
	s := &State{
		counters: counters{LastSpace: publicSpace},
		format:   firstFormat,
		epoch:    new(byte),

		tenants:  newCatalog[Tenant]("tenant"),
		tallies:  newIndex(func(a, b *tally) bool { return a.tenant < b.tenant }),
		spaces:   newCatalog[Space]("space"),
		hosts:    newCatalog[Host]("host"),
		networks: newCatalog[Network]("network"),
		policies: newCatalog[Policy]("policy"),
		blocks:   newCatalog[block]("block"),
		pieces:   newIndex(pieceOrder),

		subnetsByName:    catalog[subnet, *subnet]{index: newIndex(subnetNameOrder), kind: "subnet"},
		subnetsByPrefix:  newIndex(subnetPrefixOrder),
		subnetsByNetwork: newIndex(subnetNetworkOrder).only(func(n *subnet) bool { return n.Network != "" }),
		subnetsByTenant:  newIndex(subnetTenantOrder).only(func(n *subnet) bool { return n.Tenant != "" }),
		subnetsByGateway: newIndex(subnetGatewayOrder).only((*subnet).hasOutsideGateway),

		allocationsByAddr:     newIndex(addressOrder).ranked(addressRank),
		allocationsByHolder:   newIndex(holderOrder).ranked(ownerRank),
		allocationsByMAC:      newIndex(macOrder).only(func(a *Allocation) bool { return a.MAC != MAC{} }),
		allocationsByHostname: newIndex(hostnameOrder).only(func(a *Allocation) bool { return a.Hostname != "" }),
		allocationsByDeadline: newIndex(leaseOrder).only((*Allocation).isLease),
		allocationsByTarget:   newIndex(targetOrder).only(func(a *Allocation) bool { return a.Target != nil }),
		allocationsByHandover: newIndex(handoverOrder).only(func(a *Allocation) bool { return a.Handover != nil }),

		reservationsByAddr:   newIndex(reservationAddressOrder),
		reservationsByClient: newIndex(reservationClientOrder),

		restsByAddr:     newIndex(restAddressOrder),
		restsByHolder:   newIndex(restHolderOrder).only(func(r *rest) bool { return r.Owner != "" }),
		restsByDeadline: newIndex(restDeadlineOrder),
		restsByTenant:   newIndex(restTenantOrder),

		claims:           newIndex(claimOrder),
		claimsByDeadline: newIndex(claimDeadlineOrder).only((*Claim).Pending),
		claimsByMAC:      newIndex(claimMACOrder).only(func(c *Claim) bool { return c.Pending() && c.MAC != MAC{} }),
		claimsByHost:     newIndex(claimHostOrder).only(func(c *Claim) bool { return c.Host != "" }),
		demands:          newIndex(demandOrder),

		historyByAddr: newIndex(tenureAddressOrder),
		historyByAge:  newIndex(tenureAgeOrder),

		tokensByName:   newIndex(tokenNameOrder).only(func(k *Token) bool { return !k.Revoked }),
		tokensByDigest: newIndex(tokenDigestOrder),

		drivers:         newCatalog[Driver]("driver"),
		intents:         newIndex(func(a, b *Intent) bool { return a.ID < b.ID }),
		grantsByKey:     newIndex(grantKeyOrder),
		grantsByPlace:   newIndex(grantPlaceOrder),
		grantsReleasing: newIndex(grantKeyOrder).only(func(g *Grant) bool { return g.Releasing }),

		footprints:  newIndex(func(a, b *footprint) bool { return a.tenant < b.tenant }),
		spaceOwners: newIndex(func(a, b *spaceOwner) bool { return a.space < b.space }),

		sightings: newIndex(sightingOrder),
		settings:  defaultSettings,
	}
	s.installMeters()
	for _, part := range s.parts() {
		part.moveTo(s)
	}
	s.spaces.put(&Space{Meta: Meta{Space: publicSpace, Name: Public, Access: Access{Shared: true}}, ID: publicSpace})
	s.enlist(&Tenant{Meta: Meta{Name: Default}})
	return s
}

// Revision is the number of commands that have changed something.
func (s *State) Revision() uint64 { return s.counters.Revision }

// fork returns an independent copy without copying any record. It needs
// exclusive access to s.
func (s *State) fork() *State {
	c := *s
	s.epoch, c.epoch, c.journal = new(byte), new(byte), nil
	for _, part := range c.parts() {
		part.moveTo(&c)
	}
	c.outcomes.detach()
	return &c
}

// parts lists every index. Tenants and spaces come first, since others are charged to their owners.
func (s *State) parts() []part {
	return []part{
		&s.tenants, &s.spaces, &s.spaceOwners, &s.tallies, &s.footprints, &s.hosts, &s.networks, &s.policies, &s.blocks, &s.pieces,
		&s.subnetsByName, &s.subnetsByPrefix, &s.subnetsByNetwork, &s.subnetsByTenant, &s.subnetsByGateway,
		&s.allocationsByAddr, &s.allocationsByHolder, &s.allocationsByMAC, &s.allocationsByHostname,
		&s.allocationsByDeadline, &s.allocationsByTarget, &s.allocationsByHandover, &s.reservationsByAddr, &s.reservationsByClient,
		&s.restsByAddr, &s.restsByHolder, &s.restsByDeadline, &s.restsByTenant,
		&s.claims, &s.claimsByDeadline, &s.claimsByMAC, &s.claimsByHost, &s.demands,
		&s.historyByAddr, &s.historyByAge, &s.tokensByName, &s.tokensByDigest, &s.sightings,
		&s.drivers, &s.intents, &s.grantsByKey, &s.grantsByPlace, &s.grantsReleasing,
	}
}
