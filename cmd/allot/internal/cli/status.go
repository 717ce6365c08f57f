package cli

import (
	"fmt"

	"github.com/allot-ipam/allot/rpc/allotv1"
)

func statusTable(r *allotv1.StatusResponse) table {
	header := r.GetHeader()
	if header.GetClusterId() == "" {
		return sentence(`Node %s is in no cluster yet. It waits for a leader among its --join peers; if there is none, run "allot cluster init" once.`, header.GetNode())
	}
	summary := fmt.Sprintf("Cluster %s as %s sees it: term %d, revision %d", header.GetClusterId(), header.GetNode(), r.GetTerm(), header.GetRevision())
	if r.GetLeader() == "" {
		summary += ", no leader"
	}
	if !r.GetReady() {
		summary += ", not ready"
	}
	t := sentence("%s.", summary)
	t.rows = append(t.rows, columns("NAME ROLE HEALTH LAG API RAFT REGION VERSION", r.GetMembers(), func(m *allotv1.Member) []any {
		var lag any = ""
		if m.GetReachable() {
			lag = m.GetLag()
		}
		return []any{m.GetName(), role(m), health(m), lag, m.GetApiUrl(), m.GetRaftAddress(), m.GetRegion(), m.GetVersion()}
	}).rows...)

	if tolerated := r.GetFailuresTolerated(); tolerated >= 0 {
		t.rows = append(t.rows, sentence("Failures tolerated: %d.", tolerated).rows...)
	} else {
		t.rows = append(t.rows, sentence("No healthy quorum: it takes %d more of the voters.", -tolerated).rows...)
	}
	if r.GetPaused() {
		t.rows = append(t.rows, sentence(`Automatic allocation is paused: register what is in use, then run "allot cluster resume".`).rows...)
	}
	return t
}

func role(m *allotv1.Member) string {
	switch {
	case m.GetLeader():
		return "leader"
	case m.GetVoter():
		return "voter"
	case m.GetReplica():
		return "replica"
	case m.GetDemoted():
		return "demoted"
	}
	return "joining"
}

func health(m *allotv1.Member) string {
	switch {
	case m.GetHealthy():
		return "healthy"
	case m.GetReachable():
		return "unready"
	case m.GetAlive():
		return "unreachable"
	}
	return "down"
}
