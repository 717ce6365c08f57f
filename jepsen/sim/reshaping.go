package sim

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"
	"time"

	"github.com/allot-ipam/allot/fsm/command"
	"github.com/allot-ipam/allot/fsm/query"
	"github.com/allot-ipam/allot/fsm/record"
	"github.com/allot-ipam/allot/jepsen/history"
	"github.com/allot-ipam/allot/jepsen/internal/wait"
)

// In some episodes, planners change a plan that is in use: see [history.Cut]. It has a space of its own.

const planSpace, annexSpace = "reshaping", "annex"

// The kinds of write that planners make. A run must have each take effect, and each but the last three undone.
const (
	transact, renameSubnet, split, merge, move, transfer = "transact", "rename", "split", "merge", "move", "transfer"
	renumber, finish, abort                              = "renumber", "finish", "abort"
	addFamily, allocateFamily, editLabels                = "add-family", "allocate a family", "labels"
	dropFamily, refused, dryRun                          = "drop a family", "refused transact", "dry run"
)

func undoOf(kind string) string { return "undo " + kind }

// Unreached lists the kinds of write that have never had their effect.
func (c Counts) Unreached() []string {
	kinds := []string{transact, renameSubnet, split, merge, move, transfer, renumber, finish, abort, addFamily, allocateFamily, editLabels}
	for _, kind := range kinds {
		kinds = append(kinds, undoOf(kind))
	}
	return slices.DeleteFunc(append(kinds, dropFamily, refused, dryRun), func(kind string) bool { return c.Reshapes[kind] > 0 })
}

func planScope() query.Scope { return query.Scope{Tenant: record.Default, Space: planSpace} }

func transaction(operations ...command.Operation) *command.Transact {
	all := new(command.Transact)
	for _, operation := range operations {
		all.Steps = append(all.Steps, command.Step{Scope: planScope(), Operation: operation})
	}
	return all
}

// createPlan reports whether it could.
func (t *traffic) createPlan() bool {
	named := func(name string) record.Meta { return record.Meta{Name: name} }
	steps := []command.Operation{
		&command.Create[record.Space]{Spec: record.Space{Meta: named(planSpace)}},
		&command.Create[record.Space]{Spec: record.Space{Meta: named(annexSpace)}},
		&command.Create[record.Network]{Spec: record.Network{Meta: named("cut")}},
		&command.Create[record.Network]{Spec: record.Network{Meta: named("dual")}},
	}
	for _, subnet := range []record.Subnet{
		{Meta: named("cut"), Prefix: history.Cut, Network: "cut", Strategy: "random", UseEnds: true},
		{Meta: named("dual"), Prefix: history.Dual, Network: "dual"}, {Meta: named("added"), Prefix: history.Added, Network: "dual"},
		{Meta: named("handed"), Prefix: history.Handed}, {Meta: named("labelled"), Prefix: history.Labelled},
		{Meta: named("east"), Prefix: history.East}, {Meta: named("west"), Prefix: history.West},
		{Meta: named("roaming"), Prefix: history.Roaming},
	} {
		steps = append(steps, &command.CreateSubnet{Subnet: subnet})
	}
	for _, pair := range []string{"handed", "east", "roaming"} {
		steps = append(steps, &command.Allocate{Subnet: record.Ref{Name: pair}, Owner: pair, Count: 2})
	}
	all := transaction(append(steps, &command.Allocate{Subnet: record.Ref{Name: "labelled"}, Owner: "labelled"},
		&command.Allocate{Subnet: record.Ref{Name: "dual"}, Owner: "dual0"},
		&command.Allocate{Subnet: record.Ref{Name: "dual"}, Owner: "dual1"})...)
	all.Steps[0].Scope = scope()
	c := &call{verb: other, first: t.hosts[0]}
	if t.write(c, all); !c.answered || c.refusal != "" {
		t.fail("the plan cannot be created: %v", c)
	}
	return t.ctx.Err() == nil
}

// reshape is one planner. It looks at the plan on any node, however far behind, and races the others to change it.
func (t *traffic) reshape(ctx context.Context, pause time.Duration) {
	for wait.Sleep(ctx, upTo(pause)) {
		p := pick(t.hosts...).process.Load()
		if p == nil {
			continue
		}
		plan := planOf(p.Freeze())
		if plan == nil {
			continue
		}
		dry := chance(0.1)
		kind, operation := t.drawReshape(plan, dry)
		if dry {
			t.rehearse(p, operation)
			continue
		}
		if made, done := t.carryOut(kind, operation); done && chance(0.4) {
			digest := fmt.Append(nil, made.Revision)
			t.carryOut(undoOf(kind), &command.Undo{Request: digest, Role: record.TenantAdmin, Revisions: []command.LoggedRevision{made}})
		}
	}
}

// drawReshape marks the addresses of a transaction that must leave nothing.
func (t *traffic) drawReshape(plan []history.Piece, dry bool) (kind string, operation command.Operation) {
	in := func(area netip.Prefix, subnets bool) []history.Piece {
		return slices.DeleteFunc(slices.Clone(plan), func(p history.Piece) bool {
			return subnets && !area.Overlaps(p.Prefix) || !subnets && !area.Contains(p.Address)
		})
	}
	unique, parts, east, west := t.requests.Add(1), in(history.Cut, true), in(history.East, false), in(history.West, false)
	switch kind = pick(transact, refused, renameSubnet, split, split, move, transfer, renumber, renumber, renumber, addFamily, addFamily,
		addFamily, editLabels); {
	case kind == renameSubnet:
		return kind, &command.Rename{Kind: "subnet", Record: record.Ref{Name: pick(parts...).Name}, NewName: fmt.Sprint("cut", unique)}
	case kind == split && len(parts) == 1:
		return kind, &command.SplitSubnet{Subnet: record.Ref{Prefix: history.Cut}, Bits: uint8(history.Cut.Bits() + pick(1, 2))}
	case kind == split:
		all := new(command.MergeSubnets)
		for _, part := range parts {
			all.Subnets = append(all.Subnets, record.Ref{Prefix: part.Prefix})
		}
		return merge, all
	case kind == move:
		return kind, roam(len(in(history.Roaming, true)) > 0)
	case kind == transfer:
		return kind, &command.TransferAddresses{Owner: in(history.Handed, false)[0].Name, ToOwner: fmt.Sprint("heir", unique)}
	case kind == renumber && len(east) > 0 && len(west) > 0:
		kind = pick(finish, abort)
		return kind, &command.Renumber{Owner: "east", Stage: map[string]command.Stage{finish: command.Finish, abort: command.Abort}[kind]}
	case kind == renumber:
		return kind, &command.Renumber{Owner: "east", To: record.Ref{Name: map[bool]string{true: "west", false: "east"}[len(east) > 0]}}
	case kind == addFamily:
		return toggleFamily(in(history.Added, false))
	case kind == editLabels:
		key := func() string { return fmt.Sprint("l", rand.IntN(8)) }
		edit := command.LabelEdit{AddLabels: record.NewLabels(map[string]string{key(): fmt.Sprint(unique)}), RemoveLabels: []string{key()}}
		return kind, &command.UpdateAllocation{Owner: "labelled", LabelEdit: edit}
	case kind == refused:
		return kind, transaction(append(replaceTeam(voidMark), &command.Lookup{Address: history.Labelled.Addr()})...)
	case dry:
		unique = voidMark
	}
	return kind, transaction(replaceTeam(unique)...)
}

func replaceTeam(mark uint64) (steps []command.Operation) {
	team := rand.IntN(2)
	for place := range history.TeamSize {
		owner := history.Member(team, place)
		steps = append(steps, &command.Release{Owner: owner},
			&command.Allocate{Network: "cut", Owner: owner, Details: record.Details{Hostname: fmt.Sprint(mark)}})
	}
	return steps
}

func roam(home bool) command.Operation {
	operation := &command.MoveSubnet{Subnet: record.Ref{Name: "roaming"}, Destination: command.Destination{Space: annexSpace}}
	if home {
		return operation
	}
	operation.Space = planSpace
	back := transaction(operation)
	back.Steps[0].Space = annexSpace
	return back
}

func toggleFamily(added []history.Piece) (kind string, operation command.Operation) {
	switch {
	case len(added) > 0:
		return dropFamily, transaction(&command.Release{Owner: added[0].Name, Address: added[0].Address},
			&command.Release{Owner: added[1].Name, Address: added[1].Address})
	case chance(0.5):
		return addFamily, &command.AddFamily{Network: "dual"}
	}
	return allocateFamily, transaction(&command.Allocate{Network: "dual", Owner: "dual0", Family: 6},
		&command.Allocate{Network: "dual", Owner: "dual1", Family: 6})
}

// carryOut returns the changes of a write that was answered and has made some.
func (t *traffic) carryOut(kind string, operation command.Operation) (made command.LoggedRevision, done bool) {
	c := &call{verb: reshape, kind: kind, first: pick(t.hosts...)}
	if t.write(c, operation); !c.answered {
		return made, false
	}
	changes := t.invariants.changesOf(fmt.Sprint(c.request))
	if err := checkOutcome(c, operation, changes); err != nil {
		t.fail("%v: %v", c, err)
	}
	if len(changes) > 0 || kind == refused {
		t.count(kind)
	}
	if len(changes) == 0 {
		return made, false
	}
	return command.NewLoggedRevision(changes), true
}

// rehearse makes a dry run as the API does. If that left a trace, the node would differ from the others.
func (t *traffic) rehearse(p *process, operation command.Operation) {
	scratch, caller := p.Scratch(p.node.Format()), command.Caller{Scope: planScope(), RequestID: "dry"}
	before := scratch.Revision()
	if scratch.Try(command.Command{Caller: caller, Operation: operation}, time.Now()); scratch.Revision() > before {
		t.count(dryRun)
	}
	t.invariants.whole(p.host.config.Name+", in a dry run,", planOf(scratch.State))
	p.checkPlan()
	p.compareState()
}

func (t *traffic) count(kind string) {
	t.historyMu.Lock()
	defer t.historyMu.Unlock()
	t.reshapes[kind]++
}
