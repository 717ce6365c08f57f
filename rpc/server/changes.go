package server

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/allot-ipam/allot/cluster/changelog"
	"github.com/allot-ipam/allot/fsm/query"
	"github.com/allot-ipam/allot/fsm/record"
	pb "github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/server/internal/call"
	"github.com/allot-ipam/allot/rpc/server/internal/convert"
)

// One page of changes looks through no more than this, whatever its filters let pass.
const (
	maxChangesExamined = 50_000
	maxExaminedBytes   = 32 << 20
)

var gapCauses = map[changelog.GapCause]string{
	changelog.Missing: "missing", changelog.Expired: "expired", changelog.Displaced: "displaced", changelog.Restored: "restored",
}

func formatGaps(gaps []changelog.Gap) (out []*pb.Gap) {
	for _, gap := range gaps {
		out = append(out, &pb.Gap{AfterRevision: gap.After, LastRevision: gap.UpTo, Cause: gapCauses[gap.Cause]})
	}
	return out
}

const positionLayout = "%d %d %d"

func parsePosition(text string) (p changelog.Position, err error) {
	_, err = fmt.Sscanf(text, positionLayout, &p.Revision, &p.Index, &p.Seq)
	return p, err
}

func (s handlers) ListChanges(ctx context.Context, req *pb.ListChangesRequest) (*pb.ListChangesResponse, error) {
	c := s.Begin(ctx, req)
	c.LeaveSpace() // The request's space is a filter, and may be gone.
	filter, pg := c.ChangeFilter(req), c.Page("changes", req)
	token := func(p changelog.Position) string {
		return pg.Token(fmt.Sprintf(positionLayout, p.Revision, p.Index, p.Seq))
	}
	q := changelog.Query{
		Span:  changelog.Span{UpTo: changelog.Revisions(0, cmp.Or(req.GetRevision(), math.MaxUint64)).UpTo},
		Since: c.Moment("since", req.GetSince()), Until: c.Moment("until", req.GetUntil()), OldestFirst: req.GetOldestFirst(),
	}
	if after := max(req.GetAfterRevision(), max(req.GetRevision(), 1)-1); after > 0 {
		q.Span.After = changelog.Revisions(after, 0).After
	}
	if at := convert.Parsed(&c.Parser, "pageToken", pg.After, parsePosition); q.OldestFirst {
		q.Span = q.Span.Intersect(changelog.Span{After: at, UpTo: q.Span.UpTo})
	} else if pg.After != "" {
		q.Span = q.Span.Intersect(changelog.Span{UpTo: at})
	}
	if filter.Kind == "token" {
		c.RequireRole(record.TenantAdmin, "listing the changes to tokens")
	}
	log, err := c.ReadChanges(ctx, req)
	if err != nil {
		return nil, err
	}
	asked, kept := q.Since, log.Kept()
	q.Since, q.Span = max(asked, kept), q.Span.Intersect(changelog.Span{UpTo: log.End})

	response, passed := &pb.ListChangesResponse{Header: c.Header}, q.Span
	examined, examinedBytes, bytes := 0, 0, 0
	for item, change := range log.Read(filter.Keys(c.Scope), q) {
		_, isToken := change.Record().(*record.Token)
		wanted := log.SeesChange(change) && filter.Matches(change) && (!isToken || c.Origin.Identity.Role >= record.TenantAdmin)
		if wanted && (len(response.Changes) == pg.Size || bytes >= call.MaxChangeBytes) ||
			examined == maxChangesExamined || examinedBytes >= maxExaminedBytes {
			if q.OldestFirst {
				passed.UpTo = item.Previous()
				response.NextPageToken = token(passed.UpTo)
			} else {
				passed.After = item.Position
				response.NextPageToken = token(passed.After)
			}
			break
		}
		if examined, examinedBytes = examined+1, examinedBytes+len(item.Data); wanted {
			response.Changes, bytes = append(response.Changes, convert.FormatChange(change)), bytes+len(item.Data)
		}
	}
	if response.FollowToken = token(passed.UpTo); passed.Empty() { // This node is behind the one that gave the token.
		response.FollowToken = token(passed.After)
	}
	gaps := log.Gaps(passed.After.Revision, passed.UpTo.Revision, log.Own(filter.Renewals))
	if asked < kept { // What is too old to be shown is a gap already, though the log drops it later.
		own := query.ChangeFilter{Renewals: filter.Renewals}
		for item := range log.Read(own.Keys(c.Scope), changelog.Query{Span: passed, Since: asked, Until: kept - 1}) {
			gaps = slices.DeleteFunc(gaps, func(g changelog.Gap) bool { return g.Cause == changelog.Expired && g.UpTo <= item.Revision })
			gaps = slices.Insert(gaps, 0, changelog.Gap{UpTo: item.Revision, Cause: changelog.Expired})
			break
		}
	}
	response.Gaps = formatGaps(gaps)
	return response, log.Err
}
