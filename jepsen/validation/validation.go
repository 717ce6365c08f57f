// Package validation judges a history against what allot promises.
//
// Porcupine searches for a linearization of each small subnet's operations. The
// other checks are direct: they take n log n time and cover every operation.
// Each lives in a file of its own and is listed in [Validate].
package validation

import (
	"cmp"
	"fmt"
	"io"
	"time"

	"github.com/allot-ipam/allot/jepsen/history"
)

const (
	defaultTimeout = 5 * time.Minute
	// One fault can break a promise a million times. The first few tell the story.
	maxViolations = 10
)

// Span is a stretch of time, counted from History.Began.
type Span struct{ From, To time.Duration }

// Config says what a run must show, besides safety.
type Config struct {
	// Calm are the spans after each heal. In each, some write must begin that
	// succeeds and changes something.
	Calm []Span
	// MinAcknowledged is the fewest decided answers that make a run count. Each
	// kind of operation must succeed a thousandth as often, and at least once.
	MinAcknowledged int
	// LogsFull says that a change log has reached its budget, and ClocksJumped that wall
	// clocks were wrong for a while. Only these explain a gap.
	LogsFull, ClocksJumped bool
	// Timeout bounds the search for linearizations. The default is five minutes.
	Timeout time.Duration
}

// Check is the verdict on one promise. It passed if it has no violations.
type Check struct {
	Name, Summary string
	// Safety marks a check whose violation is a wrong answer or lost data, as
	// opposed to a run that went badly or proved too little.
	Safety bool
	// Violations are the first few, and then a count of the rest.
	Violations []string
	// Visualize, if set, writes an HTML page of a history that has no linearization.
	Visualize func(io.Writer) error

	omitted, unproven int
}

// Unsafe reports whether the check saw a wrong answer or lost data.
func (c *Check) Unsafe() bool { return c.Safety && len(c.Violations)+c.omitted > c.unproven }

// cannotTell is a violation that blames the run, not the product.
func (c *Check) cannotTell(format string, args ...any) {
	c.unproven++
	c.violate(format, args...)
}

func (c *Check) violate(format string, args ...any) {
	if len(c.Violations) == maxViolations {
		c.omitted++
		return
	}
	c.Violations = append(c.Violations, fmt.Sprintf(format, args...))
}

// countOmitted ends a check.
func (c *Check) countOmitted() {
	if c.omitted > 0 {
		c.Violations = append(c.Violations, fmt.Sprintf("and %d more", c.omitted))
		c.omitted-- // That line stands for one of them.
	}
}

func (c *Check) summarize(format string, args ...any) { c.Summary = fmt.Sprintf(format, args...) }

// A minimum is how often a run must show each thing of a workload. It is zero without the workload.
type minimum int

// need fails a run that has too little of something for its check to mean much.
func (least minimum) need(c *Check, count int, what string) {
	if count < int(least) {
		c.cannotTell("only %d %s, and %d are needed", count, what, least)
	}
}

func countOf[T any](items []T, matches func(T) bool) (n int) {
	for _, item := range items {
		if matches(item) {
			n++
		}
	}
	return n
}

// run is what the checks work on.
type run struct {
	*history.History
	Config
	// subnets is an index of the operations on addresses.
	subnets []*subnet
	plan    *plan
	life    *life
	pools   map[history.Pool]*pool
}

// Validate runs every check. The history passes if none has a violation.
func Validate(h *history.History, config Config) []Check {
	config.Timeout = cmp.Or(config.Timeout, defaultTimeout)
	r := &run{History: h, Config: config, subnets: indexSubnets(h), plan: indexPlan(h)}
	r.life, r.pools = indexLife(r), indexPools(r)
	const safety, health = true, false // see Check.Safety
	var checks []Check
	for _, promise := range []struct {
		name   string
		check  func(*Check, *run)
		safety bool
	}{
		{"linearizable", checkLinearizable, safety},
		{"revisions in order", checkOrder, safety},
		{"one holder", checkOneHolder, safety},
		{"nothing lost", checkNothingLost, safety},
		{"nothing leaked", checkNothingLeaked, safety},
		{"subnets never overlap", checkNoOverlap, safety},
		{"carves hold", checkCarves, safety},
		{"plan usage adds up", checkPlanUsage, safety},
		{"grants are whole", checkWholeGrants, safety},
		{"holders keep their place", checkNoneStranded, safety},
		{"no lease ends early", checkLeasesLast, safety},
		{"leases end", checkLeasesEnd, health},
		{"claims bind once", checkClaims, safety},
		{"one floating target", checkFloating, safety},
		{"watches are whole", checkWatches, safety},
		{"reservations hold", checkReservations, safety},
		{"no cooldown ends early", checkCooldowns, safety},
		{"reconcile frees only the dead", checkReconcile, safety},
		{"driver agrees", checkDriver, safety},
		{"imports hold", checkImports, safety},
		{"one holder of a number", checkNumbers, safety},
		{"no half of a write", checkWholeWrites, safety},
		{"repeated requests", checkDuplicates, safety},
		{"local reads", checkLocalReads, safety},
		{"replicas agree", checkReplicas, safety},
		{"change logs are whole", checkChangeLogs, safety},
		{"writes resume", checkRecovery, health},
		{"expected errors", checkErrors, health},
		{"enough traffic", checkVolume, health},
	} {
		c := Check{Name: promise.name, Safety: promise.safety}
		promise.check(&c, r)
		c.countOmitted()
		checks = append(checks, c)
	}
	return checks
}
