package call

import (
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"time"

	"connectrpc.com/connect"

	"github.com/allot-ipam/allot/fsm/command"
	"github.com/allot-ipam/allot/fsm/record"
	"github.com/allot-ipam/allot/rpc/server/internal/apierr"
	"github.com/allot-ipam/allot/rpc/server/internal/convert"
)

// WriteRequest is the request of a write. If it has dryRun set, nothing is written.
type WriteRequest interface {
	GetRequestId() string
}

// DriverWait outlasts a driver's default timeout, and ends before a client gives up on the node.
const DriverWait = 5 * time.Second

// Write has the cluster commit and apply an operation.
func (c *Call) Write(ctx context.Context, req WriteRequest, op command.Operation) (*command.Result, error) {
	if step := c.Origin.Step; step != nil {
		return step.write(c, req, op)
	}
	encoded, err := c.Encode(req, op)
	if err == nil && IsDryRun(req) {
		err = c.beginDryRun(ctx)
	}
	if err != nil {
		return nil, err
	}
	return c.commit(ctx, encoded)
}

func IsDryRun(req any) bool {
	r, ok := req.(interface{ GetDryRun() bool })
	return ok && r.GetDryRun()
}

// Encode makes a command of an operation, unless the call has failed.
func (c *Call) Encode(req WriteRequest, op command.Operation) ([]byte, error) {
	c.lastID = c.RequestID(req)
	caller := c.Caller(c.lastID)
	if err := c.Ready(); err != nil {
		return nil, err
	}
	return command.Command{Caller: caller, Operation: op}.Encode(), nil
}

// Caller says who sends a command.
func (c *Call) Caller(requestID string) command.Caller {
	who := c.Who()
	if c.Backend.Node.Format() == record.FirstFormat {
		who.Source = "" // It cannot be carried yet, and the caller did not ask for it.
	}
	return command.Caller{
		Scope: c.Scope, Actor: who.Actor, Source: who.Source, Comment: who.Comment, Token: c.Origin.Identity.Token, RequestID: requestID,
		Client: c.client,
	}
}

// Who is the call as the change log shows it, but for its id.
func (c *Call) Who() record.Origin {
	source, _, _ := net.SplitHostPort(c.Origin.Request.RemoteAddr)
	return record.Origin{Actor: c.Origin.Identity.Subject, Source: source, Comment: c.comment}
}

// RequestID makes one up for a request that has none, since forwarding may send a command twice.
func (c *Call) RequestID(req WriteRequest) string {
	if id := c.TextWithin("requestId", req.GetRequestId(), convert.MaxRequestIDBytes); id != "" {
		return id
	}
	return rand.Text()
}

func (c *Call) commit(ctx context.Context, encoded []byte) (*command.Result, error) {
	if c.dryRun != nil {
		return c.checkResult(c.rehearse(ctx, encoded))
	}
	outcomes, err := c.Propose(ctx, [][]byte{encoded})
	if err != nil {
		return nil, err
	}
	return c.ResultOf(ctx, outcomes[0], DriverWait)
}

// ResultOf waits for any driver that a proposed command needs.
func (c *Call) ResultOf(ctx context.Context, o outcome, wait time.Duration) (*command.Result, error) {
	if o.Err != nil {
		return nil, o.Err
	}
	return c.checkResult(c.Backend.awaitDrivers(ctx, o.result, wait))
}

// checkResult sets the header, and turns a refusal into an error.
func (c *Call) checkResult(result *command.Result, err error) (*command.Result, error) {
	if err != nil {
		return nil, err
	}
	if c.SetHeader(result.Revision, false); result.Err != nil {
		return nil, apierr.Refused(result.Err, c.Header)
	}
	if c.dryRun != nil {
		c.Header.DryRun = &c.dryRun.outcome
	}
	return result, nil
}

// awaitDrivers returns the outcome of a command that may wait for drivers.
func (b *Backend) awaitDrivers(ctx context.Context, result *command.Result, wait time.Duration) (*command.Result, error) {
	if result.Intent == 0 {
		return result, nil
	}
	waiting, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	result, err := b.Drivers.Follow(waiting, result)
	if err != nil && waiting.Err() != nil {
		pending := apierr.New(connect.CodeUnavailable, record.ReasonDriverPending,
			"a driver has yet to answer; repeat the call with the same requestId for the outcome")
		pending.MaybeApplied = true
		return nil, pending
	}
	return result, err
}

// WriteInSteps repeats an operation for as long as its result says that there is more to do.
// first is the result of the write that began the job. Each step has a requestId of its own, so a
// repeat of the call does no step twice.
func (c *Call) WriteInSteps(ctx context.Context, op command.Operation, first *command.Result, each func(*command.Result)) error {
	c.batch = nil // The replies of the steps are no part of its own.
	for step, more := 1, first.More; more; step++ {
		caller := c.Caller(fmt.Sprintf("%s\n%d", c.lastID, step)) // No caller's id has a line break.
		result, err := c.commit(ctx, command.Command{Caller: caller, Operation: op}.Encode())
		if err != nil && c.dryRun != nil {
			return err
		} else if err != nil {
			f := *apierr.Classify(err)
			f.Message, f.MaybeApplied = "a part is done, so repeat the call for the rest: "+f.Message, true
			return &f
		}
		each(result)
		more = result.More
	}
	return nil
}
