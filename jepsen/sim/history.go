package sim

import (
	"fmt"
	"math"
	"net/netip"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/allot-ipam/allot/fsm/command"
	"github.com/allot-ipam/allot/rpc/allotv1"
)

const searchTimeout = time.Minute

type verb string

const (
	allocate     verb = "allocate"
	allocateNext verb = "allocate next"
	release      verb = "release"
	lookup       verb = "look up"
	// The model leaves these out.
	other   verb = "write"
	reshape verb = "reshape"
)

// call is a request, with all its attempts.
type call struct {
	request uint64
	verb    verb
	kind    string // of a reshape
	first   *host  // the node that is tried first
	// The answer supplies the address of allocateNext, and the owner of lookup.
	address netip.Addr
	owner   string
	command []byte
	// began and ended are places in the trace, which orders what happens at one instant.
	began, ended int

	answered, maybeApplied bool
	via                    string
	revision               uint64
	refusal                string
	changed                bool
}

func (c *call) String() string {
	text := fmt.Sprintf("request %d (%s %v, %q)", c.request, c.verb, c.address, c.owner)
	if c.verb == reshape {
		text = fmt.Sprintf("request %d (%s)", c.request, c.kind)
	}
	if !c.answered {
		return fmt.Sprintf("%s with no answer, maybe applied: %t", text, c.maybeApplied)
	}
	return fmt.Sprintf("%s through %s at revision %d, changed: %t %s", text, c.via, c.revision, c.changed, c.refusal)
}

func (c *call) take(outcome []byte) error {
	result, err := command.DecodeResult(outcome)
	if err != nil {
		return err
	}
	c.revision = result.Revision
	switch held := result.Holdings.Allocations; {
	case result.Err != nil:
		c.refusal = result.Err.Reason
	case c.verb == release:
		c.changed = len(held) > 0
	default:
		if c.changed = result.Created; c.verb == allocateNext && len(held) > 0 {
			c.address = held[0].Address
		}
	}
	return nil
}

// step is the model of one address, whose state is its owner or "".
func (c *call) step(holder string) (possible bool, after string) {
	switch {
	case c.verb == lookup:
		return holder == c.owner, holder
	case c.verb == release && c.changed:
		return holder == c.owner, ""
	case c.verb == release && c.refusal == "":
		return holder == "", holder
	case c.verb == release:
		return c.refusal == allotv1.ReasonWrongHolder && holder != "" && holder != c.owner, holder
	case c.changed:
		return holder == "", c.owner
	case c.refusal == "":
		return holder == c.owner, holder
	}
	return c.refusal == allotv1.ReasonAddressTaken && holder != "", holder
}

// checkHistory looks, for each address, for an order of its calls that respects real time and
// that the model allows. A write with no answer counts if a node applied it, at any time after its start.
func checkHistory(history []*call, outcomeOf func(command []byte) []byte) error {
	byAddress := map[netip.Addr][]porcupine.Operation{}
	for _, c := range history {
		ended := int64(c.ended)
		if !c.answered {
			outcome := outcomeOf(c.command)
			if outcome == nil {
				continue
			}
			if !c.maybeApplied {
				return fmt.Errorf("%v was applied, though its caller was told that it never would be", c)
			}
			if err := c.take(outcome); err != nil {
				return err
			}
			ended = math.MaxInt64
		}
		// An open call that changed nothing has nothing to prove, and would only widen the search.
		if c.verb != other && c.address.IsValid() && (c.answered || c.changed) {
			byAddress[c.address] = append(byAddress[c.address], porcupine.Operation{Input: c, Call: int64(c.began), Return: ended})
		}
	}
	model := porcupine.Model{
		Init: func() any { return "" },
		Step: func(state, input, _ any) (bool, any) {
			c, _ := input.(*call)
			holder, _ := state.(string)
			return c.step(holder)
		},
	}
	for address, calls := range byAddress {
		if result := porcupine.CheckOperationsTimeout(model, calls, searchTimeout); result != porcupine.Ok {
			return fmt.Errorf("no order explains the %d calls about %v (the search says %s)", len(calls), address, result)
		}
	}
	return nil
}
