package tide

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/allot-ipam/allot/jepsen/faults"
	"github.com/allot-ipam/allot/jepsen/regions"
	pb "github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/client"
)

// The block has eight pieces. A region needs five at high tide and one at low tide, so one's flood needs the other's ebb.
const (
	blockName   = "shared"
	blockCIDR   = "10.0.0.0/23"
	pieceBits   = 26
	subnetBits  = 28
	networkName = "pods"
	driverName  = "global"
	shrinkAfter = time.Second
	// driverTimeout is shorter than a cut, so that a region gives up on calls that arrive later.
	driverTimeout = time.Second
	roundTrip     = 10 * time.Millisecond
)

var regionNames = []string{"ams", "sfo"}

// site is one cluster, and its admin's client.
type site struct {
	*client.Client
	name, dir string
	bed       *faults.Testbed
}

// world is a global cluster and its regions.
type world struct {
	*journal
	global  *site
	regions []*region
	// flooding is the region that has high tide.
	flooding, ebbing *region
}

func (s *site) start(ctx context.Context, binary string) (err error) {
	if err := os.MkdirAll(s.dir, 0o700); err != nil {
		return err
	}
	config := faults.Config{Binary: binary, Dir: s.dir, Nodes: 3, Secure: true, Args: []string{"--snapshot-threshold=256"}}
	if s.bed, err = faults.NewTestbed(ctx, config); err != nil {
		return fmt.Errorf("%s: %w", s.name, err)
	}
	s.Client, err = s.bed.Cluster().NewAdmin()
	return err
}

func newWorld(dir string) *world {
	w := &world{journal: newJournal(), global: &site{name: "global", dir: filepath.Join(dir, "global")}}
	for _, name := range regionNames {
		w.regions = append(w.regions, &region{site: &site{name: name, dir: filepath.Join(dir, name)}, journal: w.journal})
	}
	w.flooding, w.ebbing = w.regions[0], w.regions[1]
	return w
}

func (w *world) sites() []*site { return []*site{w.global, w.regions[0].site, w.regions[1].site} }

func (w *world) start(ctx context.Context, binary string) error {
	var starts errgroup.Group
	for _, s := range w.sites() {
		starts.Go(func() error { return s.start(ctx, binary) })
	}
	if err := starts.Wait(); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	block := &pb.Block{Name: blockName, Cidrs: []string{blockCIDR}}
	if _, err := w.global.CreateBlock(ctx, &pb.CreateBlockRequest{Block: block}); err != nil {
		return err
	}
	for _, r := range w.regions {
		if err := w.join(ctx, r); err != nil {
			return fmt.Errorf("set up %s: %w", r.name, err)
		}
	}
	return nil
}

// join makes a cluster a region, which reaches each global node through a link of its own.
func (w *world) join(ctx context.Context, r *region) error {
	created, err := w.global.CreateRegion(ctx, &pb.CreateRegionRequest{Region: &pb.Region{Name: r.name, Blocks: []string{blockName}}})
	if err != nil {
		return err
	}
	join := &pb.JoinRegionRequest{Token: created.GetSecret(), GrowBy: pieceBits, KeepFree: "16"}
	if join.Ca, err = w.global.bed.Cluster().Authority(); err != nil {
		return err
	}
	for _, node := range w.global.bed.Cluster().Nodes() {
		link, err := regions.NewLink(node.API, roundTrip)
		if err != nil {
			return err
		}
		r.links, join.Urls = append(r.links, link), append(join.Urls, "https://"+link.Addr())
	}
	joined, err := r.JoinRegion(ctx, join)
	if err != nil {
		return err
	}
	rule := joined.GetBlocks()[0].GetGrowth()
	rule.ShrinkAfter = durationpb.New(shrinkAfter)
	if _, err := r.UpdateBlock(ctx, &pb.UpdateBlockRequest{Block: &pb.Block{Name: blockName, Growth: rule}}); err != nil {
		return err
	}
	driver := &pb.Driver{Name: driverName, Timeout: durationpb.New(driverTimeout)}
	if _, err := r.UpdateDriver(ctx, &pb.UpdateDriverRequest{Driver: driver}); err != nil {
		return err
	}
	_, err = r.CreateNetwork(ctx, &pb.CreateNetworkRequest{Network: &pb.Network{
		Name:       networkName,
		Ipv4Growth: &pb.NetworkGrowth{GrowFrom: blockName, GrowBy: subnetBits, KeepFree: "4", ShrinkAfter: durationpb.New(shrinkAfter)},
	}})
	return err
}

// close reports the nodes that have crashed.
func (w *world) close() (err error) {
	for _, s := range w.sites() {
		if s.Client != nil {
			s.Close()
		}
		if s.bed != nil {
			err = errors.Join(err, s.bed.Close())
		}
	}
	for _, r := range w.regions {
		for _, link := range r.links {
			err = errors.Join(err, link.Close())
		}
	}
	return err
}

func (s *site) subnets(ctx context.Context) ([]*pb.Subnet, error) {
	// The block has room for far fewer than a page.
	listed, err := s.ListSubnets(ctx, &pb.ListSubnetsRequest{Consistency: pb.Consistency_CONSISTENCY_LINEARIZABLE, PageSize: 1000})
	return listed.GetSubnets(), err
}

func (s *site) allocations(ctx context.Context, subnet string) ([]*pb.Allocation, error) {
	listed, err := s.ListAllocations(ctx, &pb.ListAllocationsRequest{
		Subnet: subnet, Consistency: pb.Consistency_CONSISTENCY_LINEARIZABLE, PageSize: 1000,
	})
	return listed.GetAllocations(), err
}
