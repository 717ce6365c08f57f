package traffic

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/allot-ipam/allot/jepsen/history"
	"github.com/allot-ipam/allot/jepsen/internal/wait"
	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/client"
)

const (
	setUpKind         = "set-up"
	linearizableLevel = allotv1.Consistency_CONSISTENCY_LINEARIZABLE

	writeTimeout = time.Second
	readTimeout  = 400 * time.Millisecond
	// retryFor is how long after a write's start it may be sent again. That
	// leaves most of the cluster's 60 s of memory for a copy that is held up.
	retryFor     = 20 * time.Second
	failurePause = 25 * time.Millisecond

	// One write in so many is cut off at about the time that it commits, so that
	// outcomes are lost between faults too.
	cutOffOneIn  = 300
	cutOffWithin = 5 * time.Millisecond
)

// A caller makes one operation at a time, on one goroutine.
type caller struct {
	traffic *Traffic
	id      int32
	rand    *rand.Rand
	ops     []*history.Op
	// written is the highest revision that an answer to its writes has shown.
	written    uint64
	duplicates []duplicate

	// pinned, if set, is the only node that it calls.
	pinned *Node
	admin  bool // calls with Config.AdminToken
	// failsOver leaves the choice of node, and retries, to the Go client.
	failsOver     bool
	failover      *client.Client
	failoverNodes []Node
}

// send makes one call, of the RPC that the request is named for.
func send(ctx context.Context, api *client.Client, request proto.Message) (reply, error) {
	if export, ok := request.(*allotv1.ExportRequest); ok {
		return exportWhole(ctx, api, export)
	}
	rpc := reflect.ValueOf(api).MethodByName(strings.TrimSuffix(string(proto.MessageName(request).Name()), "Request"))
	results := rpc.Call([]reflect.Value{reflect.ValueOf(ctx), reflect.ValueOf(request)})
	err, _ := results[1].Interface().(error)
	return results[0].Interface().(reply), err
}

// set fills in a field that all writes or all reads have.
func set(request proto.Message, field string, value any) {
	reflect.ValueOf(request).Elem().FieldByName(field).Set(reflect.ValueOf(value))
}

// newOp begins the record of an operation, which write or read completes. The workload adds Changed.
func (c *caller) newOp(workload, kind string, detail fmt.Stringer) *history.Op {
	return &history.Op{
		Workload: workload, Kind: kind, Detail: detail, Outcome: history.Failed,
		Caller: c.id, ID: uint64(c.traffic.lastID.Add(1)), Start: c.traffic.now(),
	}
}

func (c *caller) record(ctx context.Context, op *history.Op) {
	op.End = c.traffic.now()
	c.ops = append(c.ops, op)
	if op.Acknowledged() {
		c.traffic.acknowledged.Add(1)
	} else {
		wait.Sleep(ctx, failurePause)
	}
}

// mustChange repeats a write of the set-up for as long as it surely fails for a transient
// cause, since it may well succeed on the next node. An error leaves its effect unknown.
func (c *caller) mustChange(ctx context.Context, write func() *history.Op) error {
	op := write()
	for op.Outcome == history.Failed && op.Error.Transient() && ctx.Err() == nil && !c.traffic.stopping.Load() {
		op = write()
	}
	if !op.Changed {
		return errors.New(op.String())
	}
	return nil
}

// create makes writes of the set-up, in order.
func (c *caller) create(ctx context.Context, workload string, requests ...proto.Message) (err error) {
	for i := 0; i < len(requests) && err == nil; i++ {
		err = c.mustChange(ctx, func() *history.Op {
			op := c.newOp(workload, setUpKind, nil)
			op.Changed = c.write(ctx, op, proto.Clone(requests[i]), never) != nil
			return op
		})
	}
	return err
}

func never() bool { return false }

func (c *caller) coinFlip() bool { return c.rand.IntN(2) == 0 }

// write gives the request its id, and returns the reply if the outcome is OK. When an outcome is
// first lost, abandon says whether to leave it open or to retry with the same requestId.
func (c *caller) write(ctx context.Context, op *history.Op, request proto.Message, abandon func() bool) reply {
	op.Write = true
	set(request, "RequestId", c.traffic.prefix+strconv.FormatUint(op.ID, 10))
	var response reply
	if c.failsOver {
		response = c.throughFailover(ctx, op, request)
	} else {
		timeout := writeTimeout
		if c.rand.IntN(cutOffOneIn) == 0 {
			timeout = time.Duration(1 + c.rand.Int64N(int64(cutOffWithin)))
		}
		response = c.throughNode(ctx, op, timeout, request)
		if op.Outcome == history.Unknown && !abandon() {
			// A driver's failure is remembered under the requestId, so a repeat would get it again.
			for op.Outcome == history.Unknown && op.Error.Transient() && op.Reason() != allotv1.ReasonDriverUnavailable &&
				c.traffic.now()-op.Start < retryFor && !c.traffic.stopping.Load() && wait.Sleep(ctx, failurePause) {
				response = c.throughNode(ctx, op, writeTimeout, request)
			}
		}
	}
	c.record(ctx, op)
	if op.Acknowledged() {
		c.written = max(c.written, op.Revision)
		c.planDuplicate(op, request, response)
	}
	return response
}

// read sets the request's consistency, and returns the reply if the outcome is OK. The kind of
// operation is the name with "-linearizable" or "-local".
func (c *caller) read(ctx context.Context, workload, name string, detail fmt.Stringer, request proto.Message, linearizable bool) (
	*history.Op, reply,
) {
	suffix, level := "-local", allotv1.Consistency_CONSISTENCY_LOCAL
	if linearizable {
		suffix, level = "-linearizable", linearizableLevel
	}
	op := c.newOp(workload, intern(name+suffix), detail)
	op.Linearizable = linearizable
	set(request, "Consistency", level)
	defer c.record(ctx, op)
	if c.failsOver {
		return op, c.throughFailover(ctx, op, request)
	}
	if !linearizable && c.rand.IntN(4) == 0 {
		op.MinRevision = c.written
		set(request, "MinRevision", c.written)
	}
	return op, c.throughNode(ctx, op, readTimeout, request)
}

// throughNode makes one attempt on one node.
func (c *caller) throughNode(ctx context.Context, op *history.Op, timeout time.Duration, request proto.Message) reply {
	m, err := c.chooseNode(ctx)
	if err != nil {
		return noteAttempt(op, nil, err)
	}
	api := m.reader
	if c.admin {
		api = m.admin
	} else if op.Write {
		api = m.writer
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	op.Node = m.Name
	response, err := send(ctx, api, request)
	response = noteAttempt(op, response, err)
	if c.pinned == nil && timeout > cutOffWithin && (op.Write || op.Linearizable || !op.Acknowledged()) {
		m.note(op.Acknowledged(), c.traffic.now())
	}
	return response
}

func (c *caller) chooseNode(ctx context.Context) (*member, error) {
	if c.pinned != nil {
		return c.traffic.nodes.member(*c.pinned)
	}
	// The wait is bounded so that no copy of a write leaves much after retryFor.
	for until := c.traffic.now() + writeTimeout; ; {
		if m, err := c.traffic.nodes.pick(c.rand, c.traffic.now()); m != nil || err != nil {
			return m, err
		}
		if c.traffic.now() > until || !wait.Sleep(ctx, failurePause) {
			return nil, errNoNode
		}
	}
}

// throughFailover makes one call with a Go client that knows every node.
func (c *caller) throughFailover(ctx context.Context, op *history.Op, request proto.Message) reply {
	if nodes := c.traffic.config.Nodes(); c.failover == nil || !slices.Equal(nodes, c.failoverNodes) {
		config := c.traffic.config.Client
		config.Endpoints, config.RetryFor, config.AttemptTimeout = nil, retryFor, writeTimeout
		for i := range nodes {
			config.Endpoints = append(config.Endpoints, nodes[(i+int(c.id))%len(nodes)].URL)
		}
		api, err := client.New(config)
		if err != nil {
			return noteAttempt(op, nil, err)
		}
		c.close()
		c.failover, c.failoverNodes, c.written = api, slices.Clone(nodes), 0
	}
	if !op.Write {
		op.MinRevision = c.written // which the client promises to ask for by itself
	}
	ctx, cancel := context.WithTimeout(ctx, retryFor)
	defer cancel()
	response, err := send(ctx, c.failover, request)
	return noteAttempt(op, response, err)
}

func (c *caller) close() {
	if c.failover != nil {
		c.failover.Close()
	}
}
