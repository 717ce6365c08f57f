package convert

import (
	"github.com/allot-ipam/allot/fsm/record"
	pb "github.com/allot-ipam/allot/rpc/allotv1"
)

// Limits parses a token's scope, which may be nil. It refuses whatever is empty, since that would leave the token wider than was meant.
func (p *Parser) Limits(in *pb.Scope) *record.Limits {
	if in == nil {
		return nil
	}
	each := func(field string, values []string, parse func(field, value string) string) (parsed []string) {
		if p.CheckItems("scope."+field, len(values), record.MaxLimits) {
			for _, value := range values {
				parsed = append(parsed, parse("scope."+field, p.Require("scope."+field, value)))
			}
		}
		return parsed
	}
	subnet := func(field, value string) string {
		if ref := p.Ref(field, value); ref.Prefix.IsValid() {
			return ref.Prefix.String()
		}
		return value
	}
	limits := record.NewLimits(each("spaces", in.GetSpaces(), p.Name), each("subnets", in.GetSubnets(), subnet),
		each("networks", in.GetNetworks(), p.Name), each("blocks", in.GetBlocks(), p.Name),
		each("ownerPrefixes", in.GetOwnerPrefixes(), p.Text))
	p.Check(len(in.GetDeleted()) == 0, "scope.deleted", "cannot be set; leave it out")
	p.Check(in.GetRegion() == "", "scope.region", "cannot be set; CreateRegion makes a region's token")
	p.Check(limits != nil, "scope", "names nothing; leave it out for a token that holds in the whole tenant")
	return limits
}

// FormatLimits returns nil for nil.
func FormatLimits(l *record.Limits) *pb.Scope {
	if l == nil {
		return nil
	}
	out := &pb.Scope{OwnerPrefixes: l.OwnerPrefixes, Region: l.Region}
	names := func(kind string, limits []record.Limit) (names []string) {
		for _, limit := range limits {
			if names = append(names, limit.String()); limit.Gone {
				out.Deleted = append(out.Deleted, kind+" "+limit.String())
			}
		}
		return names
	}
	out.Spaces, out.Subnets = names("space", l.Spaces), names("subnet", l.Subnets)
	out.Networks, out.Blocks = names("network", l.Networks), names("block", l.Blocks)
	return out
}
