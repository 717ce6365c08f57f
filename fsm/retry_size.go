package fsm

import (
	"slices"
	"strings"
)

// A large outcome is remembered without the labels of its allocations and the options of their
// subnets. A repeat takes those from the records, or from the history.

const (
	largeOutcome = 16 << 10
	// A refusal is remembered with this much of its message.
	maxRememberedMessage = 384
	refusalWeight        = 384
	// maxFirstFormatBytes bounds the replies of one entry of format 1, and the large outcomes that are
	// remembered under it. Past that, commands run as they always did, but their callers learn nothing.
	maxFirstFormatBytes = 32 << 20
)

// weigh estimates the memory of a whole outcome. A message's length must not count: a
// release that rewords one would shed load at another moment than its peers.
func weigh(result *Result, encoded []byte) int32 {
	if result.Err != nil || result.Excused != nil {
		return refusalWeight
	}
	return int32(128 + len(encoded))
}

func (o *outcome) large() bool { return o.Weight >= largeOutcome }

func (r *Result) encode() []byte {
	var p packer
	r.appendTo(&p)
	return p.data
}

// shorten makes o what is remembered of a result, and reports whether that may be less than all.
// Under format 1 it keeps its weight, which decides what is refused.
func (s *State) shorten(o *outcome, result *Result) bool {
	switch {
	case result.Err != nil && len(result.Err.Message) > maxRememberedMessage:
		refusal := *result.Err
		refusal.Message = strings.ToValidUTF8(refusal.Message[:maxRememberedMessage], "") + "…"
		o.Result = encode(&Result{Revision: result.Revision, Err: &refusal})
	case !o.large():
		return false
	case s.format > firstFormat:
		o.Result = bare(*result).encode()
		o.Weight = max(largeOutcome, weigh(result, o.Result))
	case s.outcomes.largeBytes > maxFirstFormatBytes:
		o.Result = withheld(s)
	default:
		o.Result = bare(*result).encode()
	}
	return true
}

func withheld(s *State) []byte {
	return encode(&Result{Revision: s.Revision(), Err: overloaded("the write was carried out, but too many large replies were due at once")})
}

func bare(r Result) *Result {
	for _, h := range []*Holdings{&r.Holdings, &r.Claim.Holdings} {
		h.Allocations, h.Links = slices.Clone(h.Allocations), slices.Clone(h.Links)
		for i, a := range h.Allocations {
			if a.Labels != nil {
				h.Allocations[i] = new(*a)
				h.Allocations[i].Labels = nil
			}
		}
		for i := range h.Links {
			h.Links[i].Options = nil
		}
	}
	return &r
}

// recall returns a remembered outcome with what bare took out, as far as the state still knows.
func (s *State) recall(o outcome) []byte {
	if !o.large() {
		return o.Result
	}
	r, err := DecodeResult(o.Result)
	if err != nil {
		return o.Result // Whoever reads it meets the same error.
	}
	for _, h := range []Holdings{r.Holdings, r.Claim.Holdings} {
		for _, a := range h.Allocations {
			if now := s.allocationAt(a.Space, a.Address); now != nil && now.Since == a.Since {
				a.Labels = now.Labels
			} else if ended := s.historyByAddr.get(&Tenure{Allocation: a}); ended != nil {
				a.Labels = ended.Allocation.Labels
			}
		}
		for i, link := range h.Links {
			first := h.Allocations[0]
			if n := s.subnetsByName.named(first.Space, link.Subnet); n != nil && n.Since <= r.Revision {
				h.Links[i].Options = n.Options
			}
		}
	}
	return r.encode()
}

// loadOutcome shortens what a release that remembered outcomes whole has stored.
func (s *State) loadOutcome(o *outcome) error {
	if o.large() {
		r, err := DecodeResult(o.Result)
		if err != nil {
			return err
		}
		o.Result = bare(*r).encode()
	}
	s.outcomes.push(o)
	return nil
}
