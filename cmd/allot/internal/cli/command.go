package cli

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/client"
)

// maxPageSize is the largest page that a server gives.
const maxPageSize = 1000

// A spec says what the schema cannot about a command. It names a request's field
// as its flag does, "if-revision", at whatever depth the field lies.
type spec struct {
	// use is the command's name, then the fields that are given by position, in
	// upper case: "create NAME CIDR". One in brackets is optional and is a flag too.
	use     string
	short   string
	example string
	// help describes every field that is a flag.
	help map[string]string
	// omit lists the fields that the command cannot set.
	omit []string
	// adapt may rename a field, or change how it is read. Only omit goes by the old name.
	adapt func(*field)
	// complete suggests values for fields.
	complete completions
	// onePage is for a list that may be too long ever to end.
	onePage bool
	// selectors are the flags of an update that say what to change, not how.
	selectors []string
	// untimed is for a method that decides itself how long it may take.
	untimed bool
}

type completions = map[string]cobra.CompletionFunc

// response is what every RPC returns.
type response interface {
	proto.Message
	GetHeader() *allotv1.ResponseHeader
}

// rpc returns the command that calls method and shows its response.
func rpc[Request proto.Message, Response response](
	a *app, method func(*client.Client, context.Context, Request) (Response, error), s spec, show func(Response) table,
) *cobra.Command {
	return rpcWithRequest(a, method, s, func(answer Response, _ Request) table { return show(answer) })
}

// rpcWithRequest is rpc for a response that does not speak for itself.
func rpcWithRequest[Request proto.Message, Response response](
	a *app, method func(*client.Client, context.Context, Request) (Response, error), s spec, show func(Response, Request) table,
) *cobra.Command {
	var none Request
	request := none.ProtoReflect().New()
	cmd := &cobra.Command{Use: s.use, Short: s.short, Example: s.example}
	positions := bindRequest(cmd, request, s)

	cmd.Args = positions.check
	cmd.ValidArgsFunction = positions.completer(s.complete)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := positions.set(args); err != nil {
			return err
		}
		if err := cmp.Or(checkRequired(request, s), a.splitSpaces(request)); err != nil {
			return err
		}
		return a.session(cmd, func(ctx context.Context, c *client.Client) error {
			call, message := bound(a, c, method), request.Interface().(Request)
			var answer Response
			var err error
			switch {
			case s.untimed:
				answer, err = method(c, ctx, message)
			case s.onePage:
				answer, err = call(ctx, message)
			default:
				answer, err = fetch(ctx, message, call)
			}
			if err != nil {
				return a.explainMiss(ctx, c, request, err)
			}
			return a.print(cmd, message, answer, show(answer, message))
		})
	}
	return cmd
}

// checkRequired refuses a request without a text that its help calls required.
func checkRequired(request protoreflect.Message, s spec) error {
	for _, name := range slices.Sorted(maps.Keys(s.help)) {
		holder, f := textField(request, protoreflect.Name(name))
		if strings.HasSuffix(s.help[name], "(required)") && f != nil && !holder.Has(f) {
			return usagef("--%s is required", name)
		}
	}
	return nil
}

// print shows the answer to request as JSON, or else as t.
func (a *app) print(cmd *cobra.Command, request proto.Message, answer response, t table) error {
	warnIfStale(cmd.ErrOrStderr(), answer.GetHeader())
	if preview, ok := request.(interface{ GetDryRun() bool }); ok && preview.GetDryRun() {
		fmt.Fprintln(cmd.ErrOrStderr(), "Dry run: nothing was changed.")
	}
	if a.output == formatJSON {
		return writeMessage(cmd.OutOrStdout(), answer)
	}
	return t.write(cmd.OutOrStdout(), cmd.ErrOrStderr())
}

// session runs work with a client, and a context that an interrupt ends.
func (a *app) session(cmd *cobra.Command, work func(context.Context, *client.Client) error) error {
	c, err := a.connect()
	if err != nil {
		return err
	}
	defer c.Close()
	// An interrupted write still gets to say that it may have been applied.
	ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	return work(ctx, c)
}

// bound ties method to a client, and limits each call to --timeout.
func bound[Request, Response any](
	a *app, c *client.Client, method func(*client.Client, context.Context, Request) (Response, error),
) func(context.Context, Request) (Response, error) {
	return func(ctx context.Context, request Request) (Response, error) {
		ctx, cancel := context.WithTimeout(ctx, a.timeout)
		defer cancel()
		return method(c, ctx, request)
	}
}

// fetch makes one call, or for a list as many as it has pages. The merged pages
// carry the first one's header, marked stale if any was.
func fetch[Request proto.Message, Response response](
	ctx context.Context, request Request, call func(context.Context, Request) (Response, error),
) (merged Response, err error) {
	list, paged := any(request).(client.PageRequest)
	if !paged {
		return call(ctx, request)
	}
	if message, size := request.ProtoReflect(), fieldOf(request, "page_size"); !message.Has(size) {
		message.Set(size, protoreflect.ValueOfUint32(maxPageSize))
	}
	nextPage := func(ctx context.Context, request client.PageRequest) (client.PageResponse, error) {
		page, err := call(ctx, request.(Request))
		return any(page).(client.PageResponse), err
	}
	for answer, err := range client.Pages(ctx, nextPage, list) {
		if err != nil {
			return merged, err
		}
		page := answer.(Response)
		if !merged.ProtoReflect().IsValid() {
			merged = page
			continue
		}
		if header := page.GetHeader(); header != nil {
			header.Revision = 0 // so that merging keeps the first
		}
		proto.Merge(merged, page)
	}
	merged.ProtoReflect().Clear(fieldOf(merged, "next_page_token"))
	return merged, nil
}

func fieldOf(message proto.Message, name protoreflect.Name) protoreflect.FieldDescriptor {
	return message.ProtoReflect().Descriptor().Fields().ByName(name)
}

// positions are the fields that a command takes as arguments, in order.
type positions []position

type position struct {
	*field
	optional bool
}

// check runs before variables are applied, so an argument may override one.
func (p positions) check(cmd *cobra.Command, args []string) error {
	if len(args) > len(p) {
		return usagef("unexpected argument %q: the form is %q", args[len(p)], cmd.UseLine())
	}
	for i, position := range p {
		label := strings.ToUpper(position.name)
		if i >= len(args) && !position.optional {
			return usagef("%s is missing: the form is %q", label, cmd.UseLine())
		}
		if i < len(args) && cmd.Flags().Changed(position.name) {
			return usagef("%s is given twice: drop the argument or --%s", label, position.name)
		}
	}
	return nil
}

func (p positions) set(args []string) error {
	for i, arg := range args {
		if err := p[i].Set(arg); err != nil {
			return usagef("invalid %s %q: %w", strings.ToUpper(p[i].name), arg, err)
		}
	}
	return nil
}

func (p positions) completer(suggestions completions) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
		if len(args) < len(p) {
			if complete := suggestions[p[len(args)].name]; complete != nil {
				return complete(cmd, args, prefix)
			}
		}
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
}

// mustf stops the program if a command is declared wrongly, which any run shows.
func mustf(ok bool, format string, args ...any) {
	if !ok {
		panic(fmt.Sprintf(format, args...))
	}
}
