package validation

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/allot-ipam/allot/jepsen/history"
)

// A replay is the reshaped plan as one watch or one change log has it, revision by revision.
type replay struct {
	*reshaped
	source   string
	revision uint64
	pieces   map[place]history.Piece
	// found has what each revision so far found in the places that it wrote to.
	found map[uint64]map[place]history.Piece
}

// A place outlasts a rename, and a split or merge that keeps the first part's name.
type place struct{ subnet, address netip.Addr }

func placeOf(p history.Piece) place { return place{p.Prefix.Addr(), p.Address} }

// stored leaves out the name of an allocation's subnet, which changes without an event.
func stored(p history.Piece) history.Piece {
	p.Subnet = ""
	return p
}

func (x *reshaped) newReplay(source string, revision uint64, start []history.Piece) *replay {
	p := &replay{reshaped: x, source: source, revision: revision}
	p.pieces, p.found = map[place]history.Piece{}, map[uint64]map[place]history.Piece{}
	for _, piece := range start {
		p.pieces[placeOf(piece)] = stored(piece)
	}
	return p
}

func (p *replay) String() string { return fmt.Sprintf("%s at revision %d", p.source, p.revision) }

// run applies the steps, which reach up to a revision, and compares the answers on the way. It returns how many it has applied.
func (p *replay) run(steps []history.Step, upTo uint64) int {
	start, rest := p.revision, steps
	for _, op := range p.answered {
		if op.Revision <= start || op.Revision > upTo {
			continue
		}
		for ; len(rest) > 0 && rest[0].Revision <= op.Revision; rest = rest[1:] {
			p.apply(rest[0])
		}
		if p.compared[op] = true; op.Write {
			p.compareWrite(op)
		} else {
			p.compareRead(op)
		}
	}
	for _, step := range rest {
		p.apply(step)
	}
	return len(steps)
}

func (p *replay) apply(step history.Step) {
	if step.Revision <= p.revision {
		p.violate("%s goes on with more of revision %d", p, step.Revision)
	}
	found := map[place]history.Piece{}
	for _, edit := range step.Edits {
		found[placeOf(edit.Piece)] = p.pieces[placeOf(edit.Piece)]
	}
	for _, edit := range step.Edits {
		if p.pieces[placeOf(edit.Piece)] = stored(edit.Piece); edit.Gone {
			delete(p.pieces, placeOf(edit.Piece))
		}
	}
	p.revision, p.found[step.Revision] = step.Revision, found
	if op := p.void[step.Request]; op != nil {
		p.violate("%s has %v, of %s", p, step.Edits, op)
	}
	p.checkView(p, slices.Collect(maps.Values(p.pieces)), history.SeesAll)
	for at, was := range found {
		for _, key := range strings.Fields(was.Labels) {
			removes := func(op *history.Op) bool { return op.Outcome == history.Unknown || op.Revision == step.Revision }
			if !hasLabel(p.pieces[at], key) && !slices.ContainsFunc(p.removers[key], removes) {
				p.violate("the label %s of %s is lost, in %s", key, was, p)
			}
		}
	}
}

func hasLabel(piece history.Piece, key string) bool {
	return slices.Contains(strings.Fields(piece.Labels), key)
}

func (p *replay) compareWrite(op *history.Op) {
	if !op.Changed {
		return
	}
	call := reshapeCall(op)
	if p.revision != op.Revision {
		p.violate("%s lacks %s", p.source, op)
		return
	}
	for _, piece := range call.Pieces {
		p.compare(op, piece)
		if call.AddLabel != "" && !hasLabel(piece, call.AddLabel) ||
			slices.ContainsFunc(call.RemoveLabels, func(key string) bool { return hasLabel(piece, key) }) {
			p.violate("a label edit is lost: %s", op)
		}
	}
	for at, was := range p.found[call.Undoes] {
		if p.pieces[at] != was {
			p.violate("%s has %s in place of %s, after %s", p, p.pieces[at], was, op)
		}
	}
}

func (p *replay) compareRead(op *history.Op) {
	call := reshapeCall(op)
	if op.Outcome != history.OK && !call.Address.IsValid() {
		return
	}
	for _, piece := range call.Pieces {
		p.compare(op, piece)
	}
	for _, piece := range p.pieces {
		covered := call.Sight&history.SeesSubnets != 0
		if !piece.IsSubnet() {
			covered = call.Sight&history.SeesAddresses != 0 || piece.Address == call.Address
		}
		if covered && !slices.ContainsFunc(call.Pieces, func(seen history.Piece) bool { return placeOf(seen) == placeOf(piece) }) {
			p.violate("%s has %s, which is missing from %s", p, piece, op)
		}
	}
}

func (p *replay) compare(op *history.Op, piece history.Piece) {
	if has := p.pieces[placeOf(piece)]; has != stored(piece) {
		p.violate("%s has %s in place of %s, of %s", p, has, piece, op)
	}
	if piece.Subnet == "" {
		return
	}
	for _, subnet := range p.pieces {
		if subnet.Prefix.Contains(piece.Address) && subnet.Name != piece.Subnet {
			p.violate("%s has %s around %s, of %s", p, subnet, piece, op)
		}
	}
}
