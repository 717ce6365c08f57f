package system

import (
	"context"
	"fmt"
	"net/netip"

	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/allotv1/allotv1connect"
)

// API calls the leader at the least cost to it: over HTTP/1.1, with no compression and no request ids.
func (a *Allot) API() allotv1connect.IpamServiceClient { return a.direct }

// Batch returns the operations' results, and fails if one was refused.
func (a *Allot) Batch(ctx context.Context, operations []*allotv1.Operation) ([]*allotv1.OperationResult, error) {
	answer, err := a.direct.Batch(ctx, &allotv1.BatchRequest{Operations: operations})
	if err != nil {
		return nil, err
	}
	if len(answer.Results) != len(operations) {
		return nil, fmt.Errorf("a batch of %d has %d results", len(operations), len(answer.Results))
	}
	for i, result := range answer.Results {
		if refusal := result.GetError(); refusal != nil {
			return nil, fmt.Errorf("{%v} was refused: %v", operations[i], refusal)
		}
	}
	return answer.Results, nil
}

// AllocateEach sends requests for one new address each as one Batch.
func (a *Allot) AllocateEach(ctx context.Context, requests []*allotv1.AllocateRequest) ([]netip.Addr, error) {
	operations := make([]*allotv1.Operation, len(requests))
	for i, request := range requests {
		operations[i] = &allotv1.Operation{Request: &allotv1.Operation_Allocate{Allocate: request}}
	}
	results, err := a.Batch(ctx, operations)
	if err != nil {
		return nil, err
	}
	addresses := make([]netip.Addr, len(results))
	for i, result := range results {
		if addresses[i], err = granted(requests[i].Owner, result.GetAllocate()); err != nil {
			return nil, err
		}
	}
	return addresses, nil
}
