package region

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"slices"

	"connectrpc.com/connect"

	"github.com/allot-ipam/allot/alloc"
	"github.com/allot-ipam/allot/fsm/command"
	"github.com/allot-ipam/allot/fsm/query"
	"github.com/allot-ipam/allot/fsm/record"
	pb "github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/client"
	"github.com/allot-ipam/allot/rpc/driver"
	"github.com/allot-ipam/allot/rpc/server/internal/apierr"
	"github.com/allot-ipam/allot/rpc/server/internal/call"
	"github.com/allot-ipam/allot/rpc/server/internal/convert"
)

// afresh stands for the request of each of a join's writes, all of which can be repeated.
var afresh = new(pb.CreateBlockRequest)

// Join makes the call's space a region of the cluster that parent leads to. The first block's rule gets what is set in first.
func (a *Agent) Join(ctx context.Context, c *call.Call, parent record.Driver, first record.Growth) (*pb.JoinRegionResponse, error) {
	// The parent takes the first cluster that calls for the region, so this one must be able to write, in a format that has regions.
	// Trying a command of that format which changes nothing shows both.
	if _, err := c.Preview(ctx, new(command.ConfirmSync)); err != nil {
		return nil, err
	}
	reply, err := a.greet(ctx, parent)
	if err != nil {
		return nil, err
	}
	op := &command.JoinRegion{Driver: parent}
	op.Driver.Client = c.Client(reply.GetRegion())
	op.Offered = parseOffers(&c.Parser, reply.GetBlocks())
	result, err := c.Write(ctx, afresh, op)
	if err != nil {
		return nil, err
	}
	d := result.Driver
	// What lies here already must be this region's before the parent chooses anything for it.
	found, err := a.drivers.Sync(ctx, d.Name, true)
	if err != nil {
		return nil, unreachable(err)
	}
	if i := slices.IndexFunc(found.GetDrift(), func(d *pb.Drift) bool { return !d.GetRepaired() }); i >= 0 {
		return nil, apierr.New(connect.CodeFailedPrecondition, record.ReasonDriverDrift, "%s: %s; join again once that is mended",
			found.GetDrift()[i].GetResource(), found.GetDrift()[i].GetDetail())
	}
	response := &pb.JoinRegionResponse{Region: d.Client}
	for i, offer := range op.Offered {
		b, err := a.ensureBlock(ctx, c, d, offer, ruleFor(reply.GetBlocks()[i], offer.Family(), first))
		if err != nil {
			return nil, err
		}
		if g := b.Growth; cmp.Or(first.Bits, g.Bits) != g.Bits || cmp.Or(first.KeepFree, g.KeepFree) != g.KeepFree {
			return nil, apierr.New(connect.CodeAlreadyExists, record.ReasonDiffers,
				"this cluster has joined, but %s has another rule already, which stays; change it with `allot block update`", b)
		}
		response.Blocks, first = append(response.Blocks, c.FormatBlock(b)), record.Growth{}
	}
	response.Header = c.Header
	return response, nil
}

func (a *Agent) greet(ctx context.Context, parent record.Driver) (*pb.ReportRegionResponse, error) {
	parent.Joined, parent.Client = record.PublicSpace, "joining" // Any space marks its calls as a region's.
	link, err := driver.Dial(&parent)
	if err != nil {
		return nil, apierr.Invalid("urls", "%v", err)
	}
	defer link.Close()
	reply, err := link.Report(ctx, a.introduce(&pb.ReportRegionRequest{Joining: true}))
	switch code := connect.CodeOf(err); {
	case err == nil:
		return reply, nil
	case !connect.IsWireError(err) || code == connect.CodeUnavailable:
		return nil, unreachable(err)
	case client.Reason(err) == record.ReasonRegionTaken:
		return nil, apierr.New(connect.CodeFailedPrecondition, record.ReasonRegionTaken, "%.500s", client.Message(err))
	}
	return nil, apierr.New(connect.CodeFailedPrecondition, record.ReasonDriverRefused, "the parent refused: %.500s", client.Message(err))
}

func unreachable(err error) error {
	return apierr.New(connect.CodeFailedPrecondition, record.ReasonDriverRefused,
		"the parent did not answer: %.500s; check its URLs and its CA, and join again", client.Message(err))
}

func parseOffers(p *convert.Parser, in []*pb.OfferedBlock) (offers []record.Block) {
	p.CheckItems("the parent's blocks", len(in), record.MaxRegionBlocks)
	for _, offer := range in {
		b := p.Block(&pb.Block{Name: offer.GetName(), Cidrs: offer.GetCidrs(), DefaultPrefixLength: offer.GetDefaultPrefixLength()})
		p.Check(b.Validate() == nil, "the parent's blocks", "are malformed")
		offers = append(offers, b)
	}
	return offers
}

// ruleFor fills in what the caller has left out of the rule for an offer.
func ruleFor(offer *pb.OfferedBlock, family record.Family, rule record.Growth) record.Growth {
	largest, smallest := uint32(16), uint32(24)
	if family == 6 {
		largest, smallest = 48, 64
	}
	step := max(offer.GetPrefixLength(), min(max(offer.GetPrefixLength()+4, largest), smallest), offer.GetMinPrefixLength())
	rule.Bits = cmp.Or(rule.Bits, uint8(min(step, cmp.Or(offer.GetMaxPrefixLength(), step))))
	rule.KeepFree = cmp.Or(rule.KeepFree, record.Amount{Bits: min(rule.Bits+1, uint8(family.Everything().Addr().BitLen()))})
	return rule
}

// mirrorOf returns the driver's block that stands for an offer, or nil.
func mirrorOf(s *query.State, d *record.Driver, offer record.Block) *record.Block {
	for _, b := range s.BlocksOfDriver(d.Joined, d.Name) {
		if !slices.Equal(alloc.Merge(offer.Prefixes, b.Prefixes), alloc.Merge(offer.Prefixes, nil)) {
			return b
		}
	}
	return nil
}

// ensureBlock returns the block that grows from an offer, which it makes if there is none.
func (a *Agent) ensureBlock(ctx context.Context, c *call.Call, d *record.Driver, offer record.Block, rule record.Growth,
) (found *record.Block, err error) {
	name := offer.Name
	if err := c.Scan(ctx, call.Linearizable, func(v *query.View) *record.Error {
		mirror := mirrorOf(v.State, d, offer)
		if mirror == nil {
			return query.NotFound(v, v.Blocks, fmt.Sprintf("for %q under driver %q", offer.Name, d.Name))
		}
		if rule.From = mirror.Name; v.GrowingChild(d.Joined, mirror.Name) != nil {
			found = &v.GrowingChild(d.Joined, mirror.Name).Block
		}
		if v.Blocks.Named(d.Joined, name) != nil { // As in a driver client, which has its own block for all of the parent's.
			name += "-" + d.Client
			name = name[:min(len(name), record.MaxNameBytes)]
		}
		return nil
	}); err != nil || found != nil {
		return found, err
	}
	result, err := c.Write(ctx, afresh, &command.CreateBlock{
		Block: record.Block{Meta: record.Meta{Name: name}, DefaultBits: offer.DefaultBits, Growth: &rule},
	})
	if err != nil {
		return nil, err
	}
	return result.Block, nil
}

// followOffers extends the driver's blocks by what the parent has added to its own.
func (a *Agent) followOffers(ctx context.Context, s *query.State, d *record.Driver, in []*pb.OfferedBlock) error {
	var p convert.Parser
	offers := parseOffers(&p, in)
	if p.Err != nil {
		return p.Err
	}
	var known []netip.Prefix
	for _, b := range s.BlocksOfDriver(d.Joined, d.Name) {
		known = append(known, b.Prefixes...)
	}
	for _, offer := range offers {
		if mirror, added := mirrorOf(s, d, offer), alloc.Merge(offer.Prefixes, known); mirror != nil && len(added) > 0 {
			c := driver.Own("sync", &command.UpdateBlock{
				Block: record.Block{Meta: record.Meta{Name: mirror.Name}}, Add: added, MaySetDriver: true,
			})
			c.Scope = s.OwnerView(&mirror.Meta).Scope
			if _, err := a.drivers.Do(ctx, c); err != nil {
				return err
			}
			known = append(known, added...)
		}
	}
	return nil
}
