package session

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"connectrpc.com/connect"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/allot-ipam/allot/cmd/allot/internal/cli/clierr"
	"github.com/allot-ipam/allot/cmd/allot/internal/cli/render"
	"github.com/allot-ipam/allot/cmd/internal/cmdline"
	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/client"
)

// Report prints err with the way out of it, and returns the exit status. args is the command line.
func (s *Session) Report(cmd *cobra.Command, args []string, err error) int {
	return clierr.Report(cmd, err, wantsJSON(cmd, args), func(err error) string { return s.hint(cmd, err) })
}

// wantsJSON reads --output afresh, since the error may have come before the flag or its variable was reached.
func wantsJSON(cmd *cobra.Command, args []string) bool {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.ParseErrorsAllowlist.UnknownFlags = true
	flags.SetOutput(io.Discard)
	output := flags.StringP("output", "o", "", "")
	_, _ = flags.Parse(args), cmdline.ApplyVariables(flags) // What cannot be read asks for no JSON.
	return *output == formatJSON && slices.Contains(GlobalsOf(cmd), "output")
}

// hint returns the way out of a failed call, or "".
func (s *Session) hint(cmd *cobra.Command, err error) string {
	switch id, reason := client.RequestID(err), client.Reason(err); {
	case client.MaybeApplied(err) && id != "":
		return "The change may have been made. To find out, repeat the command at once with --request-id " + id
	case client.MaybeApplied(err):
		return "The change may have been made: check before you repeat the command."
	case errors.Is(err, client.ErrTLS):
		return "Check that --ca-file is this cluster's ca.pem, " +
			"and that --server has the node's scheme and a name that is in its certificate."
	case reason == allotv1.ReasonCredentialRequired && s.tokenWithheld:
		return fmt.Sprintf("The token of context %s goes only to its own servers. Drop --server and ALLOT_SERVER, or give --token-file.",
			s.context)
	case reason == allotv1.ReasonCredentialRequired:
		return fmt.Sprintf(`Give a token with --token-file or %s, or save one with "allot context set".`, tokenVariable)
	case errors.Is(err, client.ErrUnreachable):
		return `Is allot running there? Name a node with --server or ALLOT_SERVER, or start a cluster with "allot dev".`
	case connect.CodeOf(err) == connect.CodeUnimplemented:
		return "Check that --server is a node's API address, and that its release has this command."
	case connect.CodeOf(err) == connect.CodeNotFound:
		var lines strings.Builder
		// The server's message names the space, but not the tenant, which a context or a variable may have chosen unseen.
		clusterWide := reason == allotv1.ReasonHostNotFound || reason == allotv1.ReasonDriverNotFound
		if s.Config.Tenant != "" && slices.Contains(GlobalsOf(cmd), "tenant") && !clusterWide {
			fmt.Fprintf(&lines, "This looked only at what tenant %q can see.\n", s.Config.Tenant)
		}
		render.WarnIfStale(&lines, client.Detail(err).GetHeader())
		return strings.TrimSpace(lines.String())
	}
	return ""
}
