package traffic

import (
	"context"
	"net/netip"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/allot-ipam/allot/jepsen/history"
	"github.com/allot-ipam/allot/rpc/allotv1"
)

const ledgerName = "ledger"

// ledger gives each address of one large subnet to a new owner, and releases few
// of them. A write that is lost at any time thus stays missing to the end.
type ledger struct {
	subnet history.Subnet
	owners atomic.Uint64

	mu      sync.Mutex
	granted []history.Holding
}

func (*ledger) kinds() []history.Kind {
	return slices.Concat(
		refusals{"allocate-next": nil, "release-owner": nil}.of(ledgerName),
		refusals{"lookup": {allotv1.ReasonAddressNotHeld}}.reads(ledgerName))
}

func (w *ledger) setup(ctx context.Context, c *caller, _ int) error {
	w.subnet = history.Subnet{Name: ledgerName, Prefix: netip.MustParsePrefix("100.64.0.0/10")}
	return c.createSubnet(ctx, ledgerName, &w.subnet)
}

func (w *ledger) step(ctx context.Context, c *caller, _ int) {
	if h, ok := w.choose(c); ok && c.rand.IntN(6) == 0 {
		call := &history.AddressCall{Subnet: &w.subnet, Verb: history.Release, Owner: h.Owner}
		c.change(ctx, ledgerName, "release-owner", call, c.coinFlip)
		return
	}
	call := &history.AddressCall{Subnet: &w.subnet, Owner: "l" + strconv.FormatUint(w.owners.Add(1), 10)}
	c.change(ctx, ledgerName, "allocate-next", call, c.coinFlip)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.granted = append(w.granted, call.Holdings...)
}

func (w *ledger) read(ctx context.Context, c *caller, linearizable bool) {
	if h, ok := w.choose(c); ok {
		c.query(ctx, ledgerName, &history.AddressCall{Subnet: &w.subnet, Verb: history.Lookup, Address: h.Address}, linearizable)
	}
}

// choose returns the latest grant or any earlier one, which may be released by now.
func (w *ledger) choose(c *caller) (history.Holding, bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.granted) == 0 {
		return history.Holding{}, false
	}
	return oneOf(c, w.granted[len(w.granted)-1], oneOf(c, w.granted...)), true
}
