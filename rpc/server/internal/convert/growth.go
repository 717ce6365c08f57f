package convert

import (
	"errors"
	"strconv"
	"strings"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/allot-ipam/allot/alloc"
	"github.com/allot-ipam/allot/fsm/record"
	pb "github.com/allot-ipam/allot/rpc/allotv1"
)

// growthMessage is what the rules of blocks and networks share.
type growthMessage interface {
	GetGrowFrom() string
	GetGrowBy() uint32
	GetKeepFree() string
	GetGrowMax() uint32
	GetShrinkAfter() *durationpb.Duration
}

func (p *Parser) growth(at string, in growthMessage) record.Growth {
	return record.Growth{
		From: p.Name(at+"growFrom", in.GetGrowFrom()), Bits: p.Bits(at+"growBy", in.GetGrowBy()),
		KeepFree: p.Amount(at+"keepFree", in.GetKeepFree()), Max: in.GetGrowMax(),
		ShrinkAfter: p.TTL(at+"shrinkAfter", in.GetShrinkAfter()),
	}
}

// Amount reads a number of addresses, or a prefix length after a slash.
func (p *Parser) Amount(field, value string) record.Amount {
	return Parsed(p, field, value, func(text string) (record.Amount, error) {
		digits, isLength := strings.CutPrefix(text, "/")
		switch number, err := strconv.ParseUint(digits, 10, 64); {
		case err == nil && !isLength:
			return record.Amount{Count: number}, nil
		case err == nil && 1 <= number && number <= 128:
			return record.Amount{Bits: uint8(number)}, nil
		}
		return record.Amount{}, errors.New("give a number of addresses such as 256, or a prefix length such as /24 for as many as that has")
	})
}

func formatAmount(a record.Amount) string {
	switch {
	case a.Bits != 0:
		return "/" + strconv.Itoa(int(a.Bits))
	case a.Count != 0:
		return strconv.FormatUint(a.Count, 10)
	}
	return ""
}

func (p *Parser) blockGrowth(in *pb.BlockGrowth) *record.Growth {
	if in == nil {
		return nil
	}
	return new(p.growth("block.growth.", in))
}

func formatBlockGrowth(b *record.Block) *pb.BlockGrowth {
	g := b.Growth
	if g == nil || b.Parent == "" {
		return nil
	}
	return &pb.BlockGrowth{
		GrowFrom: b.Parent, GrowBy: uint32(g.Bits), KeepFree: formatAmount(g.KeepFree), GrowMax: g.Max,
		ShrinkAfter: FormatDuration(g.ShrinkAfter),
	}
}

func (p *Parser) networkGrowth(at string, in *pb.NetworkGrowth) *record.NetworkGrowth {
	if in == nil {
		return nil
	}
	Parsed(p, at+"growStrategy", in.GetGrowStrategy(), alloc.StrategyNamed)
	return &record.NetworkGrowth{
		Growth: p.growth(at, in), PerHost: in.GetGrowPerHost(), Labels: p.Labels(at+"growLabels", in.GetGrowLabels()),
		Policy: p.Name(at+"growPolicy", in.GetGrowPolicy()), Strategy: in.GetGrowStrategy(),
		Cooldown: p.Duration(at+"growCooldown", in.GetGrowCooldown(), MaxDuration), NoGateway: in.GetGrowWithoutGateway(),
		Options: p.options(at+"options.", in.GetOptions()),
	}
}

func formatNetworkGrowth(g *record.NetworkGrowth) *pb.NetworkGrowth {
	if g == nil {
		return nil
	}
	return &pb.NetworkGrowth{
		GrowFrom: g.From, GrowBy: uint32(g.Bits), KeepFree: formatAmount(g.KeepFree), GrowMax: g.Max,
		ShrinkAfter: FormatDuration(g.ShrinkAfter), GrowPerHost: g.PerHost, GrowLabels: g.Labels.Map(), GrowPolicy: g.Policy,
		GrowStrategy: g.Strategy, GrowCooldown: FormatDuration(g.Cooldown), GrowWithoutGateway: g.NoGateway,
		Options: formatOptions(g.Options),
	}
}
