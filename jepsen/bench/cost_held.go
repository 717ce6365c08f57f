package main

import (
	"context"
	"fmt"
	"maps"

	"github.com/allot-ipam/allot/jepsen/bench/load"
	"github.com/allot-ipam/allot/jepsen/bench/system"
	"github.com/allot-ipam/allot/rpc/allotv1"
)

// The shapes in this file grow in allocations.

func wideOwner() shape {
	const owner = load.Owner(0) // which no ledger gives out
	list := allocationsBy(&allotv1.ListAllocationsRequest{Owner: owner.String()})
	return shape{
		name: "owner", title: "One owner with an interface for each address", small: 10_000, units: "held", cidr: roomySubnet,
		build: func(ctx context.Context, n *sizedNode) error {
			n.record = nil
			for first := 0; first < n.size; first += batchSize {
				var requests []*allotv1.AllocateRequest
				for range min(batchSize, n.size-first) {
					// A port's UUID names its interface, so that interfaces and addresses are in different orders.
					record := n.NewOwner().Filled()
					record.Owner, record.Interface = owner.String(), record.Owner
					requests = append(requests, system.Request(record))
				}
				addresses, err := n.system.AllocateEach(ctx, requests)
				if err != nil {
					return err
				}
				for _, address := range addresses {
					n.Keep(address, owner)
				}
			}
			return nil
		},
		steps: []step{firstPage("An owner's first page", list), latePage("An owner's late page", list)},
	}
}

func rareLabels() shape {
	var (
		few  = map[string]string{"rack": "scattered"}
		last = map[string]string{"rack": "new"}
		// both has a label that a third of all allocations have, too.
		both = map[string]string{"env": "production", "rack": "new"}
	)
	by := func(labels map[string]string) lister {
		return allocationsBy(&allotv1.ListAllocationsRequest{Labels: labels})
	}
	return shape{
		name: "label", title: "Labels that ten allocations have", small: 10_000, units: "held", cidr: roomySubnet,
		build: func(ctx context.Context, n *sizedNode) error {
			n.record = func(o load.Owner) load.Record {
				record := o.Filled()
				record.Labels = maps.Clone(record.Labels)
				if number := int(o); number > n.size-pageSize {
					maps.Copy(record.Labels, both)
				} else if number%(n.size/pageSize-1) == 0 {
					maps.Copy(record.Labels, few)
				}
				return record
			}
			// Batches overtake each other, so the last ten go by themselves.
			if err := keepMany(ctx, n.target, n.size-pageSize, nil); err != nil {
				return err
			}
			return keepMany(ctx, n.target, pageSize, nil)
		},
		steps: []step{
			firstPage("A page by a common label", by(map[string]string{"env": "production"})),
			firstPage("A page by a label of a scattered ten", by(few)),
			firstPage("A page by a label of the last ten", by(last)),
			firstPage("A page by that and a common label", by(both)),
			{"A Reconcile of ten", func(ctx context.Context, n *sizedNode) (job, error) { return reconcileLastTen(ctx, n, both) }},
		},
	}
}

// reconcileLastTen is the usual Reconcile, which finds all of its owners alive.
func reconcileLastTen(ctx context.Context, n *sizedNode, labels map[string]string) (job, error) {
	doomed, err := n.system.API().Reconcile(ctx, &allotv1.ReconcileRequest{Labels: labels, Live: &allotv1.LiveOwners{}, DryRun: true})
	if err != nil {
		return job{}, err
	}
	if matched := len(doomed.Released) + int(doomed.Spared); matched != pageSize {
		return job{}, fmt.Errorf("the selector matches %d allocations, not %d", matched, pageSize)
	}
	request := &allotv1.ReconcileRequest{Labels: labels, Live: &allotv1.LiveOwners{}}
	for i := range pageSize {
		request.Live.Owners = append(request.Live.Owners, load.Owner(n.size-i).String())
	}
	return calls(func(ctx context.Context) error {
		answer, err := n.system.API().Reconcile(ctx, request)
		if err == nil && (len(answer.Released) > 0 || answer.Spared > 0 || answer.More) {
			return fmt.Errorf("all owners are alive, but a Reconcile answered %v", answer)
		}
		return err
	}), nil
}

func heldSubnet() shape {
	return shape{
		name: "exclude", title: "A subnet with many holders", small: 10_000, units: "held", cidr: roomySubnet,
		build: func(ctx context.Context, n *sizedNode) error { return keepMany(ctx, n.target, n.size, nil) },
		steps: []step{{"Editing a subnet's exclude", editExclude}},
	}
}

// editExclude moves an exclusion about among free addresses, so that every edit is a change.
func editExclude(_ context.Context, n *sizedNode) (job, error) {
	edits := 0
	return job{do: func(ctx context.Context) error {
		_, err := n.transact(ctx, nil, stepsAtOnce, func(int) *allotv1.Operation {
			edits++
			subnet := &allotv1.Subnet{Name: roomySubnet, Exclude: []string{fmt.Sprintf("10.200.%d.0/24", edits%256)}}
			return &allotv1.Operation{Request: &allotv1.Operation_UpdateSubnet{UpdateSubnet: &allotv1.UpdateSubnetRequest{Subnet: subnet}}}
		})
		return err
	}}, nil
}
