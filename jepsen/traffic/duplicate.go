package traffic

import (
	"context"
	"hash/fnv"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/allot-ipam/allot/jepsen/history"
	"github.com/allot-ipam/allot/rpc/allotv1"
)

const duplicateOneIn = 25

// A duplicate is an answered write that will be sent again, as a network may do.
type duplicate struct {
	original *history.Op
	request  proto.Message
	due      time.Duration
}

func (c *caller) planDuplicate(op *history.Op, request proto.Message, response reply) {
	// An import is checked anew each time, and a dry run tried anew, so their repeats tell what is there by then. An undo's
	// reply has as much as the node's change log does.
	_, imported := response.(*allotv1.ImportResponse)
	call, _ := op.Detail.(*history.ReshapeCall)
	if imported || call != nil && (call.DryRun || call.Undoes != 0) || c.rand.IntN(duplicateOneIn) != 0 {
		return
	}
	op.Digest = digest(response)
	// Delays of every order of magnitude: the long ones span elections and restarts.
	delay := time.Duration(c.rand.Int64N(int64(retryFor))) >> c.rand.IntN(10)
	c.duplicates = append(c.duplicates, duplicate{original: op, request: request, due: op.End + delay})
}

// sendDuplicates sends those that are due, once each, through any node.
func (c *caller) sendDuplicates(ctx context.Context) {
	c.duplicates = slices.DeleteFunc(c.duplicates, func(d duplicate) bool {
		now := c.traffic.now()
		if now < d.due || c.traffic.stopping.Load() {
			return false
		}
		if now-d.original.Start < retryFor {
			op := c.newOp(d.original.Workload, d.original.Kind, nil)
			op.ID, op.Write, op.Duplicate = d.original.ID, true, true
			op.Digest = digest(c.throughNode(ctx, op, writeTimeout, d.request))
			c.record(ctx, op)
		}
		return true
	})
}

// digest sums up a reply without its header, which names the node.
func digest(response reply) uint64 {
	if response == nil {
		return 0
	}
	body := proto.Clone(response).ProtoReflect()
	body.Clear(body.Descriptor().Fields().ByName("header"))
	data, _ := proto.MarshalOptions{Deterministic: true}.Marshal(body.Interface()) // What was decoded can be encoded.
	sum := fnv.New64a()
	_, _ = sum.Write(data) // A hash never fails.
	return sum.Sum64()
}
