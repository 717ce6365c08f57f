package address

import (
	"fmt"
	"slices"

	"github.com/allot-ipam/allot/cmd/allot/internal/cli/render"
	"github.com/allot-ipam/allot/rpc/allotv1"
)

func allocationTable(allocations []*allotv1.Allocation) render.Table {
	const headings = "ADDRESS SUBNET GATEWAY OWNER INTERFACE REVISION EXPIRES FLOATING TENANT"
	return render.Columns(headings, allocations, func(a *allotv1.Allocation) []any {
		return []any{
			a.GetAddress(), a.GetSubnet(), a.GetGateway(), a.GetOwner(), a.GetInterface(), a.GetRevision(), a.GetExpireTime(),
			render.Attachment(a), publicTenant(a),
		}
	}).DropEmpty("EXPIRES", "FLOATING", "TENANT")
}

func floatingTable[Reply interface{ GetAllocation() *allotv1.Allocation }](r Reply) render.Table {
	return allocationTable([]*allotv1.Allocation{r.GetAllocation()})
}

func updateTable(r *allotv1.UpdateAllocationResponse) render.Table {
	const headings = "ADDRESS OWNER INTERFACE MAC HOSTNAME LABELS REVISION EXPIRES"
	handover := slices.ContainsFunc(r.GetAllocations(), func(a *allotv1.Allocation) bool { return a.GetHandover() != nil })
	return render.Columns(headings, r.GetAllocations(), func(a *allotv1.Allocation) []any {
		return []any{
			a.GetAddress(), a.GetOwner(), a.GetInterface(), a.GetMac(), a.GetHostname(), a.GetLabels(), a.GetRevision(), a.GetExpireTime(),
		}
	}).DropEmpty("EXPIRES").NoteIf(handover,
		"DHCP gives it to a new MAC once the old machine's lease ends or is released. If that machine is gone, repeat this with --unused.")
}

func historyTable(r *allotv1.ListHistoryResponse) render.Table {
	return render.Columns("OWNER INTERFACE MAC HOSTNAME FROM UNTIL CAUSE BY TENANT", r.GetEntries(), func(e *allotv1.HistoryEntry) []any {
		held := e.GetAllocation()
		return []any{
			held.GetOwner(), held.GetInterface(), held.GetMac(), held.GetHostname(),
			held.GetCreateTime(), e.GetEndTime(), e.GetEndCause(), e.GetEndedBy(), publicTenant(held),
		}
	}).DropEmpty("MAC", "HOSTNAME", "TENANT").NoteIf(len(r.GetEntries()) == 0,
		`No holder is on record for this tenant and space. "allot cluster settings get" shows how much history is kept.`)
}

func releaseTable(r *allotv1.ReleaseResponse, request *allotv1.ReleaseRequest) render.Table {
	switch {
	case r.GetCoolingEnded():
		return render.Sentence("Ended the cooling of %s.", request.GetAddress())
	case request.GetEndCooling():
		return render.Sentence("%s is not cooling down now.", request.GetAddress())
	}
	return allocationTable(r.GetReleased()).
		NoteIf(len(r.GetReleased()) == 0, "Nothing was held in this tenant and space, so nothing was released.").
		NoteIf(r.GetMoreReleased() > 0, fmt.Sprintf("%d more were released too.", r.GetMoreReleased()))
}

// publicTenant is "" outside the public space, where an owner's name says whose an
// address is.
func publicTenant(a *allotv1.Allocation) string {
	if a.GetSpace() != "public" {
		return ""
	}
	return a.GetTenant()
}
