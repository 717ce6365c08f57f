package client

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/url"
	"reflect"
	"time"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/internal/dial"
	"github.com/allot-ipam/allot/rpc/internal/fastpb"
	"github.com/allot-ipam/allot/rpc/secret"
)

// A call is one use of an RPC, over all of its attempts.
type call struct {
	client  *Client
	send    connect.UnaryFunc
	request connect.AnyRequest
	message protoreflect.Message // the client's own copy, which request carries

	began time.Time
	first *firstAttempt // until a round has used it

	readOnly    bool
	repeatable  bool
	requestID   string                       // set for a write that is safe to repeat
	minRevision protoreflect.FieldDescriptor // set for a read
	callerFloor uint64                       // the min_revision that the caller gave

	wait     time.Duration // how long the caller lets a node hold the request
	firstTry time.Time

	maybeApplied bool // never goes back to false
	pending      bool // an attempt was committed, and its outcome waits for a driver
}

func (c *Client) intercept(send connect.UnaryFunc) connect.UnaryFunc {
	return func(ctx context.Context, request connect.AnyRequest) (connect.AnyResponse, error) {
		call, err := c.newCall(ctx, send, request)
		if err != nil {
			return nil, err
		}
		response, err := call.run(ctx)
		if err != nil {
			return nil, &callError{cause: err, maybeApplied: call.maybeApplied || call.pending, requestID: call.requestID}
		}
		if batch, ok := response.Any().(*allotv1.BatchResponse); ok && call.maybeApplied {
			markUnknown(batch)
		}
		return response, nil
	}
}

func (c *Client) newCall(ctx context.Context, send connect.UnaryFunc, request connect.AnyRequest) (*call, error) {
	// The envelope was made for this call alone, but the message in it is the
	// caller's. Connect has no setter that works for every message type.
	slot := reflect.ValueOf(request).Elem().FieldByName("Msg")
	message := clone(request.Any().(proto.Message)).ProtoReflect()
	slot.Set(reflect.ValueOf(message.Interface()))

	if c.config.Tenant != "" {
		fill(message, "tenant", c.config.Tenant)
	}
	if _, filters := message.Interface().(*allotv1.ListChangesRequest); !filters && c.config.Space != "" {
		fill(message, "space", c.config.Space)
	}
	if create, ok := message.Interface().(*allotv1.CreateTokenRequest); ok && create.GetSecret() == "" {
		create.Secret = secret.New() // One that a node drew would be lost with its reply.
	}
	call := &call{client: c, send: send, request: request, message: message, began: time.Now()}
	if call.first, _ = ctx.Value(firstAttemptKey{}).(*firstAttempt); call.first != nil {
		call.began = call.first.began
		fill(message, "request_id", call.first.requestID)
	}
	fields := message.Descriptor().Fields()
	if batch, ok := message.Interface().(*allotv1.BatchRequest); ok {
		call.readOnly, call.repeatable = c.prepareBatch(batch), true
	} else if trial, ok := message.Interface().(interface{ GetDryRun() bool }); ok && trial.GetDryRun() {
		call.readOnly = true
	} else if fields.ByName("request_id") != nil {
		call.requestID = fill(message, "request_id", rand.Text())
	} else if call.minRevision = fields.ByName("min_revision"); call.minRevision != nil {
		call.readOnly = true
		call.callerFloor = message.Get(call.minRevision).Uint()
	} else {
		call.readOnly = request.Spec().IdempotencyLevel == connect.IdempotencyNoSideEffects
		call.repeatable = request.Spec().IdempotencyLevel == connect.IdempotencyIdempotent
	}
	if call.repeatable = call.repeatable || call.readOnly || call.requestID != ""; call.first != nil {
		// A batch does not wait for drivers. That is no fault of its node, which is asked again.
		if call.noteFailure(call.first.attempt); Reason(call.first.err) == allotv1.ReasonDriverPending {
			call.first = nil
		}
	}
	if waiting, ok := request.Any().(interface{ GetWait() *durationpb.Duration }); ok {
		call.wait = min(max(waiting.GetWait().AsDuration(), 0), MaxRetry)
	}
	return call, checkEncodable(message.Interface())
}

// checkEncodable is needed because Connect sends an empty message in place of one
// that it cannot encode.
func checkEncodable(request proto.Message) error {
	if _, ok := fastpb.TryAppend(make([]byte, 0, usualRequestBytes), request); ok {
		return nil
	}
	if _, err := proto.Marshal(request); err != nil {
		return connect.NewError(connect.CodeInvalidArgument, fmt.Errorf("the request cannot be encoded: %w", err))
	}
	return nil
}

// remainingWait returns how long a node may hold the next attempt. A retry asks
// only for what is left of the caller's wait.
func (c *call) remainingWait() time.Duration {
	if c.wait == 0 {
		return 0
	}
	if c.firstTry.IsZero() {
		c.firstTry = time.Now()
		return c.wait
	}
	left := max(c.wait-time.Since(c.firstTry), 0)
	c.message.Set(c.message.Descriptor().Fields().ByName("wait"), protoreflect.ValueOfMessage(durationpb.New(left).ProtoReflect()))
	return left
}

// fill sets a string field if message has it and it is empty, and returns what
// the field then holds. Some requests have a whole resource under the same name.
func fill(message protoreflect.Message, name protoreflect.Name, value string) string {
	field := message.Descriptor().Fields().ByName(name)
	if field == nil || field.Kind() != protoreflect.StringKind {
		return ""
	}
	if !message.Has(field) && value != "" {
		message.Set(field, protoreflect.ValueOfString(value))
	}
	return message.Get(field).String()
}

// ask puts the request to one node.
func (c *call) ask(ctx context.Context, endpoint *url.URL) attempt {
	if first := c.first; first != nil {
		c.first = nil
		return first.attempt
	}
	if c.minRevision == nil {
		return c.attempt(ctx, endpoint)
	}
	read := func() (result attempt, assumed string) {
		assumed, floor := c.client.revisions.floor()
		c.message.Set(c.minRevision, protoreflect.ValueOfUint64(max(floor, c.callerFloor)))
		return c.attempt(ctx, endpoint), assumed
	}
	result, assumed := read()
	// A revision of one cluster means nothing in another, such as one that was
	// rebuilt at the same address. Ask again with the right cluster's revision.
	if id := result.header.GetClusterId(); id != "" && assumed != "" && id != assumed && c.client.revisions.pin() == "" {
		result, _ = read()
	}
	return result
}

// An attempt is the result of one exchange.
type attempt struct {
	response  connect.AnyResponse
	err       error
	header    *allotv1.ResponseHeader // nil unless allot itself answered
	connected bool
}

func (c *call) attempt(ctx context.Context, endpoint *url.URL) attempt {
	timeout := c.client.config.AttemptTimeout + c.remainingWait()
	switch request := c.request.Any().(type) {
	case *allotv1.ImportRequest:
		timeout += importTime(request)
	case *allotv1.SyncDriverRequest: // One attempt may take all the time.
		timeout = max(timeout, MaxRetry)
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	e := &exchange{endpoint: endpoint}
	response, err := c.send(e.attach(ctx), c.request)

	result := attempt{response: response, err: err, connected: e.connected.Load()}
	if err == nil {
		if reply, ok := response.Any().(withHeader); ok {
			result.header = reply.GetHeader()
		}
	} else {
		result.header = Detail(err).GetHeader()
		result.err = explain(err, e)
		c.noteFailure(result)
		if Reason(err) == allotv1.ReasonDeadlineExceeded {
			// The node was told whole milliseconds. Let the rest pass, so that a caller's deadline shows as such.
			dial.Sleep(ctx, time.Millisecond)
		}
	}
	c.client.revisions.observe(result.header, !c.readOnly)
	return result
}

func (c *call) noteFailure(result attempt) {
	switch {
	case c.readOnly || !result.connected:
	case c.requestID != "" && Reason(result.err) == allotv1.ReasonDriverPending:
		c.pending = true
	case !surelyRefused(result.err):
		c.maybeApplied = true
	case decided(result.err):
		// The requestId is remembered for longer than a call lasts, so this is that attempt's outcome.
		c.pending = false
	}
}
