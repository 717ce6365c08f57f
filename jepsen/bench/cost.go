package main

import (
	"context"
	"fmt"
	"time"

	"github.com/dustin/go-humanize"
	"google.golang.org/protobuf/proto"

	"github.com/allot-ipam/allot/jepsen/bench/load"
	"github.com/allot-ipam/allot/jepsen/bench/report"
	"github.com/allot-ipam/allot/jepsen/bench/system"
	"github.com/allot-ipam/allot/rpc/allotv1"
)

const (
	// pageSize is small, so that encoding a page does not hide the cost of finding it.
	pageSize = 10
	// stepsAtOnce share the cost of one call and one fsync.
	stepsAtOnce = 100
	// afterBuilding lets a node begin the snapshot that its building has made due.
	afterBuilding = 4 * time.Second
)

// A shape is a kind of state, with steps that should cost much the same at ten times its size.
type shape struct {
	name, title string
	// small is the lesser size, in units.
	small int
	units string
	// cidr is that of the node's first subnet.
	cidr  string
	build func(context.Context, *sizedNode) error
	steps []step
	// check, if set, looks for losses and duplicates among what is not an allocation.
	check func(context.Context, *sizedNode) error
}

// A sizedNode is a lone node with a shape at one size.
type sizedNode struct {
	*target[*system.Allot]
	size int
}

type step struct {
	label   string
	prepare func(context.Context, *sizedNode) (job, error)
}

// A job takes a step stepsAtOnce times. Its undo, if any, is off the clock and leaves the size as it was.
type job struct{ do, undo load.Call }

func costRows() (rows []row) {
	for _, shape := range []shape{fullNetwork(), carvedBlock(), widePlan(), wideOwner(), rareLabels(), heldSubnet()} {
		t := &trial{name: shape.title, system: allot, once: true, run: shape.run}
		r := row{name: "cost-" + shape.name, title: shape.title, trials: []*trial{t}}
		for _, step := range shape.steps {
			small, large := shape.subject(step, 0), shape.subject(step, 1)
			label := fmt.Sprintf("%s: %s → %s", step.label, humanize.Comma(int64(shape.small)), shape.describe(1))
			t.subjects, r.checks = append(t.subjects, small, large), append(r.checks, ratio(label, stepCPU, large, small, report.AtMost, 2))
		}
		rows = append(rows, r)
	}
	return rows
}

var sizeFactors = [2]int{1, 10}

func (sh shape) describe(node int) string {
	return humanize.Comma(int64(sh.small*sizeFactors[node])) + " " + sh.units
}

func (sh shape) subject(st step, node int) string { return st.label + ", " + sh.describe(node) }

// run builds the shape at both sizes, and has the two nodes take turns at each step.
func (sh shape) run(ctx context.Context, s *session) error {
	var nodes [len(sizeFactors)]*sizedNode
	for i, factor := range sizeFactors {
		t, err := s.startAllot(ctx, 1, sh.cidr)
		if err != nil {
			return err
		}
		nodes[i] = &sizedNode{t, factor * max(5*pageSize, scaled(&s.options, sh.small))}
		if err := sh.build(ctx, nodes[i]); err != nil {
			return err
		}
	}
	if err := load.Sleep(ctx, scaled(&s.options, afterBuilding)); err != nil {
		return err
	}
	for _, step := range sh.steps {
		if err := sh.compare(ctx, s, step, nodes); err != nil {
			return fmt.Errorf("%s: %w", step.label, err)
		}
	}
	for _, node := range nodes {
		err := node.check(ctx)
		if err == nil && sh.check != nil {
			err = sh.check(ctx, node)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (sh shape) compare(ctx context.Context, s *session, st step, nodes [2]*sizedNode) (err error) {
	var jobs [len(nodes)]job
	for i, node := range nodes {
		if jobs[i], err = st.prepare(ctx, node); err != nil {
			return err
		}
		if _, err := jobs[i].time(ctx, node, s.warmUp/3); err != nil {
			return err
		}
	}
	for range s.rounds {
		for i, node := range nodes {
			each, err := jobs[i].time(ctx, node, s.duration/3)
			if err != nil {
				return err
			}
			s.samples.Add(sh.subject(st, i), stepCPU, each.Seconds()*1e6)
		}
	}
	return nil
}

// time repeats the job for about that long, and returns the node's processor time for one step.
func (j job) time(ctx context.Context, node *sizedNode, length time.Duration) (time.Duration, error) {
	var used cost
	steps := 0
	for end := time.Now().Add(length); steps == 0 || time.Now().Before(end); steps += stepsAtOnce {
		err := used.add(node.system, func() error { return j.do(ctx) })
		if err == nil && j.undo != nil {
			err = j.undo(ctx)
		}
		if err != nil {
			return 0, err
		}
	}
	return used.servers / time.Duration(steps), nil
}

// calls is the job of a step that no request can carry many of.
func calls(call load.Call) job {
	const callers = 16
	return job{do: func(ctx context.Context) error {
		return load.Each(ctx, callers, stepsAtOnce, func(ctx context.Context, _ int) error { return call(ctx) })
	}}
}

// A lister asks for a page, and returns how many items it has and the next page's token.
type lister func(ctx context.Context, n *sizedNode, size int, token string) (int, string, error)

// firstPage is the step of reading the first page of a list.
func firstPage(label string, list lister) step {
	return step{label, func(_ context.Context, n *sizedNode) (job, error) { return readPage(n, list, ""), nil }}
}

// latePage is the step of reading a page near the end of a list that is as long as the node's size.
func latePage(label string, list lister) step {
	return step{label, func(ctx context.Context, n *sizedNode) (job, error) {
		token := ""
		for left := n.size - 2*pageSize; left > 0; {
			items, next, err := list(ctx, n, min(left, 1000), token)
			if err != nil {
				return job{}, err
			}
			if next == "" {
				return job{}, fmt.Errorf("%w: the list ends too early", load.ErrLost)
			}
			left, token = left-items, next
		}
		return readPage(n, list, token), nil
	}}
}

func readPage(n *sizedNode, list lister, token string) job {
	return calls(func(ctx context.Context) error {
		items, _, err := list(ctx, n, pageSize, token)
		if err == nil && items != pageSize {
			return fmt.Errorf("a page has %d items, not %d", items, pageSize)
		}
		return err
	})
}

// allocationsBy lists with the filter of a request.
func allocationsBy(filter *allotv1.ListAllocationsRequest) lister {
	return func(ctx context.Context, n *sizedNode, size int, token string) (int, string, error) {
		request := proto.CloneOf(filter)
		request.PageSize, request.PageToken = uint32(size), token
		page, err := n.system.API().ListAllocations(ctx, request)
		return len(page.GetAllocations()), page.GetNextPageToken(), err
	}
}

// transact carries out count operations, stepsAtOnce to a transaction with the tenant and space of scope.
func (n *sizedNode) transact(
	ctx context.Context, scope *allotv1.TransactRequest, count int, operation func(int) *allotv1.Operation,
) (results []*allotv1.OperationResult, err error) {
	for first := 0; first < count; first += stepsAtOnce {
		request := &allotv1.TransactRequest{Tenant: scope.GetTenant(), Space: scope.GetSpace()}
		for i := first; i < min(count, first+stepsAtOnce); i++ {
			request.Operations = append(request.Operations, operation(i))
		}
		answer, err := n.system.API().Transact(ctx, request)
		if err != nil {
			return nil, err
		}
		results = append(results, answer.Results...)
	}
	return results, nil
}
