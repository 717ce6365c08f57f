package transfer

import (
	"cmp"
	"net/netip"

	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/apitext"
)

// subnetIndex names the subnet that an address will be in, be it the cluster's or a file's.
type subnetIndex struct {
	list func(space string) ([]*allotv1.Subnet, error)
	err  error // the first of list's

	added             int
	existing, planned map[string]subnetNames // by space
}

// subnetNames has the names of subnets by their length, and then their prefix.
type subnetNames map[int]map[netip.Prefix]string

func (n subnetNames) add(subnet *allotv1.Subnet) {
	prefix, err := netip.ParsePrefix(subnet.GetCidr())
	if err != nil {
		return // The check will say so.
	}
	if n[prefix.Bits()] == nil {
		n[prefix.Bits()] = map[netip.Prefix]string{}
	}
	n[prefix.Bits()][prefix] = cmp.Or(n[prefix.Bits()][prefix], subnet.GetName(), apitext.SubnetName(prefix))
}

func (n subnetNames) find(a netip.Addr) string {
	for bits, names := range n {
		if prefix, err := a.Prefix(bits); err == nil && names[prefix] != "" {
			return names[prefix]
		}
	}
	return ""
}

func (x *subnetIndex) add(space string, subnet *allotv1.Subnet) {
	if x.planned == nil {
		x.planned = map[string]subnetNames{}
	}
	if x.planned[space] == nil {
		x.planned[space] = subnetNames{}
	}
	x.planned[space].add(subnet)
	x.added++
}

func (x *subnetIndex) name(space string, a netip.Addr) string {
	if x.existing == nil {
		x.existing = map[string]subnetNames{}
	}
	if x.existing[space] == nil && x.err == nil {
		var subnets []*allotv1.Subnet
		subnets, x.err = x.list(space)
		x.existing[space] = subnetNames{}
		for _, subnet := range subnets {
			x.existing[space].add(subnet)
		}
	}
	return cmp.Or(x.existing[space].find(a), x.planned[space].find(a))
}
