package fsm

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/allot-ipam/allot/fsm/command"
	"github.com/allot-ipam/allot/fsm/query"
	"github.com/allot-ipam/allot/fsm/record"
)

// world is the model of all spaces: the public one, and each tenant's default.
type world map[query.Scope]*modelSpace

func spaceOf(scope query.Scope) query.Scope {
	if scope.Space == record.Public {
		return query.Scope{Tenant: record.Default, Space: record.Public}
	}
	return query.Scope{Tenant: scope.Tenant, Space: scope.Space}
}

func cloneAll[T any](records map[string]*T) map[string]*T {
	clones := map[string]*T{}
	for name, r := range records {
		clones[name] = new(*r)
	}
	return clones
}

// prediction is what the model makes of one command.
type prediction struct {
	// written has a copy of each space that the command enters.
	before, written world
	step            uint64
	outcomes        []string
	// refusedAt counts the operations up to the one that is refused.
	refusedAt  int
	unmodelled bool
}

func (p *prediction) enter(scope query.Scope) *model {
	key := spaceOf(scope)
	if p.written[key] == nil {
		s := *cmp.Or(p.before[key], newModelSpace())
		s.blocks, s.subnets, s.policies, s.networks = cloneAll(s.blocks), cloneAll(s.subnets), cloneAll(s.policies), cloneAll(s.networks)
		s.held, s.reserved, s.last = maps.Clone(s.held), maps.Clone(s.reserved), maps.Clone(s.last)
		p.written[key] = &s
	}
	return &model{modelSpace: p.written[key], Scope: scope, step: p.step}
}

func (p *prediction) run(scope query.Scope, op command.Operation) (accepted bool) {
	m := p.enter(scope)
	to := func(d command.Destination) *model {
		return p.enter(query.Scope{Tenant: scope.Tenant, Space: cmp.Or(d.Space, scope.Space), Admin: scope.Admin})
	}
	switch op := op.(type) {
	case *command.Transact:
		return !slices.ContainsFunc(op.Steps, func(step command.Step) bool { return !p.run(step.Scope, step.Operation) })
	case *command.Rename:
		accepted = m.rename(op)
	case *command.SplitSubnet:
		accepted = m.split(op)
	case *command.MergeSubnets:
		accepted = m.merge(op)
	case *command.MoveSubnet:
		accepted = m.moveSubnet(op, to(op.Destination))
	case *command.MoveBlock:
		accepted = m.moveBlock(op, to(op.Destination))
	default:
		m.unmodelled = m.outgrows(op)
		accepted = !m.unmodelled && m.apply(op)
	}
	p.refusedAt, p.unmodelled = p.refusedAt+1, p.unmodelled || m.unmodelled
	p.outcomes = append(p.outcomes, fmt.Sprintf("%v %t", m.addresses, m.created))
	return accepted
}

func describeOperation(op command.Operation) string {
	all, ok := op.(*command.Transact)
	if !ok {
		return fmt.Sprintf("%T %s", op, must(json.Marshal(op)))
	}
	var steps []string
	for _, step := range all.Steps {
		steps = append(steps, describeOperation(step.Operation))
	}
	return "a transaction of\n" + strings.Join(steps, "\n")
}

// sendWhole checks that a refusal leaves all as it was, what is derived too.
func (h *harness) sendWhole(op command.Operation) *command.Result {
	h.t.Helper()
	if _, ok := op.(*command.Transact); ok {
		checkRollback(h.t, h, must(command.Decode(h.command("", op), record.CommandFormat)), h.entry().Wall)
	}
	return h.send("", op)
}

// predictedIn is predicted for operations that may span spaces.
func (h *harness) predictedIn(w world, step uint64, op command.Operation) {
	h.t.Helper()
	p := &prediction{before: w, written: world{}, step: step}
	accepted := p.run(h.scope, op)
	if p.unmodelled {
		return
	}
	result := h.sendWhole(op)
	_, whole := op.(*command.Transact)
	if accepted != (result.Err == nil) || whole && !accepted && int(result.Err.Step) != p.refusedAt {
		h.t.Fatalf("%+v, %s: got error %v, but the model accepts: %t, at step %d\n%s", h.scope, describeOperation(op), result.Err, accepted,
			p.refusedAt, must(json.Marshal(w[spaceOf(h.scope)].subnets)))
	}
	if accepted {
		var got []string
		if !whole {
			result.Steps = [][]byte{result.Encode()}
		}
		for _, data := range result.Steps {
			r := must(command.DecodeResult(data))
			got = append(got, fmt.Sprintf("[%s] %t", addressesOf(r.Holdings), r.Created))
		}
		if maps.Copy(w, p.written); !slices.Equal(got, p.outcomes) {
			h.t.Fatalf("%+v, %s: got %s, want %s", h.scope, describeOperation(op), got, p.outcomes)
		}
	}
	for scope := range p.written {
		if there := *h; accepted || whole {
			there.scope = scope
			there.matches(cmp.Or(w[scope], newModelSpace()))
			there.hasReferences(cmp.Or(w[scope], newModelSpace()))
		}
	}
}

// hasReferences compares what matches leaves out.
func (h *harness) hasReferences(m *modelSpace) {
	h.t.Helper()
	v := granted(h.state.In(h.scope))
	for name, want := range m.subnets {
		if n := v.Subnets.Named(v.SpaceID, name); n.Network != want.Network || n.Info.Network != want.Network || n.Policy != want.Policy {
			h.t.Fatalf("%s has network %q and policy %q, want %q and %q", n, n.Network, n.Policy, want.Network, want.Policy)
		}
	}
	reserved := map[netip.Addr]record.Holder{}
	for _, a := range universe {
		if r := v.ReservationAt(v.SpaceID, a); r != nil {
			reserved[a] = r.Holder
		}
	}
	if !maps.Equal(reserved, m.reserved) {
		h.t.Fatalf("the reservations are %v, want %v", reserved, m.reserved)
	}
}

// liveScope also has a cluster admin in its own space, so that it can move things from there.
func (d drawer) liveScope() query.Scope {
	return oneOf(d, d.scope(), d.scope(), d.scope(), query.Scope{Tenant: record.Default, Space: record.Default, Admin: true})
}

func tenantsHarness(t failer) *harness {
	h := newHarness(t)
	for _, tenant := range []string{"red", "blue", "ops"} {
		h.ok(&command.Create[record.Tenant]{Spec: record.Tenant{Meta: record.Meta{Name: tenant}}})
	}
	return h
}

func TestLiveChangesAgreeWithANaiveModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		d, h, w := drawer{t}, tenantsHarness(t), world{}
		plain := func(scope query.Scope) command.Operation {
			return oneOf(d, d.blockEdit, d.blockEdit, d.subnetEdit, d.namedEdit, d.holding, d.aimAt(h).filling, d.aimAt(h).filling)(scope)
		}
		for step := range uint64(120) {
			if step == 0 || d.oneIn(25) {
				h.scope = d.liveScope()
			}
			w[spaceOf(h.scope)] = cmp.Or(w[spaceOf(h.scope)], newModelSpace())
			switch a := d.aimAt(h); d.below(10) {
			case 0:
				h.predictedIn(w, step, a.transaction(plain))
			case 1, 2, 3, 4:
				h.predictedIn(w, step, a.liveChange())
			default:
				h.predictedIn(w, step, plain(h.scope))
			}
			if d.oneIn(4) {
				h.Freeze() // The next write then copies the bitmaps that it changes.
			}
		}
		checkDerived(t, h.Freeze())
	})
}

// Here the plan also has what the model lacks: ranges, reservations, cooldowns, claims, MACs and floating addresses.
func TestALiveChangeIsOneRevisionThatCanBeUndoneAndRedone(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		d, h := drawer{t}, tenantsHarness(t)
		for step := range 100 {
			if step == 0 || d.oneIn(25) {
				h.scope = d.liveScope()
			}
			a := d.aimAt(h)
			if !d.oneIn(3) {
				h.send("", oneOf(d, d.operation, a.filling, a.furnishing, a.numbering)(h.scope))
				continue
			}
			h.advance(time.Second)
			op := oneOf[command.Operation](d, a.liveChange(), a.liveChange(), a.transaction(d.operation))
			before, revision := lasting(h.state), h.Revision()
			if d.oneIn(2) {
				h.Freeze()
			}
			if h.sendWhole(op); h.Revision() == revision {
				continue
			}
			if h.Revision() != revision+1 {
				t.Fatalf("%s took %d revisions", describeOperation(op), h.Revision()-revision)
			}
			checkLogged(t, h)
			h.checkUndoAndRedo(d, before, describeOperation(op))
		}
		checkDerived(t, h.Freeze())
	})
}

// checkUndoAndRedo acts as a cluster admin of any tenant.
func (h *harness) checkUndoAndRedo(d drawer, before []string, what string) {
	h.t.Helper()
	scope, after := h.scope, lasting(h.state)
	defer func() { h.scope = scope }()
	for i, want := range [][]string{before, after} {
		undo := h.undoOfLast()
		undo.Run, h.scope = true, query.Scope{Tenant: oneOf(d, record.Default, "ops"), Space: record.Default, Admin: true}
		result := h.send("", undo)
		// An address that a step has taken cools down once that is undone, and may be in the way of an earlier step.
		if result.Err != nil && strings.HasPrefix(what, "a transaction") && result.Err.Reason == record.ReasonAddressCooling {
			return
		}
		if result.Err != nil {
			h.t.Fatalf("%+v, undo %d of %s: %v", scope, i+1, what, result.Err)
		}
		if checkLasting(h.t, h, want, what); d.oneIn(4) {
			checkDerived(h.t, h.Freeze())
		}
	}
}
