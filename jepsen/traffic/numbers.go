package traffic

import (
	"context"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/allot-ipam/allot/jepsen/history"
	"github.com/allot-ipam/allot/rpc/allotv1"
)

const (
	numbersName = "numbers"
	vlanPool    = "vlans"
	macPool     = "macs"
	// numberHolders is about how many there are at once. A pool gives its lowest free number, so the same few go round.
	numberHolders = 12
)

// numbers takes VLANs for networks and MACs for allocations from two pools, and frees them again.
type numbers struct {
	names atomic.Uint64

	mu    sync.Mutex
	taken []history.NumberCall
}

func (*numbers) kinds() []history.Kind {
	return slices.Concat(
		refusals{"take-vlan": nil, "take-mac": nil, "free": nil}.of(numbersName),
		refusals{"get-pool": nil}.reads(numbersName, allotv1.ReasonSpaceNotFound, allotv1.ReasonPoolNotFound))
}

func (*numbers) setup(ctx context.Context, c *caller, _ int) error {
	pool := func(name, kind, span string) *allotv1.CreatePoolRequest {
		return &allotv1.CreatePoolRequest{Space: numbersName, Pool: &allotv1.Pool{Name: name, Kind: kind, Ranges: []string{span}}}
	}
	return c.create(ctx, numbersName,
		&allotv1.CreateSpaceRequest{Name: numbersName},
		&allotv1.CreateSubnetRequest{Space: numbersName, Subnet: &allotv1.Subnet{Name: numbersName, Cidr: "10.0.0.0/16"}},
		pool(vlanPool, "vlan", "1-4094"), pool(macPool, "mac", "02:00:5e:00:00:00-02:00:5e:00:ff:ff"))
}

func (w *numbers) step(ctx context.Context, c *caller, _ int) {
	if call, ok := w.oneTooMany(c); ok {
		if op := w.free(ctx, c, call); !op.Acknowledged() {
			w.remember(call)
		}
		return
	}
	call := &history.NumberCall{Pool: oneOf(c, vlanPool, macPool), Holder: "holder-" + strconv.FormatUint(w.names.Add(1), 10)}
	if op := w.take(ctx, c, call); op.Outcome != history.Failed {
		w.remember(*call)
	}
}

func (*numbers) take(ctx context.Context, c *caller, call *history.NumberCall) *history.Op {
	if call.Pool == vlanPool {
		op := c.newOp(numbersName, "take-vlan", call)
		request := &allotv1.CreateNetworkRequest{Space: numbersName, Network: &allotv1.Network{Name: call.Holder, VlanPool: vlanPool}}
		if r, ok := c.write(ctx, op, request, c.coinFlip).(*allotv1.CreateNetworkResponse); ok {
			op.Changed, call.Number = r.GetCreated(), strconv.Itoa(int(r.GetNetwork().GetVlan()))
		}
		return op
	}
	op := c.newOp(numbersName, "take-mac", call)
	request := &allotv1.AllocateRequest{Space: numbersName, Subnet: numbersName, Owner: call.Holder, MacPool: macPool}
	if r, ok := c.write(ctx, op, request, c.coinFlip).(*allotv1.AllocateResponse); ok {
		op.Changed, call.Number = r.GetCreated(), r.GetAllocations()[0].GetMac()
	}
	return op
}

func (*numbers) free(ctx context.Context, c *caller, call history.NumberCall) *history.Op {
	call.Frees = true
	op := c.newOp(numbersName, "free", &call)
	if call.Pool == vlanPool {
		r, _ := c.write(ctx, op, &allotv1.DeleteNetworkRequest{Space: numbersName, Name: call.Holder},
			c.coinFlip).(*allotv1.DeleteNetworkResponse)
		op.Changed = r.GetDeleted()
	} else {
		r, _ := c.write(ctx, op, &allotv1.ReleaseRequest{Space: numbersName, Owner: call.Holder}, c.coinFlip).(*allotv1.ReleaseResponse)
		op.Changed = len(r.GetReleased()) > 0
	}
	return op
}

func (*numbers) read(ctx context.Context, c *caller, linearizable bool) {
	c.read(ctx, numbersName, "get-pool", nil, &allotv1.GetPoolRequest{Space: numbersName, Name: oneOf(c, vlanPool, macPool)}, linearizable)
}

func (w *numbers) remember(call history.NumberCall) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.taken = append(w.taken, call)
}

// oneTooMany picks a holder to end, if there are enough.
func (w *numbers) oneTooMany(c *caller) (call history.NumberCall, ok bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if ok = len(w.taken) >= numberHolders; ok {
		i := c.rand.IntN(len(w.taken))
		call = w.taken[i]
		w.taken = slices.Delete(w.taken, i, i+1)
	}
	return call, ok
}
