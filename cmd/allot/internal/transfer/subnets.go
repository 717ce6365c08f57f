package transfer

import (
	"cmp"
	"net/netip"

	"github.com/allot-ipam/allot/rpc/allotv1"
)

// subnetIndex finds the subnet that an address will be in, be it the cluster's or a file's.
type subnetIndex struct {
	list func(space string) ([]*allotv1.Subnet, error)
	err  error // the first of list's

	added             int
	existing, planned map[string]prefixes // by space
}

// prefixes has those of subnets, by their length.
type prefixes map[int]map[netip.Prefix]bool

func (p prefixes) add(subnet *allotv1.Subnet) {
	prefix, err := netip.ParsePrefix(subnet.GetCidr())
	if err != nil {
		return // The check will say so.
	}
	if p[prefix.Bits()] == nil {
		p[prefix.Bits()] = map[netip.Prefix]bool{}
	}
	p[prefix.Bits()][prefix] = true
}

func (p prefixes) find(a netip.Addr) netip.Prefix {
	for bits, known := range p {
		if prefix, err := a.Prefix(bits); err == nil && known[prefix] {
			return prefix
		}
	}
	return netip.Prefix{}
}

func (x *subnetIndex) add(space string, subnet *allotv1.Subnet) {
	if x.planned == nil {
		x.planned = map[string]prefixes{}
	}
	if x.planned[space] == nil {
		x.planned[space] = prefixes{}
	}
	x.planned[space].add(subnet)
	x.added++
}

func (x *subnetIndex) find(space string, a netip.Addr) netip.Prefix {
	if x.existing == nil {
		x.existing = map[string]prefixes{}
	}
	if x.existing[space] == nil && x.err == nil {
		var subnets []*allotv1.Subnet
		subnets, x.err = x.list(space)
		x.existing[space] = prefixes{}
		for _, subnet := range subnets {
			x.existing[space].add(subnet)
		}
	}
	return cmp.Or(x.existing[space].find(a), x.planned[space].find(a))
}
