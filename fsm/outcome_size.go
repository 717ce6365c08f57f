package fsm

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"github.com/allot-ipam/allot/fsm/command"
	"github.com/allot-ipam/allot/fsm/internal/codec"
	"github.com/allot-ipam/allot/fsm/internal/retry"
	"github.com/allot-ipam/allot/fsm/query"
	"github.com/allot-ipam/allot/fsm/record"
)

// A large outcome is remembered without the labels, notes and sharing of its allocations and the options of their
// subnets. A repeat takes those from the records, or from format 1's history. So what a
// release has ended stays whole, for as long as there is room.

const (
	// A refusal is remembered with this much of its message.
	maxRememberedMessage = 384
	refusalWeight        = 384
	// maxFirstFormatBytes bounds the replies of one entry of format 1, and the large outcomes that are
	// remembered under it. Past that, commands run as they always did, but their callers learn nothing.
	maxFirstFormatBytes = 32 << 20
)

// weigh estimates the memory of a whole outcome. A message's length must not count: a
// release that rewords one would shed load at another moment than its peers.
func weigh(result *command.Result, encoded []byte) int32 {
	if result.Err != nil || result.Excused != nil {
		return refusalWeight
	}
	return int32(128 + len(encoded))
}

// shorten makes o what is remembered of a result, and reports whether that may be less than all.
// Under format 1 it keeps its weight, which decides what is refused.
func shorten(s *query.State, o *retry.Outcome, result *command.Result, relieving bool) bool {
	switch {
	case result.Err != nil && len(result.Err.Message) > maxRememberedMessage:
		refusal := *result.Err
		refusal.Message = strings.ToValidUTF8(refusal.Message[:maxRememberedMessage], "") + "…"
		o.Result = codec.Encode(&command.Result{Revision: result.Revision, Err: &refusal})
	case !o.Large():
		return false
	case s.HasFormat(2) && endsHoldings(s, result) && s.Outcomes.Weight+int64(o.Weight) <= cmp.Or(s.Budget()/16, maxFirstFormatBytes):
		o.Result = append([]byte{keptWhole}, o.Result...)
	case s.HasFormat(2):
		o.Result = withoutDetails(*result).Encode()
		o.Weight = max(retry.LargeWeight, weigh(result, o.Result))
		if relieving && s.Budget() != 0 && s.Outcomes.Weight+int64(o.Weight) > s.OutcomeBudget()/4 {
			o.Result, o.Weight = withheld(s), refusalWeight // So that there is room for the next.
		}
	case s.Outcomes.LargeBytes > maxFirstFormatBytes:
		o.Result = withheld(s)
	default:
		o.Result = withoutDetails(*result).Encode()
	}
	return true
}

// keptWhole comes before a large outcome that lacks nothing. No result begins with it.
const keptWhole = 2

func endsHoldings(s *query.State, r *command.Result) bool {
	return slices.ContainsFunc([]record.Holdings{r.Holdings, r.Claim.Holdings}, func(h record.Holdings) bool {
		return len(h.Allocations) > 0 && s.AllocationAt(h.Allocations[0].Space, h.Allocations[0].Address) == nil
	})
}

func withheld(s *query.State) []byte {
	return codec.Encode(&command.Result{
		Revision: s.Revision(), Err: overloaded("the write was carried out, but too many large replies were due at once"),
	})
}

func withoutDetails(r command.Result) *command.Result {
	for _, h := range []*record.Holdings{&r.Holdings, &r.Claim.Holdings} {
		h.Allocations, h.Subnets = slices.Clone(h.Allocations), slices.Clone(h.Subnets)
		for i, a := range h.Allocations {
			if a.Labels != nil || a.Notes != (record.Notes{}) || a.Sharing != nil {
				h.Allocations[i] = new(*a)
				h.Allocations[i].Labels, h.Allocations[i].Notes, h.Allocations[i].Sharing = nil, record.Notes{}, nil
			}
		}
		for i := range h.Subnets {
			h.Subnets[i].Options = nil
		}
	}
	return &r
}

// restoreOutcome returns a remembered outcome with what withoutDetails took out, as far as the state still knows.
func restoreOutcome(s *query.State, o retry.Outcome) []byte {
	if !o.Large() {
		return o.Result
	}
	if whole, ok := bytes.CutPrefix(o.Result, []byte{keptWhole}); ok {
		return whole
	}
	r, err := command.DecodeResult(o.Result)
	if err != nil {
		return o.Result // Whoever reads it meets the same error.
	}
	for _, h := range []record.Holdings{r.Holdings, r.Claim.Holdings} {
		for _, a := range h.Allocations {
			if now := s.AllocationAt(a.Space, a.Address); now != nil && now.Since == a.Since {
				a.Labels, a.Notes, a.Sharing = now.Labels, now.Notes, now.Sharing
			} else if ended := s.HistoryByAddress.Get(&record.HistoryEntry{Allocation: a}); ended != nil {
				a.Labels, a.Notes = ended.Allocation.Labels, ended.Allocation.Notes
			}
		}
		for i, subnet := range h.Subnets {
			first := h.Allocations[0]
			if n := s.Subnets.Named(first.Space, subnet.Name); n != nil && n.Since <= r.Revision {
				h.Subnets[i].Options = n.Options
			}
		}
	}
	return r.Encode()
}

// shortenStored shortens what a release that remembered outcomes whole has stored.
func shortenStored(o *retry.Outcome) error {
	if o.Large() && !bytes.HasPrefix(o.Result, []byte{keptWhole}) {
		r, err := command.DecodeResult(o.Result)
		if err != nil {
			return err
		}
		o.Result = withoutDetails(*r).Encode()
	}
	return nil
}
