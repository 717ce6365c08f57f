package convert

import (
	"net/netip"
	"slices"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/allot-ipam/allot/fsm/record"
)

// ShareParts lets the allocations that f and its copies format share what they have in common, such as a map of labels.
// Those messages must then not be changed, and the copies not be used at the same time.
func (f *Formatter) ShareParts() { f.shared = new(sharedParts) }

// sharedParts is what the last allocation was formatted from, and as. Its zero value is right for zero inputs, but for the prefix.
type sharedParts struct {
	prefix  netip.Prefix
	gateway netip.Addr
	labels  record.Labels
	created int64

	cidrText, gatewayText string
	labelMap              map[string]string
	createTime            *timestamppb.Timestamp
}

// update formats what differs from the last allocation.
func (s *sharedParts) update(a *record.Allocation, link *record.SubnetInfo) {
	if s.cidrText == "" || s.prefix != link.Prefix {
		s.prefix, s.cidrText = link.Prefix, link.Prefix.String()
	}
	if s.gateway != link.Gateway {
		s.gateway, s.gatewayText = link.Gateway, FormatAddr(link.Gateway)
	}
	if !slices.Equal(s.labels, a.Labels) {
		s.labels, s.labelMap = a.Labels, a.Labels.Map()
	}
	if s.created != a.Created {
		s.created, s.createTime = a.Created, FormatTime(a.Created)
	}
}
