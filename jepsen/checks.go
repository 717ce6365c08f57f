package jepsen

import (
	"fmt"

	"github.com/allot-ipam/allot/jepsen/faults"
	"github.com/allot-ipam/allot/jepsen/validation"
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
