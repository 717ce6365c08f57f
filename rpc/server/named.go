package server

import (
	"context"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/fieldmaskpb"

	"github.com/allot-ipam/allot/fsm/command"
	"github.com/allot-ipam/allot/fsm/query"
	"github.com/allot-ipam/allot/fsm/record"
	pb "github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/server/internal/call"
	"github.com/allot-ipam/allot/rpc/server/internal/convert"
)

// This file serves any [convert.Kind]. The handlers in plan.go only put the reply into their own response.

// reply is what a response is made of.
type reply[M any] struct {
	header  *pb.ResponseHeader
	message M
	// changed is false if a create or a delete found its work done.
	changed   bool
	nextToken string
}

type updateRequest interface {
	call.WriteRequest
	convert.LabelEditRequest
	GetUpdateMask() *fieldmaskpb.FieldMask
	GetIfRevision() uint64
}

type deleteRequest interface {
	call.WriteRequest
	GetName() string
	GetIfRevision() uint64
}

type getRequest interface {
	call.FreshnessRequest
	GetName() string
}

type listRequest interface {
	convert.Message
	call.FreshnessRequest
	convert.PageRequest
}

func writeNamed[M any](
	ctx context.Context, c *call.Call, req call.WriteRequest, op command.Operation, format func(*convert.Formatter, *command.Result) M,
) (reply[M], error) {
	result, err := c.Write(ctx, req, op)
	if err != nil {
		return reply[M]{}, err
	}
	return reply[M]{header: c.Header, message: format(&c.Formatter, result), changed: !result.Repeated}, nil
}

func createNamed[T any, M convert.Named](
	ctx context.Context, s handlers, req call.WriteRequest, k convert.Kind[T, M], in M,
) (reply[M], error) {
	c := s.Begin(ctx, req)
	return writeNamed(ctx, c, req, &command.Create[T]{Spec: k.Parse(&c.Parser, in)}, k.FormatResult)
}

func updateNamed[T any, M convert.Named](
	ctx context.Context, s handlers, req updateRequest, k convert.Kind[T, M], in M,
) (reply[M], error) {
	c := s.Begin(ctx, req)
	op := &command.Update[T]{
		Spec: k.Parse(&c.Parser, in), Fields: c.Mask(in, req.GetUpdateMask()), IfRevision: req.GetIfRevision(), LabelEdit: c.LabelEdit(req),
	}
	return writeNamed(ctx, c, req, op, k.FormatResult)
}

func deleteNamed[T any, M convert.Named](
	ctx context.Context, s handlers, req deleteRequest, k convert.Kind[T, M],
) (reply[M], error) {
	c := s.Begin(ctx, req)
	parseName := c.Name
	if _, isHost := req.(*pb.DeleteHostRequest); isHost {
		parseName = c.HostName
	}
	op := &command.Delete[T]{Name: parseName("name", c.Require("name", req.GetName())), IfRevision: req.GetIfRevision()}
	return writeNamed(ctx, c, req, op, func(f *convert.Formatter, result *command.Result) (none M) {
		if result.Repeated {
			return none
		}
		return k.FormatResult(f, result)
	})
}

func getNamed[T any, M convert.Named](
	ctx context.Context, s handlers, req getRequest, k convert.Kind[T, M],
) (r reply[M], err error) {
	c := s.Begin(ctx, req)
	name := c.HostName("name", c.Require("name", req.GetName()))
	err = c.View(ctx, req, func(v *query.View) *record.Error {
		found, refusal := k.Get(v, name)
		if refusal == nil {
			r.header, r.message = c.Header, k.FormatRead(&c.Formatter, v, found)
		}
		return refusal
	})
	return r, err
}

func listNamed[T any, M convert.Named](
	ctx context.Context, s handlers, req listRequest, k convert.Kind[T, M],
) (r reply[[]M], err error) {
	c := s.Begin(ctx, req)
	pg, wanted := namePage(c, req)
	err = c.Scan(ctx, req, func(v *query.View) *record.Error {
		found, more := k.List(v, wanted)
		for _, item := range found {
			r.message = append(r.message, k.FormatRead(&c.Formatter, v, item))
		}
		if r.header = c.Header; more {
			r.nextToken = pg.Token(r.message[len(found)-1].GetName())
		}
		return nil
	})
	return r, err
}

// namePage reads the paging fields and labels of a list in name order.
func namePage(c *call.Call, req listRequest) (convert.Page, query.Page) {
	pg := c.Page(string(proto.MessageName(req)), req)
	return pg, query.Page{After: pg.After, Limit: pg.Size, Labels: c.Labels("labels", req.GetLabels())}
}
