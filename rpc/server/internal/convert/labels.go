package convert

import (
	"github.com/allot-ipam/allot/fsm/query"
	pb "github.com/allot-ipam/allot/rpc/allotv1"
)

// FormatInherited gives nil for none.
func FormatInherited(labels []query.InheritedLabel) map[string]*pb.InheritedLabel {
	if len(labels) == 0 {
		return nil
	}
	out := make(map[string]*pb.InheritedLabel, len(labels))
	for _, l := range labels {
		out[l.Key] = &pb.InheritedLabel{Value: l.Value, Kind: l.Kind, Name: l.Name}
	}
	return out
}

// FormatSubnetStatus formats a subnet for a read.
func (f *Formatter) FormatSubnetStatus(n query.SubnetStatus) *pb.Subnet {
	out := f.FormatSubnet(n.Subnet, n.Block)
	if out.InheritedLabels = FormatInherited(n.Inherited); n.Reported != nil {
		out.Reported = FormatReported(n.Reported, n.ReportTime)
	}
	return out
}

// FormatBlockStatus formats a block for a read.
func (f *Formatter) FormatBlockStatus(b query.BlockStatus) *pb.Block {
	out := f.FormatBlock(b.Block)
	out.InheritedLabels = FormatInherited(b.Inherited)
	return out
}
