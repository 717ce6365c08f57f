//go:build faults

package cluster

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"sync/atomic"

	"github.com/allot-ipam/allot/fsm"
)

// faultMachine counts the snapshots that come from a leader, and leaves a trail of
// the entries that it applies. The trail shows a fork after a snapshot has erased it.
type faultMachine struct {
	StateMachine
	faults *faultSwitch
	// previous is the digest of the last entry applied, or 0 if that is unknown.
	previous atomic.Uint64
	// trail gets a line for each entry: the digest of the one before, and its own.
	// It is not buffered, since the process may be killed at any time.
	trail *os.File
}

func (m *faultMachine) Apply(entry fsm.Entry) ([][]byte, error) {
	sum := sha256.Sum256(entry.Append(nil))
	digest := binary.BigEndian.Uint64(sum[:])
	if previous := m.previous.Swap(digest); previous != 0 {
		if _, err := fmt.Fprintf(m.trail, "%016x %016x\n", previous, digest); err != nil {
			return nil, fmt.Errorf("the fault switch cannot extend its trail: %w", err)
		}
	}
	return m.StateMachine.Apply(entry)
}

func (m *faultMachine) Restore(snapshot io.Reader) error {
	m.previous.Store(0)
	err := m.StateMachine.Restore(snapshot)
	if err == nil && m.faults.node.Load() != nil { // The node's own is restored before Start returns.
		m.faults.installed.Add(1)
	}
	return err
}
