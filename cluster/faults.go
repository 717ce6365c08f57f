//go:build faults

package cluster

import (
	"io"
	"net"
	"sync/atomic"
	"time"

	"github.com/hashicorp/memberlist"
	"github.com/hashicorp/raft"

	"github.com/allot-ipam/allot/cluster/internal/faultswitch"
	"github.com/allot-ipam/allot/cluster/internal/wait"
	"github.com/allot-ipam/allot/fsm"
)

// StartWithFaultSwitch is Start for a node that obeys the settings at path. It
// exists only in builds with the tag "faults".
func StartWithFaultSwitch(config Config, machine StateMachine, path string) (n *Node, err error) {
	config = config.withDefaults()
	f := &faulty{StateMachine: machine, Sockets: config.Sockets}
	if f.faults, err = faultswitch.Open(path, f.leadingTerm); err != nil {
		return nil, err
	}
	config.Sockets, config.Wall, config.AroundWrite, config.wrapConn = f, f.faults.Wall, f.faults.AroundWrite, f.faults.WrapConn
	config.changes, _ = machine.(ChangeSource)
	config.SnapshotInterval = time.Second // so that one falls within a fault
	if n, err = Start(config, f); err != nil {
		return nil, err
	}
	f.node.Store(n)
	go func() {
		for wait.Sleep(n.ctx, faultswitch.PollInterval, nil) {
			if err := f.faults.Poll(); err != nil {
				n.fail(err)
			}
		}
	}()
	return n, nil
}

// faulty puts a node's state machine and sockets under the switch.
type faulty struct {
	StateMachine
	Sockets
	faults *faultswitch.Switch
	node   atomic.Pointer[Node] // nil until Start returns
}

func (f *faulty) leadingTerm() uint64 {
	if n := f.node.Load(); n != nil {
		if c := n.consensus.Load(); c != nil && c.State() == raft.Leader {
			return c.CurrentTerm()
		}
	}
	return 0
}

func (f *faulty) Apply(entry fsm.Entry) ([][]byte, error) {
	if err := f.faults.NoteEntry(entry.Append(nil)); err != nil {
		return nil, err
	}
	return f.StateMachine.Apply(entry)
}

func (f *faulty) Restore(snapshot io.Reader) error {
	err := f.StateMachine.Restore(snapshot)
	f.faults.NoteRestore(err == nil && f.node.Load() != nil) // The node's own is restored before Start returns.
	return err
}

func (f *faulty) ListenGossip(address string) (memberlist.Transport, *net.TCPAddr, error) {
	transport, advertised, err := f.Sockets.ListenGossip(address)
	return faultswitch.Gossip{Transport: transport, Switch: f.faults}, advertised, err
}
