package traffic

import (
	"context"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/allot-ipam/allot/jepsen/history"
	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/client"
)

// The calls in the space of the reshaping workload.

func transaction(steps ...proto.Message) *allotv1.TransactRequest {
	builder := client.Transaction{Request: &allotv1.TransactRequest{Space: reshapingName}}
	return builder.Add(steps...).Request
}

func (c *caller) reshape(ctx context.Context, op *history.Op, request proto.Message) {
	call := op.Detail.(*history.ReshapeCall)
	set(request, "DryRun", call.DryRun)
	op.Changed = noteReshaped(call, c.write(ctx, op, request, c.coinFlip)) && !call.DryRun
}

// noteReshaped copies a write's reply, which may be nil, into call.
func noteReshaped(call *history.ReshapeCall, response proto.Message) (changed bool) {
	var subnets []*allotv1.Subnet
	var held []*allotv1.Allocation
	switch response := response.(type) {
	case *allotv1.TransactResponse:
		for _, result := range response.Results {
			held = append(held, result.GetAllocate().GetAllocations()...)
			changed = changed || result.GetAllocate().GetCreated() || len(result.GetRelease().GetReleased()) > 0
		}
	case *allotv1.AllocateResponse:
		held, changed = response.Allocations, response.Created
	case *allotv1.ReleaseResponse:
		changed = len(response.Released) > 0
	case *allotv1.UpdateAllocationResponse:
		held, changed = response.Allocations, true
	case *allotv1.SplitSubnetResponse:
		subnets, changed = response.Subnets, true
	case *allotv1.MergeSubnetsResponse:
		subnets, changed = append(subnets, response.Subnet), true
	case *allotv1.RenameResponse:
		subnets, changed = append(subnets, response.GetSubnet()), true
	case *allotv1.MoveSubnetResponse:
		changed = true
	case *allotv1.TransferAddressesResponse:
		held, changed = response.Allocations, response.Transferred
	case *allotv1.RenumberResponse:
		changed = response.Count > 0
	case *allotv1.AddFamilyResponse:
		held, changed = response.Allocations, response.Count > 0
	case *allotv1.UndoResponse:
		changed = response.ChangeCount > 0
	}
	call.Pieces = pieces(subnets, held)
	return changed
}

// readReshaped needs one page for a list, since the space has fewer records than pageSize.
func (c *caller) readReshaped(ctx context.Context, name string, call *history.ReshapeCall, request proto.Message, linearizable bool) (
	*history.Op, reply,
) {
	op, response := c.read(ctx, reshapingName, name, call, request, linearizable)
	switch response := response.(type) {
	case *allotv1.ListSubnetsResponse:
		call.Pieces = pieces(response.Subnets, nil)
	case *allotv1.ListAllocationsResponse:
		call.Pieces = pieces(nil, response.Allocations)
	case *allotv1.LookupResponse:
		call.Pieces = pieces(nil, []*allotv1.Allocation{response.Allocation})
	case *allotv1.ExportResponse:
		for _, record := range response.Records {
			if piece, ok := pieceOf(record); ok {
				call.Pieces = append(call.Pieces, piece)
			}
		}
	case *allotv1.ListChangesResponse:
		call.Steps = c.traffic.wholeSteps(response)
	}
	return op, response
}

func (c *caller) exportReshaped(ctx context.Context, linearizable bool) *history.Op {
	request := &allotv1.ExportRequest{Spaces: []string{reshapingName}}
	op, _ := c.readReshaped(ctx, "export", &history.ReshapeCall{Sight: history.SeesAll}, request, linearizable)
	return op
}

// exportWhole joins the messages of an export.
func exportWhole(ctx context.Context, api *client.Client, request *allotv1.ExportRequest) (reply, error) {
	whole := new(allotv1.ExportResponse)
	for piece, err := range api.Exported(ctx, request) {
		if err != nil {
			return nil, err
		}
		proto.Merge(whole, piece)
	}
	return whole, nil
}

// subnetsIn and heldIn list the whole space, and return what lies in some areas.

func (c *caller) subnetsIn(ctx context.Context, area netip.Prefix) []*allotv1.Subnet {
	request := &allotv1.ListSubnetsRequest{Space: reshapingName, PageSize: pageSize}
	_, response := c.readReshaped(ctx, "list-subnets", &history.ReshapeCall{Sight: history.SeesSubnets}, request, c.coinFlip())
	page, _ := response.(*allotv1.ListSubnetsResponse)
	return slices.DeleteFunc(page.GetSubnets(), func(s *allotv1.Subnet) bool { return !area.Overlaps(subnetPiece(s).Prefix) })
}

func (c *caller) heldIn(ctx context.Context, areas ...netip.Prefix) []*allotv1.Allocation {
	request := &allotv1.ListAllocationsRequest{Space: reshapingName, PageSize: pageSize}
	_, response := c.readReshaped(ctx, "list-holdings", &history.ReshapeCall{Sight: history.SeesAddresses}, request, c.coinFlip())
	page, _ := response.(*allotv1.ListAllocationsResponse)
	return slices.DeleteFunc(page.GetAllocations(), func(a *allotv1.Allocation) bool {
		address, _ := netip.ParseAddr(a.Address)
		return !slices.ContainsFunc(areas, func(area netip.Prefix) bool { return area.Contains(address) })
	})
}

// wholeSteps takes a page of changes, newest first. It leaves out the revisions of which the page need not have all.
func (t *Traffic) wholeSteps(page *allotv1.ListChangesResponse) (steps []history.Step) {
	var partial uint64
	if page.NextPageToken != "" && len(page.Changes) > 0 {
		partial = page.Changes[len(page.Changes)-1].Revision
	}
	for _, gap := range page.Gaps {
		partial = max(partial, gap.LastRevision)
	}
	for _, change := range slices.Backward(page.Changes) {
		if change.Revision > partial {
			steps = t.addChange(steps, change)
		}
	}
	return steps
}

// addChange takes changes oldest first, and passes over those of other workloads.
func (t *Traffic) addChange(steps []history.Step, change *allotv1.Change) []history.Step {
	if change.Space != reshapingName {
		return steps
	}
	edit, record := history.Edit{Gone: change.After == nil}, change.After
	if edit.Gone {
		record = change.Before
	}
	var ok bool
	if edit.Piece, ok = pieceOf(record); !ok {
		return steps
	}
	if len(steps) == 0 || steps[len(steps)-1].Revision != change.Revision {
		steps = append(steps, history.Step{Revision: change.Revision, Request: t.opOf(change.RequestId)})
	}
	last := &steps[len(steps)-1]
	last.Edits = append(last.Edits, edit)
	return steps
}

// pieceOf takes a record or an event.
func pieceOf(from interface {
	GetSubnet() *allotv1.Subnet
	GetAllocation() *allotv1.Allocation
},
) (_ history.Piece, ok bool) {
	switch {
	case from.GetSubnet() != nil:
		return subnetPiece(from.GetSubnet()), true
	case from.GetAllocation() != nil:
		return allocationPiece(from.GetAllocation()), true
	}
	return history.Piece{}, false
}

func pieces(subnets []*allotv1.Subnet, held []*allotv1.Allocation) []history.Piece {
	out := make([]history.Piece, 0, len(subnets)+len(held))
	for _, s := range subnets {
		out = append(out, subnetPiece(s))
	}
	for _, a := range held {
		out = append(out, allocationPiece(a))
	}
	return out
}

func subnetPiece(s *allotv1.Subnet) history.Piece {
	v := versions(s)[0]
	return history.Piece{Prefix: v.Prefix, Name: v.Name}
}

func allocationPiece(a *allotv1.Allocation) history.Piece {
	h := holdings(a)[0]
	p := history.Piece{
		Address: h.Address, Name: h.Owner, Request: h.Request, Subnet: intern(a.GetSubnet()),
		Labels: intern(strings.Join(slices.Sorted(maps.Keys(a.GetLabels())), " ")),
	}
	p.ReplacedBy, _ = netip.ParseAddr(a.GetReplacedBy())
	p.Replaces, _ = netip.ParseAddr(a.GetReplaces())
	return p
}
