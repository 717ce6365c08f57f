package main

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strconv"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/allot-ipam/allot/jepsen/bench/load"
	"github.com/allot-ipam/allot/jepsen/bench/system"
	"github.com/allot-ipam/allot/rpc/allotv1"
)

// These two are those of rpc/server/internal/region. A region that always has news spends its allowance as soon as that covers a
// list, so it never saves enough to report ahead of the heartbeat.
const (
	heartbeat      = 10 * time.Second
	bytesPerSecond = 128
)

const (
	// A region keeps keptGrants prefixes for its subnets, which are /24s, and one spare.
	grantBits       = 20
	subnetsPerGrant = 1 << (24 - grantBits)
	regionSubnets   = 100
	keptGrants      = (regionSubnets + subnetsPerGrant - 1) / subnetsPerGrant
	// swapEvery is how often a busy region takes a prefix and returns its spare one.
	swapEvery = time.Minute
)

type regionGrant struct {
	key    string
	prefix netip.Prefix
}

// A simulatedRegion makes the calls of a region's leader, with no cluster behind them.
type simulatedRegion struct {
	uplink        system.Uplink
	number, taken int
	name, cluster string
	grants        []regionGrant
	// draft is what it would report now, and digest that of the list which the parent has.
	draft     *allotv1.ReportRegionRequest
	digest    uint64
	allowance float64
	// times are those of the last run, by kind of call.
	times map[string]load.Latencies
}

// newSimulatedRegion joins, takes its prefixes and reports them.
func newSimulatedRegion(ctx context.Context, global *system.Allot, number int) (*simulatedRegion, error) {
	r := &simulatedRegion{
		number: number, name: fmt.Sprintf("region-%03d", number), cluster: fmt.Sprintf("%016x%016x", rand.Uint64(), rand.Uint64()),
		times: map[string]load.Latencies{},
	}
	token, err := global.AddRegion(ctx, r.name, worldBlock)
	if err != nil {
		return nil, err
	}
	r.uplink = global.Uplink(r.name, token)
	if _, err := r.uplink.ReportRegion(ctx, &allotv1.ReportRegionRequest{ClusterId: r.cluster, Joining: true}); err != nil {
		return nil, err
	}
	for range keptGrants + 1 {
		if err := r.take(ctx); err != nil {
			return nil, err
		}
	}
	r.redraft()
	r.allowance = float64(proto.Size(r.draft))
	if err := r.report(ctx); err != nil {
		return nil, err
	}
	// A heartbeat adds its share first, so this is what the one before may have left.
	r.allowance = r.share(math.Phi) * float64(proto.Size(r.draft))
	return r, nil
}

// share spreads the regions evenly from 0 to 1. Different irrational steps give orders that have nothing to do with each other.
func (r *simulatedRegion) share(step float64) float64 {
	_, fraction := math.Modf(float64(r.number) * step)
	return fraction
}

// run makes the calls that fall within length from start, and returns at its end.
func (r *simulatedRegion) run(ctx context.Context, start time.Time, length time.Duration, busy bool) error {
	clear(r.times)
	beat, swap := heartbeat*time.Duration(r.number)/regionCount, length
	if busy {
		swap = time.Duration(r.share(math.Sqrt2) * float64(swapEvery))
	}
	for {
		next := min(beat, swap, length)
		err := load.Sleep(ctx, time.Until(start.Add(next)))
		switch {
		case err != nil || next == length:
			return err
		case next == swap:
			swap += swapEvery
			err = r.swap(ctx)
		default:
			if beat += heartbeat; busy {
				r.allowance += bytesPerSecond * heartbeat.Seconds()
				r.redraft()
			}
			err = r.report(ctx)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", r.name, err)
		}
	}
}

func (r *simulatedRegion) note(kind string, start time.Time) {
	r.times[kind] = append(r.times[kind], time.Since(start))
}

func (r *simulatedRegion) take(ctx context.Context) error {
	r.taken++
	key, start := fmt.Sprintf("%d-0-%016x", r.taken, rand.Uint64()), time.Now()
	answer, err := r.uplink.AllocateSubnet(ctx, &allotv1.AllocateSubnetRequest{
		Client: r.name, Key: key, Within: []string{roomySubnet}, PrefixLength: grantBits, Name: worldBlock,
	})
	if r.note(takes, start); err != nil {
		return err
	}
	prefix, err := netip.ParsePrefix(answer.GetCidr())
	r.grants = append(r.grants, regionGrant{key, prefix})
	return err
}

func (r *simulatedRegion) swap(ctx context.Context) error {
	if err := r.take(ctx); err != nil {
		return err
	}
	defer r.note(returns, time.Now())
	_, err := r.uplink.ReleaseSubnet(ctx, &allotv1.ReleaseSubnetRequest{Client: r.name, Key: r.grants[keptGrants].key})
	r.grants = slices.Delete(r.grants, keptGrants, keptGrants+1)
	return err
}

// report sends the list too if that has changed and the allowance covers it.
func (r *simulatedRegion) report(ctx context.Context) error {
	request, kind := &allotv1.ReportRegionRequest{ClusterId: r.cluster, Rooms: r.draft.Rooms, Digest: r.draft.Digest}, heartbeats
	if size := float64(proto.Size(r.draft)); r.draft.Digest != r.digest && r.allowance >= size {
		request.Detailed, request.Prefixes, kind = true, r.draft.Prefixes, lists
		r.allowance, r.digest = r.allowance-size, r.draft.Digest
	}
	defer r.note(kind, time.Now())
	answer, err := r.uplink.ReportRegion(ctx, request)
	if err == nil && (answer.GetRegion() != r.name || answer.GetDigest() != r.digest) {
		return fmt.Errorf("%w: the last list had the digest %d, but the parent says %v", load.ErrLost, r.digest, answer)
	}
	return err
}

// redraft draws up a report in which every subnet's usage is new.
func (r *simulatedRegion) redraft() {
	const size, usable = 1 << (32 - grantBits), 253
	r.draft = &allotv1.ReportRegionRequest{Digest: rand.Uint64()}
	subnets, used := 0, 0
	for _, g := range r.grants {
		whole := &allotv1.ReportedPrefix{Cidr: g.prefix.String(), Kind: "block", Name: worldBlock}
		r.draft.Prefixes = append(r.draft.Prefixes, whole)
		inside, usedInside := min(subnetsPerGrant, regionSubnets-subnets), 0
		for i := range inside {
			address, held := g.prefix.Addr().As4(), rand.N(usable)
			address[2] += byte(i)
			r.draft.Prefixes = append(r.draft.Prefixes, &allotv1.ReportedPrefix{
				Cidr: netip.PrefixFrom(netip.AddrFrom4(address), 24).String(), Kind: "subnet",
				Name: fmt.Sprintf("pods-rack-%03d", subnets+i), Labels: map[string]string{"env": "production", "zone": r.name + "-a"},
				Used: strconv.Itoa(held), Free: strconv.Itoa(usable - held), Uncarved: "0",
			})
			usedInside += held
		}
		whole.Used, whole.Free = strconv.Itoa(usedInside), strconv.Itoa(inside*usable-usedInside)
		whole.Uncarved = strconv.Itoa(size - inside<<8)
		subnets, used = subnets+inside, used+usedInside
	}
	total := size * len(r.grants)
	r.draft.Rooms = []*allotv1.RegionRoom{{
		Family: "ipv4", Total: strconv.Itoa(total), Used: strconv.Itoa(used), Free: strconv.Itoa(subnets*usable - used),
		Uncarved: strconv.Itoa(total - subnets<<8),
	}}
}
