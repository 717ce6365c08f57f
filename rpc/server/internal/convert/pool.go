package convert

import (
	"strings"

	"github.com/allot-ipam/allot/fsm/command"
	"github.com/allot-ipam/allot/fsm/query"
	"github.com/allot-ipam/allot/fsm/record"
	pb "github.com/allot-ipam/allot/rpc/allotv1"
)

var Pools = Kind[record.Pool, *pb.Pool]{
	Parse: (*Parser).pool, format: (*Formatter).FormatPool, Get: query.Get[record.Pool], List: query.List[record.Pool],
	FormatResult: func(f *Formatter, r *command.Result) *pb.Pool { return f.FormatPool(r.Pool) },
}

// pool leaves it to Apply whether the ranges suit the kind, which an update need not give.
func (p *Parser) pool(in *pb.Pool) record.Pool {
	return record.Pool{
		Meta: p.Meta("pool.", in), Kind: record.NumberKind(strings.ToLower(p.Text("pool.kind", in.GetKind()))),
		Ranges: record.MergeNumbers(List(p, "pool.ranges", in.GetRanges(), record.MaxPoolRanges, record.ParseNumberRange)),
	}
}

func (f *Formatter) FormatPool(r *record.Pool) *pb.Pool {
	out := &pb.Pool{
		Name: r.Name, Kind: string(r.Kind), Labels: r.Labels.Map(), Revision: r.Revision, CreateTime: FormatTime(r.Created),
		ChangedBy: r.By, Description: r.Description, Space: f.Scope.Space, AssignedTo: r.Tenant, Shared: r.Shared,
	}
	for _, numbers := range r.Ranges {
		kind := r.Kind
		if numbers.First > record.MaxVNI { // An imported record that is there already need not give its kind.
			kind = record.MACs
		}
		text := kind.Format(numbers.First)
		if numbers.Last != numbers.First {
			text += "-" + kind.Format(numbers.Last)
		}
		out.Ranges = append(out.Ranges, text)
	}
	return out
}

func FormatPoolUsage(u record.PoolUsage) *pb.PoolUsage {
	return &pb.PoolUsage{Total: u.Total, Used: u.Used, Free: u.Free}
}

// FormatNumberHolder returns nil for nil.
func FormatNumberHolder(u *query.NumberUse) *pb.NumberHolder {
	if u == nil {
		return nil
	}
	out := &pb.NumberHolder{Number: u.Kind.Format(u.Number), Kind: u.By, Name: u.Name, Owner: u.Holder.Owner, Interface: u.Holder.Interface}
	switch r := u.Record.(type) {
	case *record.Allocation:
		out.Name = r.Address.String()
	case *record.Reservation:
		out.Name = r.Address.String()
	}
	return out
}

// CheckUnicast is for the MAC of a new holder. An import may record any.
func (p *Parser) CheckUnicast(mac record.MAC) {
	if mac[0]&1 == 1 {
		p.Check(false, "mac", "%s is multicast, and so no interface's address; give one whose first octet is even", mac)
	}
}

type tagged interface {
	GetVlan() uint32
	GetVlanPool() string
	GetVni() uint32
	GetVniPool() string
}

func (p *Parser) tags(prefix string, in tagged) record.Tags {
	p.Check(in.GetVlan() <= record.MaxVLAN, prefix+"vlan", "is %d; give 1 to %d", in.GetVlan(), record.MaxVLAN)
	p.Check(in.GetVni() <= record.MaxVNI, prefix+"vni", "is %d; give 1 to %d", in.GetVni(), record.MaxVNI)
	return record.Tags{
		VLAN: in.GetVlan(), VLANPool: p.Name(prefix+"vlanPool", in.GetVlanPool()),
		VNI: in.GetVni(), VNIPool: p.Name(prefix+"vniPool", in.GetVniPool()),
	}
}
