package metrics

import (
	"context"
	"math/big"
	"strings"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/allot-ipam/allot/cluster"
	"github.com/allot-ipam/allot/cluster/changelog"
	"github.com/allot-ipam/allot/fsm"
	"github.com/allot-ipam/allot/fsm/query"
	"github.com/allot-ipam/allot/fsm/record"
)

// scrape takes the values that a collector reads on demand.
type scrape chan<- prometheus.Metric

// collector describes nothing in advance, since its series come and go with the
// members and subnets.
type collector func(scrape)

func (collector) Describe(chan<- *prometheus.Desc)       {}
func (c collector) Collect(out chan<- prometheus.Metric) { c(out) }

func (s scrape) gauge(name, help string, value float64, labels prometheus.Labels) {
	s.send(prometheus.GaugeValue, name, help, value, labels)
}

func (s scrape) counter(name, help string, value uint64) {
	s.send(prometheus.CounterValue, name, help, float64(value), nil)
}

func (s scrape) send(kind prometheus.ValueType, name, help string, value float64, labels prometheus.Labels) {
	for label, text := range labels {
		labels[label] = strings.ToValidUTF8(text, "?")
	}
	s <- prometheus.MustNewConstMetric(prometheus.NewDesc(name, help, nil, labels), kind, value)
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}

// nodeCollector asks no other node, so it works without a quorum.
func nodeCollector(node *cluster.Node, machine *fsm.Machine) collector {
	return func(s scrape) {
		status, stats := node.Status(context.Background()), node.Stats()
		s.gauge("allot_node_info", "Always 1. The cluster id is empty on a blank node.", 1,
			prometheus.Labels{"name": node.Name(), "version": node.Version(), "cluster_id": status.ClusterID})
		s.gauge("allot_ready", "1 if this node is a caught-up member.", oneIf(node.Ready()), nil)
		s.gauge("allot_has_leader", "1 if this node knows a leader.", oneIf(status.Leader != ""), nil)
		s.gauge("allot_is_leader", "1 if this node leads.", oneIf(status.Leader == node.Name()), nil)
		s.counter("allot_elections_total", "Times that this node has learned of a new leader.", stats.Elections)
		s.gauge("allot_raft_term", "The current Raft term.", float64(status.Term), nil)
		s.gauge("allot_pending_writes", "Writes that wait on this node.", float64(stats.Pending), nil)
		s.gauge("allot_disk_short", "1 while this node takes no writes that add, for want of disk space.", oneIf(stats.DiskShort), nil)
		// A blank node lists the nodes that gossip shows, which are not its cluster.
		if status.ClusterID != "" {
			collectMembers(s, status)
		}
		// Until then the state may be older than what the node reported before it started.
		if node.HasCaughtUp() {
			s.gauge("allot_raft_applied_index", "The last log entry that has taken effect here.", float64(node.Stats().Applied), nil)
			collectState(s, machine)
			collectDrivers(s, machine)
			collectChanges(s, node.Changes())
		}
	}
}

func collectMembers(s scrape, status cluster.Status) {
	s.gauge("allot_failures_tolerated",
		"Voters that may yet fail without loss of the quorum; negative if it is lost.", float64(status.FailuresTolerated), nil)
	voters := 0.0
	for _, m := range status.Members {
		voters += oneIf(m.Voter)
		// With the id, because a node that replaces another shares its name for a moment.
		labels := prometheus.Labels{"member": m.Name, "member_id": m.ID}
		s.gauge("allot_member_healthy", "1 if the member answers this node and is caught up.", oneIf(m.Healthy), labels)
		if m.Reachable {
			s.gauge("allot_member_lag_entries", "Log entries by which the member trails the one furthest on.", float64(m.Lag), labels)
			s.gauge("allot_member_round_trip_seconds", "The latest round trip from this node to the member.", m.RoundTrip.Seconds(), labels)
		}
	}
	s.gauge("allot_voters", "Members that vote.", voters, nil)
}

func collectChanges(s scrape, log *changelog.Log) {
	var expired, missing uint64
	for _, gap := range log.Gaps(func(changelog.Account) bool { return false }) {
		switch gap.Cause {
		case changelog.Expired:
			expired = gap.UpTo
		case changelog.Missing: // What would have expired by now is not missed.
			missing += max(gap.UpTo, expired) - max(gap.After, expired)
		}
	}
	s.gauge("allot_change_log_bytes", "What the change log takes of this node's disk.", float64(log.Bytes()), nil)
	s.gauge("allot_change_log_missing_revisions",
		"Revisions that this node's change log lacks, and has not dropped itself.", float64(missing), nil)
}

func collectDrivers(s scrape, machine *fsm.Machine) {
	for name, backlog := range machine.Freeze().DriverBacklogs() {
		labels := prometheus.Labels{"driver": name}
		s.gauge("allot_driver_pending_requests", "Requests that wait for a driver.", float64(backlog.Pending), labels)
		s.gauge("allot_driver_unconfirmed_releases", "Releases that a driver has yet to confirm.", float64(backlog.Releasing), labels)
	}
}

func collectState(s scrape, machine *fsm.Machine) {
	var (
		revision uint64
		paused   bool
		counts   map[string]int
		memory   record.MemoryUse
	)
	machine.View(func(state *query.State) {
		revision, paused, counts, memory = state.Revision(), state.Paused, state.RecordCounts(), state.MemoryUse()
	})
	s.gauge("allot_revision", "The revision of this node's state.", float64(revision), nil)
	s.gauge("allot_allocation_paused", "1 while automatic allocation is paused after a restore or a recovery.", oneIf(paused), nil)
	s.gauge("allot_state_budget_bytes", "What the records may take, or 0 while there is no budget.", float64(memory.Budget), nil)
	s.gauge("allot_state_suited_budget_bytes", "The budget that suits the smallest voter's memory.", float64(memory.Suited), nil)
	for part, bytes := range map[string]int64{"records": memory.Records, "history": memory.History, "outcomes": memory.Outcomes} {
		s.gauge("allot_state_bytes", "What the state takes, as its budget counts it.", float64(bytes), prometheus.Labels{"part": part})
	}
	for kind, count := range counts {
		s.gauge("allot_records", "Records in this node's state, of all tenants together.", float64(count), prometheus.Labels{"kind": kind})
	}
}

// subnetCollector reports five series for each of the fullest subnets. It ranks
// them in a frozen state, so Apply does not wait for it.
func subnetCollector(node *cluster.Node, machine *fsm.Machine, limit int) collector {
	return func(s scrape) {
		if !node.HasCaughtUp() {
			return
		}
		for _, load := range machine.Freeze().Fullest(limit) {
			labels := prometheus.Labels{
				"tenant": load.TenantName, "space": load.SpaceName, "subnet": load.Name, "cidr": load.Prefix.String(),
			}
			s.gauge("allot_subnet_usage_ratio",
				"The share of a subnet's used, cooling and free addresses that is not free.", load.Fullness, labels)
			for state, count := range map[string]*big.Int{
				"used": load.Usage.Used, "cooling": load.Usage.Cooling, "reserved": load.Usage.Reserved, "free": load.Usage.Free,
			} {
				labels["state"] = state
				value, _ := count.Float64()
				s.gauge("allot_subnet_addresses", "A subnet's usable addresses, by state.", value, labels)
			}
		}
	}
}
