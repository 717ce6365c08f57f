// Package report shows the result of a run: as text for a terminal, and as one
// HTML page that needs no other file and no network.
package report

import (
	"fmt"
	"io"
	"text/tabwriter"

	"github.com/allot-ipam/allot/jepsen/faults"
	"github.com/allot-ipam/allot/jepsen/history"
	"github.com/allot-ipam/allot/jepsen/validation"
)

// Run is all that is known of one run.
type Run struct {
	Seed       uint64
	Nodes      int
	Privileged bool
	Secure     bool
	// Command runs the same schedule again.
	Command string
	Windows []faults.Window
	// History is nil if the traffic could not be collected.
	History *history.History
	Checks  []validation.Check
}

// Failed returns the checks that found a violation.
func (r *Run) Failed() (failed []validation.Check) {
	for _, check := range r.Checks {
		if len(check.Violations) > 0 {
			failed = append(failed, check)
		}
	}
	return failed
}

// Passed reports whether there was a history, and nothing was wrong with it.
func (r *Run) Passed() bool { return r.History != nil && len(r.Checks) > 0 && len(r.Failed()) == 0 }

func (r *Run) Verdict() string { return verdict(r.Passed()) }

func verdict(passed bool) string {
	if passed {
		return "PASS"
	}
	return "FAIL"
}

// Counts tallies calls by how they ended.
type Counts struct {
	// Acknowledged calls succeeded, and Writes of them were writes.
	Acknowledged, Writes int
	// Refused calls got a decided no, such as "subnet full".
	Refused int
	// Failed calls surely had no effect; Unknown ones may have.
	Failed, Unknown int
}

func (c *Counts) Add(other Counts) {
	c.Acknowledged += other.Acknowledged
	c.Writes += other.Writes
	c.Refused += other.Refused
	c.Failed += other.Failed
	c.Unknown += other.Unknown
}

func (c Counts) String() string {
	return fmt.Sprintf("%d acknowledged (%d of them writes), %d refused, %d failed, %d unknown",
		c.Acknowledged, c.Writes, c.Refused, c.Failed, c.Unknown)
}

func (r *Run) ops() []history.Op {
	if r.History == nil {
		return nil
	}
	return r.History.Ops
}

func (r *Run) Counts() (c Counts) {
	for _, op := range r.ops() {
		switch op.Outcome {
		case history.OK:
			c.Acknowledged++
			if op.Write {
				c.Writes++
			}
		case history.Refused:
			c.Refused++
		case history.Failed:
			c.Failed++
		case history.Unknown:
			c.Unknown++
		}
	}
	return c
}

// WriteText writes the verdict, each check, and the first few violations.
func (r *Run) WriteText(w io.Writer) {
	const shown = 3
	fmt.Fprintf(w, "%s  seed %d, %d nodes: %s\n", r.Verdict(), r.Seed, r.Nodes, r.Counts())
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for _, check := range r.Checks {
		fmt.Fprintf(table, "  %s\t%s\t%s\n", verdict(len(check.Violations) == 0), check.Name, check.Summary)
	}
	_ = table.Flush() // As with Fprintf, a terminal that has gone is no finding.
	for _, check := range r.Failed() {
		for _, violation := range check.Violations[:min(shown, len(check.Violations))] {
			fmt.Fprintf(w, "  %s: %.1500s\n", check.Name, violation)
		}
		if more := len(check.Violations) - shown; more > 0 {
			fmt.Fprintf(w, "  %s: and %d more\n", check.Name, more)
		}
	}
	if r.Command != "" {
		fmt.Fprintf(w, "  rerun: %s\n", r.Command)
	}
}
