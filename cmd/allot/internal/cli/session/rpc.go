package session

import (
	"cmp"
	"context"
	"slices"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/allot-ipam/allot/cmd/allot/internal/cli/bind"
	"github.com/allot-ipam/allot/cmd/allot/internal/cli/clierr"
	"github.com/allot-ipam/allot/cmd/allot/internal/cli/render"
	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/client"
)

// MaxPageSize is the largest page that a server gives.
const MaxPageSize = 1000

// A Response is what every RPC returns.
type Response interface {
	proto.Message
	GetHeader() *allotv1.ResponseHeader
}

// A Method is one of the client's, such as (*client.Client).Allocate.
type Method[Request, Reply any] = func(*client.Client, context.Context, Request) (Reply, error)

// Command is [bind.Command] for a command that calls a cluster. It takes --tenant and --space if the request has them.
func (s *Session) Command(request proto.Message, spec bind.Spec) *cobra.Command {
	lacks := func(name string) bool { return !hasScope(request.ProtoReflect(), protoreflect.Name(name)) }
	return Calls(bind.Command(request, spec, s.completion), slices.DeleteFunc([]string{"tenant", "space"}, lacks)...)
}

// RPC returns the command that calls method and shows its response.
func RPC[Request proto.Message, Reply Response](
	s *Session, method Method[Request, Reply], spec bind.Spec, show func(Reply) render.Table,
) *cobra.Command {
	return RPCWithRequest(s, method, spec, func(answer Reply, _ Request) render.Table { return show(answer) })
}

// RPCWithRequest is [RPC] for a response that does not speak for itself.
func RPCWithRequest[Request proto.Message, Reply Response](
	s *Session, method Method[Request, Reply], spec bind.Spec, show func(Reply, Request) render.Table,
) *cobra.Command {
	request := newMessage[Request]()
	cmd := s.Command(request, spec)
	var layout *render.Layout
	if cmd.Name() == "list" {
		layout = LayoutFlags(cmd, render.RecordField(newMessage[Reply]()).Message())
	}
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if err := s.SplitSpaces(request.ProtoReflect()); err != nil {
			return err
		}
		return s.Run(cmd, func(ctx context.Context, c *client.Client) (err error) {
			call := func(ctx context.Context, request Request) (Reply, error) { return method(c, ctx, request) }
			if !spec.Untimed {
				call = WithTimeout(s, call)
			}
			s.WarnIfManaged(ctx, cmd, c, request, spec.Names)
			noteDroppedLabels := s.watchLabels(cmd, request)
			var answer Reply
			if spec.OnePage {
				answer, err = call(ctx, request)
			} else {
				answer, err = AllPages(ctx, request, call)
			}
			if err != nil {
				return err
			}
			defer noteDroppedLabels(ctx, c, answer.GetHeader())
			t := show(answer, request)
			if layout != nil {
				var order []int
				if t, order, err = layout.Apply(t, render.Records(answer)); err != nil {
					return clierr.Usage(err)
				}
				render.Reorder(answer, order)
			}
			return s.Print(cmd, request, answer, t)
		})
	}
	return cmd
}

func newMessage[Message proto.Message]() (none Message) {
	return none.ProtoReflect().New().Interface().(Message)
}

// WithTimeout limits each call to --timeout.
func WithTimeout[Request, Reply any](
	s *Session, call func(context.Context, Request) (Reply, error),
) func(context.Context, Request) (Reply, error) {
	return func(ctx context.Context, request Request) (Reply, error) {
		ctx, cancel := context.WithTimeout(ctx, s.Timeout)
		defer cancel()
		return call(ctx, request)
	}
}

// AllPages makes one call, or for a list as many as it has pages. The merged pages
// carry the first one's header, marked stale if any was.
func AllPages[Request proto.Message, Reply Response](
	ctx context.Context, request Request, call func(context.Context, Request) (Reply, error),
) (merged Reply, err error) {
	list, paged := any(request).(client.PageRequest)
	if !paged {
		return call(ctx, request)
	}
	if message, size := request.ProtoReflect(), bind.FieldOf(request, "page_size"); !message.Has(size) {
		message.Set(size, protoreflect.ValueOfUint32(MaxPageSize))
	}
	nextPage := func(ctx context.Context, request client.PageRequest) (client.PageResponse, error) {
		page, err := call(ctx, request.(Request))
		return any(page).(client.PageResponse), err
	}
	for answer, err := range client.Pages(ctx, nextPage, list) {
		if err != nil {
			return merged, err
		}
		page := answer.(Reply)
		if !merged.ProtoReflect().IsValid() {
			merged = page
			continue
		}
		if header := page.GetHeader(); header != nil {
			header.Revision = 0 // so that merging keeps the first
		}
		proto.Merge(merged, page)
	}
	merged.ProtoReflect().Clear(bind.FieldOf(merged, "next_page_token"))
	return merged, nil
}

// kindOf names the kind of record that a response carries.
func kindOf[Reply Response]() string { return string(render.RecordField(newMessage[Reply]()).Name()) }

type createResponse interface {
	Response
	GetCreated() bool
}

// Create returns the command that adds a record.
func Create[Request proto.Message, Reply createResponse](s *Session, method Method[Request, Reply], spec bind.Spec) *cobra.Command {
	spec.Use, spec.Short = cmp.Or(spec.Use, "create NAME"), "Add a "+kindOf[Reply]()
	return RPC(s, method, spec, func(r Reply) render.Table {
		return render.Record(r).NoteIf(!r.GetCreated(), "Already there: nothing was changed.")
	})
}

// Get returns the command that shows a record.
func Get[Request proto.Message, Reply Response](s *Session, method Method[Request, Reply]) *cobra.Command {
	return RPC(s, method, bind.Spec{Use: "get NAME", Short: "Show a " + kindOf[Reply](), Names: kindOf[Reply]()}, render.Record)
}

// List returns the command that lists records.
func List[Request proto.Message, Reply Response](
	s *Session, method Method[Request, Reply], short string, show func(Reply) render.Table,
) *cobra.Command {
	return RPC(s, method, bind.Spec{Use: "list", Short: short}, show)
}

// Update returns the command that changes a record.
func Update[Request proto.Message, Reply Response](s *Session, method Method[Request, Reply], spec bind.Spec) *cobra.Command {
	spec.Use, spec.Names = "update NAME", kindOf[Reply]()
	spec.Short = "Change the given fields of a " + spec.Names + "; a list or a map is replaced whole"
	return RPC(s, method, spec, render.Record)
}

// Rename returns the command that renames a record. scope is those of "tenant" and "space" in which that kind lies.
func Rename(s *Session, kind string, scope ...string) *cobra.Command {
	rename := func(c *client.Client, ctx context.Context, request *allotv1.RenameRequest) (*allotv1.RenameResponse, error) {
		request.Kind = kind
		return c.Rename(ctx, request)
	}
	return Calls(RPCWithRequest(s, rename, bind.Spec{
		Use: "rename OLD NEW", Short: "Give a " + kind + " another name; all that refers to it follows",
		Names: kind, Omit: []string{"kind"},
		Adapt: func(f *bind.Field) {
			f.Name = cmp.Or(map[string]string{"name": "old", "new-name": "new"}[f.Name], f.Name)
		},
	}, func(_ *allotv1.RenameResponse, request *allotv1.RenameRequest) render.Table {
		return render.Sentence("Renamed %s %s to %s.", kind, request.GetName(), request.GetNewName())
	}), scope...)
}

// Delete returns the command that removes a record. condition ends its description.
func Delete[Request proto.Message, Reply Response](s *Session, method Method[Request, Reply], condition string) *cobra.Command {
	kind := kindOf[Reply]()
	return RPC(s, method, bind.Spec{Use: "delete NAME", Short: "Remove a " + kind + condition, Names: kind}, func(r Reply) render.Table {
		if name := textOf(r.ProtoReflect().Get(render.RecordField(r)).Message(), "name"); name != "" {
			return render.Sentence("Deleted %s %s.", kind, name)
		}
		return NothingDeleted(kind)
	})
}

// NothingDeleted is the result of deleting what is not there.
func NothingDeleted(kind string) render.Table {
	return render.Sentence("There is no such %s here, so nothing was deleted.", kind)
}
