package importer

import (
	"context"
	"time"

	"github.com/allot-ipam/allot/cluster"
	"github.com/allot-ipam/allot/fsm/command"
	"github.com/allot-ipam/allot/fsm/record"
	pb "github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/server/internal/apierr"
	"github.com/allot-ipam/allot/rpc/server/internal/call"
)

// asTransaction returns the commands as one, or nil if the request does not ask for that or they do not fit in one.
func (w *writes) asTransaction(c *call.Call, req *pb.ImportRequest) []byte {
	if !req.GetWhole() || len(w.commands) < 2 {
		return nil
	}
	format, op := c.Backend.Node.Format(), new(command.Transact)
	whole := command.Command{Operation: op}
	for _, data := range w.encoded() {
		step, err := command.Decode(data, format)
		if err != nil {
			return nil
		}
		whole.Caller, op.Steps = step.Caller, append(op.Steps, command.Step{Scope: step.Scope, Operation: step.Operation})
	}
	whole.RequestID += "\nwhole"
	whole.Space = record.Default // That of the records may be made by a step.
	encoded := whole.Encode()
	// Decoding refuses a cluster that has no transactions, and an operation that cannot be a step.
	received, err := command.Decode(encoded, format)
	if err != nil || len(encoded) > cluster.MaxCommandBytes {
		return nil
	}
	if refusal := newScratch(c).Try(received.Command, time.Now()).Err; refusal != nil && refusal.Reason == record.ReasonTooMany {
		return nil
	}
	return encoded
}

// commitWhole puts the refusal of a step into its record's result.
func (w *writes) commitWhole(ctx context.Context, c *call.Call, whole []byte, results []*pb.ImportResult) (written bool, _ error) {
	outcomes, err := c.Propose(ctx, [][]byte{whole})
	if err != nil {
		return false, err
	}
	if _, err = c.ResultOf(ctx, outcomes[0], 0); err == nil {
		return true, nil
	}
	if step := apierr.Classify(err).Step; step > 0 {
		report(results[w.commands[step-1].record], err)
		return false, nil
	}
	return false, err
}
