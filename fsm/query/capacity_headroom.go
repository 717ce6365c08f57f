package query

import (
	"cmp"
	"math"

	"github.com/allot-ipam/allot/fsm/internal/state"
	"github.com/allot-ipam/allot/fsm/record"
)

// headroom works out how many addresses growth rules could still add, each as if it were alone and had no quota. It remembers
// its answers, so the state must not change.
type headroom struct {
	*State
	// sees says which blocks may be counted on.
	sees   func(Planned) bool
	rules  map[record.Grower]float64
	pieces map[pieceKey]float64
}

type pieceKey struct {
	block *state.Block
	bits  uint8
}

func newHeadroom(s *State, sees func(Planned) bool) headroom {
	return headroom{State: s, sees: sees, rules: map[record.Grower]float64{}, pieces: map[pieceKey]float64{}}
}

// relieves reports whether a subnet's network would grow another once that is full.
func (h headroom) relieves(n *state.Subnet) bool {
	if n.Network == "" || h.GrowingNetworks.Empty() {
		return false
	}
	g := GrowerOf(&n.Subnet)
	r := h.RuleOf(g)
	if r != nil && !r.Network.GrowthOf(g.Family).PerHost {
		g.Host = ""
	} else if r == nil || r.abandoned() {
		return false
	}
	return h.of(g) > 0
}

// of returns zero if there is no rule.
func (h headroom) of(g record.Grower) float64 {
	room, known := h.rules[g]
	if known {
		return room
	}
	r := h.RuleOf(g)
	if r == nil {
		return 0
	}
	from := r.From
	if r.Block != nil {
		from = r.Block.Parent
	}
	if b := h.Blocks.Named(g.Space, from); b != nil && h.sees(b) {
		size := math.Ldexp(1, b.Prefixes[0].Addr().BitLen()-int(r.Bits))
		further := math.Floor(h.of(record.Grower{Space: b.Space, Block: b.Name}) / size)
		room = size * min(h.stepsLeft(r), h.freePieces(b, r.Bits)+further)
	}
	h.rules[g] = room
	return room
}

func (h headroom) freePieces(b *state.Block, bits uint8) float64 {
	key := pieceKey{b, bits}
	if _, known := h.pieces[key]; !known {
		h.pieces[key], _ = b.Free.Count(int(bits)).Float64()
	}
	return h.pieces[key]
}

// stepsLeft knows no bound for all the hosts of a network together, since each has its own.
func (h headroom) stepsLeft(r *Rule) float64 {
	if r.Block != nil {
		return max(0, float64(cmp.Or(r.Max, record.MaxGrown))-float64(len(r.Block.Grown)))
	}
	if r.Max == 0 || r.For.Host == "" && r.Network.GrowthOf(r.For.Family).PerHost {
		return math.Inf(1)
	}
	left := float64(r.Max)
	for range h.GrownFor(r.For) {
		left--
	}
	return max(0, left)
}
