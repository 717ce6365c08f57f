package session

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/allot-ipam/allot/cmd/allot/internal/cli/bind"
	"github.com/allot-ipam/allot/cmd/allot/internal/cli/render"
	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/client"
)

// LayoutFlags adds --sort, and --show-label if the command lists records of a kind that has labels.
func LayoutFlags(cmd *cobra.Command, kind protoreflect.MessageDescriptor) *render.Layout {
	layout := new(render.Layout)
	add := func(name string, into *[]string, usage string) {
		cmd.Flags().Func(name, usage+"; repeat the flag or separate with commas", func(text string) error {
			if *into = append(*into, strings.Split(text, ",")...); slices.Contains(*into, "") {
				return errors.New("it is empty; give a value or leave it out")
			}
			return nil
		})
		bind.CompleteFlag(cmd, name, bind.Choices())
	}
	add("sort", &layout.Sort, "sort by these `columns`; -COLUMN sorts downward")
	if kind.Fields().ByName("labels") != nil {
		add("show-label", &layout.Labels, "add a column for the label of each of these `keys`")
	}
	return layout
}

// ListAddresses returns the command that lists allocations or reservations. People expect inherited labels to count,
// which the API leaves to be asked for, since programs free what they list.
func ListAddresses[Request proto.Message, Reply Response](
	s *Session, method Method[Request, Reply], spec bind.Spec, show func(Reply) render.Table,
) (cmd *cobra.Command) {
	var own bool
	spec.Omit = append(spec.Omit, "inherit-labels")
	cmd = RPC(s, func(c *client.Client, ctx context.Context, request Request) (Reply, error) {
		message, inherit := request.ProtoReflect(), bind.FieldOf(request, "inherit_labels")
		needed := message.Has(bind.FieldOf(request, "labels")) || cmd.Flags().Changed("show-label")
		message.Set(inherit, protoreflect.ValueOfBool(!own && (needed || s.JSON())))
		reply, err := method(c, ctx, request)
		if !needed && message.Has(inherit) && client.Reason(err) == allotv1.ReasonUnknownField { // The node runs 1.0.
			message.Clear(inherit)
			return method(c, ctx, request)
		}
		return reply, err
	}, spec, show)
	cmd.Flags().BoolVar(&own, "own-labels", false, "go by stored labels only, not inherited ones")
	return cmd
}
