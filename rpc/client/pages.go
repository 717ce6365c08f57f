package client

import (
	"context"
	"iter"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/allot-ipam/allot/rpc/allotv1"
)

// PageRequest is the request of any list RPC.
type PageRequest interface {
	proto.Message
	GetMinRevision() uint64
	GetPageToken() string
}

// PageResponse is the response of any list RPC.
type PageResponse interface {
	proto.Message
	GetHeader() *allotv1.ResponseHeader
	GetNextPageToken() string
}

// Pages calls list for one page after another, from request's pageToken on. An
// error is the last thing that it yields. Pages are not one snapshot, but none is
// older than the first, so a watch from that one's revision misses nothing.
func Pages[Request PageRequest, Response PageResponse](
	ctx context.Context, list func(context.Context, Request) (Response, error), request Request,
) iter.Seq2[Response, error] {
	return func(yield func(Response, error) bool) {
		next := request.ProtoReflect().New()
		proto.Merge(next.Interface(), request)
		tokenField := next.Descriptor().Fields().ByName("page_token")
		floorField := next.Descriptor().Fields().ByName("min_revision")
		for first := true; ; first = false {
			page, err := list(ctx, next.Interface().(Request))
			if err != nil {
				yield(page, err)
				return
			}
			token := page.GetNextPageToken()
			if first {
				next.Set(floorField, protoreflect.ValueOfUint64(page.GetHeader().GetRevision()))
			}
			if !yield(page, nil) || token == "" {
				return
			}
			next.Set(tokenField, protoreflect.ValueOfString(token))
		}
	}
}

// Items is like [Pages], but yields what items picks from each page:
//
//	client.Items(ctx, c.ListSubnets, request, (*allotv1.ListSubnetsResponse).GetSubnets)
func Items[Request PageRequest, Response PageResponse, Item any](
	ctx context.Context, list func(context.Context, Request) (Response, error), request Request, items func(Response) []Item,
) iter.Seq2[Item, error] {
	return func(yield func(Item, error) bool) {
		for page, err := range Pages(ctx, list, request) {
			if err != nil {
				var none Item
				yield(none, err)
				return
			}
			for _, item := range items(page) {
				if !yield(item, nil) {
					return
				}
			}
		}
	}
}
