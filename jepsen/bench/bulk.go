package main

import (
	"context"
	"net/netip"

	"github.com/allot-ipam/allot/jepsen/bench/load"
	"github.com/allot-ipam/allot/jepsen/bench/system"
	"github.com/allot-ipam/allot/rpc/allotv1"
)

// batchSize is the most that a Batch takes.
const batchSize = 1024

// An aim changes the request of that number, which asks for an address of the first subnet.
type aim func(int, *allotv1.AllocateRequest)

// keepMany allocates for count new owners, for good, in full batches. adjust may be nil.
func keepMany(ctx context.Context, t *target[*system.Allot], count int, adjust aim) error {
	return load.Each(ctx, 4, (count+batchSize-1)/batchSize, func(ctx context.Context, batch int) error {
		first := batch * batchSize
		held, err := allocateBatch(ctx, t, min(batchSize, count-first), func(i int, request *allotv1.AllocateRequest) {
			if adjust != nil {
				adjust(first+i, request)
			}
		})
		for _, h := range held {
			t.Keep(h.address, h.owner)
		}
		return err
	})
}

// allocateBatch allocates for count new owners in one call, and leaves the ledger to its caller.
func allocateBatch(ctx context.Context, t *target[*system.Allot], count int, adjust aim) ([]holding, error) {
	held, requests := make([]holding, count), make([]*allotv1.AllocateRequest, count)
	for i := range held {
		held[i].owner = t.NewOwner()
		requests[i] = system.Request(t.record(held[i].owner))
		adjust(i, requests[i])
	}
	addresses, err := t.system.AllocateEach(ctx, requests)
	for i, address := range addresses {
		held[i].address = address
	}
	return held[:len(addresses)], err
}

// bulkLoad allocates count addresses, a thousand to an owner and a call, and
// passes each to visit, from several goroutines.
func bulkLoad(ctx context.Context, t *target[*system.Allot], count int, visit func(netip.Addr, load.Owner)) error {
	const each = 1000
	return load.Each(ctx, 4, (count+each-1)/each, func(ctx context.Context, i int) error {
		owner := t.NewOwner()
		addresses, err := t.system.AllocateMany(ctx, t.record(owner), min(each, count-i*each))
		for _, address := range addresses {
			visit(address, owner)
		}
		return err
	})
}
