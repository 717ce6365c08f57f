package e2e

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/allot-ipam/allot/jepsen/rig"
	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/client"
)

// tripwire stands before each node of a driver. Once armed, it acts when the driver has
// granted something and its client has not heard so, and loses that answer.
type tripwire struct {
	urls  []string
	armed atomic.Pointer[func()]
}

func newTripwire(f *fixture) *tripwire {
	wire := new(tripwire)
	for _, node := range f.Nodes() {
		target, err := url.Parse(node.URL)
		f.must(err)
		proxy := httputil.NewSingleHostReverseProxy(target)
		proxy.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
		proxy.ModifyResponse = func(r *http.Response) error {
			if r.StatusCode == http.StatusOK && strings.Contains(r.Request.URL.Path, "/Allocate") {
				if act := wire.armed.Swap(nil); act != nil {
					(*act)()
					return http.ErrAbortHandler
				}
			}
			return nil
		}
		server := httptest.NewServer(proxy)
		f.t.Cleanup(server.Close)
		wire.urls = append(wire.urls, server.URL)
	}
	return wire
}

// killInMidCall kills f's leader at the next grant, and brings it back.
func (wire *tripwire) killInMidCall(f *fixture) {
	leader, done := f.leader(), make(chan struct{})
	wire.armed.Store(new(func() { leader.Kill(); close(done) }))
	select {
	case <-done:
	case <-f.ctx.Done():
		f.t.Fatal("the driver granted nothing")
	}
	f.leader()
	f.start(leader)
	f.awaitHealthy()
}

func TestTwoClustersSurviveLeaderKillsInMidCall(t *testing.T) {
	global, regional := newFixture(t, 3), newFixture(t, 3)
	above, below, wire := global.client(global.Nodes()...), regional.client(regional.Nodes()...), newTripwire(global)
	ctx, do := regional.ctx, func(_ any, err error) { t.Helper(); regional.must(err) }
	global.createSubnet("10.0.0.0/22", "")
	do(above.CreateBlock(ctx, &allotv1.CreateBlockRequest{Block: &allotv1.Block{Name: "all", Cidrs: []string{"172.16.0.0/12"}}}))
	do(below.CreateDriver(ctx, &allotv1.CreateDriverRequest{
		Driver: &allotv1.Driver{Name: "global", Urls: wire.urls, Client: "eu", Timeout: durationpb.New(3 * time.Second)},
	}))
	do(below.CreateSubnet(ctx, &allotv1.CreateSubnetRequest{Subnet: &allotv1.Subnet{Name: subnet, Cidr: "10.0.0.0/22", Driver: "global"}}))
	do(below.CreateBlock(ctx, &allotv1.CreateBlockRequest{
		Block: &allotv1.Block{Name: "all", Cidrs: []string{"172.16.0.0/12"}, Driver: "global"},
	}))

	// Both clusters allocate from the same ranges. Each caller keeps its last few grants.
	var callers sync.WaitGroup
	var kept sync.Map
	traffic, stop := context.WithCancel(ctx)
	defer callers.Wait()
	defer stop()
	for caller, via := range []*client.Client{below, below, below, below, below, below, above, above} {
		callers.Go(func() {
			var mine []grant
			for i := 0; traffic.Err() == nil; i++ {
				pace()
				g := grant{name: fmt.Sprintf("c%d-%d", caller, i), carved: caller%2 == 1}
				if err := g.take(ctx, via); client.Reason(err) == "DRIVER_UNAVAILABLE" {
					continue
				} else if err != nil {
					t.Errorf("%s: %v", g.name, err)
					return
				}
				if other, twice := kept.LoadOrStore(g.lot, g.name); twice {
					t.Errorf("%s went to both %s and %s", g.lot, other, g.name)
				}
				if mine = append(mine, g); len(mine) > 8 {
					kept.Delete(mine[0].lot)
					if err := mine[0].giveBack(ctx, via); err != nil {
						t.Errorf("%s: %v", mine[0].name, err)
					}
					mine = mine[1:]
				}
			}
		})
	}
	for _, f := range []*fixture{regional, global, regional, global} {
		wire.killInMidCall(f)
	}
	stop()
	callers.Wait()

	regional.must(rig.Await(ctx, func(ctx context.Context) error {
		d, err := below.GetDriver(ctx, &allotv1.GetDriverRequest{Name: "global", Consistency: linearizable})
		if u := d.GetUsage(); u.GetPending()+u.GetReleasing() > 0 {
			return fmt.Errorf("there is still work for the driver: %v", u)
		}
		return err
	}))
	repair, err := below.SyncDriver(ctx, &allotv1.SyncDriverRequest{Name: "global", Repair: true})
	regional.must(err)
	for _, drift := range repair.GetDrift() {
		if drift.GetKind() != allotv1.DriftKind_DRIFT_KIND_LEAKED || !drift.GetRepaired() {
			t.Errorf("sync found %v", drift)
		}
	}
	var told []string
	kept.Range(func(lot, _ any) bool { told = append(told, lot.(string)); return true })
	slices.Sort(told)
	all, delegated := global.lots(above)
	if own, _ := regional.lots(below); len(told) == 0 || !slices.Equal(all, told) || !slices.Equal(own, delegated) {
		t.Fatalf("callers have %v\nthe global cluster %v\nof which it delegated %v\nand the regional one has %v", told, all, delegated, own)
	}

	do(below.CreateSubnet(ctx, &allotv1.CreateSubnetRequest{Subnet: &allotv1.Subnet{Name: "site", Block: "all", PrefixLength: 24}}))
	kill(global.Nodes()...)
	regional.allocate(below, &allotv1.AllocateRequest{Subnet: "site", Owner: "cut-off"})
	if _, err := below.Allocate(ctx, ask("needs-the-driver")); client.Reason(err) != "DRIVER_UNAVAILABLE" {
		t.Errorf("with the driver down, its subnet gave %v", err)
	}
	global.start(global.Nodes()...)
	global.awaitHealthy()
}

// grant is an address, or a subnet that was carved.
type grant struct {
	name, lot string
	carved    bool
}

func (g *grant) take(ctx context.Context, via *client.Client) error {
	if g.carved {
		made, err := via.CreateSubnet(ctx, &allotv1.CreateSubnetRequest{
			Subnet: &allotv1.Subnet{Name: g.name, Block: "all", PrefixLength: 26},
		})
		g.lot = made.GetSubnet().GetCidr()
		return err
	}
	given, err := via.Allocate(ctx, ask(g.name))
	if err == nil {
		g.lot = given.GetAllocations()[0].GetAddress()
	}
	return err
}

func (g *grant) giveBack(ctx context.Context, via *client.Client) (err error) {
	if g.carved {
		_, err = via.DeleteSubnet(ctx, &allotv1.DeleteSubnetRequest{Name: g.name})
	} else {
		_, err = via.Release(ctx, &allotv1.ReleaseRequest{Owner: g.name})
	}
	return err
}

// lots returns a cluster's addresses and carved subnets, and those of them that its client has.
func (f *fixture) lots(via *client.Client) (all, delegated []string) {
	found := map[string]bool{}
	allocations := &allotv1.ListAllocationsRequest{Consistency: linearizable}
	for a, err := range client.Items(f.ctx, via.ListAllocations, allocations, (*allotv1.ListAllocationsResponse).GetAllocations) {
		f.must(err)
		found[a.GetAddress()] = a.GetOwner() == "driver:eu"
	}
	carved := &allotv1.ListSubnetsRequest{Block: "all", Consistency: linearizable}
	for n, err := range client.Items(f.ctx, via.ListSubnets, carved, (*allotv1.ListSubnetsResponse).GetSubnets) {
		f.must(err)
		found[n.GetCidr()] = n.GetDelegatedTo() == "eu"
	}
	all = slices.Sorted(maps.Keys(found))
	return all, slices.DeleteFunc(slices.Clone(all), func(lot string) bool { return !found[lot] })
}
