package server

import (
	"context"
	"strconv"

	"github.com/allot-ipam/allot/fsm"
	pb "github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/server/internal/call"
	"github.com/allot-ipam/allot/rpc/server/internal/convert"
)

var endCauses = map[fsm.Cause]pb.EndCause{
	fsm.CauseReleased:   pb.EndCause_END_CAUSE_RELEASED,
	fsm.CauseForced:     pb.EndCause_END_CAUSE_FORCED,
	fsm.CauseExpired:    pb.EndCause_END_CAUSE_EXPIRED,
	fsm.CauseReconciled: pb.EndCause_END_CAUSE_RECONCILED,
}

func (s handlers) ListHistory(ctx context.Context, req *pb.ListHistoryRequest) (*pb.ListHistoryResponse, error) {
	c := s.Begin(ctx, req)
	addr, pg := c.Address(req), c.Page("history", req)
	before := convert.Parsed(&c.Parser, "pageToken", pg.After, func(text string) (uint64, error) { return strconv.ParseUint(text, 10, 64) })
	var at int64
	if when := req.GetTime(); when != nil {
		at = when.AsTime().UnixNano()
		c.Check(when.IsValid() && when.GetSeconds() > 0 && when.AsTime().Year() < 2262, "time", "must lie between the years 1970 and 2261")
	}
	entries, next, err := call.FetchPage(ctx, c, req, pg, func(v *fsm.View) ([]*fsm.Tenure, bool, *fsm.Error) {
		found, more := v.History(addr, at, before, pg.Size)
		return found, more, nil
	}, func(e *fsm.Tenure) *pb.HistoryEntry {
		return &pb.HistoryEntry{
			Allocation: c.FormatAllocation(e.Allocation, e.Link),
			EndTime:    convert.FormatTime(e.Ended), EndRevision: e.Revision, EndCause: endCauses[e.Cause], EndedBy: e.Actor,
		}
	}, func(last *fsm.Tenure) string { return strconv.FormatUint(last.Allocation.Since, 10) })
	return &pb.ListHistoryResponse{Header: c.Header, Entries: entries, NextPageToken: next}, err
}
