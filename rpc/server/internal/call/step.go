package call

import (
	"errors"

	"github.com/allot-ipam/allot/fsm/command"
)

// Step lets the handler of a write serve an operation of a transaction, by running twice. The first time, its [Call.Write] takes
// the operation and fails with [ErrTaken]. The second time it returns the Result, and the handler makes its response.
type Step struct {
	// Step has the transaction's scope until the first run, and what the handler has parsed after it.
	command.Step
	Result *command.Result
}

// ErrTaken ends the first run.
var ErrTaken = errors.New("the operation is a step of a transaction")

func (s *Step) answered() bool { return s != nil && s.Result != nil }

// inherit leaves the transaction's tenant and space to the requests that act in one. This step or a later one may create them.
func (s *Step) inherit(c *Call, req any) {
	if _, ok := req.(interface{ GetTenant() string }); ok {
		c.Scope.Tenant = s.Tenant
	}
	if _, ok := req.(interface{ GetSpace() string }); ok {
		c.Scope.Space = s.Space
	}
}

func (s *Step) write(c *Call, req WriteRequest, op command.Operation) (*command.Result, error) {
	if s.answered() {
		return s.Result, nil
	}
	if c.Check(!IsDryRun(req), "dryRun", "cannot be set in a step; set it in the transaction"); c.Err != nil {
		return nil, c.Err
	}
	s.Step = command.Step{Scope: c.Scope, Comment: c.comment, Operation: op}
	return nil, ErrTaken
}
