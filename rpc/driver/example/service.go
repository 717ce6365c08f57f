package main

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"

	"connectrpc.com/connect"

	"github.com/allot-ipam/allot/alloc"
	"github.com/allot-ipam/allot/rpc/allotv1"
)

// service serves DriverService. A failed write reaches allot as "unknown", which it repeats.
type service struct {
	ranges []netip.Prefix
	ledger *ledger
}

func refuse(code connect.Code, format string, args ...any) error {
	return connect.NewError(code, fmt.Errorf(format, args...))
}

// ours parses a CIDR that must lie in one of the ranges.
func (s *service) ours(cidr string) (netip.Prefix, error) {
	p, err := alloc.ParsePrefix(cidr)
	if err != nil {
		return p, connect.NewError(connect.CodeInvalidArgument, err)
	}
	if !slices.ContainsFunc(s.ranges, func(r netip.Prefix) bool { return r.Bits() <= p.Bits() && r.Contains(p.Addr()) }) {
		return p, refuse(connect.CodeNotFound, "%s is in none of this driver's ranges", p)
	}
	return p, nil
}

func (s *service) AllocateSubnet(_ context.Context, req *allotv1.AllocateSubnetRequest) (*allotv1.AllocateSubnetResponse, error) {
	p, err := s.ledger.ensure(grant{Client: req.GetClient(), Key: req.GetKey(), Subnet: true},
		func(taken []netip.Prefix) (netip.Prefix, error) {
			if req.GetCidr() != "" {
				p, err := s.ours(req.GetCidr())
				return p, cmp.Or(err, checkFree(p, taken))
			}
			for _, cidr := range req.GetWithin() {
				area, err := s.ours(cidr)
				if err != nil {
					return area, err
				}
				if p, found := firstFree(area, int(req.GetPrefixLength()), taken); found {
					return p, nil
				}
			}
			return netip.Prefix{}, refuse(connect.CodeResourceExhausted, "no /%d is free", req.GetPrefixLength())
		})
	return &allotv1.AllocateSubnetResponse{Cidr: p.String()}, err
}

func (s *service) AllocateAddress(_ context.Context, req *allotv1.AllocateAddressRequest) (*allotv1.AllocateAddressResponse, error) {
	subnet, err := s.ours(req.GetSubnet())
	if err != nil {
		return nil, err
	}
	exact, err := named(req, subnet)
	if err != nil {
		return nil, connect.NewError(connect.CodeInvalidArgument, err)
	}
	// The request does not say which address is the gateway. This driver takes it for the second.
	first, gateway, last := single(subnet.Addr()), single(subnet.Addr().Next()), single(lastOf(subnet))
	p, err := s.ledger.ensure(grant{Client: req.GetClient(), Key: req.GetKey()}, func(taken []netip.Prefix) (netip.Prefix, error) {
		if exact.IsValid() {
			if !subnet.Contains(exact) || single(exact) == gateway && !req.GetAllowGateway() {
				return netip.Prefix{}, refuse(connect.CodeFailedPrecondition, "%s is outside %s, or its gateway", exact, subnet)
			}
			return single(exact), checkFree(single(exact), taken)
		}
		if p, found := firstFree(subnet, first.Bits(), slices.Concat([]netip.Prefix{first, gateway}, taken)); found && p != last {
			return p, nil
		}
		return netip.Prefix{}, refuse(connect.CodeResourceExhausted, "%s is full", subnet)
	})
	return &allotv1.AllocateAddressResponse{Address: p.Addr().String()}, err
}

// named returns the zero address if any will do.
func named(req *allotv1.AllocateAddressRequest, subnet netip.Prefix) (netip.Addr, error) {
	switch {
	case req.GetEui64():
		mac, err := net.ParseMAC(req.GetMac())
		if err != nil || len(mac) != 6 {
			return netip.Addr{}, fmt.Errorf("%q is no MAC", req.GetMac())
		}
		return alloc.EUI64(subnet, [6]byte(mac))
	case req.GetAddress() != "":
		return alloc.ParseAddr(req.GetAddress())
	}
	return netip.Addr{}, nil
}

func (s *service) ReleaseSubnet(_ context.Context, req *allotv1.ReleaseSubnetRequest) (*allotv1.ReleaseSubnetResponse, error) {
	return &allotv1.ReleaseSubnetResponse{}, s.ledger.release(req.GetClient(), req.GetKey(), true)
}

func (s *service) ReleaseAddress(_ context.Context, req *allotv1.ReleaseAddressRequest) (*allotv1.ReleaseAddressResponse, error) {
	return &allotv1.ReleaseAddressResponse{}, s.ledger.release(req.GetClient(), req.GetKey(), false)
}

// ListGrants pages by key. An offset would skip a grant when an earlier one is released.
func (s *service) ListGrants(_ context.Context, req *allotv1.ListGrantsRequest) (*allotv1.ListGrantsResponse, error) {
	held := slices.DeleteFunc(s.ledger.held(req.GetClient()), func(g grant) bool { return g.Key <= req.GetPageToken() })
	slices.SortFunc(held, func(a, b grant) int { return cmp.Compare(a.Key, b.Key) })
	page := new(allotv1.ListGrantsResponse)
	if size := int(min(cmp.Or(req.GetPageSize(), 100), 1000)); len(held) > size {
		held, page.NextPageToken = held[:size], held[size-1].Key
	}
	for _, g := range held {
		if g.Subnet {
			page.Grants = append(page.Grants, &allotv1.Grant{Key: g.Key, Cidr: g.Prefix.String()})
		} else {
			page.Grants = append(page.Grants, &allotv1.Grant{Key: g.Key, Address: g.Prefix.Addr().String()})
		}
	}
	return page, nil
}

func checkFree(p netip.Prefix, taken []netip.Prefix) error {
	if slices.ContainsFunc(taken, p.Overlaps) {
		return refuse(connect.CodeAlreadyExists, "%s is taken", p)
	}
	return nil
}

// firstFree returns the lowest prefix of a length in area. What is taken must be in address order.
func firstFree(area netip.Prefix, bits int, taken []netip.Prefix) (netip.Prefix, bool) {
	p := netip.PrefixFrom(area.Addr(), bits)
	for _, t := range taken {
		if p.Overlaps(t) { // Step over the larger of the two.
			p = netip.PrefixFrom(lastOf(netip.PrefixFrom(p.Addr(), min(bits, t.Bits()))).Next(), bits)
		}
	}
	return p, p.IsValid() && bits >= area.Bits() && area.Contains(p.Addr())
}

func single(addr netip.Addr) netip.Prefix { return netip.PrefixFrom(addr, addr.BitLen()) }

func lastOf(p netip.Prefix) netip.Addr {
	octets := p.Addr().AsSlice()
	for bit := p.Bits(); bit < 8*len(octets); bit++ {
		octets[bit/8] |= 0x80 >> (bit % 8)
	}
	last, _ := netip.AddrFromSlice(octets)
	return last
}
