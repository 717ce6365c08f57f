package plugin

import (
	"fmt"
	"net"
	"slices"

	"github.com/containernetworking/cni/pkg/types"
	current "github.com/containernetworking/cni/pkg/types/100"

	"github.com/allot-ipam/allot/rpc/allotv1"
)

// result describes what is held. Of several routes to one destination, the configuration's
// beat the subnet's, which beat the default route: the kernel would refuse the second.
func (s *settings) result(held []*allotv1.Allocation) (*current.Result, error) {
	result := &current.Result{CNIVersion: current.ImplementedSpecVersion, DNS: *s.DNS.Copy()}
	var routes, defaults []*types.Route
	for _, a := range held {
		address := net.ParseIP(a.GetAddress())
		_, subnet, err := net.ParseCIDR(a.GetCidr())
		if err != nil || address == nil {
			return nil, fmt.Errorf("the cluster gave the malformed address %q in %q", a.GetAddress(), a.GetCidr())
		}
		gateway := net.ParseIP(a.GetGateway())
		result.IPs = append(result.IPs, &current.IPConfig{Address: net.IPNet{IP: address, Mask: subnet.Mask}, Gateway: gateway})
		if size := len(subnet.Mask); s.DefaultRoute && gateway != nil {
			defaults = append(defaults, &types.Route{Dst: net.IPNet{IP: make(net.IP, size), Mask: make(net.IPMask, size)}, GW: gateway})
		}
		for _, route := range a.GetOptions().GetRoutes() {
			_, destination, err := net.ParseCIDR(route.GetDestination())
			if err != nil {
				return nil, fmt.Errorf("the cluster gave a malformed route: %w", err)
			}
			routes = append(routes, &types.Route{Dst: *destination, GW: net.ParseIP(route.GetVia())})
		}
		if len(s.DNS.Nameservers) == 0 {
			result.DNS.Nameservers = appendNew(result.DNS.Nameservers, a.GetOptions().GetDnsServers())
		}
		if len(s.DNS.Search) == 0 {
			result.DNS.Search = appendNew(result.DNS.Search, a.GetOptions().GetSearchDomains())
		}
	}
	for i, route := range slices.Concat(s.Routes, routes, defaults) {
		usable := slices.ContainsFunc(result.IPs, func(ip *current.IPConfig) bool {
			return (ip.Address.IP.To4() == nil) == (route.Dst.IP.To4() == nil)
		})
		overridden := i >= len(s.Routes) && slices.ContainsFunc(result.Routes, func(other *types.Route) bool {
			return other.Table == nil && other.Dst.String() == route.Dst.String()
		})
		if usable && !overridden {
			result.Routes = append(result.Routes, route)
		}
	}
	return result, nil
}

func appendNew(list, items []string) []string {
	for _, item := range items {
		if !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	return list
}
