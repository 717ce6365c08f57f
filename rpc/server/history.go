package server

import (
	"context"
	"strconv"

	"github.com/allot-ipam/allot/fsm/query"
	"github.com/allot-ipam/allot/fsm/record"
	pb "github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/server/internal/call"
	"github.com/allot-ipam/allot/rpc/server/internal/convert"
)

var endCauses = map[record.Cause]pb.EndCause{
	record.CauseReleased:   pb.EndCause_END_CAUSE_RELEASED,
	record.CauseForced:     pb.EndCause_END_CAUSE_FORCED,
	record.CauseExpired:    pb.EndCause_END_CAUSE_EXPIRED,
	record.CauseReconciled: pb.EndCause_END_CAUSE_RECONCILED,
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
	entries, next, err := call.FetchPage(ctx, c, req, pg, func(v *query.View) ([]*record.HistoryEntry, bool, *record.Error) {
		found, more := v.ListHistory(addr, at, before, pg.Size)
		return found, more, nil
	}, func(e *record.HistoryEntry) *pb.HistoryEntry {
		return &pb.HistoryEntry{
			Allocation: c.FormatAllocation(e.Allocation, e.Subnet),
			EndTime:    convert.FormatTime(e.Ended), EndRevision: e.Revision, EndCause: endCauses[e.Cause], EndedBy: e.Actor,
		}
	}, func(last *record.HistoryEntry) string { return strconv.FormatUint(last.Allocation.Since, 10) })
	return &pb.ListHistoryResponse{Header: c.Header, Entries: entries, NextPageToken: next}, err
}
