package server

import (
	"context"
	"slices"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/fieldmaskpb"

	"github.com/allot-ipam/allot/fsm"
)

// This file has what the handlers of all named resources share.

type labelled interface {
	GetName() string
	GetLabels() map[string]string
}

type assignable interface {
	GetAssignedTo() string
	GetShared() bool
}

// meta parses what every resource has. Messages name its fields after prefix.
func (p *parser) meta(prefix string, in labelled) fsm.Meta {
	m := fsm.Meta{Name: p.name(prefix+"name", p.require(prefix+"name", in.GetName())), Labels: p.labels(prefix+"labels", in.GetLabels())}
	if in, ok := in.(assignable); ok {
		m.Access = p.access(prefix, in)
	}
	return m
}

func (p *parser) access(prefix string, in assignable) fsm.Access {
	return fsm.Access{Tenant: p.name(prefix+"assignedTo", in.GetAssignedTo()), Shared: in.GetShared()}
}

// mask returns the fields that an update changes. Without a mask they are those
// that are set, apart from what only a server sets, so that a resource can be
// read, edited and sent back.
func (p *parser) mask(in proto.Message, mask *fieldmaskpb.FieldMask, outputOnly ...string) []string {
	if paths := mask.GetPaths(); len(paths) > 0 {
		p.check(len(paths) <= maxLabels, "updateMask", "has %d paths, and the limit is %d", len(paths), maxLabels)
		for _, path := range paths {
			p.text("updateMask", path, maxNameBytes)
		}
		return paths
	}
	outputOnly = append(outputOnly, "name", "space", "revision", "create_time", "changed_by")
	return slices.DeleteFunc(setFields("", in.ProtoReflect()), func(path string) bool { return slices.Contains(outputOnly, path) })
}

// setFields goes into options, so that setting one leaves the others alone.
func setFields(prefix string, m protoreflect.Message) (paths []string) {
	fields := m.Descriptor().Fields()
	for i := range fields.Len() {
		switch field := fields.Get(i); {
		case !m.Has(field):
		case field.Name() == "options":
			paths = append(paths, setFields("options.", m.Get(field).Message())...)
		default:
			paths = append(paths, prefix+string(field.Name()))
		}
	}
	return paths
}

func ignoringView[T, M any](format func(T) M) func(*fsm.View, T) M {
	return func(_ *fsm.View, record T) M { return format(record) }
}

type getRequest interface {
	freshnessRequest
	GetName() string
}

func getNamed[T, M any](
	ctx context.Context, c *call, req getRequest, get func(*fsm.View, string) (T, *fsm.Error), format func(*fsm.View, T) M,
) (found M, err error) {
	name := c.hostName("name", c.require("name", req.GetName()))
	err = c.view(ctx, req, func(v *fsm.View) *fsm.Error {
		record, err := get(v, name)
		if err == nil {
			found = format(v, record)
		}
		return err
	})
	return found, err
}

type listRequest interface {
	proto.Message
	freshnessRequest
	pageRequest
	GetLabels() map[string]string
}

// namePage reads the paging fields and labels of a list in name order.
func (c *call) namePage(req listRequest) (page, fsm.Page) {
	pg := c.page(string(proto.MessageName(req)), req)
	return pg, fsm.Page{After: pg.after, Limit: pg.size, Labels: c.labels("labels", req.GetLabels())}
}

func listNamed[T any, M labelled](
	ctx context.Context, c *call, req listRequest, list func(*fsm.View, fsm.Page) ([]T, bool), format func(*fsm.View, T) M,
) (found []M, nextToken string, err error) {
	pg, wanted := c.namePage(req)
	err = c.scan(ctx, req, func(v *fsm.View) *fsm.Error {
		records, more := list(v, wanted)
		for _, record := range records {
			found = append(found, format(v, record))
		}
		if more {
			nextToken = pg.token(found[len(found)-1].GetName())
		}
		return nil
	})
	return found, nextToken, err
}
