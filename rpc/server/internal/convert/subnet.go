package convert

import (
	"cmp"
	"math/big"

	"github.com/allot-ipam/allot/alloc"
	"github.com/allot-ipam/allot/fsm/query"
	"github.com/allot-ipam/allot/fsm/record"
	pb "github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/apitext"
)

// Subnet parses all but the name, which means different things to different calls.
func (p *Parser) Subnet(in *pb.Subnet) record.Subnet {
	out := record.Subnet{
		Meta:         p.unnamedMeta("subnet.", in),
		Tags:         p.tags("subnet.", in),
		Prefix:       p.Prefix("subnet.cidr", in.GetCidr()),
		Ranges:       p.ranges("subnet.ranges", in.GetRanges()),
		Exclude:      p.ranges("subnet.exclude", in.GetExclude()),
		Strategy:     cmp.Or(in.GetStrategy(), "next"),
		Policy:       p.Name("subnet.policy", in.GetPolicy()),
		Network:      p.Name("subnet.network", in.GetNetwork()),
		Priority:     in.GetPriority(),
		HostSelector: p.Labels("subnet.hostSelector", in.GetHostSelector()),
		Draining:     in.GetDraining(),
		UseEnds:      in.GetUseFirstAndLast(),
		Options:      p.options("subnet.options.", in.GetOptions()),
		Grown:        in.GetGrown(),
		Cooldown:     p.Duration("subnet.cooldown", in.GetCooldown(), MaxDuration),
		Driver:       p.Name("subnet.driver", in.GetDriver()),
	}
	Parsed(p, "subnet.strategy", out.Strategy, alloc.StrategyNamed)
	if in.GetGateway() != apitext.NoGateway {
		out.Gateway = p.Addr("subnet.gateway", in.GetGateway())
	}
	return out
}

func (f *Formatter) FormatSubnet(n *record.Subnet, block string) *pb.Subnet {
	return &pb.Subnet{
		Name:            n.Name,
		Cidr:            n.Prefix.String(),
		Gateway:         cmp.Or(FormatAddr(n.Gateway), apitext.NoGateway),
		Ranges:          FormatAll(n.Ranges),
		Exclude:         FormatAll(n.Exclude),
		Strategy:        n.Strategy,
		Labels:          n.Labels.Map(),
		Space:           f.Scope.Space,
		Revision:        n.Revision,
		CreateTime:      FormatTime(n.Created),
		ChangedBy:       n.By,
		Description:     n.Description,
		Block:           block,
		PrefixLength:    uint32(n.Prefix.Bits()),
		Policy:          n.Policy,
		Network:         n.Network,
		Priority:        n.Priority,
		HostSelector:    n.HostSelector.Map(),
		Draining:        n.Draining,
		UseFirstAndLast: n.UseEnds,
		Options:         formatOptions(n.Options),
		AssignedTo:      n.Tenant,
		Shared:          n.Shared,
		Cooldown:        FormatDuration(n.Cooldown),
		Driver:          n.Driver,
		DelegatedTo:     n.Delegation.Client,
		Vlan:            n.VLAN,
		VlanPool:        n.VLANPool,
		Vni:             n.VNI,
		VniPool:         n.VNIPool,
		Grown:           n.Grown,
		GatewayAssumed:  n.GatewayAssumed,
	}
}

func FormatUsage(u query.Usage) *pb.Usage {
	return &pb.Usage{
		Total: u.Total.String(), Used: u.Used.String(), Cooling: u.Cooling.String(),
		Reserved: u.Reserved.String(), Free: u.Free.String(),
	}
}

func (p *Parser) Block(in *pb.Block) record.Block {
	return record.Block{
		Meta:        p.Meta("block.", in),
		Prefixes:    p.Prefixes("block.cidrs", in.GetCidrs()),
		Parent:      p.Name("block.parent", in.GetParent()),
		MinBits:     p.Bits("block.minPrefixLength", in.GetMinPrefixLength()),
		DefaultBits: p.Bits("block.defaultPrefixLength", in.GetDefaultPrefixLength()),
		MaxBits:     p.Bits("block.maxPrefixLength", in.GetMaxPrefixLength()),
		TenantQuota: p.amount("block.tenantQuota", in.GetTenantQuota()),
		Driver:      p.Name("block.driver", in.GetDriver()),
		Growth:      p.blockGrowth(in.GetGrowth()),
	}
}

func (f *Formatter) FormatBlock(b *record.Block) *pb.Block {
	out := &pb.Block{
		Name: b.Name, Cidrs: FormatAll(b.Prefixes), Parent: b.Parent,
		MinPrefixLength: uint32(b.MinBits), DefaultPrefixLength: uint32(b.DefaultBits), MaxPrefixLength: uint32(b.MaxBits),
		Labels: b.Labels.Map(), Revision: b.Revision, CreateTime: FormatTime(b.Created), ChangedBy: b.By, Description: b.Description,
		Space: f.Scope.Space, AssignedTo: b.Tenant, Shared: b.Shared, Driver: b.Driver,
		Growth: formatBlockGrowth(b), GrownCidrs: FormatAll(b.Grown),
	}
	if b.TenantQuota != nil {
		out.TenantQuota = b.TenantQuota.String()
	}
	return out
}

func FormatBlockUsage(b query.BlockStatus) *pb.BlockUsage {
	return &pb.BlockUsage{Total: b.Total.String(), Carved: new(big.Int).Sub(b.Total, b.Free).String(), Free: b.Free.String()}
}

func (p *Parser) Client(name string) string {
	return p.nameWithin("client", p.Require("client", name), MaxRequestIDBytes)
}

func (p *Parser) Delegation(client, key string) record.Delegation {
	return record.Delegation{Client: p.Client(client), Key: p.TextWithin("key", p.Require("key", key), MaxRequestIDBytes)}
}
