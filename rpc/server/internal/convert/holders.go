package convert

import (
	"cmp"
	"net/netip"
	"strings"

	"github.com/allot-ipam/allot/alloc"
	"github.com/allot-ipam/allot/fsm/record"
	pb "github.com/allot-ipam/allot/rpc/allotv1"
)

func (p *Parser) Owner(req interface{ GetOwner() string }) string {
	return p.Text("owner", p.Require("owner", req.GetOwner()))
}

type holderRequest interface {
	GetOwner() string
	GetInterface() string
}

func (p *Parser) Holder(req holderRequest) record.Holder {
	return record.Holder{Owner: p.Owner(req), Interface: p.Text("interface", req.GetInterface())}
}

type detailed interface {
	described
	GetMac() string
	GetHostname() string
	GetLabels() map[string]string
}

func (p *Parser) Details(prefix string, in detailed) record.Details {
	return record.Details{
		MAC:      p.MAC(prefix+"mac", in.GetMac()),
		Hostname: p.Text(prefix+"hostname", in.GetHostname()),
		Labels:   p.Labels(prefix+"labels", in.GetLabels()),
		Notes:    p.Notes(prefix, in),
	}
}

// Count gives zero for one, so that both spellings make the same command.
func (p *Parser) Count(count uint32) uint16 {
	if count <= 1 || !p.checkMax("count", uint64(count), record.MaxCount) {
		return 0
	}
	return uint16(count)
}

func (p *Parser) Family(family pb.Family) record.Family {
	switch family {
	case pb.Family_FAMILY_IPV4:
		return 4
	case pb.Family_FAMILY_IPV6:
		return 6
	}
	p.Check(family == pb.Family_FAMILY_UNSPECIFIED, "family", "%d is no family; use FAMILY_IPV4 or FAMILY_IPV6", family)
	return 0
}

func (f *Formatter) FormatHoldings(h record.Holdings) []*pb.Allocation {
	out := make([]*pb.Allocation, 0, len(h.Allocations))
	for a, link := range h.All() {
		out = append(out, f.FormatAllocation(a, link))
	}
	return out
}

func (f *Formatter) FormatAllocation(a *record.Allocation, link *record.SubnetInfo) *pb.Allocation {
	parts := f.shared
	if parts == nil {
		parts = new(sharedParts)
	}
	parts.update(a, link)
	out := &pb.Allocation{
		Address:     a.Address.String(),
		Subnet:      link.Name,
		Cidr:        parts.cidrText,
		Gateway:     parts.gatewayText,
		Owner:       a.Owner,
		Interface:   a.Interface,
		Revision:    a.Revision,
		Mac:         FormatMAC(a.MAC),
		Hostname:    a.Hostname,
		Labels:      parts.labelMap,
		Tenant:      a.Tenant,
		Space:       f.Scope.Space,
		CreateTime:  parts.createTime,
		ChangedBy:   a.By,
		Description: a.Description,
		Network:     link.Network,
		Host:        a.Host,
		Options:     f.sharedOptions(link.Options),
		ExpireTime:  formatExpiry(a.Lease),
		Floating:    a.Floating,

		AllowGateway: a.AllowGateway,
	}
	if a.Handover != nil {
		out.Handover = &pb.Handover{Mac: FormatMAC(a.Handover.MAC), EndTime: FormatTime(a.Handover.Ends)}
	}
	if out.Leaving = a.Leaving(); out.Leaving {
		out.ReplacedBy = a.Renumbering.Peer.String()
	} else if a.Arriving() {
		out.Replaces = a.Renumbering.Peer.String()
	}
	if a.Target != nil {
		out.FixedAddress, out.FixedSpace = a.Target.Address.String(), a.Target.SpaceName
	}
	for _, target := range a.MoreTargets() {
		out.MoreTargets = append(out.MoreTargets, &pb.FixedTarget{Address: target.Address.String(), Space: target.SpaceName})
	}
	out.Members = FormatMembers(a.Members())
	return out
}

// Renumbering returns nil for an allocation that is in none.
func (p *Parser) Renumbering(in *pb.Allocation) *record.Renumbering {
	next, last := p.Addr("replacedBy", in.GetReplacedBy()), p.Addr("replaces", in.GetReplaces())
	if !next.IsValid() && !last.IsValid() {
		return nil
	}
	p.Check(next.IsValid() != last.IsValid(), "replaces", "cannot be given together with replacedBy")
	return &record.Renumbering{Peer: cmp.Or(next, last), Leaving: next.IsValid()}
}

// sharedOptions formats a subnet's options once for a run of its addresses.
func (f *Formatter) sharedOptions(options *record.Options) *pb.SubnetOptions {
	if options != f.lastOptions.from {
		f.lastOptions.from, f.lastOptions.formatted = options, formatOptions(options)
	}
	return f.lastOptions.formatted
}

// claimRequest is a claim, or the request to create one.
type claimRequest interface {
	holderRequest
	detailed
	GetNetwork() string
	GetFamily() pb.Family
	GetCount() uint32
}

func (p *Parser) Claim(in claimRequest) record.Claim {
	return record.Claim{
		Holder: p.Holder(in), Network: p.RequiredName("network", in.GetNetwork()), Details: p.Details("", in),
		Family: p.Family(in.GetFamily()), Count: p.Count(in.GetCount()),
	}
}

func (f *Formatter) FormatClaim(status record.ClaimStatus) *pb.Claim {
	in := status.Claim
	out := &pb.Claim{
		Owner: in.Owner, Interface: in.Interface, Network: in.Network, Host: in.Host, State: pb.ClaimState_CLAIM_STATE_BOUND,
		Allocations: f.FormatHoldings(status.Holdings), Count: uint32(in.Count),
		Mac: FormatMAC(in.MAC), Hostname: in.Hostname, Labels: in.Labels.Map(), Tenant: in.Tenant, Space: f.Scope.Space,
		Revision: in.Revision, CreateTime: FormatTime(in.Created), ChangedBy: in.By, Description: in.Description,
		ExpireTime: formatExpiry(in.Lease),
	}
	if in.Pending() {
		out.State = pb.ClaimState_CLAIM_STATE_PENDING
	}
	switch in.Family {
	case 4:
		out.Family = pb.Family_FAMILY_IPV4
	case 6:
		out.Family = pb.Family_FAMILY_IPV6
	}
	return out
}

// Extent reads a reservation's address. last is zero for one address, unless that is written as a-a.
func (p *Parser) Extent(field, value string) (first, last netip.Addr) {
	if !strings.ContainsAny(value, "-/") {
		return p.Addr(field, value), last
	}
	r := Parsed(p, field, value, alloc.ParseRange)
	if r.First == r.Last && strings.Contains(value, "/") {
		return r.First, last
	}
	return r.First, r.Last
}

func (p *Parser) Reservation(in *pb.Reservation) record.Reservation {
	out := record.Reservation{
		Holder: record.Holder{
			Owner:     p.Text("reservation.owner", in.GetOwner()),
			Interface: p.Text("reservation.interface", in.GetInterface()),
		},
		MAC: p.MAC("reservation.mac", in.GetMac()), Labels: p.Labels("reservation.labels", in.GetLabels()),
		Notes: p.Notes("reservation.", in), Hostname: p.Text("reservation.hostname", in.GetHostname()),
	}
	p.Check(in.GetAddress() != "" || in.GetSubnet() != "", "reservation.address", "is required, unless subnet is given")
	out.Address, out.Last = p.Extent("reservation.address", in.GetAddress())
	if in.GetOwner() == "" && in.GetMac() == "" {
		p.Check(in.GetAddress() != "" && in.GetInterface() == "", "reservation.owner",
			"is required with an interface, or without an address or a mac")
		out.Last = cmp.Or(out.Last, out.Address)
	}
	p.Check(in.GetMac() == "" || in.GetOwner()+in.GetInterface() == "", "reservation.mac",
		"cannot be given together with owner or interface; choose one")
	return out
}

func (f *Formatter) FormatReservation(pinned record.ReservationStatus) *pb.Reservation {
	r := pinned.Reservation
	return &pb.Reservation{
		Address: r.Extent(), Subnet: pinned.Subnet, Owner: r.Owner, Interface: r.Interface, Mac: FormatMAC(r.MAC),
		Labels: r.Labels.Map(), Tenant: r.Tenant, Space: f.Scope.Space, Revision: r.Revision, CreateTime: FormatTime(r.Created),
		ChangedBy: r.By, Description: r.Description, Hostname: r.Hostname,
	}
}
