// Package history records what callers asked of a cluster and what they were
// told. Package traffic writes it, and validation and the report read it.
//
// An [Op] holds what every call has in common. What is particular to a workload
// goes in its Detail, whose type has a file of its own here.
package history

import (
	"fmt"
	"time"

	"github.com/allot-ipam/allot/rpc/allotv1"
)

// Outcome is what a caller knows about an operation once it stops trying.
type Outcome uint8

const (
	// OK is a success.
	OK Outcome = iota
	// Refused is a decided answer, such as "subnet full". It reflects a state
	// just as a success does.
	Refused
	// Failed means that the operation surely changed nothing.
	Failed
	// Unknown is a write that may take effect at any time after its start.
	Unknown
)

func (o Outcome) String() string {
	return [...]string{OK: "ok", Refused: "refused", Failed: "failed", Unknown: "unknown"}[o]
}

// Op is one logical operation. Attempts that share a requestId are one Op.
type Op struct {
	// Node is the node that answered, or else the last one that was tried.
	Workload, Kind, Node string
	// Start and End count from History.Began. An Unknown write ends when its
	// caller gives up, which does not bound its effect.
	Start, End time.Duration
	Outcome    Outcome

	Write bool
	// Linearizable marks a read that asked for that consistency.
	Linearizable bool
	// Changed marks an OK write that changed something, and so took Revision.
	Changed bool
	// Duplicate marks a write that was sent again after its answer had come.
	Duplicate bool
	// Stale is the flag in the answer's header.
	Stale  bool
	Caller int32

	// ID numbers the operation, and makes a write's requestId. Only a Duplicate shares it.
	ID uint64
	// Digest sums up the reply's body, for a Duplicate and its original.
	Digest uint64
	// Revision is the one in the answer's header.
	Revision uint64
	// MinRevision is the least that a read's answer may show.
	MinRevision uint64
	// Error is nil if the outcome is OK.
	Error *Error
	// Detail is the workload's own record of the request and the reply.
	Detail fmt.Stringer
}

// Error is the last error that an operation met.
type Error struct {
	// Code is the API's, such as "not_found". Reason is empty unless a node gave it.
	Code, Reason string
	// Message is left out for refusals, which are too many to keep it.
	Message string
}

// Transient reports whether e is what a crash, a partition or load may cause.
func (e *Error) Transient() bool {
	return e.Code == "unavailable" || e.Code == "deadline_exceeded" || e.Code == "canceled" || e.Reason == allotv1.ReasonOverloaded
}

// Acknowledged reports whether the cluster gave a decided answer.
func (op *Op) Acknowledged() bool { return op.Outcome == OK || op.Outcome == Refused }

// Ordered reports whether op must take effect between its start and its end.
func (op *Op) Ordered() bool {
	return op.Acknowledged() && !op.Duplicate && (op.Write || op.Linearizable)
}

// Reason returns the reason of the error, or "".
func (op *Op) Reason() string {
	if op.Error == nil {
		return ""
	}
	return op.Error.Reason
}

func (op Op) String() string {
	var request, answer string
	if op.Write {
		request = fmt.Sprint("#", op.ID)
	}
	if op.Duplicate {
		request += " (sent again)"
	}
	if op.Acknowledged() {
		answer = fmt.Sprint(" at revision ", op.Revision)
	}
	if op.Stale {
		answer += " (stale)"
	}
	if e := op.Error; e != nil {
		answer += ", " + words(e.Code, e.Reason, e.Message)
	}
	return fmt.Sprintf("[%.4fs, %.4fs] %s via %s: %s%s", op.Start.Seconds(), op.End.Seconds(),
		words(op.Workload+"/"+op.Kind, request, part("%s", op.Detail)), op.Node, op.Outcome, answer)
}

// Kind declares one sort of operation that a workload makes.
type Kind struct {
	Workload, Name string
	// Refusals are the reasons for which the cluster may refuse it.
	Refusals []string
}

// History is one run.
type History struct {
	Began time.Time
	// Ops are in the order of their starts.
	Ops []Op
	// Kinds are what the workloads set out to do.
	Kinds []Kind
	// Final has each node's state after the last operation ended.
	Final []Replica
	// ChangeLogs has each node's, as of Final.
	ChangeLogs []ChangeLog
	// Lifecycle is nil if the run had no such workload.
	Lifecycle *Lifecycle
	// Pools is nil if the run had no such workload.
	Pools *Pools
	// ReshapeWatches follow the plan that is changed while in use.
	ReshapeWatches []*Watch
}

// Replica is what one node held at one revision, by linearizable reads.
type Replica struct {
	Node string
	// Failure says why the state could not be read. The rest is then empty.
	Failure  string
	Revision uint64
	Hash     string
	// Subnets are those of the default space, by name.
	Subnets map[string]Contents
	// Plan has one read of each sort, in the space whose subnets change.
	Plan []*PlanCall
	// Life has both listings of the space of leases, claims and floating addresses.
	Life []*LifeCall
	// Pools has both listings of each pool.
	Pools []*PoolCall
}

// Contents is a subnet's listing and its usage, whose counts are decimal.
type Contents struct {
	Holdings                             []Holding
	Total, Used, Cooling, Reserved, Free string
}
