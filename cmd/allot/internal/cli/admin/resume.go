package admin

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/allot-ipam/allot/cmd/allot/internal/backups"
	"github.com/allot-ipam/allot/cmd/allot/internal/cli/bind"
	"github.com/allot-ipam/allot/cmd/allot/internal/cli/render"
	"github.com/allot-ipam/allot/cmd/allot/internal/cli/session"
	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/client"
)

// This file has the steps after a restore or a recovery.

func addCloneFlag(cmd *cobra.Command, options *backups.Options) {
	cmd.Flags().BoolVar(&options.Clone, "clone", false,
		"make an unrelated copy, as for a drill: it neither waits for the original nor stops it, and calls none of its drivers")
	bind.RefuseVariables(cmd, "clone")
}

func printNextSteps(w io.Writer, dir string, o backups.Outcome) {
	fmt.Fprintln(w, "\nNext:")
	count := 0
	step := func(needed bool, format string, args ...any) {
		if needed {
			count++
			fmt.Fprintf(w, "  %d. %s\n", count, fmt.Sprintf(format, args...))
		}
	}
	step(!o.Clone, "Stop every node of the old cluster.")
	step(!o.Clone, "Start this node, with its usual addresses: allot serve --name %s --data-dir %s", o.Node, dir)
	step(o.Clone, "Start this node, with addresses and an archive of its own: allot serve --name %s --data-dir %s", o.Node, dir)
	step(true, "Join the other nodes to it, with empty data directories.")
	step(o.TokenFile != "", "As an admin, use this token, which lasts a week: --token-file %s", o.TokenFile)
	step(o.SuspendedTokens > 0 || o.TokenFile != "",
		`Revoke again the tokens that were revoked in the lost writes, "setup" too. Confirm the rest: allot token resume`)
	step(!o.Clone, "Register what is in use but missing: allot ip alloc --owner OWNER --addresses ADDRESS,...")
	step(len(o.Regions) > 0, "Let each region sync (%s). One that has joined does so by itself; in any other: "+
		"allot driver sync DRIVER --repair", render.Cell(strings.Join(o.Regions, ", ")))
	step(true, "Let addresses be chosen again: allot cluster resume")
}

func resumeCommand(s *session.Session) *cobra.Command {
	return session.RPC(s, (*client.Client).Resume, bind.Spec{
		Use: "resume", Short: "End the pause after a restore or a recovery, once all that is in use is registered",
		Long: `End the pause after a restore or a recovery, once all that is in use is registered.

It is refused while a node of the old cluster answers, and until this cluster has
synced with each of its regions and with its parent, or --gone names them.
Afterwards, a node of the old cluster that meets this one takes no more writes.`,
		NoVariable: []string{"gone"},
	}, func(r *allotv1.ResumeResponse) render.Table {
		if !r.GetResumed() {
			return render.Sentence("Automatic allocation was not paused.")
		}
		return render.Sentence("Automatic allocation has resumed.")
	})
}

func resumeTokensCommand(s *session.Session) *cobra.Command {
	var cmd *cobra.Command
	resume := func(c *client.Client, ctx context.Context, request *allotv1.ResumeTokensRequest) (*allotv1.ResumeTokensResponse, error) {
		// An empty NAME, as from an unset variable, must not stand for all.
		request.All = request.GetAll() || cmd.Flags().NArg() == 0 && !cmd.Flags().Changed("name")
		return c.ResumeTokens(ctx, request)
	}
	cmd = session.RPC(s, resume, bind.Spec{
		Use: "resume [NAME]", Names: "token", NoVariable: []string{"name", "all"},
		Short: "Confirm a token that a restore or a recovery has suspended, or all of them",
		Long: `Confirm a token that a restore or a recovery has suspended, or all of them.

The restore may have lost a token's revocation, so first look through
"allot token list --all-tenants", and revoke those again.`,
		Help: bind.Help{"all": "all of the tenant's tokens, or every tenant's for a cluster admin without --tenant (the default without " +
			"NAME)"},
	}, func(r *allotv1.ResumeTokensResponse) render.Table {
		return render.Sentence("Tokens that work again: %d.", r.GetResumed())
	})
	return cmd
}
