package state

import (
	"slices"

	"github.com/allot-ipam/allot/fsm/internal/table"
	"github.com/allot-ipam/allot/fsm/record"
)

// Seats and tallies follow the pools, which change in place and not always within a hook. So they lie in a DB that has no
// savepoints: a rollback changes the pools back, and they follow again.

// Plenty is more free addresses than any sum of claims can need.
const Plenty = 1 << 29

// SideTally sums up a side. It changes in place within its epoch, so a caller must not keep it.
type SideTally struct {
	side    Side
	Subnets int
	// Free is the sum of [Subnet.Offers].
	Free  int64
	epoch *byte
}

// GroupTally sums up a group.
type GroupTally struct {
	Group
	Tally
}

// Tally counts subnets: all, those that are draining, and those that have ranges. Cooling counts their addresses that cool down.
type Tally struct{ Subnets, Draining, Ranged, Cooling int }

// Add adds another, or with a step of -1 takes it off.
func (t *Tally) Add(other Tally, step int) {
	t.Subnets += step * other.Subnets
	t.Draining += step * other.Draining
	t.Ranged += step * other.Ranged
	t.Cooling += step * other.Cooling
}

// Tally counts the subnet alone.
func (n *Subnet) Tally() Tally {
	t := Tally{Subnets: 1, Ranged: min(len(n.Ranges), 1), Cooling: int(n.Cooling)}
	if n.Draining {
		t.Draining = 1
	}
	return t
}

// Offers counts the addresses that a strategy could give, up to [Plenty].
func (n *Subnet) Offers() int64 {
	if n.Draining {
		return 0
	}
	return int64(n.Pool.AvailableUpTo(Plenty))
}

// TallyOf returns the sums of a side.
func (s *State) TallyOf(side Side) SideTally {
	if t := s.sideTallies.Get(&SideTally{side: side}); t != nil {
		return *t
	}
	return SideTally{side: side}
}

// standing is what the seats and tallies know of a subnet. It is zero for one that is on no network.
type standing struct {
	open, taken bool
	free        int64
	tally       Tally
}

func (n *Subnet) standing() standing {
	if n.Network == "" {
		return standing{}
	}
	free := n.Offers()
	asksElsewhere := !n.Draining && (n.Strategy == record.StrategyEUI64 || n.Driver != "")
	return standing{open: free > 0 || asksElsewhere, taken: n.Pool.HasTaken(), free: free, tally: n.Tally()}
}

func sameSeat(a, b *Subnet) bool {
	return a.Space == b.Space && a.Network == b.Network && a.Prefix == b.Prefix && a.Access == b.Access && a.Priority == b.Priority &&
		a.CompareAge(&b.Subnet) == 0 && slices.Equal(a.HostSelector, b.HostSelector) && a.standing() == b.standing()
}

// seatSubnet follows a subnet that has come, with a step of 1, or has gone, with -1.
func (s *State) seatSubnet(n *Subnet, step int) {
	switch {
	case n.Network == "":
	case step > 0:
		s.AllSeats.table.Put(s.seatOf(n))
		s.moveStanding(n, standing{}, n.standing())
	default:
		s.moveStanding(n, n.standing(), standing{})
		s.AllSeats.table.Delete(s.seatOf(n))
	}
}

// reseat follows a change to the occupancy of a mutable subnet, which had that standing before.
func (s *State) reseat(n *Subnet, was standing) {
	if is := n.standing(); is != was {
		s.moveStanding(n, was, is)
	}
}

func (s *State) moveStanding(n *Subnet, was, is standing) {
	if was.open != is.open {
		setRow(s.OpenSeats.table, s.AllSeats.table.Get(s.seatOf(n)), is.open)
	}
	if was.taken != is.taken {
		setRow(s.takenSeats, s.AllSeats.table.Get(s.seatOf(n)), is.taken)
	}
	if was.tally != is.tally {
		g := &GroupTally{Group: s.groupOf(n)}
		if old := s.groupTallies.Get(g); old != nil {
			g.Tally = old.Tally
		}
		g.Add(was.tally, -1)
		g.Add(is.tally, 1)
		setRow(s.groupTallies, g, g.Subnets > 0)
	}
	side := s.mutableSide(n)
	side.Free += is.free - was.free
	if side.Subnets += is.tally.Subnets - was.tally.Subnets; side.Subnets == 0 {
		s.sideTallies.Delete(side)
		side.epoch = nil // An occupancy may still point at it.
	}
}

func (s *State) mutableSide(n *Subnet) *SideTally {
	if n.side != nil && n.side.epoch == s.epoch {
		return n.side
	}
	key := s.groupOf(n).Side
	side := s.sideTallies.Get(&SideTally{side: key})
	if side == nil || side.epoch != s.epoch {
		side = new(s.TallyOf(key))
		side.epoch = s.epoch
		s.sideTallies.Put(side)
	}
	if n.epoch == s.epoch {
		n.side = side
	}
	return side
}

func setRow[T any](t *table.Table[T], row *T, present bool) {
	if present {
		t.Put(row)
	} else {
		t.Delete(row)
	}
}
