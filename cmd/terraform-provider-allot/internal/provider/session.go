package provider

import (
	"context"
	"reflect"
	"slices"
	"sync"

	"google.golang.org/protobuf/proto"

	pb "github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/client"
)

// A session is one configuration of the provider, for one plan or one apply.
type session struct {
	api              *client.Client
	workspace, space string

	renames sync.Map   // The planned new name, by rename.
	planned sync.Map   // Which resource has been planned for a record, by the record's id.
	made    sync.Map   // The instance that has made or adopted a record, by the record's id.
	serial  sync.Mutex // Orders the writes of records that carry no instance.
}

type rename struct{ kind, space, name string }

func (s *session) mark() string { return "terraform:" + s.workspace }

// call makes the named call with those entries of fields that its request has. A read is linearizable.
func (s *session) call(ctx context.Context, method string, fields object) (object, error) {
	function := reflect.ValueOf(s.api).MethodByName(method)
	request := reflect.New(function.Type().In(1).Elem())
	fields = with(fields, object{"consistency": "linearizable"})
	if s.workspace != "" {
		fields["comment"] = s.mark()
	}
	if err := encode(request.Interface().(proto.Message).ProtoReflect(), fields); err != nil {
		return nil, err
	}
	results := function.Call([]reflect.Value{reflect.ValueOf(ctx), request})
	if err := as[error](results[1].Interface()); err != nil {
		return nil, err
	}
	return decode(results[0].Interface().(proto.Message).ProtoReflect()), nil
}

// record returns one field of a call's reply.
func (s *session) record(ctx context.Context, method string, fields object, name string) (object, error) {
	reply, err := s.call(ctx, method, fields)
	return as[object](reply[name]), err
}

func (s *session) do(ctx context.Context, method string, fields object) error {
	_, err := s.call(ctx, method, fields)
	return err
}

// lookUp is record, but returns nil if a quorum has confirmed that the record or its space is not there.
func (s *session) lookUp(ctx context.Context, method string, fields object, name, absent string) (object, error) {
	found, err := s.record(ctx, method, fields, name)
	if refused(err, absent, pb.ReasonSpaceNotFound) && !client.Detail(err).GetHeader().GetStale() {
		return nil, nil
	}
	return found, err
}

// list returns the items of all pages.
func (s *session) list(ctx context.Context, method string, fields object, name string) ([]any, error) {
	for items := []any{}; ; {
		page, err := s.call(ctx, method, fields)
		if items = append(items, as[[]any](page[name])...); err != nil || page["next_page_token"] == "" {
			return items, err
		}
		fields = with(fields, object{"page_token": page["next_page_token"]})
	}
}

// first returns the first listed item that fits, or nil.
func (s *session) first(ctx context.Context, method string, fields object, name string, fits func(object) bool) (object, error) {
	items, err := s.list(ctx, method, fields, name)
	if err != nil && !refused(err, pb.ReasonSpaceNotFound, pb.ReasonSubnetNotFound, pb.ReasonNetworkNotFound) {
		return nil, err
	}
	for _, item := range items {
		if fits(as[object](item)) {
			return as[object](item), nil
		}
	}
	return nil, nil
}

func refused(err error, reasons ...string) bool {
	return err != nil && slices.Contains(reasons, client.Reason(err))
}
