package faults

import (
	"slices"
	"time"
)

// staleHold keeps a node cut off for longer than validation lets it answer
// local reads without marking them stale.
const staleHold = 4 * time.Second

// layer is what a fault acts on. A round has at most one fault of each layer,
// injected in this order. No round destroys the data of more than one node, and
// all faults that do are in nodeLayer, so a majority always keeps its data.
type layer int

const (
	clockLayer layer = iota
	diskLayer
	memberLayer
	linkLayer
	nodeLayer
)

type kind struct {
	name, description string
	inject            injector
	layer             layer
	privileged        bool
	// A fault that needs writes to commit is not mixed with one that may stop them,
	// or slow them to a trickle.
	needsWrites, stopsWrites bool
	// Nor is either that or one that destroys a node's data mixed with a change of
	// voters: two that lose one's data can never form the quorum that replaces it.
	destroys, reconfigures bool
	// Unless it takes the quorum, a fault that runs alone lasts until a majority
	// has committed a write under it, and for linger after that.
	takesQuorum bool
	holdFor     time.Duration
	// After a fault that elects, the next of a mixed round may wait for the new term.
	elects bool
	// A fault that is a mix of its own shares no round.
	solitary bool
}

func (k kind) clashes(other kind) bool {
	return k.solitary || other.solitary || k.layer == other.layer || k.hinders(other) || other.hinders(k)
}

func (k kind) hinders(other kind) bool {
	return k.stopsWrites && other.needsWrites || k.reconfigures && (other.destroys || other.needsWrites)
}

func catalog() []kind {
	return []kind{
		{name: "kill-one", inject: on(aFollower, kill), layer: nodeLayer, description: "SIGKILL a follower"},
		{name: "kill-leader", inject: mustElect(on(theLeader, kill)), layer: nodeLayer, description: "SIGKILL the leader"},
		{name: "kill-all", inject: mustElect(on(everyNode, kill)), layer: nodeLayer, takesQuorum: true, description: "SIGKILL every node"},
		{name: "pause-one", inject: on(aFollower, pause), layer: nodeLayer, description: "SIGSTOP a follower past the election timeout"},
		{name: "pause-leader", inject: mustElect(on(theLeader, pause)), layer: nodeLayer,
			description: "SIGSTOP the leader past the election timeout"},

		{name: "isolate-leader", inject: mustElect(isolateLeader), layer: linkLayer, elects: true, holdFor: staleHold, stopsWrites: true,
			description: "cut the leader off from all other nodes"},
		{name: "partition-halves", inject: partitionHalves, layer: linkLayer, elects: true, stopsWrites: true,
			description: "split the nodes into a majority and a minority"},
		{name: "partition-bridge", inject: partitionBridge, layer: linkLayer, stopsWrites: true,
			description: "split the nodes into two sides that share one node"},
		{name: "partition-one-way", inject: mustElect(partitionOneWay), layer: linkLayer, elects: true, stopsWrites: true,
			description: "drop all that the leader sends, or all that is sent to it"},
		{name: "delay", inject: delay, layer: linkLayer, description: "delay each direction of each link by 5 to 60 ms"},
		{name: "loss", inject: loss, layer: linkLayer, stopsWrites: true, description: "lose 10 to 30% of the packets between nodes"},
		{name: "refuse-leader", inject: mustElect(refuseLeader), layer: linkLayer, elects: true, stopsWrites: true,
			description: "reset the leader's connections, and refuse new ones at once"},
		{name: "flap", inject: flap, layer: linkLayer, stopsWrites: true,
			description: "reset each connection of one node within tens of ms"},
		{name: "slow-link", inject: slowLink, layer: linkLayer, stopsWrites: true,
			description: "limit each link to between 250 kbit/s and 2 Mbit/s"},

		{name: "slow-disk-one", inject: on(aFollower, slowDisks(slowestSync)), layer: diskLayer, stopsWrites: true,
			description: "add 20 to 300 ms to each sync of a follower"},
		{name: "slow-disk-leader", inject: on(theLeader, slowDisks(slowestSync)), layer: diskLayer, stopsWrites: true,
			description: "add 20 to 300 ms to each sync of the leader"},
		{name: "slow-disk-all", inject: on(everyNode, slowDisks(slowestSyncOfAll)), layer: diskLayer, stopsWrites: true,
			description: "add 20 to 80 ms to each sync of every node"},
		{name: "uneven-disk", inject: unevenDisk, layer: diskLayer, description: "add 10 to 300 ms to one sync in twenty, on every node"},

		{name: "election-storm", inject: electionStorm, solitary: true,
			description: "on uneven disks, depose leader after leader, with a heal or a new fault in each term's first moments"},

		{name: "clock-forward", inject: jump(+1), layer: clockLayer, description: "move each wall clock ahead by minutes to a year"},
		{name: "clock-back", inject: jump(-1), layer: clockLayer, description: "move each wall clock back by minutes to a year"},

		{name: "join", inject: join, layer: memberLayer, reconfigures: true, description: "add a blank node as a voter, then remove it"},
		{name: "remove-one", inject: on(aFollower, remove), layer: memberLayer, reconfigures: true,
			description: "remove a running follower, then wipe it and let it join"},
		{name: "remove-leader", inject: mustElect(on(theLeader, remove)), layer: memberLayer, reconfigures: true,
			description: "remove the leader, then wipe it and let it join"},
		{name: "demote", inject: demote, layer: memberLayer, reconfigures: true,
			description: "demote a follower or the leader, then promote it"},
		{name: "transfer-leader", inject: transferLeader, layer: memberLayer, elects: true,
			description: "hand the lead on several times a second"},

		{name: "snapshot-install", inject: snapshotInstall, layer: nodeLayer, needsWrites: true,
			description: "keep a node down until only a snapshot can bring it back"},
		{name: "wipe", inject: wipe, layer: nodeLayer, destroys: true, description: "delete a node's data and bring it back blank"},
		{name: "log-flip", inject: damage(anyLogPage, flip), layer: nodeLayer, destroys: true,
			description: "flip a byte in a stopped node's log"},
		{name: "log-cut", inject: damage(lastLogPage, truncate), layer: nodeLayer, destroys: true,
			description: "cut the tail off a stopped node's log"},
		{name: "snapshot-flip", inject: damageSnapshot(flip), layer: nodeLayer, destroys: true, needsWrites: true,
			description: "flip a byte in a stopped node's snapshot"},
		{name: "snapshot-cut", inject: damageSnapshot(truncate), layer: nodeLayer, destroys: true, needsWrites: true,
			description: "cut the tail off a stopped node's snapshot"},
		{name: "changes-damage", inject: damageChanges, layer: nodeLayer, destroys: true, needsWrites: true,
			description: "flip a byte in a file of a stopped node's change log, or cut its tail off"},

		{name: "disk-full", inject: diskFull, layer: nodeLayer, privileged: true, needsWrites: true, description: "fill a node's disk"},
		{name: "power-loss-one", inject: on(oneNode, powerLoss), layer: nodeLayer, privileged: true,
			description: "cut one node's power, losing what it has not synced"},
		{name: "power-loss-all", inject: mustElect(on(everyNode, powerLoss)), layer: nodeLayer, takesQuorum: true, privileged: true,
			description: "cut every node's power, losing what they have not synced"},

		{name: DestroyAll, description: "last of all, destroy every node under load, and restore from the archive"},
	}
}

func find(name string) (kind, bool) {
	kinds := catalog()
	if i := slices.IndexFunc(kinds, func(k kind) bool { return k.name == name }); i >= 0 {
		return kinds[i], true
	}
	return kind{}, false
}

// Names lists every kind of fault that a testbed can make.
func Names(privileged bool) []string {
	var names []string
	for _, k := range catalog() {
		if privileged || !k.privileged {
			names = append(names, k.name)
		}
	}
	return names
}

// Describe says in a phrase what a fault does. It is empty for an unknown name.
func Describe(name string) string {
	k, _ := find(name)
	return k.description
}
