// Package session is what all commands share: the global flags, the saved context, the
// connection, and the way from a request to its printed answer.
//
// [RPC] makes a command of a client's method, a [bind.Spec] and a table. Paging, JSON output,
// the stale warning, completion and ALLOT_* variables come with it.
package session

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"connectrpc.com/connect"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"google.golang.org/protobuf/proto"

	"github.com/allot-ipam/allot/cmd/allot/internal/cli/bind"
	"github.com/allot-ipam/allot/cmd/allot/internal/cli/clierr"
	"github.com/allot-ipam/allot/cmd/allot/internal/cli/render"
	"github.com/allot-ipam/allot/cmd/internal/cmdline"
	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/client"
)

const (
	defaultServer  = "127.0.0.1:7420"
	formatTable    = "table"
	formatJSON     = "json"
	formatMarkdown = "markdown"
)

// A Session holds the global flags.
type Session struct {
	Config  client.Config
	Timeout time.Duration

	output                     format
	context, caFile, tokenFile string

	flags         *pflag.FlagSet
	typed         []string // the global flags that are on the command line itself
	resolved      bool     // Config has what the files and the context add
	tokenWithheld bool     // the context has a token, but for other servers
}

// New adds the global flags to root, and has the ALLOT_* variables applied before any command runs.
func New(root *cobra.Command) *Session {
	s := &Session{output: formatTable}
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		if err := cmdline.ApplyVariables(cmd.Flags()); err != nil || !s.Markdown() || cmd.Annotations[formatMarkdown] != "" {
			return clierr.Usage(err)
		}
		return clierr.Usagef("--output markdown is only for \"allot plan\": use table or json")
	}
	flags := root.PersistentFlags()
	s.flags = flags
	flags.StringVar(&s.context, "context", "", "the saved context to take defaults from, or none (default: the current one)")
	flags.StringSliceVar(&s.Config.Endpoints, "server", []string{defaultServer},
		"`URLs` or host:port of nodes, separated by commas and tried in order")
	flags.BoolVar(&s.Config.Discover, "discover", false, "also use the members that those nodes advertise; suits a long watch")
	flags.StringVar(&s.caFile, "ca-file", "", "trust the authorities in this PEM `file`, and take host:port for https")
	flags.StringVar(&s.tokenFile, "token-file", "", "the `file` with your token (default: the variable "+tokenVariable+")")
	flags.BoolVar(&s.Config.InsecureToken, "insecure-token", false, "send the token even over plain http to another machine")
	flags.StringVar(&s.Config.Tenant, "tenant", "", "the tenant to act as (default: your own)")
	flags.StringVar(&s.Config.Space, "space", "", `the address space (default: the tenant's "default")`)
	flags.StringVar(&s.Config.ClusterID, "cluster-id", "", "refuse to talk to any cluster but this one")
	flags.VarP(&s.output, "output", "o", "table or json")
	flags.DurationVar(&s.Timeout, "timeout", 15*time.Second, "how long one call may take, at most "+client.MaxRetry.String())
	for _, name := range []string{"output", "context", "tenant", "space"} {
		bind.CompleteFlag(root, name, s.completion(name))
	}
	return s
}

// format is the value of --output.
type format string

func (f *format) String() string { return string(*f) }
func (f *format) Type() string   { return "format" }

func (f *format) Set(text string) error {
	if text != formatTable && text != formatJSON && text != formatMarkdown {
		return errors.New("use table or json")
	}
	*f = format(text)
	return nil
}

func (s *Session) JSON() bool { return s.output == formatJSON }

func (s *Session) Markdown() bool { return s.output == formatMarkdown }

// TakesMarkdown marks a command that has that output too. It comes after [Takes].
func TakesMarkdown(cmd *cobra.Command) *cobra.Command {
	cmd.Annotations[formatMarkdown] = "yes"
	return cmd
}

// TimeoutOr returns --timeout if it was given, and else a command's own default.
func (s *Session) TimeoutOr(own time.Duration) time.Duration {
	if s.flags.Changed("timeout") {
		return s.Timeout
	}
	return own
}

// Run calls work with a client, and a context that an interrupt ends.
func (s *Session) Run(cmd *cobra.Command, work func(context.Context, *client.Client) error) error {
	c, err := s.connect()
	if err != nil {
		return err
	}
	defer c.Close()
	// An interrupted write still gets to say that it may have been applied.
	ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	return work(ctx, c)
}

// Print shows the answer to request as JSON, or else as t. For a dry run it shows the changes instead of t.
func (s *Session) Print(cmd *cobra.Command, request proto.Message, answer Response, t render.Table) (err error) {
	render.WarnIfStale(cmd.ErrOrStderr(), answer.GetHeader())
	if past, ok := answer.(interface{ GetGaps() []*allotv1.Gap }); ok {
		render.WarnOfGaps(cmd.ErrOrStderr(), past.GetGaps())
	}
	if preview, ok := request.(interface{ GetDryRun() bool }); ok && preview.GetDryRun() {
		fmt.Fprintln(cmd.ErrOrStderr(), "Dry run: nothing was changed.")
	}
	if answer.GetHeader().GetDryRun() != nil {
		if t, err = foreseen(answer.GetHeader(), t); err != nil {
			return err
		}
	}
	return s.PrintValue(cmd, render.APIJSON(answer), t)
}

// PrintValue is Print for a result that is no response of the API.
func (s *Session) PrintValue(cmd *cobra.Command, value any, t render.Table) error {
	if s.JSON() {
		return cmp.Or(render.WriteJSON(cmd.OutOrStdout(), value), t.Failure)
	}
	return cmp.Or(t.Write(cmd.OutOrStdout(), cmd.ErrOrStderr()), t.Failure)
}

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
