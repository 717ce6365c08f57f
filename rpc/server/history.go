package server

import (
	"cmp"
	"context"
	"math"
	"strconv"

	"github.com/allot-ipam/allot/cluster/changelog"
	"github.com/allot-ipam/allot/fsm/record"
	pb "github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/server/internal/convert"
)

var endCauses = map[record.Cause]pb.EndCause{
	record.CauseReleased:    pb.EndCause_END_CAUSE_RELEASED,
	record.CauseForced:      pb.EndCause_END_CAUSE_FORCED,
	record.CauseExpired:     pb.EndCause_END_CAUSE_EXPIRED,
	record.CauseReconciled:  pb.EndCause_END_CAUSE_RECONCILED,
	record.CauseTransferred: pb.EndCause_END_CAUSE_TRANSFERRED,
	record.CauseMoved:       pb.EndCause_END_CAUSE_MOVED,
	record.CauseRenumbered:  pb.EndCause_END_CAUSE_RENUMBERED,
}

func (s handlers) ListHistory(ctx context.Context, req *pb.ListHistoryRequest) (*pb.ListHistoryResponse, error) {
	c := s.Begin(ctx, req)
	addr, pg := c.Address(req), c.Page("history", req)
	before := convert.Parsed(&c.Parser, "pageToken", pg.After, func(text string) (uint64, error) { return strconv.ParseUint(text, 10, 64) })
	at := c.Moment("time", req.GetTime())
	log, err := c.ReadChanges(ctx, req)
	if err != nil {
		return nil, err
	}
	// A holding has ended by the time that the next begins.
	upTo := cmp.Or(before, math.MaxUint64)
	q := changelog.Query{Span: changelog.Revisions(0, upTo), Since: max(at, log.Kept())}
	entries, more := log.ListHistory(addr, at, before, pg.Size, log.Changes(log.HistoryKeys(addr), q))
	response, after := &pb.ListHistoryResponse{Header: c.Header}, uint64(0)
	for _, e := range entries {
		response.Entries = append(response.Entries, &pb.HistoryEntry{
			Allocation: c.FormatAllocation(e.Allocation, e.Subnet),
			EndTime:    convert.FormatTime(e.Ended), EndRevision: e.Revision, EndCause: endCauses[e.Cause], EndedBy: e.Actor,
		})
	}
	if more {
		after = entries[len(entries)-1].Allocation.Since
		response.NextPageToken = pg.Token(strconv.FormatUint(after, 10))
	}
	response.Gaps = formatGaps(log.Gaps(after, upTo, log.Own(false)))
	return response, log.Err
}
