package convert

import (
	"fmt"

	"github.com/allot-ipam/allot/fsm/command"
	"github.com/allot-ipam/allot/fsm/record"
	pb "github.com/allot-ipam/allot/rpc/allotv1"
)

// Members puts them in order, so that every spelling makes the same command.
func (p *Parser) Members(field string, in []*pb.Sharer) (members record.Members) {
	if !p.CheckItems(field, len(in), record.MaxMembers) {
		return nil
	}
	for i, m := range in {
		item := fmt.Sprintf("%s[%d].", field, i)
		members = append(members, record.Sharer{
			Owner: p.Text(item+"owner", p.Require(item+"owner", m.GetOwner())), Interface: p.Text(item+"interface", m.GetInterface()),
		})
	}
	size := members.TextSize()
	p.Check(size <= record.MaxMemberBytes, field, "is %d bytes in all, and the limit is %d", size, record.MaxMemberBytes)
	return record.NewMembers(members)
}

func FormatMembers(members record.Members) (out []*pb.Sharer) {
	for _, m := range members {
		out = append(out, &pb.Sharer{Owner: m.Owner, Interface: m.Interface})
	}
	return out
}

// MoreTargets reads those of an imported allocation.
func (p *Parser) MoreTargets(in *pb.Allocation) (more []command.FixedRef) {
	if !p.CheckItems("moreTargets", len(in.GetMoreTargets()), record.MaxTargets-1) {
		return nil
	}
	for i, target := range in.GetMoreTargets() {
		item := fmt.Sprintf("moreTargets[%d].", i)
		more = append(more, command.FixedRef{
			Address: p.Addr(item+"address", p.Require(item+"address", target.GetAddress())),
			Space:   p.NameOr(item+"space", target.GetSpace(), record.Default),
		})
	}
	p.Check(more == nil || in.GetFixedAddress() != "", "moreTargets", "needs fixedAddress")
	return more
}
