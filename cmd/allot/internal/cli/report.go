package cli

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"connectrpc.com/connect"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/allot-ipam/allot/cmd/internal/envflag"
	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/client"
)

// The exit statuses.
const (
	exitFailed       = 1
	exitUsage        = 2
	exitMaybeApplied = 3
)

// usageError is a mistake in the command line. Nothing was sent.
type usageError struct{ error }

func usagef(format string, args ...any) error {
	return usageError{fmt.Errorf(format, args...)}
}

// partialError ends a command that had already changed something.
type partialError struct{ error }

// rewordedError tells of a failed call in the command's own words. The call's
// error is kept for its code and reason, and adds no advice of its own.
type rewordedError struct {
	error
	call error
}

func reword(call error, format string, args ...any) error {
	return rewordedError{fmt.Errorf(format, args...), call}
}

// unchanged is the error of a call that counts as a write, but changes nothing that a user could check.
func unchanged(call error) error { return reword(call, "%s (%s)", client.Message(call), causeOf(call)) }

// statusError is the failure of a command that has further exit statuses.
type statusError interface {
	error
	ExitStatus() int
}

// A diagnosis is what is told of an error, in either format.
type diagnosis struct {
	Code         string `json:"code"`
	Reason       string `json:"reason"`
	Message      string `json:"message"`
	Hint         string `json:"hint,omitempty"`
	MaybeApplied bool   `json:"maybeApplied"`
	RequestID    string `json:"requestId,omitempty"`

	status int
	cause  string // follows the message in text
}

// report prints err with the way out of it, and returns the exit status. args is the command line.
func (a *app) report(cmd *cobra.Command, args []string, err error) int {
	w, d := cmd.ErrOrStderr(), a.diagnose(cmd, err)
	if wantsJSON(cmd, args) {
		encoder := json.NewEncoder(w) // One line, the last, since notes may have come before it.
		encoder.SetEscapeHTML(false)
		_ = encoder.Encode(d) // There is nowhere left to complain.
		return d.status
	}
	fmt.Fprintf(w, "allot: %s%s\n", d.Message, d.cause)
	if d.Hint != "" {
		fmt.Fprintln(w, d.Hint)
	}
	return d.status
}

// wantsJSON reads --output afresh, since the error may have come before the flag or its variable was reached.
func wantsJSON(cmd *cobra.Command, args []string) bool {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.ParseErrorsAllowlist.UnknownFlags = true
	flags.SetOutput(io.Discard)
	output := flags.StringP("output", "o", "", "")
	_, _ = flags.Parse(args), envflag.Apply(flags) // What cannot be read asks for no JSON.
	return *output == formatJSON && slices.Contains(globalsOf(cmd), "output")
}

func (a *app) diagnose(cmd *cobra.Command, err error) diagnosis {
	d := diagnosis{Code: connect.CodeUnknown.String(), Reason: "FAILED", Message: err.Error(), status: exitFailed}
	partial, isPartial := errors.AsType[partialError](err)
	if isPartial {
		err = partial.error
	}
	reworded, isReworded := errors.AsType[rewordedError](err)
	if isReworded {
		err = reworded.call
	}
	failure, called := errors.AsType[*connect.Error](err)
	if called {
		d.Code, d.Reason = failure.Code().String(), cmp.Or(client.Reason(err), strings.ToUpper(failure.Code().String()))
	}
	switch own, hasStatus := errors.AsType[statusError](err); {
	case errors.As(err, new(usageError)):
		d.Code, d.Reason, d.status = connect.CodeInvalidArgument.String(), "USAGE", exitUsage
		d.Hint = fmt.Sprintf(`See "%s --help".`, cmd.CommandPath())
	case isPartial:
		d.MaybeApplied, d.status = true, exitMaybeApplied
	case hasStatus:
		d.status = own.ExitStatus()
	case called && !isReworded:
		d.Message, d.cause, d.Hint = failure.Message(), " ("+causeOf(err)+")", a.hint(err)
		if client.MaybeApplied(err) {
			d.MaybeApplied, d.RequestID, d.status = true, client.RequestID(err), exitMaybeApplied
		}
	}
	return d
}

// causeOf returns a call's code, and its reason if it has one.
func causeOf(err error) string {
	return strings.TrimSuffix(connect.CodeOf(err).String()+", "+client.Reason(err), ", ")
}

// hint returns the way out of a failed call, or "".
func (a *app) hint(err error) string {
	switch id := client.RequestID(err); {
	case client.MaybeApplied(err) && id != "":
		return "The change may have been made. To find out, repeat the command at once with --request-id " + id
	case client.MaybeApplied(err):
		return "The change may have been made: check before you repeat the command."
	case errors.Is(err, client.ErrTLS):
		return "Check that --ca-file is this cluster's ca.pem, " +
			"and that --server has the node's scheme and a name that is in its certificate."
	case client.Reason(err) == "CREDENTIAL_REQUIRED" && a.tokenWithheld:
		return fmt.Sprintf("The token of context %s goes only to its own servers. Drop --server and ALLOT_SERVER, or give --token-file.",
			a.context)
	case client.Reason(err) == "CREDENTIAL_REQUIRED":
		return fmt.Sprintf(`Give a token with --token-file or %s, or save one with "allot context set".`, tokenVariable)
	case errors.Is(err, client.ErrUnreachable):
		return `Is allot running there? Name a node with --server or ALLOT_SERVER, or start a cluster with "allot dev".`
	case connect.CodeOf(err) == connect.CodeUnimplemented:
		return "Check that --server is a node's API address, and that its release has this command."
	case connect.CodeOf(err) == connect.CodeNotFound:
		var lines strings.Builder
		if miss, ok := errors.AsType[missError](err); ok {
			fmt.Fprintln(&lines, miss.hint)
		}
		warnIfStale(&lines, client.Detail(err).GetHeader())
		return strings.TrimSpace(lines.String())
	}
	return ""
}

func warnIfStale(w io.Writer, header *allotv1.ResponseHeader) {
	if header.GetStale() && header.GetClusterId() != "" {
		fmt.Fprintf(w, "warning: this answer may be stale: node %s is at revision %d and may be behind the cluster\n",
			header.GetNode(), header.GetRevision())
	}
}
