package tide

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"connectrpc.com/connect"

	"github.com/allot-ipam/allot/jepsen/internal/wait"
	"github.com/allot-ipam/allot/jepsen/regions"
	pb "github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/client"
)

const (
	callTimeout = 2 * time.Second
	// churnPause is how long a caller rests once it has what it wants, or after a failure.
	churnPause = 100 * time.Millisecond
)

// demands has a row for each of a region's callers: what it takes, and how many at low and at high tide.
var demands = []demand{{Address, 1, 25}, {Address, 0, 25}, {Address, 0, 25}, {Address, 0, 25}, {Subnet, 0, 5}, {Subnet, 0, 5}}

type demand struct {
	kind      Kind
	low, high int
}

// region is a cluster beneath the global one, with its callers.
type region struct {
	*site
	*journal
	links    []*regions.Link
	highTide atomic.Bool
	// Each call holds a share of calling, so that the operator can have an inventory that stands still.
	calling sync.RWMutex
	// restores is odd from a destruction until the resume. The block then has prefixes that may not be used.
	restores atomic.Int64
}

// caller follows the tide, one call at a time.
type caller struct {
	*region
	demand
	random *rand.Rand
	id     string
	asked  int
	held   []possession
	// unwanted names what may be held, and is to be given up.
	unwanted []string
}

type possession struct {
	name  string
	place int
}

func (c *caller) run(ctx context.Context) {
	for ctx.Err() == nil {
		if !c.step(ctx) {
			wait.Sleep(ctx, churnPause)
		}
	}
}

// step reports whether the caller should go on at once. At its level it keeps replacing what it has.
func (c *caller) step(ctx context.Context) bool {
	c.calling.RLock()
	defer c.calling.RUnlock()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), callTimeout)
	defer cancel()
	level := c.low
	if c.highTide.Load() {
		level = c.high
	}
	switch {
	case len(c.unwanted) > 0:
		err := c.giveUp(ctx, c.kind, c.unwanted[0])
		if err == nil {
			c.unwanted = c.unwanted[1:]
		}
		return c.succeeded(err)
	case len(c.held) < level:
		c.asked++
		name := fmt.Sprint(c.id, "-", c.asked)
		place, err := c.take(ctx, c.kind, name, subnetBits)
		if err == nil {
			c.held = append(c.held, possession{name, place})
		} else if client.MaybeApplied(err) {
			c.unwanted = append(c.unwanted, name)
		}
		return c.succeeded(err) && len(c.held) < level
	case len(c.held) > 0 && c.restores.Load()%2 == 0: // What it keeps through a restore is for the operator to register.
		i := c.random.IntN(len(c.held))
		c.end(c.held[i].place)
		c.unwanted, c.held = append(c.unwanted, c.held[i].name), slices.Delete(c.held, i, i+1)
		return true
	}
	return false
}

func (c *caller) succeeded(err error) bool {
	if err != nil {
		name := connect.CodeOf(err).String()
		if reason := client.Reason(err); reason != "" {
			name += "/" + reason
		}
		c.edit(func(h *History) { h.Errors[name]++ })
	}
	return err == nil
}

// take allocates an address or carves a subnet of some length, and returns its place in the history.
func (r *region) take(ctx context.Context, kind Kind, name string, bits uint32) (place int, err error) {
	var cidr string
	if kind == Address {
		reply, err := r.Allocate(ctx, &pb.AllocateRequest{Owner: name, Network: networkName})
		if err != nil {
			return 0, err
		}
		cidr = reply.GetAllocations()[0].GetAddress() + "/32"
	} else {
		reply, err := r.CreateSubnet(ctx, &pb.CreateSubnetRequest{Subnet: &pb.Subnet{Name: name, Block: blockName, PrefixLength: bits}})
		if err != nil {
			return 0, err
		}
		cidr = reply.GetSubnet().GetCidr()
	}
	return r.open(Holding{Region: r.name, Kind: kind, Name: name, CIDR: netip.MustParsePrefix(cidr)}), nil
}

func (r *region) giveUp(ctx context.Context, kind Kind, name string) (err error) {
	if kind == Address {
		_, err = r.Release(ctx, &pb.ReleaseRequest{Owner: name})
	} else {
		_, err = r.DeleteSubnet(ctx, &pb.DeleteSubnetRequest{Name: name})
	}
	return err
}
