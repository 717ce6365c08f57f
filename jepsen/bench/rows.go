package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/allot-ipam/allot/jepsen/bench/report"
	"github.com/allot-ipam/allot/jepsen/bench/system"
)

const (
	rate          = "calls/s"
	p50           = "ms at p50"
	p99           = "ms at p99"
	serverCPU     = "µs of server CPU per call"
	callerCPU     = "µs of caller CPU per call"
	elections     = "elections"
	gap           = "ms without writes"
	rss           = "MiB of RSS"
	disk          = "MiB on disk"
	snapshotted   = "s to snapshot"
	restarted     = "s to restart"
	stall         = "ms for the slowest write"
	addressQuery  = "ms to query an address"
	nameQuery     = "ms to query a name"
	heap          = "MiB of live heap"
	moreHeap      = "MiB more of live heap"
	plainWrite    = "ms for a plain write"
	stallInWrites = "plain writes' time"
	rowRate       = "rows/s"
	exportRate    = "rows/s exported"
	commandPeak   = "MiB at the CLI's peak"
	exportPeak    = "MiB at the export's peak"
	nodePeak      = "MiB at the node's peak"
	stepCPU       = "µs of server CPU per step"
)

// levelOff is how far the soak's peaks may rise from its middle third to its
// last. Steady growth from nothing would show as 1.5.
const levelOff = 1.15

// A row is a group of targets, with the trials that they are judged by.
type row struct {
	name, title string
	trials      []*trial
	checks      []report.Check
}

func ratio(label, metric, of, over string, bound report.Bound, limit float64) report.Check {
	return report.Check{
		Label: label, Bound: bound, Limit: limit,
		Of: report.Series{Subject: of, Metric: metric}, Over: report.Series{Subject: over, Metric: metric},
	}
}

func faster(label string, of, over *trial, limit float64) report.Check {
	return ratio(label, rate, of.name, over.name, report.AtLeast, limit)
}

func beside(label, metric string, of, over *trial) report.Check {
	return ratio(label, metric, of.name, over.name, "", 0)
}

func ceiling(label, metric, subject string, limit float64) report.Check {
	return report.Check{Label: label, Of: report.Series{Subject: subject, Metric: metric}, Bound: report.AtMost, Limit: limit}
}

func allRows() []row {
	return slices.Concat(writeRows(), []row{lookupRow(), fillRow()}, changeLogRows(), durableRows(),
		[]row{restartRow(), snapshotRow(), distanceRow(), regionalRow(), regionsRow()}, importRows(), costRows())
}

func writeRows() []row {
	var (
		allot64     = writes("allot, 64 callers", allot, system.Leader, 64)
		etcd64      = writes("etcd, 64 callers", etcd, system.Leader, 64)
		batched64   = writes("batched etcd, 64 callers", etcd, system.Merged, 64)
		postgres64  = writes("PostgreSQL, 64 callers", postgres, system.Leader, 64)
		allot1024   = writes("allot, 1,024 callers", allot, system.Leader, 1024)
		etcd1024    = writes("etcd, 1,024 callers", etcd, system.Leader, 1024)
		batched1024 = writes("batched etcd, 1,024 callers", etcd, system.Merged, 1024)
		allotOwn    = writes("allot, 64 clients", allot, system.Separate, 64)
		etcdOwn     = writes("etcd, 64 clients", etcd, system.Separate, 64)
		plain       = bare(writes("allot, 64 plain connections", allot, system.Plain, 64))
		etcdBare    = bare(writes("etcd, 64 callers, bare records", etcd, system.Leader, 64))
		allot1      = writes("allot, one caller", allot, system.Leader, 1)
		etcd1       = writes("etcd, one caller", etcd, system.Leader, 1)
		follower    = writes("allot, 64 callers at a follower", allot, system.Follower, 64)
	)
	return []row{{
		name: "callers-64", title: "Go client, 64 callers",
		trials: []*trial{allot64, etcd64, batched64, postgres64},
		checks: []report.Check{
			faster("64 callers, against etcd", allot64, etcd64, 3.5),
			beside("64 callers, against batched etcd", rate, allot64, batched64),
			beside("64 callers, against one node of PostgreSQL", rate, allot64, postgres64),
		},
	}, {
		name: "clients-64", title: "64 callers, each with its own Go client",
		trials: []*trial{allotOwn, etcdOwn},
		checks: []report.Check{faster("64 clients, against etcd", allotOwn, etcdOwn, 1.8)},
	}, {
		name: "callers-1024", title: "Go client, 1,024 callers",
		trials: []*trial{allot1024, etcd1024, batched1024},
		checks: []report.Check{
			faster("1,024 callers, against etcd", allot1024, etcd1024, 7),
			beside("1,024 callers, against batched etcd", rate, allot1024, batched1024),
		},
	}, {
		name: "latency", title: "One caller",
		trials: []*trial{allot1, etcd1},
		checks: []report.Check{ratio("One caller, against etcd", p50, allot1.name, etcd1.name, report.AtMost, 1)},
	}, {
		name: "plain", title: "Plain Connect calls on 64 connections, bare records",
		trials: []*trial{plain, etcdBare},
		checks: []report.Check{faster("Plain calls, against etcd", plain, etcdBare, 1.3)},
	}, {
		name: "follower", title: "Go client through a follower, 64 callers",
		trials: []*trial{follower, allot64},
		checks: []report.Check{faster("Through a follower, against the leader", follower, allot64, 0.7)},
	}}
}

func lookupRow() row {
	local, serializable := lookups("allot, local", allot, false), lookups("etcd, serializable", etcd, false)
	ours, theirs := lookups("allot, linearizable", allot, true), lookups("etcd, linearizable", etcd, true)
	return row{
		name: "lookup", title: "Lookup, Go client, 64 callers",
		trials: []*trial{local, serializable, ours, theirs},
		checks: []report.Check{
			faster("Local lookup, against etcd's serializable Get", local, serializable, 1.5),
			faster("Linearizable lookup, against etcd's Get", ours, theirs, 1.5),
		},
	}
}

func fillRow() row {
	empty, full, six := bursts("empty /12", emptySubnet), bursts("99% full /12", fullSubnet), bursts("IPv6 /64", ipv6Subnet)
	return row{
		name: "fill", title: "Full and vast subnets, 64 callers",
		trials: []*trial{full, empty, six},
		checks: []report.Check{
			faster("A 99% full /12, against an empty one", full, empty, 0.8),
			faster("An IPv6 /64, against an empty /12", six, empty, 0.8),
		},
	}
}

func changeLogRows() []row {
	var (
		with64      = writes("with the log, 64 callers", allot, system.Leader, 64)
		without64   = withoutLog(writes("without the log, 64 callers", allot, system.Leader, 64))
		with1024    = writes("with the log, 1,024 callers", allot, system.Leader, 1024)
		without1024 = withoutLog(writes("without the log, 1,024 callers", allot, system.Leader, 1024))
		sizes       = &trial{name: "log size", subjects: []string{shortLog, longLog}, system: allot, once: true, run: logSize}
	)
	return []row{{
		name: "log-cost", title: "What the change log costs",
		trials: []*trial{with64, without64, with1024, without1024},
		checks: []report.Check{
			faster("64 callers, against no change log", with64, without64, 0.9),
			faster("1,024 callers, against no change log", with1024, without1024, 0.9),
		},
	}, {
		name: "log-size", title: "10,000,000 changes on one node",
		trials: []*trial{sizes},
		checks: []report.Check{
			ratio("Query for an address in 10,000,000 changes, against 100,000", addressQuery, longLog, shortLog, report.AtMost, 3),
			ratio("Query for a name in 10,000,000 changes, against 100,000", nameQuery, longLog, shortLog, report.AtMost, 3),
			ceiling("Heap with 10,000,000 changes, beyond that with 100,000", moreHeap, longLog, 50),
		},
	}}
}

func durableRows() []row {
	var (
		allotKilled = &trial{name: "allot, leader killed", system: allot, thrice: true, run: failover}
		etcdKilled  = &trial{name: "etcd, leader killed", system: etcd, thrice: true, run: failover}
		allotHeld   = &trial{name: "allot, 1,000,000 allocations", system: allot, run: memory}
		etcdHeld    = &trial{name: "etcd, 1,000,000 allocations", system: etcd, run: memory}
		grown       = &trial{name: "growth", subjects: []string{smallNode, largeNode}, system: allot, once: true, bare: true, run: growth}
		soaked      = &trial{name: "whole soak", subjects: soakThirds[:], system: allot, once: true, run: soak}
		saturated   = writes("allot, full load", allot, system.Leader, 1024)
	)
	return []row{{
		name: "failover", title: "SIGKILL of the leader",
		trials: []*trial{allotKilled, etcdKilled, saturated},
		checks: []report.Check{
			ratio("Gap in writes, against etcd", gap, allotKilled.name, etcdKilled.name, report.AtMost, 0.6),
			ceiling("Elections under full load", elections, saturated.name, 0),
		},
	}, {
		name: "memory", title: "Memory of the largest node",
		trials: []*trial{allotHeld, etcdHeld},
		checks: []report.Check{ratio("1,000,000 allocations, against etcd", rss, allotHeld.name, etcdHeld.name, report.AtMost, 0.4)},
	}, {
		name: "growth", title: "10,000,000 allocations on one node",
		trials: []*trial{grown},
		checks: []report.Check{
			ratio("Memory at 10,000,000, against 1,000,000", rss, largeNode, smallNode, report.AtMost, 12),
			ratio("Snapshot at 10,000,000, against 1,000,000", snapshotted, largeNode, smallNode, report.AtMost, 12),
			ratio("Restart at 10,000,000, against 1,000,000", restarted, largeNode, smallNode, report.AtMost, 12),
			ceiling("Writes during a snapshot of 10,000,000", stall, largeNode, 100),
		},
	}, {
		name: "soak", title: "Ten minutes of allocate and release",
		trials: []*trial{soaked},
		checks: []report.Check{
			ratio("Soak: peak memory, last third against middle", rss, soakThirds[2], soakThirds[1], report.AtMost, levelOff),
			ratio("Soak: peak disk, last third against middle", disk, soakThirds[2], soakThirds[1], report.AtMost, levelOff),
			ceiling("Soak: elections", elections, soaked.name, 0),
		},
	}}
}

func rowNames() (names []string) {
	for _, r := range allRows() {
		names = append(names, r.name)
	}
	return names
}

// chooseRows returns the named rows, in the table's order. A name such as "cost" stands for all that begin with "cost-".
func chooseRows(names []string) ([]row, error) {
	known := rowNames()
	var wanted []string
	for _, name := range names {
		group := slices.DeleteFunc(slices.Clone(known), func(row string) bool { return !strings.HasPrefix(row+"-", name+"-") })
		switch {
		case name == "all":
			wanted = append(wanted, known...)
		case name == "quick":
			wanted = append(wanted, known[:4]...)
		case len(group) > 0:
			wanted = append(wanted, group...)
		default:
			return nil, fmt.Errorf("there is no row %q: choose from all, quick, %s", name, strings.Join(known, ", "))
		}
	}
	if wanted == nil {
		return nil, errors.New("--rows is empty")
	}
	return slices.DeleteFunc(allRows(), func(r row) bool { return !slices.Contains(wanted, r.name) }), nil
}
