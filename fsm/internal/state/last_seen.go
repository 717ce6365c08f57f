package state

import (
	"net/netip"
	"time"

	"github.com/allot-ipam/allot/fsm/record"
)

// lastSeen is when a holder last asked for what it held already. That changes no
// allocation and takes no revision, but shows a reconcile that the holder is alive.
type lastSeen struct {
	_       struct{} `cbor:",toarray"`
	Space   record.SpaceID
	Address netip.Addr
	At      time.Duration
}

func (s *State) declareLastSeen() {
	s.lastSeen = declare(s, kind[lastSeen]{number: 17, timed: true, less: func(a, b *lastSeen) bool {
		return a.Space < b.Space || a.Space == b.Space && a.Address.Less(b.Address)
	}})
}

// MarkSeen notes that a's holder is alive now.
func (s *State) MarkSeen(a *record.Allocation) {
	s.lastSeen.Put(&lastSeen{Space: a.Space, Address: a.Address, At: s.Now})
}

// LastSeen returns the cluster time at which a's holder was last heard of.
func (s *State) LastSeen(a *record.Allocation) time.Duration {
	if seen := s.lastSeen.Get(&lastSeen{Space: a.Space, Address: a.Address}); seen != nil {
		return max(seen.At, a.Touched)
	}
	return a.Touched
}
