package server

import (
	"fmt"
	"net/netip"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/allot-ipam/allot/fsm"
	"github.com/allot-ipam/allot/rpc/allotv1"
)

// formatAddr gives "" for the zero address.
func formatAddr(addr netip.Addr) string {
	if !addr.IsValid() {
		return ""
	}
	return addr.String()
}

func formatMAC(mac fsm.MAC) string {
	if mac == (fsm.MAC{}) {
		return ""
	}
	return mac.String()
}

func formatAll[T fmt.Stringer](items []T) (texts []string) {
	for _, item := range items {
		texts = append(texts, item.String())
	}
	return texts
}

// formatTime takes wall time in Unix nanoseconds, and gives nil for zero.
func formatTime(nanos int64) *timestamppb.Timestamp {
	if nanos == 0 {
		return nil
	}
	return timestamppb.New(time.Unix(0, nanos))
}

// formatDuration gives nil for zero.
func formatDuration(d time.Duration) *durationpb.Duration {
	if d == 0 {
		return nil
	}
	return durationpb.New(d)
}

func formatExpiry(lease *fsm.Lease) *timestamppb.Timestamp {
	if lease == nil {
		return nil
	}
	return formatTime(lease.Ends)
}

func (c *call) formatHoldings(h fsm.Holdings) []*allotv1.Allocation {
	out := make([]*allotv1.Allocation, 0, len(h.Allocations))
	for a, link := range h.All() {
		out = append(out, c.formatAllocation(a, link))
	}
	return out
}

func (c *call) formatAllocation(a *fsm.Allocation, link *fsm.Link) *allotv1.Allocation {
	out := &allotv1.Allocation{
		Address:    a.Address.String(),
		Subnet:     link.Subnet,
		Cidr:       link.Prefix.String(),
		Gateway:    formatAddr(link.Gateway),
		Owner:      a.Owner,
		Interface:  a.Interface,
		Revision:   a.Revision,
		Mac:        formatMAC(a.MAC),
		Hostname:   a.Hostname,
		Labels:     a.Labels.Map(),
		Tenant:     a.Tenant,
		Space:      c.scope.Space,
		CreateTime: formatTime(a.Created),
		ChangedBy:  a.By,
		Network:    link.Network,
		Host:       a.Host,
		Options:    c.sharedOptions(link.Options),
		ExpireTime: formatExpiry(a.Lease),
		Floating:   a.Floating,

		AllowGateway: a.AllowGateway,
	}
	if a.Handover != nil {
		out.Handover = &allotv1.Handover{Mac: formatMAC(a.Handover.MAC), EndTime: formatTime(a.Handover.Ends)}
	}
	if a.Target != nil {
		out.FixedAddress, out.FixedSpace = a.Target.Address.String(), a.Target.SpaceName
	}
	return out
}

// sharedOptions formats a subnet's options once for a run of its addresses.
func (c *call) sharedOptions(options *fsm.Options) *allotv1.SubnetOptions {
	if options != c.lastOptions.from {
		c.lastOptions.from, c.lastOptions.formatted = options, formatOptions(options)
	}
	return c.lastOptions.formatted
}
