package cli

import (
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/proto"

	"github.com/allot-ipam/allot/rpc/client"
)

// completionTimeout bounds how long a Tab key may hang the shell.
const completionTimeout = 2 * time.Second

func completeFlag(cmd *cobra.Command, name string, complete cobra.CompletionFunc) {
	err := cmd.RegisterFlagCompletionFunc(name, complete)
	mustf(err == nil, "%q: %v", cmd.Use, err)
}

// names completes with the names of the items that a list RPC returns. It offers
// nothing if the server cannot be asked, since a shell has no place for errors.
func names[Request proto.Message, Response response, Item interface{ GetName() string }](
	a *app, list func(*client.Client, context.Context, Request) (Response, error), items func(Response) []Item,
) cobra.CompletionFunc {
	return func(cmd *cobra.Command, _ []string, prefix string) (matches []string, _ cobra.ShellCompDirective) {
		const directive = cobra.ShellCompDirectiveNoFileComp
		if applyEnvironment(cmd) != nil { // Completion runs no hooks.
			return nil, directive
		}
		c, err := a.connect()
		if err != nil {
			return nil, directive
		}
		defer c.Close()
		ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
		defer cancel()
		var none Request
		all, err := fetch(ctx, none.ProtoReflect().New().Interface().(Request), func(ctx context.Context, request Request) (Response, error) {
			return list(c, ctx, request)
		})
		if err != nil {
			return nil, directive
		}
		for _, item := range items(all) {
			if strings.HasPrefix(item.GetName(), prefix) {
				matches = append(matches, item.GetName())
			}
		}
		return matches, directive
	}
}
