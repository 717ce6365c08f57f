package fsm

import (
	"time"

	"github.com/allot-ipam/allot/fsm/command"
	"github.com/allot-ipam/allot/fsm/internal/retry"
	"github.com/allot-ipam/allot/fsm/query"
	"github.com/allot-ipam/allot/fsm/record"
)

// Scratch is a copy of a state on which commands are tried, one after another.
type Scratch struct {
	*query.State
	// Publish, if set, gets each change.
	Publish func(*record.Change)
}

// Scratch returns a copy of the current state, under the rules of a format. It copies no records.
func (m *Machine) Scratch(format uint64) Scratch {
	s := m.Copy(nil)
	s.UpgradeFormat(format)
	return Scratch{State: s}
}

// Try applies a command. One that needs a driver is refused.
func (s Scratch) Try(c command.Command, wall time.Time) *command.Result {
	runner := command.Runner{Publish: s.Publish, Keep: func(r *command.Result) bool { return r.Intent == 0 }}
	result, _ := runner.Run(s.State, &command.Received{Command: c, Key: retry.NewKey(c.Tenant, c.RequestID)}, wall)
	if result.Intent == 0 {
		return result
	}
	return &command.Result{Err: record.Precondition.Errorf(record.ReasonDriverNotAsked,
		"nothing here stands in the way, but a driver decides this, and a dry run does not ask it")}
}
