package importer

import (
	"net/netip"
	"slices"

	"connectrpc.com/connect"

	"github.com/allot-ipam/allot/alloc"
	"github.com/allot-ipam/allot/fsm/command"
	"github.com/allot-ipam/allot/fsm/query"
	"github.com/allot-ipam/allot/fsm/record"
	pb "github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/apitext"
	"github.com/allot-ipam/allot/rpc/server/internal/apierr"
	"github.com/allot-ipam/allot/rpc/server/internal/convert"
)

// This file says how blocks and subnets are imported. One without a CIDR is carved, and known again by its name.

func (im *item) ensureBlock(in *pb.Block) error {
	carved, bits := len(in.GetCidrs()) == 0, uint8(0)
	if im.Check(!carved || in.GetParent() != "", "block.cidrs", "is required, unless parent is given") && carved {
		bits, in.PrefixLength = im.Bits("block.prefixLength", in.GetPrefixLength()), 0
	}
	parse := func() record.Block {
		b := im.Block(in)
		b.Grown = im.Prefixes("block.grownCidrs", in.GetGrownCidrs())
		return b
	}
	var own []netip.Prefix // what the block that is there has, but for its growth
	find := func(v *query.View) convert.Message {
		b, err := v.GetBlock(in.GetName())
		if err != nil {
			return nil
		}
		own = alloc.Merge(b.Prefixes, b.Grown)
		return im.FormatBlock(b.Block)
	}
	return steps{
		find: find,
		canonical: func() convert.Message {
			b := parse()
			if im.Err == nil {
				b.Prefixes = alloc.Merge(b.Prefixes, nil)
			}
			out := im.FormatBlock(&b)
			if out.Growth == nil { // The record need not name its parent.
				out.Growth = in.GetGrowth()
			}
			return out
		},
		otherDifferences: func(convert.Message) []string {
			if bits != 0 && (len(own) != 1 || own[0].Bits() != int(bits)) {
				return []string{"prefix_length"}
			}
			return nil
		},
		fixed: []string{"parent", "prefix_length"},
		create: func() error {
			err := im.tryFor(in, &command.CreateBlock{Block: parse(), Bits: bits, MaySetDriver: im.IsClusterAdmin()})
			if v := im.view(); carved && err == nil && v != nil && find(v) != nil && len(own) > 0 {
				im.result.Note = "carved as " + own[0].String()
			}
			return err
		},
		update: func(fields []string) error {
			return im.try(&command.UpdateBlock{Block: im.Block(in), Fields: fields, MaySetDriver: im.IsClusterAdmin()})
		},
	}.run(im, in)
}

// subnetImport is one record of a subnet.
type subnetImport struct {
	*item
	in            *pb.Subnet
	ref           record.Ref
	delegationKey string
	last          netip.Addr
	// block and bits are set only if it is to be carved.
	block string
	bits  uint8
	// assumed says that the record's gateway, or else the default, is a guess.
	assumed bool
	// old is the subnet that is there, or nil, and oldBlock where that lies.
	old      *record.Subnet
	oldBlock string
}

func (im *item) ensureSubnet(in *pb.Subnet, r *pb.Record) error {
	s := &subnetImport{
		item: im, in: in, ref: record.Ref{Prefix: im.Prefix("subnet.cidr", in.GetCidr())}, delegationKey: r.GetDelegationKey(),
		last: im.Addr("lastChosen", r.GetLastChosen()), assumed: in.GetGateway() == "" || in.GetGatewayAssumed(),
	}
	if in.GetCidr() == "" {
		im.Check(in.GetName() != "" && in.GetBlock() != "" && in.GetDelegatedTo() == "", "subnet.cidr",
			"is required, unless name and block are given and delegatedTo is not")
		s.ref.Name, s.block = im.Name("subnet.name", in.GetName()), im.Name("subnet.block", in.GetBlock())
		s.bits = im.Bits("subnet.prefixLength", in.GetPrefixLength())
	}
	im.Check(!s.last.IsValid() || s.ref.Prefix.Contains(s.last), "lastChosen", "is not in the subnet's cidr; leave it out")
	in.GatewayAssumed = false // It is never a difference by itself.
	im.enterSpace(in)
	k := steps{
		find: s.find, canonical: func() convert.Message { return im.FormatSubnet(new(s.parse()), "") },
		otherDifferences: s.otherDifferences, fixed: []string{"block", "prefix_length"}, create: s.create, update: s.update,
	}
	switch v := im.view(); {
	case v == nil || s.find(v) == nil:
	case s.old.GatewayAssumed:
		k.unasked = []string{"gateway"}
	case s.assumed: // A guess does not contradict what is known.
		in.Gateway = ""
	}
	return k.run(im, in)
}

func (s *subnetImport) parse() record.Subnet {
	n := s.Subnet(s.in)
	n.Name = s.NameOr("subnet.name", s.in.GetName(), apitext.SubnetName(s.ref.Prefix))
	n.Delegation = record.Delegation{Client: s.in.GetDelegatedTo(), Key: s.delegationKey}
	n.GatewayAssumed = s.assumed && !s.inFirstFormat()
	return n
}

func (s *subnetImport) find(v *query.View) convert.Message {
	n, err := v.GetSubnet(s.ref)
	if err != nil {
		return nil
	}
	s.old, s.oldBlock = n.Subnet, n.Block
	return s.FormatSubnet(n.Subnet, "")
}

func (s *subnetImport) otherDifferences(convert.Message) (fields []string) {
	if s.old.GatewayAssumed && !s.assumed && s.parse().Gateway == s.old.Gateway {
		fields = append(fields, "gateway") // It is known from now on.
	}
	if s.block != "" && s.block != s.oldBlock {
		fields = append(fields, "block")
	}
	if s.bits != 0 && int(s.bits) != s.old.Prefix.Bits() {
		fields = append(fields, "prefix_length")
	}
	return fields
}

func (s *subnetImport) create() error {
	n := s.parse()
	if n.Delegation != (record.Delegation{}) {
		return s.delegate(&n)
	}
	op := &command.CreateSubnet{
		Subnet: n, Block: s.block, Bits: s.bits, DefaultGateway: s.in.GetGateway() == "", MaySetDriver: s.IsClusterAdmin(),
	}
	if !s.inFirstFormat() {
		op.Last = s.last
	}
	err := s.tryFor(s.in, op)
	if v := s.view(); s.block != "" && err == nil && v != nil && s.find(v) != nil {
		s.result.Note = "carved as " + s.old.Prefix.String()
	}
	return err
}

func (s *subnetImport) delegate(n *record.Subnet) error {
	to := s.Delegation(n.Delegation.Client, n.Delegation.Key)
	// A delegation names no tenant: it is assigned to a caller who is no admin.
	s.Scope.Admin = s.Scope.Admin && s.in.GetAssignedTo() != s.Scope.Tenant
	if err := s.try(&command.Delegate{To: to, Exact: s.ref.Prefix, Labels: n.Labels}); err != nil {
		return err
	}
	// Delegate takes a key that it knows for a retry, whatever the prefix.
	if v := s.view(); v != nil && s.find(v) == nil {
		return apierr.New(connect.CodeAlreadyExists, record.ReasonDiffers,
			"client %q has another subnet under this delegationKey; release that first, or correct the record", to.Client)
	}
	return nil
}

func (s *subnetImport) update(fields []string) error {
	n := s.parse()
	replaces := s.old.GatewayAssumed && slices.Contains(fields, "gateway") && n.Gateway != s.old.Gateway
	if replaces {
		if err := s.markRouter(n.Gateway); err != nil {
			return err
		}
	}
	err := s.try(&command.UpdateSubnet{Subnet: s.ref, Spec: n, Fields: fields, MaySetDriver: s.IsClusterAdmin()})
	if replaces && err == nil {
		s.warn("its gateway was only assumed to be %s, and is now %s", s.FormatSubnet(s.old, "").GetGateway(), s.in.GetGateway())
	}
	return err
}

// markRouter takes whoever holds the true gateway for the router, as the import would have if it had been told.
func (s *subnetImport) markRouter(gateway netip.Addr) error {
	if a := s.ownAllocation(gateway); a != nil && !a.AllowGateway && s.old.Prefix.Contains(gateway) {
		return s.try(&command.UpdateAllocation{Address: gateway, Owner: a.Owner, AllowGateway: true, Fields: []string{"allow_gateway"}})
	}
	return nil
}
