package faults

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/allot-ipam/allot/jepsen/rig"
)

// The switch inside a node watches one JSON file and reports in another. Files
// outlast the process, so a node that restarts during a partition is still cut
// off. The other end of both formats is in cluster/internal/faultswitch.
const switchVariable = "JEPSEN_SWITCH"

// shape is what happens to traffic in one direction. A Loss of 1 is a cut.
type shape struct {
	Delay time.Duration
	Loss  float64
	// Rate, if set, is the bytes a second that the connections of one opener share.
	Rate int
	// Reset is the chance that a connection is broken in each 10 ms. 1 is a cut
	// that also refuses new connections. Only the switch can do it.
	Reset float64
}

// diskTiming says how much longer a node's durable writes take.
type diskTiming struct {
	// Chance is that of a write taking from Least to Most longer.
	Chance      float64
	Least, Most time.Duration
	// FirstAsLeader is the most that is added to a node's first write as the leader of a term.
	FirstAsLeader time.Duration
}

// shaping gives the shape of each direction between two nodes.
type shaping func(from, to *rig.Node) shape

type switchPeer struct {
	Name, Gossip string
	Out, In      shape
}

type switchSettings struct {
	Version int
	Skew    time.Duration
	Disk    diskTiming
	Peers   []switchPeer
}

// switchReport's counts cover all of a node's runs.
type switchReport struct {
	Version                             int
	Dropped, Delayed, Skewed, Installed int64
	Throttled, Reset, Stalled           int64
}

type switches struct {
	cluster *rig.Cluster
	dir     string
	version int

	// Changes to these take effect at publish. Each may be nil.
	shaping shaping
	skews   map[*rig.Node]time.Duration
	timings map[*rig.Node]diskTiming
}

func (s *switches) path(node *rig.Node) string { return filepath.Join(s.dir, node.Name+".switch") }

func (s *switches) attach(node *rig.Node) {
	node.Wrap = append(node.Wrap, "env", switchVariable+"="+s.path(node))
}

func (s *switches) shape(from, to *rig.Node) shape {
	if s.shaping == nil {
		return shape{}
	}
	return s.shaping(from, to)
}

// clearing is the lift of a fault that clears one of the settings.
func clearing[T any](s *switches, setting *T) func(context.Context) error {
	return func(ctx context.Context) error {
		*setting = *new(T)
		return s.publish(ctx)
	}
}

// publish returns once every node that is up obeys the settings.
func (s *switches) publish(ctx context.Context) error {
	s.version++
	for _, node := range s.cluster.Nodes() {
		settings := switchSettings{Version: s.version, Skew: s.skews[node], Disk: s.timings[node]}
		for _, peer := range s.cluster.Others(node) {
			settings.Peers = append(settings.Peers,
				switchPeer{Name: peer.Name, Gossip: peer.Gossip, Out: s.shape(node, peer), In: s.shape(peer, node)})
		}
		text, err := json.Marshal(settings)
		if err != nil {
			return err
		}
		draft := s.path(node) + ".new"
		if err := os.WriteFile(draft, text, 0o600); err != nil {
			return err
		}
		if err := os.Rename(draft, s.path(node)); err != nil {
			return err
		}
	}
	ctx, cancel := context.WithTimeout(ctx, recoveryTimeout)
	defer cancel()
	return rig.Await(ctx, func(context.Context) error {
		for _, node := range s.cluster.Running() {
			if report, _ := s.report(node); report.Version != s.version {
				return fmt.Errorf("the fault switch of %s has not taken its settings", node.Name)
			}
		}
		return nil
	})
}

func (s *switches) report(node *rig.Node) (report switchReport, err error) {
	text, err := os.ReadFile(s.path(node) + ".report")
	if err != nil {
		return report, err
	}
	return report, json.Unmarshal(text, &report)
}

// meter returns a function that says how far a count has grown since now, on
// the given nodes together.
func (s *switches) meter(count func(switchReport) int64, nodes ...*rig.Node) func() int64 {
	total := func() (sum int64) {
		for _, node := range nodes {
			report, _ := s.report(node) // NewTestbed saw it, and it is only ever replaced whole.
			sum += count(report)
		}
		return sum
	}
	before := total()
	return func() int64 { return total() - before }
}
