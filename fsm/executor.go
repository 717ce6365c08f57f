package fsm

import (
	"bytes"
	"time"

	"github.com/allot-ipam/allot/fsm/command"
	"github.com/allot-ipam/allot/fsm/internal/codec"
	"github.com/allot-ipam/allot/fsm/internal/retry"
	"github.com/allot-ipam/allot/fsm/query"
	"github.com/allot-ipam/allot/fsm/record"
)

// unbudgetedWeight bounds the weight of the remembered outcomes, which is roughly their bytes, while
// the state has no memory budget. Apply depends on it, so it is part of the format.
const unbudgetedWeight = 4 << 30

// executor runs each request once, and within its tenant's allowance.
type executor struct {
	state      *query.State
	remembered *retry.Index
	// maxWeight is unbudgetedWeight.
	maxWeight int64
	// runner and encoded serve one command after another.
	runner  command.Runner
	encoded codec.Packer
	spent   spending
}

func newExecutor(s *query.State, publish func(*record.Change)) *executor {
	return &executor{
		state: s, remembered: retry.NewIndex(&s.Outcomes), maxWeight: unbudgetedWeight,
		runner: command.Runner{Publish: publish}, spent: spending{byTenant: map[string]command.Cost{}},
	}
}

// beginEntry does what has come due by the state's time.
func (x *executor) beginEntry(wall time.Time) {
	x.remembered.Expire(x.state.Now)
	x.spent.reset()
	x.runner.Sweep(x.state, wall)
}

// full reports whether an account may have no more outcomes remembered. However many flood, each keeps a share.
func (x *executor) full(a retry.Account) bool {
	if x.state.Budget() == 0 {
		return x.remembered.Crowds(a, x.maxWeight)
	}
	budget := x.state.OutcomeBudget()
	return x.remembered.Crowds(a, budget) && x.remembered.HasShare(a, budget)
}

// once runs a command unless its outcome is remembered, and returns that outcome.
func (x *executor) once(c *command.Received, wall time.Time) []byte {
	s := x.state
	refusal, account := s.CheckToken(c.Token), retry.AccountOf(c.Tenant)
	if s.HasFormat(2) && command.Relieves(c.Operation) {
		account = ^account // A share of their own, which the tenant's other writes cannot use up.
	}
	limited := func() bool { return !s.HasFormat(2) || !command.IsUrgent(s, c) }
	switch o, known := x.remembered.Get(c.Key); {
	case s.HasFormat(2) && x.spent.exhausts(c.Tenant) && limited():
		return codec.Encode(&command.Result{
			Revision: s.Revision(), Deferred: true, Err: overloaded("the cluster is busy with other writes of this tenant"),
		})
	case known && o.Fingerprint == c.Fingerprint:
		return x.repeat(c, o)
	case refusal != nil:
	case known:
		refusal = record.Invalid.Errorf(record.ReasonRequestIDReused,
			"requestId %q was used for a different request in the last minute; give each request its own", c.RequestID)
	case x.full(account) && limited():
		refusal = overloaded("the cluster cannot remember the outcomes of any more writes just now")
	default:
		return x.run(c, account, wall)
	}
	return codec.Encode(&command.Result{Revision: s.Revision(), Err: refusal})
}

func overloaded(why string) *record.Error {
	return record.Exhausted.Errorf(record.ReasonOverloaded, "%s; retry shortly", why)
}

func (x *executor) run(c *command.Received, account retry.Account, wall time.Time) []byte {
	s := x.state
	result, work := x.runner.Run(s, c, wall)
	x.encoded.Data = x.encoded.Data[:0]
	result.AppendTo(&x.encoded)
	whole := x.encoded.Data
	o := &retry.Outcome{
		Key: c.Key, Fingerprint: c.Fingerprint, Expiry: s.Now + retry.Window, Weight: weigh(result, whole), Account: account, Result: whole,
	}
	x.spent.add(c.Tenant, command.Cost{Work: work, Bytes: int(o.Weight)})
	if result.More && s.HasFormat(2) {
		// The tenant's later commands are deferred, by a repeat too, so that the job's other steps can come first.
		x.spent.add(c.Tenant, command.TenantAllowance)
		o.Weight = max(o.Weight, retry.LargeWeight)
	}
	shortened := shorten(s, o, result, command.Relieves(c.Operation))
	switch kept := x.remembered.Add(o); {
	case !shortened:
		return kept
	case x.overrun():
		return withheld(s)
	}
	return bytes.Clone(whole)
}

func (x *executor) repeat(c *command.Received, o retry.Outcome) []byte {
	if !o.Large() {
		x.spent.add(c.Tenant, command.Cost{Bytes: int(o.Weight)})
		return o.Result
	}
	if x.spent.add(c.Tenant, command.Cost{Bytes: max(int(o.Weight), command.TenantAllowance.Bytes)}); x.overrun() {
		return withheld(x.state)
	}
	return restoreOutcome(x.state, o)
}

// overrun bounds the replies of an entry of format 1, which defers nothing.
func (x *executor) overrun() bool {
	return !x.state.HasFormat(2) && x.spent.total.Bytes > maxFirstFormatBytes
}

// spending is what the commands of the current entry have cost.
type spending struct {
	total    command.Cost
	byTenant map[string]command.Cost
}

func (s *spending) reset() {
	s.total = command.Cost{}
	clear(s.byTenant)
}

func (s *spending) add(tenant string, c command.Cost) {
	own := s.byTenant[tenant]
	s.byTenant[tenant] = command.Cost{Work: own.Work + c.Work, Bytes: own.Bytes + c.Bytes}
	s.total = command.Cost{Work: s.total.Work + c.Work, Bytes: s.total.Bytes + c.Bytes}
}

// exhausts spares the cluster's own commands, which have no tenant and nobody to send them again.
func (s *spending) exhausts(tenant string) bool {
	return tenant != "" && s.total.Reaches(command.TenantAllowance) &&
		(s.total.Reaches(command.EntryAllowance) || s.byTenant[tenant].Reaches(command.TenantAllowance))
}
