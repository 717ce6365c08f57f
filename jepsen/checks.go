package jepsen

import (
	"errors"
	"fmt"
	"slices"

	"github.com/allot-ipam/allot/jepsen/faults"
	"github.com/allot-ipam/allot/jepsen/history"
	"github.com/allot-ipam/allot/jepsen/validation"
	"github.com/allot-ipam/allot/rpc/allotv1"
)

// checkRecovery fails if the cluster did not come back from a fault, could not be
// read at the end, or lost a process that nobody had stopped.
func checkRecovery(problems ...error) validation.Check {
	check := validation.Check{Name: "cluster recovers", Summary: "after each fault, with no crash"}
	for _, problem := range problems {
		if problem != nil {
			check.Violations = append(check.Violations, problem.Error())
		}
	}
	return check
}

// checkNoFork fails if the faults ended because replicas differed. The final state
// may not show it, since a snapshot from the leader erases a fork.
func checkNoFork(scheduleErr error) validation.Check {
	check := validation.Check{Name: "replicas never fork", Safety: true, Summary: "compared after each fault"}
	if errors.Is(scheduleErr, faults.ErrDiverged) {
		check.Violations = []string{scheduleErr.Error()}
	}
	return check
}

// checkVerify fails unless the cluster's own comparison finds the members alike, with
// the hashes that the harness read from each.
func checkVerify(reply *allotv1.VerifyResponse, err error, final []history.Replica) validation.Check {
	check := validation.Check{Name: "verify agrees", Summary: fmt.Sprintf("%d members", len(reply.GetMembers()))}
	if err != nil {
		check.Violations = []string{err.Error()}
		return check
	}
	if !reply.Consistent {
		check.Violations = []string{fmt.Sprintf("the members differ: %v", reply.Members)}
	}
	for _, replica := range final {
		if !slices.ContainsFunc(reply.Members, func(m *allotv1.MemberHash) bool {
			return m.Name == replica.Node && m.Revision == replica.Revision && m.Hash == replica.Hash
		}) {
			check.Violations = append(check.Violations,
				fmt.Sprintf("%s ended with hash %.12s at revision %d, but Verify has %v",
					replica.Node, replica.Hash, replica.Revision, reply.Members))
		}
	}
	return check
}

// checkFaults fails for a fault that did nothing, since surviving it proves nothing.
func checkFaults(windows []faults.Window) validation.Check {
	check := validation.Check{Name: "faults took hold", Summary: fmt.Sprintf("%d windows", len(windows))}
	if len(windows) == 0 {
		check.Violations = []string{"no fault was injected"}
	}
	for _, w := range windows {
		if !w.TookHold {
			check.Violations = append(check.Violations, fmt.Sprintf("%s on %s: %s", w.Fault, w.Targets, w.Evidence))
		}
	}
	return check
}
