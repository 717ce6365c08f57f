package traffic

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/allot-ipam/allot/jepsen/history"
	"github.com/allot-ipam/allot/jepsen/internal/wait"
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
		wait.Until(ctx, finalTimeout, failurePause, func() bool {
			replica, err = readState(ctx, m)
			return err == nil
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
	const level = linearizableLevel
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
	// After a failure, nothing more is asked.
	read := func(request proto.Message) (response reply) {
		if set(request, "Consistency", level); err == nil {
			response, err = send(ctx, api, request)
			err = steady(response, err)
		}
		if err != nil {
			return nil
		}
		return response
	}
	for _, verb := range planReads() {
		call := &history.PlanCall{Verb: verb}
		_, request := planQuery(verb)
		notePlan(call, read(request))
		replica.Plan = append(replica.Plan, call)
	}
	for _, call := range []*history.LifeCall{{Verb: history.ListHeld}, {Verb: history.ListClaims}} {
		noteLife(call, read(lifeRequest(call)))
		replica.Life = append(replica.Life, call)
	}
	for _, pool := range history.AllPools() {
		for _, call := range []*history.PoolCall{{Pool: pool, Verb: history.ListHolds}, {Pool: pool, Verb: history.ListReservations}} {
			notePool(call, read(poolRequest(call)))
			replica.Pools = append(replica.Pools, call)
		}
	}
	return replica, err
}
