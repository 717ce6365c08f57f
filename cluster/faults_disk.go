//go:build faults

package cluster

import (
	"math/rand/v2"
	"time"

	"github.com/hashicorp/raft"
)

// faultDisk says how much longer durable writes take.
type faultDisk struct {
	// Chance is that of a write taking from Least to Most longer.
	Chance      float64
	Least, Most time.Duration
	// FirstAsLeader is the most that is added to the write with which the node
	// begins to lead a term. Until that one is done, the term can commit nothing.
	FirstAsLeader time.Duration
}

// aroundWrite spends a delay either before the write or after it, so that a
// process that is killed meanwhile may or may not have stored it.
func (s *faultSwitch) aroundWrite(write func() error) error {
	delay := s.writeDelay(s.settings.Load().Disk)
	if delay == 0 {
		return write()
	}
	s.stalled.Add(1)
	if rand.IntN(2) == 0 {
		time.Sleep(delay)
	} else {
		defer time.Sleep(delay)
	}
	return write()
}

func (s *faultSwitch) writeDelay(disk faultDisk) (delay time.Duration) {
	if rand.Float64() < disk.Chance {
		delay = disk.Least + rand.N(disk.Most-disk.Least+1)
	}
	if s.beginsToLead() {
		delay += rand.N(disk.FirstAsLeader + 1)
	}
	return delay
}

// beginsToLead is true once in each term that the node leads.
func (s *faultSwitch) beginsToLead() bool {
	n := s.node.Load()
	if n == nil {
		return false
	}
	c := n.consensus.Load()
	if c == nil || c.State() != raft.Leader {
		return false
	}
	term := c.CurrentTerm()
	return s.ledTerm.Swap(term) != term
}
