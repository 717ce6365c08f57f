package convert

import (
	"cmp"
	"fmt"
	"math/big"
	"slices"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/allot-ipam/allot/fsm/command"
	"github.com/allot-ipam/allot/fsm/query"
	"github.com/allot-ipam/allot/fsm/record"
	pb "github.com/allot-ipam/allot/rpc/allotv1"
)

// maxRegionCIDRs bounds those that a region is shown with.
const maxRegionCIDRs = 256

var Regions = Kind[record.Region, *pb.Region]{
	Parse: (*Parser).Region, format: (*Formatter).formatRegion, Get: query.Get[record.Region], List: query.List[record.Region],
	FormatResult: func(f *Formatter, r *command.Result) *pb.Region { return f.formatRegion(r.Region) },
	addUsage:     addStanding,
}

func (p *Parser) Region(in *pb.Region) record.Region {
	r := record.Region{
		Meta: p.Meta("region.", in),
		Blocks: List(p, "region.blocks", in.GetBlocks(), record.MaxRegionBlocks, func(name string) (string, error) {
			return p.Name("region.blocks", name), nil
		}),
		URLs: p.urls("region.urls", in.GetUrls()), CA: in.GetCa(), Insecure: in.GetInsecure(),
		Cluster: p.Name("region.clusterId", in.GetClusterId()),
	}
	r.Tenant = p.Name("region.assignedTo", in.GetAssignedTo())
	p.TextWithin("region.name", r.Name, record.MaxRegionNameBytes)
	p.Check(len(r.CA) <= maxCredentialBytes, "region.ca", "is over %d KiB", maxCredentialBytes>>10)
	return r
}

func (f *Formatter) formatRegion(r *record.Region) *pb.Region {
	return &pb.Region{
		Name: r.Name, Blocks: slices.Clone(r.Blocks), Urls: slices.Clone(r.URLs), Ca: r.CA, Insecure: r.Insecure, ClusterId: r.Cluster,
		Labels: r.Labels.Map(), Description: r.Description, Revision: r.Revision, CreateTime: FormatTime(r.Created), ChangedBy: r.By,
		Space: f.Scope.Space, AssignedTo: r.Tenant,
	}
}

func addStanding(out *pb.Region, v *query.View) {
	r := v.Regions.Named(v.SpaceID, out.GetName())
	held, _ := v.HeldByRegion(r)
	out.Cidrs = FormatAll(held[:min(len(held), maxRegionCIDRs)])
	report := v.ReportOf(r)
	if report == nil {
		return
	}
	out.ContactTime, out.Rooms = FormatTime(report.Contact), FormatRooms(report.Rooms)
	for i := range report.Rooms {
		if lasts, known := report.Lasts(&report.Rooms[i]); known {
			out.Rooms[i].Lasts = durationpb.New(lasts)
		}
	}
}

func FormatRooms(rooms []record.Room) (out []*pb.RegionRoom) {
	for i := range rooms {
		r := &rooms[i]
		out = append(out, &pb.RegionRoom{
			Family: fmt.Sprint("ipv", uint8(r.Family)), Total: r.Total.String(), Used: r.Used.String(), Free: r.Free.String(),
			Uncarved: r.Uncarved.String(),
		})
	}
	return out
}

// FormatReported takes the wall time of its report, or zero.
func FormatReported(p *record.ReportedPrefix, when int64) *pb.ReportedPrefix {
	out := &pb.ReportedPrefix{
		Cidr: p.Prefix.String(), Kind: "subnet", Name: p.Name, Description: p.Description, Labels: p.Labels.Map(),
		Used: p.Used.String(), Free: p.Free.String(), Uncarved: p.Uncarved.String(), ReportTime: FormatTime(when),
	}
	if p.OfBlock {
		out.Kind = "block"
	}
	return out
}

// FormatReport is the reverse of [Parser.Report], for a region to send.
func FormatReport(r *record.Report) *pb.ReportRegionRequest {
	out := &pb.ReportRegionRequest{Rooms: FormatRooms(r.Rooms), Omitted: r.Omitted}
	for i := range r.Prefixes {
		out.Prefixes = append(out.Prefixes, FormatReported(&r.Prefixes[i], 0))
	}
	return out
}

type tallyMessage interface {
	GetUsed() string
	GetFree() string
	GetUncarved() string
}

func (p *Parser) count(field, value string) big.Int {
	return *cmp.Or(p.amount(field, value), new(big.Int))
}

func (p *Parser) tally(at string, in tallyMessage) record.Tally {
	return record.Tally{
		Used: p.count(at+"used", in.GetUsed()), Free: p.count(at+"free", in.GetFree()), Uncarved: p.count(at+"uncarved", in.GetUncarved()),
	}
}

// Report holds a region to the rules of any caller, since people will read its words.
func (p *Parser) Report(in *pb.ReportRegionRequest) record.Report {
	out, size := record.Report{Omitted: in.GetOmitted(), Digest: in.GetDigest()}, 0
	if !p.CheckItems("rooms", len(in.GetRooms()), 2) || !p.CheckItems("prefixes", len(in.GetPrefixes()), record.MaxReported) {
		return out
	}
	for _, room := range in.GetRooms() {
		family := map[string]record.Family{"ipv4": 4, "ipv6": 6}[room.GetFamily()]
		p.Check(family != 0 && (out.Rooms == nil || out.Rooms[0].Family != family), "rooms.family", "must be ipv4 or ipv6, each once")
		out.Rooms = append(out.Rooms, record.Room{
			Tally: p.tally("rooms.", room), Family: family, Total: p.count("rooms.total", room.GetTotal()),
		})
	}
	for _, item := range in.GetPrefixes() {
		reported := record.ReportedPrefix{
			Tally: p.tally("prefixes.", item), Prefix: p.Prefix("prefixes.cidr", p.Require("prefixes.cidr", item.GetCidr())),
			OfBlock: item.GetKind() == "block", Name: p.Name("prefixes.name", item.GetName()),
			Description: p.Notes("prefixes.", item).Description, Labels: p.Labels("prefixes.labels", item.GetLabels()),
		}
		out.Prefixes, size = append(out.Prefixes, reported), size+reported.Size()
	}
	p.Check(size <= record.MaxReportBytes, "prefixes", "take more than %d KiB; leave some out", record.MaxReportBytes>>10)
	slices.SortFunc(out.Prefixes, record.CompareReported)
	return out
}

// FormatOffer describes a block to a region that takes from it.
func FormatOffer(s *query.State, space record.SpaceID, name string) *pb.OfferedBlock {
	b := s.Blocks.Named(space, name)
	if b == nil {
		return nil
	}
	out := &pb.OfferedBlock{
		Name: name, Cidrs: FormatAll(s.Reach(b)), PrefixLength: uint32(b.Prefixes[0].Bits()),
		MinPrefixLength: uint32(b.MinBits), DefaultPrefixLength: uint32(b.DefaultBits), MaxPrefixLength: uint32(b.MaxBits),
	}
	for _, p := range b.Prefixes {
		out.PrefixLength = min(out.PrefixLength, uint32(p.Bits()))
	}
	return out
}
