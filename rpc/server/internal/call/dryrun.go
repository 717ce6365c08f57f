package call

import (
	"cmp"
	"context"
	"time"

	"google.golang.org/protobuf/types/known/anypb"

	"github.com/allot-ipam/allot/fsm"
	"github.com/allot-ipam/allot/fsm/command"
	"github.com/allot-ipam/allot/fsm/query"
	"github.com/allot-ipam/allot/fsm/record"
	pb "github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/server/internal/convert"
)

// MaxChangeBytes bounds the changes in one reply.
const MaxChangeBytes = 2 << 20

// dryRun is a call's own copy of the state, and what its writes have changed there.
type dryRun struct {
	scratch  fsm.Scratch
	revision uint64
	outcome  pb.DryRun
	bytes    int
}

// beginDryRun has the call's writes go to a copy of the state, as fresh as a linearizable read's.
func (c *Call) beginDryRun(ctx context.Context) error {
	if err := c.Backend.ConfirmToken(ctx); err != nil {
		return err
	}
	c.dryRun = &dryRun{scratch: c.Backend.Machine.Scratch(c.Backend.Node.Format())}
	c.dryRun.revision, c.dryRun.scratch.Publish = c.dryRun.scratch.Revision(), c.foresee
	return nil
}

func (c *Call) rehearse(ctx context.Context, encoded []byte) (*command.Result, error) {
	if err := cmp.Or(ctx.Err(), c.Backend.Node.RequireFormat(command.FormatOf(encoded))); err != nil {
		return nil, err
	}
	received, err := command.Decode(encoded, c.dryRun.scratch.Format())
	if err != nil {
		return nil, err
	}
	result := c.dryRun.scratch.Try(received.Command, time.Now())
	result.Revision = c.dryRun.revision
	return result, nil
}

// Watch returns a scratch state whose changes go into the call's header, for a dry run that tries its commands by itself.
func (c *Call) Watch(scratch fsm.Scratch) fsm.Scratch {
	c.dryRun = &dryRun{scratch: scratch}
	c.Header.DryRun, scratch.Publish = &c.dryRun.outcome, c.foresee
	return scratch
}

// foresee adds a change to the outcome, if the change log would show it to the caller.
func (c *Call) foresee(change *record.Change) {
	if !query.IsLogged(change) || !c.IsClusterAdmin() && change.Tenant != c.Scope.Tenant {
		return
	}
	r := c.dryRun
	if c.Scope.Limits != nil {
		if v, err := r.scratch.In(query.Scope{Tenant: c.Scope.Tenant, Space: record.Default, Limits: c.Scope.Limits}); err != nil ||
			!v.ReachesChange(change) {
			return
		}
	}
	if r.outcome.ChangeCount++; len(r.outcome.Changes) < convert.MaxPageSize && r.bytes < MaxChangeBytes {
		shown := convert.FormatChange(change)
		shown.Revision, shown.Time = 0, nil
		if packed, err := anypb.New(shown); err == nil {
			r.outcome.Changes, r.bytes = append(r.outcome.Changes, packed), r.bytes+len(packed.GetValue())
		}
	}
}

// Preview returns what an operation would do, and leaves the call as it is.
func (c *Call) Preview(ctx context.Context, op command.Operation) (*command.Result, error) {
	trial, origin := *c, *c.Origin
	trial.Origin, origin.Step = &origin, nil
	return trial.Write(ctx, &pb.TransactRequest{DryRun: true}, op)
}
