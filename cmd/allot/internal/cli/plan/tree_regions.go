package plan

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math/big"
	"net/netip"
	"slices"
	"strings"
	"time"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/allot-ipam/allot/cmd/allot/internal/cli/render"
	"github.com/allot-ipam/allot/rpc/allotv1"
)

// regionReports goes by a driver client's name. It has nil for one that is no region, as far as the caller can tell.
type regionReports map[string]*allotv1.GetRegionResponse

// regionsWith gets the regions that some subnets are delegated to.
func regionsWith(
	ctx context.Context, subnets *allotv1.ListSubnetsResponse,
	get func(context.Context, *allotv1.GetRegionRequest) (*allotv1.GetRegionResponse, error),
) (regionReports, error) {
	regions := regionReports{}
	for _, s := range subnets.GetSubnets() {
		name := s.GetDelegatedTo()
		if _, asked := regions[name]; asked || name == "" {
			continue
		}
		region, err := get(ctx, &allotv1.GetRegionRequest{Name: name, MinRevision: subnets.GetHeader().GetRevision()})
		if code := connect.CodeOf(err); err != nil &&
			code != connect.CodeNotFound && code != connect.CodePermissionDenied && code != connect.CodeUnimplemented {
			return nil, err
		}
		regions[name] = region
	}
	return regions, nil
}

// graft shows each delegated subnet as its region does, and adds the subnets that are reported in it.
func (regions regionReports) graft(all []*branch, now time.Time) (grafted []*branch) {
	for _, b := range all {
		grafted = append(grafted, b)
		s, _ := b.record.(*allotv1.Subnet)
		if s.GetDelegatedTo() == "" {
			continue
		}
		region := regions[s.GetDelegatedTo()]
		if s.GetReported() == nil && (region == nil || region.GetRegion().GetAssignedTo() != s.GetAssignedTo()) {
			b.values = []any{s.GetName(), "subnet", s.GetCidr(), access(s), "delegated to " + s.GetDelegatedTo(), "?", "?", ""}
			continue
		}
		whole := overlay(s, s.GetReported())
		b.Region, b.record = s.GetDelegatedTo(), whole
		b.values = reportedValues(strings.TrimSuffix(b.Region+"/"+s.GetReported().GetName(), "/"), "region", whole, s.GetReported(), now)
		if s.GetReported().GetKind() != "block" {
			continue
		}
		prefix, _ := netip.ParsePrefix(s.GetCidr()) // One that is unreadable contains nothing.
		for _, p := range region.GetPrefixes() {
			if part, _ := netip.ParsePrefix(p.GetCidr()); p.GetKind() == "subnet" && prefix.Contains(part.Addr()) {
				bare := &allotv1.Subnet{Cidr: p.GetCidr(), Labels: whole.GetLabels(), InheritedLabels: s.GetInheritedLabels()}
				record := overlay(bare, p)
				grafted = append(grafted, &branch{
					Region: b.Region, Reported: render.APIJSON(p), Children: []*branch{},
					record: record, within: b, values: reportedValues(p.GetName(), "subnet", record, p, now),
				})
			}
		}
	}
	return grafted
}

// overlay returns what a row shows of a subnet, with a region's description and labels over its own.
func overlay(s *allotv1.Subnet, p *allotv1.ReportedPrefix) *allotv1.Subnet {
	labels := map[string]string{}
	maps.Copy(labels, s.GetLabels())
	maps.Copy(labels, p.GetLabels())
	return &allotv1.Subnet{
		Cidr: s.GetCidr(), AssignedTo: s.GetAssignedTo(), Shared: s.GetShared(), Labels: labels, InheritedLabels: s.GetInheritedLabels(),
		Description: cmp.Or(p.GetDescription(), s.GetDescription()),
	}
}

// reportedValues takes nil for a prefix that has not been reported. What is not carved yet counts as free.
func reportedValues(name, kind string, s *allotv1.Subnet, p *allotv1.ReportedPrefix, now time.Time) []any {
	values := []any{name, kind, s.GetCidr(), access(s)}
	free, freeOK := new(big.Int).SetString(p.GetFree(), 10)
	uncarved, uncarvedOK := new(big.Int).SetString(p.GetUncarved(), 10)
	// A region has no counts of what it has passed on to one that has not reported.
	if !freeOK || !uncarvedOK || free.Add(free, uncarved).Sign() == 0 && p.GetUsed() == "0" {
		return append(values, "", "?", "?", cmp.Or(age(p.GetReportTime(), now), "not yet"))
	}
	return append(values, bar(p.GetUsed(), free.String()), render.ShortCount(p.GetUsed()), render.ShortCount(free.String()),
		age(p.GetReportTime(), now))
}

// omissions names the regions whose reports lack some subnets.
func (regions regionReports) omissions() string {
	var notes []string
	for _, name := range slices.Sorted(maps.Keys(regions)) {
		if omitted := regions[name].GetOmitted(); omitted > 0 {
			notes = append(notes,
				fmt.Sprintf("Region %s has %d more than fit in its report; ask it for those.", render.Cell(name), omitted))
		}
	}
	return strings.Join(notes, "\n")
}

// age says how long ago a time was, in one unit, or "" for none.
func age(at *timestamppb.Timestamp, now time.Time) string {
	switch seconds := max(0, int64(now.Sub(at.AsTime()).Seconds())); {
	case at == nil:
		return ""
	case seconds < 2*60:
		return fmt.Sprintf("%ds ago", seconds)
	case seconds < 2*3600:
		return fmt.Sprintf("%dm ago", seconds/60)
	case seconds < 2*86400:
		return fmt.Sprintf("%dh ago", seconds/3600)
	default:
		return fmt.Sprintf("%dd ago", seconds/86400)
	}
}
