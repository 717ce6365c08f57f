package command

import (
	"net/netip"

	"github.com/allot-ipam/allot/fsm/query"
	"github.com/allot-ipam/allot/fsm/record"
)

// A growth rule acts in two ways. A command that finds no room grows by itself. And the leader, which looks at the rules between
// commands, sends a Grow for one that keeps too little free, and a Shrink for what it has seen empty for long enough.

// maxGrowthSteps bounds the prefixes that one request grows for one rule.
const maxGrowthSteps = 64

// Grow takes prefixes for a rule that is short of room. It sets Result.Created if it took any.
type Grow struct {
	For record.Grower `cbor:"1,keyasint"`
}

func (op *Grow) apply(t *txn) *record.Error {
	for range maxGrowthSteps {
		rule := t.RuleOf(op.For)
		if rule == nil || !rule.Short() || rule.AtLimit() {
			return nil
		}
		calls := len(t.calls)
		err := t.attempt(func() *record.Error {
			if rule.Block != nil {
				return t.growBlock(rule, netip.Prefix{}, rule.Bits)
			}
			return t.growNetwork(rule)
		})
		switch {
		case err == errDriverPending && t.result.Created: // What it has so far should not wait for the driver.
			t.calls = t.calls[:calls]
			return nil
		case err != nil && t.result.Created:
			return nil
		case err != nil:
			return err
		}
		t.result.Created = true
	}
	return nil
}

// Shrink gives back a prefix if it is still empty and spare. It sets Result.Repeated if it is not.
type Shrink struct {
	For    record.Grower `cbor:"1,keyasint"`
	Prefix netip.Prefix  `cbor:"2,keyasint"`
}

func (op *Shrink) apply(t *txn) *record.Error {
	rule := t.RuleOf(op.For)
	if t.Paused || rule == nil || !rule.Idle(op.Prefix) || !rule.Spares(op.Prefix) {
		t.result.Repeated = true
		return nil
	}
	return t.underRule(rule, func() *record.Error {
		if rule.Block == nil {
			return t.dropSubnet(t.SubnetContaining(op.For.Space, op.Prefix.Addr()))
		}
		t.releaseGrants(op.For.Space, record.PrefixRange(op.Prefix), rule.Block.Parent)
		return t.takeFromBlock(rule.Block, op.Prefix)
	})
}

// underRule runs a rule's work.
func (t *txn) underRule(rule *query.Rule, run func() *record.Error) *record.Error {
	outer := t.growing
	defer func() { t.growing, t.work = outer, t.work+rule.Work+planWork }()
	if t.growing = rule.For; rule.Block != nil {
		return t.asOwner(&rule.Block.Meta, run)
	}
	return t.asOwner(&rule.Network.Meta, run)
}

// asOwner runs a part of a command with the rights, the quotas and the budget of whoever a record belongs to.
func (t *txn) asOwner(m *record.Meta, run func() *record.Error) *record.Error {
	view, result, enrolled, importing := t.view, t.result, t.enrolled, t.importing
	t.view, t.importing = *t.OwnerView(m), false
	err := run()
	t.view, t.result, t.enrolled, t.importing = view, result, enrolled, importing
	return err
}

// markAutomatic has the changes to a record, until they are next collected, count as a rule's.
func (t *txn) markAutomatic(r any) {
	if t.automatic == nil {
		t.automatic = map[recordKey]bool{}
	}
	t.automatic[keyOf(r)] = true
}

func checkMayGrow(rule *query.Rule) *record.Error {
	if rule.AtLimit() {
		return record.Exhausted.Errorf(record.ReasonBlockFull, "it has grown as far as it may; raise its growMax, or grow by more")
	}
	return nil
}

// cannotGrow says why a lack of room could not be mended. A want of addresses further up is this want too, and gets its reason.
func cannotGrow(reason, lack string, cause *record.Error) *record.Error {
	if cause == errDriverPending {
		return cause
	}
	if cause.Reason != record.ReasonBlockFull {
		reason = cause.Reason
	}
	return cause.Code.Errorf(reason, "%s, and cannot grow: %s", lack, cause.Message)
}
