package server

import (
	"context"
	"strconv"

	"github.com/allot-ipam/allot/fsm"
	"github.com/allot-ipam/allot/rpc/allotv1"
)

var endCauses = map[fsm.Cause]allotv1.EndCause{
	fsm.CauseReleased:   allotv1.EndCause_END_CAUSE_RELEASED,
	fsm.CauseForced:     allotv1.EndCause_END_CAUSE_FORCED,
	fsm.CauseExpired:    allotv1.EndCause_END_CAUSE_EXPIRED,
	fsm.CauseReconciled: allotv1.EndCause_END_CAUSE_RECONCILED,
}

func (s ipamService) ListHistory(ctx context.Context, req *allotv1.ListHistoryRequest) (*allotv1.ListHistoryResponse, error) {
	c := s.begin(ctx, req)
	addr, pg := c.address(req), c.page("history", req)
	before := parsed(&c.parser, "pageToken", pg.after, func(text string) (uint64, error) { return strconv.ParseUint(text, 10, 64) })
	var at int64
	if when := req.GetTime(); when != nil {
		at = when.AsTime().UnixNano()
		c.check(when.IsValid() && when.GetSeconds() > 0 && when.AsTime().Year() < 2262, "time", "must lie between the years 1970 and 2261")
	}
	var found []*fsm.Tenure
	var more bool
	if err := c.scan(ctx, req, func(v *fsm.View) *fsm.Error {
		found, more = v.History(addr, at, before, pg.size)
		return nil
	}); err != nil {
		return nil, err
	}
	response := &allotv1.ListHistoryResponse{Header: c.header}
	for _, e := range found {
		response.Entries = append(response.Entries, &allotv1.HistoryEntry{
			Allocation: c.formatAllocation(e.Allocation, e.Link),
			EndTime:    formatTime(e.Ended), EndRevision: e.Revision, EndCause: endCauses[e.Cause], EndedBy: e.Actor,
		})
	}
	if more {
		response.NextPageToken = pg.token(strconv.FormatUint(found[len(found)-1].Allocation.Since, 10))
	}
	return response, nil
}
