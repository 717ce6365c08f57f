package server

import (
	"cmp"
	"context"
	"iter"
	"math"
	"strings"

	"github.com/allot-ipam/allot/cluster/changelog"
	"github.com/allot-ipam/allot/fsm/query"
	"github.com/allot-ipam/allot/fsm/record"
	pb "github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/server/internal/convert"
)

const defaultSearchLimit = 100

func (s handlers) Search(ctx context.Context, req *pb.SearchRequest) (*pb.SearchResponse, error) {
	c := s.Begin(ctx, req)
	q := query.Search{
		Query: c.Text("query", c.Require("query", strings.TrimSpace(req.GetQuery()))),
		Limit: int(cmp.Or(req.GetLimit(), defaultSearchLimit)),
		Index: c.Backend.Machine.SearchIndex(), Canceled: func() bool { return ctx.Err() != nil },
	}
	c.Check(q.Limit <= convert.MaxPageSize, "limit", "is %d, and the most is %d", q.Limit, convert.MaxPageSize)
	c.ReserveReply(q.Limit)
	var found query.Found
	response := new(pb.SearchResponse)
	if req.GetPast() {
		log, err := c.ReadChanges(ctx, req)
		if err != nil {
			return nil, err
		}
		q.Past = func(keys []query.KeyRange) iter.Seq[*record.Change] {
			return log.Changes(keys, changelog.Query{Span: changelog.Revisions(0, math.MaxUint64), Since: log.Kept()})
		}
		if found = log.Search(q); log.Err != nil {
			return nil, log.Err
		}
		response.Gaps = formatGaps(log.Gaps(0, math.MaxUint64, log.Own(false)))
	} else if err := c.Scan(ctx, req, func(v *query.View) *record.Error {
		found = v.Search(q)
		return nil
	}); err != nil {
		return nil, err
	}
	response.Header, response.More, response.Incomplete = c.Header, found.More, found.Incomplete
	for _, hit := range found.Hits {
		response.Results = append(response.Results, formatHit(hit))
	}
	return response, ctx.Err()
}

func formatHit(hit query.Hit) *pb.SearchResult {
	out := &pb.SearchResult{Space: hit.Space, Subnet: hit.Subnet, Matched: hit.Field, Exact: hit.Fit == query.FitWhole}
	if e, ended := hit.Record.(*record.HistoryEntry); ended {
		hit.Record, out.EndTime = e.Allocation, convert.FormatTime(e.Ended)
	}
	out.Kind, out.Name = query.KindOf(hit.Record), query.NameOf(hit.Record)
	held := func(holder record.Holder, d record.Details) {
		out.Tenant, out.Owner, out.Interface = holder.Tenant, holder.Owner, holder.Interface
		out.Hostname, out.Mac, out.Description = d.Hostname, convert.FormatMAC(d.MAC), d.Description
	}
	if named, ok := hit.Record.(record.Named); ok {
		out.Description = named.GetMeta().Description
	}
	switch r := hit.Record.(type) {
	case *record.Allocation:
		held(r.Holder, r.Details)
	case *record.Claim:
		held(r.Holder, r.Details)
	case *record.Reservation:
		held(r.Holder, record.Details{MAC: r.MAC, Hostname: r.Hostname, Notes: r.Notes})
	case *record.Subnet:
		out.Cidrs = []string{r.Prefix.String()}
	case *record.Block:
		out.Cidrs = convert.FormatAll(r.Prefixes)
	}
	return out
}
