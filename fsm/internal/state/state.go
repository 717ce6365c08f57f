// Package state holds all that is replicated: a table for each kind of record, and what follows from them.
//
// Records are the truth. Bitmaps, counts and secondary indexes follow from them through the tables' hooks, so a
// caller puts or deletes a record and nothing else, and a rollback or a restore cannot leave them out of step.
// The rules that decide what may be written are not here, but in package command.
//
// Records that a State returns are shared, and must not be changed.
package state

import (
	"iter"
	"reflect"
	"slices"
	"time"

	"github.com/allot-ipam/allot/fsm/internal/codec"
	"github.com/allot-ipam/allot/fsm/internal/retry"
	"github.com/allot-ipam/allot/fsm/internal/table"
	"github.com/allot-ipam/allot/fsm/record"
)

// State is everything that is replicated, at one moment.
type State struct {
	counters
	// Now is cluster time, as of the last entry.
	Now time.Duration
	// format says which rules hold: it is the newest of any entry so far.
	format   uint64
	capacity capacity
	Outcomes retry.Queue
	// recordBytes is the sum of the tenants' footprints. It and historyBytes are zero under format 1.
	recordBytes, historyBytes int64
	// driverWorkVersion rises when the leader gets something to ask of a driver. It is not replicated.
	driverWorkVersion uint64
	// seating has the seatTables.
	seating *table.DB

	// epoch differs between a state and every fork of it. Something mutable of another epoch is shared,
	// and is copied before it is changed.
	epoch *byte
	// lastSubnet is the one whose pool was last written, or nil. The next lookup is most likely for it.
	lastSubnet *Subnet
	// lastUsage is likewise the one that was last written.
	lastUsage *tenantUsage
	// choices are those since the last commit.
	choices []choice
	db      *table.DB
	packed  allocationPages
	tables
}

// tables has a field or a group of them for each kind of record. Each is set in [State.declare].
type tables struct {
	// stored and catalogs are in the order of declaration.
	stored   []storedTable
	catalogs []anyCatalog

	settings *table.Table[record.Settings]
	restores *table.Table[record.Restore]
	aliasTables
	tenantTables
	tokenTables
	Hosts    *Catalog[record.Host]
	Networks *Catalog[record.Network]
	Policies *Catalog[record.Policy]
	poolTables
	blockTables
	subnetTables
	growthTables
	regionTables
	seatTables
	carved   *table.Table[carved]
	labelled *table.Table[labelled]
	allocationTables
	sharingTables
	reservationTables
	cooldownTables
	claimTables
	driverTables
	historyTables
}

// declare makes the tables. Their order is that of a snapshot, so a record follows those that it refers to.
func (s *State) declare() {
	s.settings = declare(s, kind[record.Settings]{number: 12, less: func(_, _ *record.Settings) bool { return false }})
	s.declareRestores()
	s.declareAliases()
	s.declareTenants()
	s.declareTokens()
	s.Hosts = declareNamed(s, ClusterWide, record.ReasonHostNotFound, kind[record.Host]{name: "host", number: hostKind})
	s.declarePools()
	s.Networks = declareNamed(s, InSpace, record.ReasonNetworkNotFound, kind[record.Network]{
		name: "network", number: networkKind, derive: followLabels[record.Network](s, networkKind),
		outlives: true, // An import brings a rule before its block.
		references: func(n *record.Network, r resolver) int {
			return tagReferences(n.Space, &n.Tags, r) + growthReferences(n, r)
		},
	})
	s.Policies = declareNamed(s, InSpace, record.ReasonPolicyNotFound, kind[record.Policy]{name: "policy", number: policyKind})
	s.declareBlocks()
	s.declareSubnets()
	s.declareGrowth()
	s.declareRegions()
	s.declareSeats()
	s.declareCarved()
	s.declareLabels()
	s.declareAllocations()
	s.declareReservations()
	s.declareCooldowns()
	s.declareClaims()
	s.followNumbers()
	s.declareDrivers()
	s.declareLastSeen()
	s.declareHistory()
}

type counters struct {
	Revision  uint64         `cbor:"1,keyasint"`
	LastSpace record.SpaceID `cbor:"2,keyasint"`
	// Paused stops automatic allocation. It follows [State.LastRestore], but under format 1 it is all that there is.
	Paused bool `cbor:"3,keyasint,omitzero"`
}

// New returns the state of a new cluster, under format 1.
func New() *State {
	s := &State{counters: counters{LastSpace: record.PublicSpace}, format: record.FirstFormat, epoch: new(byte), db: new(table.DB)}
	s.seating = new(table.DB)
	s.packed = newAllocationPages()
	s.declare()
	s.settings.Put(&record.Settings{HistoryAge: 90 * 24 * time.Hour, HistoryCount: 100_000}) // These are part of the format.
	public := record.Meta{Space: record.PublicSpace, Name: record.Public, Access: record.Access{Shared: true}}
	s.Spaces.Put(&record.Space{Meta: public, ID: record.PublicSpace})
	s.AddTenant(&record.Tenant{Meta: record.Meta{Name: record.Default}})
	return s
}

// Fork returns an independent copy without copying any record. It needs exclusive access to s.
func (s *State) Fork() *State {
	fork := *s
	fork.seating = s.seating.Fork()
	s.epoch, fork.epoch = new(byte), new(byte)
	fork.db, fork.packed, fork.tables, fork.choices = s.db.Fork(), s.packed.fork(), tables{}, nil
	fork.declare()
	fork.Outcomes.Detach()
	return &fork
}

// Revision is the number of commands that have changed something.
func (s *State) Revision() uint64 { return s.counters.Revision }

// NextRevision begins a change.
func (s *State) NextRevision() { s.counters.Revision++ }

// Settings returns the cluster's settings.
func (s *State) Settings() *record.Settings { return s.settings.Min() }

// PutSettings replaces them.
func (s *State) PutSettings(settings *record.Settings) { s.settings.Put(settings) }

// Format returns the format whose rules hold. See [record.CommandFormat].
func (s *State) Format() uint64 { return s.format }

// HasFormat reports whether the rules that came with a format hold.
func (s *State) HasFormat(format uint64) bool { return s.format >= format }

// UpgradeFormat puts the state under the rules of a format, unless it is under newer ones. It changes no record, only
// what is derived from them. A state that is read from a snapshot is built under format 1, and passes through here too.
func (s *State) UpgradeFormat(format uint64) {
	if s.HasFormat(format) {
		return
	}
	for c := range s.Cooldowns.All() {
		s.countCooldown(c, -1)
	}
	s.format = format
	for _, t := range s.stored {
		t.chargeAll()
	}
	for c := range s.Cooldowns.All() {
		s.countCooldown(c, 1)
	}
	for _, n := range slices.Collect(s.SubnetsByGateway.All()) {
		s.markGateway(n, 1)
	}
}

// Savepoint is a moment to roll back to.
type Savepoint struct {
	log      table.Savepoint
	counters counters
	choices  int
}

// Savepoint returns the present moment. A [State.Commit] must follow before the state is forked.
func (s *State) Savepoint() Savepoint {
	return Savepoint{log: s.db.Savepoint(), counters: s.counters, choices: len(s.choices)}
}

// Rollback undoes all that was written since a savepoint, the revision included.
func (s *State) Rollback(to Savepoint) {
	for _, c := range slices.Backward(s.choices[to.choices:]) {
		s.db.Rollback(c.at)
		was := c.subnet.standing()
		c.subnet.Pool.Free(c.taken)
		c.subnet.Last = c.last
		s.reseat(c.subnet, was)
	}
	s.db.Rollback(to.log)
	s.counters, s.choices = to.counters, slices.Delete(s.choices, to.choices, len(s.choices))
}

// Report tells of each record that has changed since the last report, as a pointer to a type of package record.
// Before is nil for a new one, and after for a deleted one.
func (s *State) Report(report func(before, after any)) {
	s.db.Report(func(before, after any) { report(recordOf(before), recordOf(after)) })
}

// Commit lets the writes since the first savepoint stand.
func (s *State) Commit() {
	s.db.Commit()
	s.choices = slices.Delete(s.choices, 0, len(s.choices))
}

// ReportedKinds describes the records that [State.Report] can tell of.
func ReportedKinds() (kinds []codec.Kind) {
	for _, t := range New().stored {
		if x := t.section(); !x.timed && x.Type != reflect.TypeFor[alias]() {
			x.Type = reflect.TypeOf(recordOf(reflect.New(x.Type).Interface())).Elem()
			kinds = append(kinds, x.Kind)
		}
	}
	return kinds
}

// recordOf copies the record out of a row that has more, so that it keeps no bitmap alive.
func recordOf(row any) any {
	switch row := row.(type) {
	case *Subnet:
		return new(row.Subnet)
	case *Block:
		return new(row.Block)
	}
	return row
}

// Contents yields every entry of every index, with the index's number, so that two states can be compared.
func (s *State) Contents() iter.Seq2[int, any] {
	const firstPacked = 1000
	return func(yield func(int, any) bool) {
		for index, row := range s.db.Contents() {
			if !yield(index, row) {
				return
			}
		}
		for a := range s.packed.all() {
			if !yield(firstPacked, s.allocations.FromStored(a)) {
				return
			}
		}
		for index, entry := range s.packed.postings() {
			if !yield(firstPacked+1+int(index), entry) {
				return
			}
		}
	}
}
