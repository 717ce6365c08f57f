package cluster

import (
	"context"
	"sync"
	"time"

	"github.com/hashicorp/raft"
)

const surveyInterval = 500 * time.Millisecond

// pulse is a member's answer to a survey.
type pulse struct {
	Applied uint64 `json:"applied"`
	// Current is as in a welcome.
	Current bool `json:"current,omitempty"`
	// Permit is for an order; see fence.go.
	Permit *permit `json:"permit,omitempty"`

	roundTrip time.Duration
}

func (n *Node) pulse(context.Context, struct{}) pulse {
	p := pulse{Applied: n.replica.applied.load(), Current: n.current(), Permit: &permit{}} // which no leader takes
	if r := n.route.Load(); r != nil && r.local {
		p.Permit = r.fence.issue()
	}
	return p
}

// survey keeps asking every member how it is, so that Status need ask nobody. It
// informs people, and decides nothing.
func (n *Node) survey() {
	for {
		changed := n.directory.changed.next()
		wait := surveyInterval
		if c := n.consensus.Load(); c != nil && !n.takePulses(c) {
			wait /= 5 // so that a recovery shows soon
		}
		if !pause(n.ctx, wait, changed) {
			return
		}
	}
}

func (n *Node) takePulses(c *consensus) (allWell bool) {
	ctx, cancel := context.WithTimeout(n.ctx, 2*n.config.HeartbeatTimeout)
	defer cancel()
	servers := c.servers()
	pulses, well := map[raft.ServerID]pulse{}, 0
	var mu sync.Mutex
	var asking sync.WaitGroup
	for _, server := range servers {
		asking.Go(func() {
			p, began := n.pulse(ctx, struct{}{}), time.Now()
			if server.ID != c.id {
				if p = (pulse{}); n.ask(ctx, server.ID, kindPulse, struct{}{}, &p) != nil {
					return
				}
				p.roundTrip = time.Since(began)
			}
			mu.Lock()
			defer mu.Unlock()
			if pulses[server.ID] = p; p.Current {
				well++
			}
		})
	}
	asking.Wait()
	n.pulses.Store(&pulses)
	return well == len(servers) && well > 0
}
