package traffic

import (
	"context"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	"github.com/allot-ipam/allot/jepsen/history"
	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/client"
)

const (
	writeTimeout = time.Second
	readTimeout  = 400 * time.Millisecond
	// retryFor is how long after a write's start it may be sent again. That
	// leaves most of the cluster's 60 s of memory for a copy that is held up.
	retryFor     = 20 * time.Second
	failurePause = 25 * time.Millisecond

	// One write in so many is cut off at about the time that it commits, so that
	// outcomes are lost between faults too.
	impatientOneIn = 300
	impatience     = 5 * time.Millisecond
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
	// failsOver leaves the choice of node, and retries, to the Go client.
	admin         bool // calls with Config.AdminToken
	failsOver     bool
	failover      *client.Client
	failoverNodes []Node
}

// A sender makes one attempt at a write. It must send the same request each time.
type sender func(ctx context.Context, api *client.Client, requestID string) (reply, error)

// freshness is what a read's request must ask for.
type freshness struct {
	consistency allotv1.Consistency
	minRevision uint64
}

// newOp begins the record of an operation, which write or read completes. The
// workload adds Detail, and Changed.
func (c *caller) newOp(workload, kind string) *history.Op {
	return &history.Op{Workload: workload, Kind: kind, Caller: c.id, ID: uint64(c.traffic.lastID.Add(1)), Start: c.traffic.now()}
}

func (c *caller) record(ctx context.Context, op *history.Op) {
	op.End = c.traffic.now()
	c.ops = append(c.ops, op)
	if op.Acknowledged() {
		c.traffic.acknowledged.Add(1)
	} else {
		sleep(ctx, failurePause)
	}
}

// mayTryAgain reports whether the last operation changed nothing, for a passing cause.
func (c *caller) mayTryAgain() bool {
	if len(c.ops) == 0 {
		return false
	}
	last := c.ops[len(c.ops)-1]
	return last.Outcome == history.Failed && last.Error.Passing()
}

func (c *caller) requestID(op *history.Op) string {
	return c.traffic.prefix + strconv.FormatUint(op.ID, 10)
}

// write returns the reply if the outcome is OK. When an outcome is first lost,
// abandon says whether to leave it open or to retry with the same requestId.
func (c *caller) write(ctx context.Context, op *history.Op, send sender, abandon func() bool) reply {
	op.Write, op.Outcome = true, history.Failed
	attempt := func(ctx context.Context, api *client.Client) (reply, error) { return send(ctx, api, c.requestID(op)) }
	var response reply
	if c.failsOver {
		response = c.throughFailover(ctx, op, attempt)
	} else {
		timeout := writeTimeout
		if c.rand.IntN(impatientOneIn) == 0 {
			timeout = time.Duration(1 + c.rand.Int64N(int64(impatience)))
		}
		response = c.throughNode(ctx, op, timeout, attempt)
		if op.Outcome == history.Unknown && !abandon() {
			// A driver's failure is remembered under the requestId, so a repeat would get it again.
			for op.Outcome == history.Unknown && op.Error.Passing() && op.Reason() != "DRIVER_UNAVAILABLE" &&
				c.traffic.now()-op.Start < retryFor && !c.traffic.stopping.Load() && sleep(ctx, failurePause) {
				response = c.throughNode(ctx, op, writeTimeout, attempt)
			}
		}
	}
	c.record(ctx, op)
	if op.Acknowledged() {
		c.written = max(c.written, op.Revision)
		c.planDuplicate(op, send, response)
	}
	return response
}

// read returns the reply if the outcome is OK.
func (c *caller) read(
	ctx context.Context, op *history.Op, linearizable bool, send func(context.Context, *client.Client, freshness) (reply, error),
) reply {
	op.Linearizable, op.Outcome = linearizable, history.Failed
	fresh := freshness{consistency: allotv1.Consistency_CONSISTENCY_LOCAL}
	if linearizable {
		fresh.consistency = allotv1.Consistency_CONSISTENCY_LINEARIZABLE
	}
	attempt := func(ctx context.Context, api *client.Client) (reply, error) { return send(ctx, api, fresh) }
	defer c.record(ctx, op)
	if c.failsOver {
		return c.throughFailover(ctx, op, attempt)
	}
	if !linearizable && c.rand.IntN(4) == 0 {
		fresh.minRevision, op.MinRevision = c.written, c.written
	}
	return c.throughNode(ctx, op, readTimeout, attempt)
}

type attemptFunc func(context.Context, *client.Client) (reply, error)

// throughNode makes one attempt on one node.
func (c *caller) throughNode(ctx context.Context, op *history.Op, timeout time.Duration, attempt attemptFunc) reply {
	m, err := c.chooseNode(ctx)
	if err != nil {
		return settle(op, nil, err)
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
	response, err := attempt(ctx, api)
	response = settle(op, response, err)
	if c.pinned == nil && timeout > impatience && (op.Write || op.Linearizable || !op.Acknowledged()) {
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
		if c.traffic.now() > until || !sleep(ctx, failurePause) {
			return nil, errNoNode
		}
	}
}

// throughFailover makes one call with a Go client that knows every node.
func (c *caller) throughFailover(ctx context.Context, op *history.Op, attempt attemptFunc) reply {
	if nodes := c.traffic.config.Nodes(); c.failover == nil || !slices.Equal(nodes, c.failoverNodes) {
		config := c.traffic.config.Client
		config.Endpoints, config.RetryFor, config.AttemptTimeout = nil, retryFor, writeTimeout
		for i := range nodes {
			config.Endpoints = append(config.Endpoints, nodes[(i+int(c.id))%len(nodes)].URL)
		}
		api, err := client.New(config)
		if err != nil {
			return settle(op, nil, err)
		}
		c.close()
		c.failover, c.failoverNodes, c.written = api, slices.Clone(nodes), 0
	}
	if !op.Write {
		op.MinRevision = c.written // which the client promises to ask for by itself
	}
	ctx, cancel := context.WithTimeout(ctx, retryFor)
	defer cancel()
	response, err := attempt(ctx, c.failover)
	return settle(op, response, err)
}

func (c *caller) close() {
	if c.failover != nil {
		c.failover.Close()
	}
}
