package tide

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/allot-ipam/allot/jepsen/internal/wait"
	"github.com/allot-ipam/allot/jepsen/regions"
)

const (
	restoreGlobal = "restore-global"
	restoreRegion = "restore-region"
	// cutFor outlasts the two waits after which an ebbing region gives its first prefix back.
	cutFor = 2*shrinkAfter + 800*time.Millisecond
	// A region has flooded once it has floodPieces, and ebbed once it is down to ebbPieces.
	floodPieces, ebbPieces, allPieces = 5, 2, 8
)

type cut struct {
	name string
	how  regions.Cut
}

type kill struct {
	name           string
	global, leader bool
}

// There is one of each for a round.
var (
	cuts  = []cut{{"cut-refuse", regions.Refuse}, {"cut-drop", regions.Drop}, {"cut-drop-replies", regions.DropReplies}, {}}
	kills = []kill{
		{"kill-global-leader", true, true}, {"kill-global-follower", true, false},
		{"kill-region-leader", false, true}, {"kill-region-follower", false, false},
	}
)

func faultNames() (names []string) {
	for i := range kills {
		names = append(names, cuts[i].name, kills[i].name)
	}
	return append(slices.DeleteFunc(names, func(name string) bool { return name == "" }), restoreGlobal, restoreRegion)
}

// A round turns the tide once.
type round struct {
	name string
	run  func(context.Context) error
}

// plan draws the rounds, and all their choices.
func (w *world) plan(random *rand.Rand) []round {
	rounds := []round{{restoreGlobal, w.restoreGlobal}, {restoreRegion, w.restoreRegion}}
	for i, j := range random.Perm(len(kills)) {
		c, k, name := cuts[i], kills[j], kills[j].name
		if c.name != "" {
			name = c.name + " and " + name
		}
		cutAt, killAt, delay := random.IntN(2), random.IntN(2), time.Duration(random.Int64N(int64(2*shrinkAfter)))
		rounds = append(rounds, round{name, func(ctx context.Context) error {
			return w.disturb(ctx, c, w.regions[cutAt], k, w.regions[killAt], delay)
		}})
	}
	random.Shuffle(len(rounds), func(i, j int) { rounds[i], rounds[j] = rounds[j], rounds[i] })
	return rounds
}

func (w *world) noteFault(name string, at time.Duration, evidence string) {
	w.edit(func(h *History) { h.Faults = append(h.Faults, Fault{Name: name, At: at, Evidence: evidence}) })
}

// turn starts the ebb of one region and the flood of the other.
func (w *world) turn() {
	w.flooding, w.ebbing = w.ebbing, w.flooding
	w.flooding.highTide.Store(true)
	w.ebbing.highTide.Store(false)
}

// awaitTide waits until the regions' blocks have followed the last turn.
func (w *world) awaitTide(ctx context.Context) error {
	return await(ctx, func(ctx context.Context) error {
		high, err := w.flooding.prefixes(ctx)
		if err != nil {
			return err
		}
		low, err := w.ebbing.prefixes(ctx)
		if err == nil && (len(high) < floodPieces || len(low) > ebbPieces) {
			return fmt.Errorf("flooding %s has %v, and ebbing %s has %v", w.flooding.name, high, w.ebbing.name, low)
		}
		return err
	})
}

// disturb turns the tide under a cut, and kills a node after a delay.
func (w *world) disturb(ctx context.Context, c cut, cutOff *region, k kill, struck *region, delay time.Duration) error {
	began, victim := w.now(), struck.site
	if k.global {
		victim = w.global
	}
	cutOff.setCut(c.how)
	w.turn()
	killed := make(chan error, 1)
	go func() {
		wait.Sleep(ctx, delay)
		killed <- w.kill(ctx, k, victim)
	}()
	if c.how != regions.Whole {
		wait.Sleep(ctx, cutFor)
		var stopped int64
		var evidence string
		if wait.Until(ctx, patience, watchPause, func() bool { stopped += cutOff.setCut(c.how); return stopped > 0 }) {
			evidence = fmt.Sprintf("stopped %d connections and writes of %s", stopped, cutOff.name)
		}
		cutOff.setCut(regions.Whole)
		w.noteFault(c.name, began, evidence)
	}
	if err := <-killed; err != nil {
		return err
	}
	return w.awaitTide(ctx)
}

func (r *region) setCut(how regions.Cut) (stopped int64) {
	for _, link := range r.links {
		stopped += link.SetCut(how)
	}
	return stopped
}

// kill starts the node again once the others have a leader.
func (w *world) kill(ctx context.Context, k kill, s *site) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	cluster := s.bed.Cluster()
	node, err := cluster.AwaitLeader(ctx)
	if err != nil {
		return err
	}
	if !k.leader {
		node = cluster.Others(node)[0]
	}
	at, pid := w.now(), node.PID()
	node.Kill()
	leader, err := cluster.AwaitLeader(ctx)
	if err != nil {
		return err
	}
	wait.Sleep(ctx, shrinkAfter/2)
	if err := node.Start(); err != nil {
		return err
	}
	if pid != 0 {
		w.noteFault(k.name, at, fmt.Sprintf("%s of %s was killed, and %s led without it", node.Name, s.name, leader.Name))
	}
	return cluster.AwaitHealthy(ctx)
}
