package loadtest

import (
	"context"
	"crypto/rand"
	"fmt"
	"iter"
	"strings"

	"connectrpc.com/connect"

	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/client"
)

const (
	subnetName = "bench"
	// subnetCIDR lies in 2001:2::/48, which is reserved for benchmarks and never routed.
	subnetCIDR = "2001:2::/64"
	// sweeps bounds how often to release everything. One is enough unless a
	// call that had timed out lands late.
	sweeps = 3
)

func scratchName() string { return "bench-" + strings.ToLower(rand.Text()[:10]) }

func (r *run) createSubnet(ctx context.Context) error {
	subnet := &allotv1.Subnet{Name: subnetName, Cidr: subnetCIDR}
	if r.Work == Churn {
		subnet.Strategy = "lowest" // Reusing addresses at once gives duplicates their best chance.
	}
	_, err := call(ctx, r, r.api.CreateSubnet, &allotv1.CreateSubnetRequest{Space: r.space, Subnet: subnet})
	return err
}

func (r *run) pages(ctx context.Context) iter.Seq2[*allotv1.ListAllocationsResponse, error] {
	return client.Pages(ctx, func(ctx context.Context, request *allotv1.ListAllocationsRequest) (*allotv1.ListAllocationsResponse, error) {
		return call(ctx, r, r.api.ListAllocations, request)
	}, &allotv1.ListAllocationsRequest{Space: r.space, PageSize: 1000, Consistency: allotv1.Consistency_CONSISTENCY_LINEARIZABLE})
}

// clean deletes the scratch space. It goes by what the cluster lists, which
// includes the allocations whose answers never came.
func (r *run) clean(ctx context.Context) (err error) {
	for range sweeps {
		if err := r.releaseAll(ctx); err != nil {
			return err
		}
		_, err = call(ctx, r, r.api.DeleteSubnet, &allotv1.DeleteSubnetRequest{Space: r.space, Name: subnetName})
		if client.Reason(err) != allotv1.ReasonInUse {
			break
		}
	}
	if err != nil && connect.CodeOf(err) != connect.CodeNotFound {
		return err
	}
	_, err = call(ctx, r, r.api.DeleteSpace, &allotv1.DeleteSpaceRequest{Name: r.space})
	return err
}

// releaseAll uses the run's own callers, so it is no heavier a load than was asked for.
func (r *run) releaseAll(ctx context.Context) error {
	for page, err := range r.pages(ctx) {
		if err != nil {
			return err
		}
		err := r.each(ctx, ctx, len(page.GetAllocations()), func(ctx context.Context, i int) error {
			_, err := call(ctx, r, r.api.Release, &allotv1.ReleaseRequest{Space: r.space, Owner: page.GetAllocations()[i].GetOwner()})
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// CleanupError means that the scratch space may still exist.
type CleanupError struct {
	Space string
	Cause error
}

func (e *CleanupError) Error() string {
	return fmt.Sprintf("the scratch space may be left (%v); its leases end within the run's length and an hour, and then "+
		`"allot subnet delete %s --space %s" and "allot space delete %[3]s" remove it`, e.Cause, subnetName, e.Space)
}
