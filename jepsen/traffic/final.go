package traffic

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/allot-ipam/allot/jepsen/history"
	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/client"
)

const (
	finalTimeout = time.Minute
	// quietTimeout bounds the wait for leases to end, and that for watchers to catch up.
	quietTimeout = 15 * time.Second
	// An open write may land between the readings of two nodes. Nodes that
	// still differ after so many rounds have diverged.
	finalRounds = 5
	pageSize    = 1000
)

// readFinal reads the whole state of every node.
func (t *Traffic) readFinal(ctx context.Context) []history.Replica {
	nodes := t.config.Nodes()
	replicas := make([]history.Replica, len(nodes))
	for range finalRounds {
		var reading sync.WaitGroup
		for i, node := range nodes {
			reading.Go(func() { replicas[i] = t.readReplica(ctx, node) })
		}
		reading.Wait()
		if slices.ContainsFunc(replicas, func(r history.Replica) bool { return r.Failure != "" }) ||
			!slices.ContainsFunc(replicas, func(r history.Replica) bool { return r.Revision != replicas[0].Revision }) {
			break
		}
	}
	return replicas
}

func (t *Traffic) readReplica(ctx context.Context, node Node) history.Replica {
	ctx, cancel := context.WithTimeout(ctx, finalTimeout)
	defer cancel()
	var replica history.Replica
	m, err := t.nodes.member(node)
	if err == nil {
		err = persist(ctx, func() (err error) {
			replica, err = readState(ctx, m)
			return err
		})
	}
	if err != nil {
		replica = history.Replica{Failure: err.Error()}
	}
	replica.Node = node.Name
	return replica
}

// readState fails unless every page shows the revision that was hashed.
func readState(ctx context.Context, m *member) (history.Replica, error) {
	const level = allotv1.Consistency_CONSISTENCY_LINEARIZABLE
	api := m.reader
	hash, err := m.admin.StateHash(ctx, &allotv1.StateHashRequest{Consistency: level})
	if err != nil {
		return history.Replica{}, err
	}
	replica := history.Replica{Revision: hash.Revision, Hash: hash.Hash, Subnets: map[string]history.Contents{}}
	steady := func(page reply, err error) error {
		if err == nil && page.GetHeader().GetRevision() != hash.Revision {
			return fmt.Errorf("the revision moved from %d to %d with no caller left", hash.Revision, page.GetHeader().GetRevision())
		}
		return err
	}
	for page, err := range client.Pages(ctx, api.ListSubnets, &allotv1.ListSubnetsRequest{Consistency: level, PageSize: pageSize}) {
		if err := steady(page, err); err != nil {
			return replica, err
		}
		for name, u := range page.Usage {
			replica.Subnets[name] = history.Contents{Total: u.Total, Used: u.Used, Cooling: u.Cooling, Reserved: u.Reserved, Free: u.Free}
		}
	}
	for page, err := range client.Pages(ctx, api.ListAllocations, &allotv1.ListAllocationsRequest{Consistency: level, PageSize: pageSize}) {
		if err := steady(page, err); err != nil {
			return replica, err
		}
		for _, a := range page.Allocations {
			contents := replica.Subnets[a.Subnet]
			contents.Holdings = append(contents.Holdings, holdings(a)...)
			replica.Subnets[a.Subnet] = contents
		}
	}
	for _, verb := range planReads() {
		response, err := readPlan(ctx, api, verb, freshness{consistency: level})
		if err := steady(response, err); err != nil {
			return replica, err
		}
		call := &history.PlanCall{Verb: verb}
		notePlan(call, response)
		replica.Plan = append(replica.Plan, call)
	}
	for _, verb := range []history.LifeVerb{history.ListHeld, history.ListClaims} {
		call := &history.LifeCall{Verb: verb}
		response, err := readLife(ctx, api, call, freshness{consistency: level})
		if err := steady(response, err); err != nil {
			return replica, err
		}
		noteLife(call, response)
		replica.Life = append(replica.Life, call)
	}
	for _, pool := range poolNames() {
		for _, verb := range []history.PoolVerb{history.ListHolds, history.ListPins} {
			call := &history.PoolCall{Pool: pool, Verb: verb}
			response, err := readPool(ctx, api, call, freshness{consistency: level})
			if err := steady(response, err); err != nil {
				return replica, err
			}
			notePool(call, response)
			replica.Pools = append(replica.Pools, call)
		}
	}
	return replica, nil
}

// persist calls try until it succeeds or ctx ends, and returns its last error.
func persist(ctx context.Context, try func() error) error {
	for {
		err := try()
		if err == nil || !sleep(ctx, failurePause) {
			return err
		}
	}
}
