package converge

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/proto"

	"github.com/allot-ipam/allot/cmd/allot/internal/planfile"
	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/apitext"
	"github.com/allot-ipam/allot/rpc/client"
)

// This file reads what the cluster has. Every read is linearizable, since a record that is missed would be made again.

const (
	fresh    = allotv1.Consistency_CONSISTENCY_LINEARIZABLE
	pageSize = 1000
)

func list[Request client.PageRequest, Response client.PageResponse, Record proto.Message](
	ctx context.Context, call func(context.Context, Request) (Response, error), request Request, of func(Response) []Record,
) (records []proto.Message, _ error) {
	for page, err := range client.Pages(ctx, call, request) {
		if err != nil {
			return nil, err
		}
		for _, record := range of(page) {
			records = append(records, record)
		}
	}
	return records, nil
}

func (k *comparison) listSpaces(ctx context.Context) (spaces []proto.Message, header *allotv1.ResponseHeader, err error) {
	spaces, err = list(ctx, k.client.ListSpaces, &allotv1.ListSpacesRequest{Consistency: fresh, PageSize: pageSize},
		func(page *allotv1.ListSpacesResponse) []*allotv1.Space {
			header = page.GetHeader()
			return page.GetSpaces()
		})
	return spaces, header, err
}

// listKind returns, of addresses, only those that the files own or list.
func (k *comparison) listKind(ctx context.Context, space string, kind planfile.Kind, listed []*planfile.Item) ([]proto.Message, error) {
	c := k.client
	switch kind {
	case planfile.Policy:
		request := &allotv1.ListPoliciesRequest{Space: space, Consistency: fresh, PageSize: pageSize}
		return list(ctx, c.ListPolicies, request, (*allotv1.ListPoliciesResponse).GetPolicies)
	case planfile.Pool:
		request := &allotv1.ListPoolsRequest{Space: space, Consistency: fresh, PageSize: pageSize}
		return list(ctx, c.ListPools, request, (*allotv1.ListPoolsResponse).GetPools)
	case planfile.Network:
		request := &allotv1.ListNetworksRequest{Space: space, Consistency: fresh, PageSize: pageSize}
		return list(ctx, c.ListNetworks, request, (*allotv1.ListNetworksResponse).GetNetworks)
	case planfile.Block:
		request := &allotv1.ListBlocksRequest{Space: space, Consistency: fresh, PageSize: pageSize}
		return list(ctx, c.ListBlocks, request, (*allotv1.ListBlocksResponse).GetBlocks)
	case planfile.Subnet:
		request := &allotv1.ListSubnetsRequest{Space: space, Consistency: fresh, PageSize: pageSize}
		return list(ctx, c.ListSubnets, request, (*allotv1.ListSubnetsResponse).GetSubnets)
	case planfile.Reservation:
		request := &allotv1.ListReservationsRequest{Space: space, Consistency: fresh, PageSize: pageSize}
		return list(ctx, c.ListReservations, request, (*allotv1.ListReservationsResponse).GetReservations)
	}
	request := &allotv1.ListAllocationsRequest{
		Space: space, Consistency: fresh, PageSize: pageSize, Labels: map[string]string{apitext.ManagedByLabel: k.plan.ManagedBy},
	}
	owned, err := list(ctx, c.ListAllocations, request, (*allotv1.ListAllocationsResponse).GetAllocations)
	if err != nil {
		return nil, err
	}
	known := map[string]bool{}
	for _, a := range owned {
		known[planfile.NameOf(a)] = true
	}
	var others []string
	for _, it := range listed {
		if !known[planfile.NameOf(it.Record)] {
			others = append(others, planfile.NameOf(it.Record))
		}
	}
	found, err := k.lookUp(ctx, space, others)
	for _, held := range found {
		owned = append(owned, held.GetAllocation())
	}
	return owned, err
}

// lookUp answers for those of the addresses that are held.
func (k *comparison) lookUp(ctx context.Context, space string, addresses []string) (found []*allotv1.LookupResponse, _ error) {
	for some := range slices.Chunk(addresses, pageSize) {
		request := &allotv1.BatchRequest{Space: space}
		for _, address := range some {
			request.Operations = append(request.Operations, operationOf(&allotv1.LookupRequest{Address: address, Consistency: fresh}))
		}
		response, err := k.client.Batch(ctx, request)
		if err != nil {
			return nil, err
		}
		for i, result := range response.GetResults() {
			if failure := result.GetError(); failure == nil {
				found = append(found, result.GetLookup())
			} else if failure.GetCode() != connect.CodeNotFound.String() {
				return nil, fmt.Errorf("%s cannot be looked up: %s", some[i], failure.GetMessage())
			}
		}
	}
	return found, nil
}

// checkAttachments refuses to release an address from under a floating one, or to release a floating one that is to stay.
func (k *comparison) checkAttachments(ctx context.Context, space *item, addresses []*item) error {
	released := map[string]*item{}
	for _, it := range having(addresses, func(it *item) bool { return it.doomed || it.remade }) {
		released[it.name()] = it
	}
	if len(released) == 0 {
		return nil
	}
	found, err := k.lookUp(ctx, planfile.NameOf(space.old), slices.Sorted(maps.Keys(released)))
	for _, held := range found {
		it := released[held.GetAllocation().GetAddress()]
		if len(held.GetFloating()) > 0 || it.remade && held.GetAllocation().GetFixedAddress() != "" {
			k.fail(it, `would be released, which ends the attachment of a floating address: run "allot ip detach" first`)
		}
	}
	return err
}
