package sim

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"slices"
	"sync/atomic"
	"time"

	"github.com/allot-ipam/allot/cluster"
	"github.com/allot-ipam/allot/fsm"
	"github.com/allot-ipam/allot/jepsen/internal/wait"
)

// host is a machine that runs one node, and starts it again whenever it stops.
type host struct {
	world   *world
	address string
	config  cluster.Config
	disk    disk

	process atomic.Pointer[process] // nil between runs
	busy    atomic.Bool             // the data directory may be open
	// heldDown counts the faults that keep the node from being started.
	heldDown atomic.Int32
	// removed is set while the cluster is expected to turn the node away.
	removed atomic.Bool
	// applyDelay is how long each entry takes to apply, in nanoseconds.
	applyDelay atomic.Int64
	// shown is the highest revision that a read of this data directory has returned.
	shown atomic.Uint64
}

// process is one run of a node. It is also that node's state machine, so that it sees all
// that is applied.
type process struct {
	*fsm.Machine
	node    *cluster.Node
	host    *host
	sockets *sockets
	running context.Context
	halt    context.CancelFunc
	// lastApplied is 0 at the start and after a snapshot, whose index is not known here.
	lastApplied uint64
}

func (h *host) note(format string, args ...any) { h.world.trace.note(h.config.Name, format, args...) }

func (h *host) supervise(ctx context.Context) {
	for ; ctx.Err() == nil; wait.Sleep(ctx, between(5*time.Millisecond, 200*time.Millisecond)) {
		if h.busy.Store(true); h.heldDown.Load() == 0 {
			h.run(ctx)
		}
		h.busy.Store(false)
	}
}

func (h *host) run(ctx context.Context) {
	p := &process{Machine: fsm.NewMachine(), host: h, sockets: h.world.network.open(h.address)}
	p.running, p.halt = context.WithCancel(ctx)
	defer p.sockets.close()
	defer p.halt()
	config := h.config
	config.RaftAddr, config.GossipAddr = net.JoinHostPort(h.address, raftPort), net.JoinHostPort(h.address, gossipPort)
	config.Sockets, config.OnApply, config.Logger = p.sockets, p.onApply, slog.New(nodeLog{h.log})
	config.AroundWrite = func(write func() error) error { return h.disk.sync(p.running, write, h.note) }
	h.note("starts")
	var err error
	if p.node, err = cluster.Start(config, p); err == nil {
		h.process.Store(p)
		select {
		case <-p.node.Done():
		case <-p.running.Done():
			_ = p.node.Shutdown(p.running) // abruptly
		}
		_ = p.node.Shutdown(context.WithoutCancel(ctx)) // until its files are closed
		h.process.Store(nil)
		err = p.node.Err()
	}
	h.note("has stopped: %v", err)
	if errors.Is(err, cluster.ErrDamaged) || errors.Is(err, cluster.ErrUnfit) && !h.removed.Load() {
		h.world.fail("%s cannot run again: %v", config.Name, err)
	}
}

// crash ends the node at once, and with it whatever it had not synced.
func (h *host) crash() {
	if p := h.process.Load(); p != nil {
		h.note("crashes")
		p.sockets.close()
		p.halt()
	}
}

func (h *host) log(message string, attributes []slog.Attr) {
	h.note("%s %v", message, attributes)
	if message == "leader elected" && slices.ContainsFunc(attributes, slog.String("leader", h.config.Name).Equal) {
		h.world.elected(h)
	}
}

// ready reports whether the node is a caught-up member in its final role.
func (h *host) ready() bool {
	p := h.process.Load()
	return p != nil && p.node.Ready() && !p.node.Stale()
}

func (p *process) onApply(index, term uint64, data []byte) {
	if delay := p.host.applyDelay.Load(); delay > 0 {
		wait.Sleep(p.running, time.Duration(delay))
	}
	p.host.world.invariants.applied(p.host.config.Name, p.lastApplied, index, term, data)
	p.lastApplied = index
}

func (p *process) Apply(entry fsm.Entry) ([][]byte, error) {
	outcomes, err := p.Machine.Apply(entry)
	if err == nil {
		p.host.world.invariants.decided(entry.Commands, outcomes)
		if p.host.world.invariants.logged(p.LastChanges()) {
			p.checkPlan()
		}
		if p.Revision()%hashEvery == 0 {
			p.compareState()
		}
	}
	return outcomes, err
}

func (p *process) Restore(snapshot io.Reader) error {
	if err := p.Machine.Restore(snapshot); err != nil {
		return err
	}
	p.lastApplied = 0
	p.host.note("restores revision %d", p.Revision())
	if p.host.process.Load() == p {
		p.host.world.installs.Add(1)
	}
	p.checkPlan()
	p.compareState()
	return nil
}

func (p *process) compareState() {
	state := p.Freeze()
	p.host.world.invariants.reached(p.host.config.Name, state.Revision(), state.Hash())
}
