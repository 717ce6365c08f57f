package transfer

import (
	"cmp"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/allot-ipam/allot/alloc"
	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/apitext"
)

// This file holds a gateway that is only assumed against what the addresses show.

// maxGatewayNotes is how many subnets of a file are named.
const maxGatewayNotes = 10

var (
	// mayRoute is enough to leave an assumed gateway where it is.
	mayRoute = regexp.MustCompile(`(?i)rout|gateway|firewall|(\b|_)(gw|rtr?|fw|r|core|svi|vlan|irb|vip|vrrp|hsrp|glbp|carp)(\b|_|\d)`)
	// routes is enough to take its place.
	routes = regexp.MustCompile(`(?i)^(default[ _-]?)?(gateway|gw|router)(\b|\d)`)
)

// gatewayEvidence is what the addresses of a subnet say of a gateway that is assumed.
type gatewayEvidence struct {
	// assumed is the zero address if nothing is.
	assumed netip.Addr
	looked  bool
	// against is the row of another machine at that address.
	against   *row
	confirmed bool
	routers   []address
}

// findGateway returns the zero address for none.
func (p *prefix) findGateway() (_ netip.Addr, assumed bool) {
	var guess string
	for _, subnet := range slices.Concat(p.planned(), []*allotv1.Subnet{p.oldSubnet}) {
		if subnet.GetGateway() != "" && !subnet.GetGatewayAssumed() {
			addr, _ := netip.ParseAddr(subnet.GetGateway())
			return addr, false
		}
		guess = cmp.Or(guess, subnet.GetGateway())
	}
	addr, _ := netip.ParseAddr(guess)
	if guess == "" {
		addr, _ = alloc.DefaultGateway(p.Prefix)
	}
	return addr, true
}

func (p *prefix) planned() (subnets []*allotv1.Subnet) {
	for _, e := range p.subnets {
		subnets = append(subnets, e.GetSubnet())
	}
	return subnets
}

func (p *prefix) weigh(a address) {
	evidence := &p.gateway
	if !evidence.looked {
		// An export states its gateway, even one that was assumed.
		if addr, assumed := p.findGateway(); assumed && !slices.ContainsFunc(p.planned(), (*allotv1.Subnet).GetGatewayAssumed) {
			evidence.assumed = addr
		}
		evidence.looked = true
	}
	if !evidence.assumed.IsValid() || a.reservation != nil && a.reservation.GetMac() == "" {
		return
	}
	if lower := strings.ToLower(string(a.data)); a.addr != evidence.assumed &&
		!strings.Contains(lower, "gateway") && !strings.Contains(lower, "gw") && !strings.Contains(lower, "router") {
		return
	}
	held := a.record().GetAllocation()
	texts := []string{
		held.GetDescription(), held.GetHostname(), held.GetLabels()["role"], held.GetLabels()["type"], a.reservation.GetHostname(),
		a.reservation.GetDescription(),
	}
	if held.GetOwner() != apitext.UnknownOwner(held.GetAddress()) {
		texts = append(texts, held.GetOwner())
	}
	switch {
	case a.addr != evidence.assumed:
		if held != nil && (held.GetAllowGateway() || slices.ContainsFunc(texts, routes.MatchString)) {
			evidence.routers = append(evidence.routers, a)
		}
	case held.GetAllowGateway() || slices.ContainsFunc(append(texts, held.GetInterface()), mayRoute.MatchString):
		evidence.confirmed = true
	case strings.Join(texts, "") != "" || held == nil:
		evidence.against = a.row
	}
}

// takeNamedGateways puts those that files name outside a subnet's row in the place of assumed ones.
func (s *settler) takeNamedGateways() {
	for _, m := range s.mentions() {
		if p := m.in.subnetOf(m.addr); m.Gateway && p != nil && p.isUsable(m.addr) {
			if _, assumed := p.findGateway(); assumed {
				s.planned(m.in, p, m.file, m.Place)
				for _, subnet := range p.planned() {
					subnet.Gateway, subnet.GatewayAssumed = m.addr.String(), false
				}
				s.name(m.file, "taken as the gateways of their subnets", m.addr)
			}
		}
	}
}

// settleGateway gives all rows of a subnet the gateway that one of them names, or else moves one that is assumed.
func (s *settler) settleGateway(in *space, p *prefix) {
	evidence, gateway := p.gateway, ""
	for _, subnet := range p.planned() {
		gateway = cmp.Or(gateway, subnet.GetGateway())
	}
	// A name alone moves nothing: that would free an address which may be the router's.
	from, moved := evidence.against, apitext.NoGateway
	if len(evidence.routers) == 1 {
		moved = evidence.routers[0].addr.String()
	}
	if from == nil || evidence.confirmed {
		for _, e := range p.subnets {
			e.GetSubnet().Gateway = cmp.Or(e.GetSubnet().GetGateway(), gateway)
		}
		if gateway == "" && p.oldSubnet == nil && len(p.subnets) > 0 {
			s.count(p.subnets[0].file, "subnets with no gateway given, which get their first usable address")
		}
		return
	}
	s.planned(in, p, s.fileOf(*from), s.plan.place(from))
	for _, subnet := range p.planned() {
		subnet.Gateway, subnet.GatewayAssumed = moved, true
	}
	if moved != apitext.NoGateway {
		s.unpack(evidence.routers[0].row).GetAllocation().AllowGateway = true
	}
	file := s.fileOf(*from)
	if s.gatewayNotes[file]++; s.gatewayNotes[file] > maxGatewayNotes {
		s.count(file, "further subnets whose assumed gateway gave way")
		return
	}
	s.plan.Files[file].Notes = append(s.plan.Files[file].Notes, fmt.Sprintf(
		"the assumed gateway %s of %s gives way to line %d, and is now %s", evidence.assumed, p.Prefix, from.line, moved))
}
