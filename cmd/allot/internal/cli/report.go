package cli

import (
	"errors"
	"fmt"
	"io"

	"connectrpc.com/connect"
	"github.com/spf13/cobra"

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

// statusError is the failure of a command that has further exit statuses.
type statusError interface {
	error
	ExitStatus() int
}

// report prints err with the way out of it, and returns the exit status.
func (a *app) report(cmd *cobra.Command, err error) int {
	w := cmd.ErrOrStderr()
	if errors.As(err, new(usageError)) {
		fmt.Fprintf(w, "allot: %v\nSee \"%s --help\".\n", err, cmd.CommandPath())
		return exitUsage
	}
	if errors.As(err, new(partialError)) {
		fmt.Fprintf(w, "allot: %v\n", err)
		return exitMaybeApplied
	}
	if own, ok := errors.AsType[statusError](err); ok {
		fmt.Fprintf(w, "allot: %v\n", err)
		return own.ExitStatus()
	}
	failure, called := errors.AsType[*connect.Error](err)
	if !called {
		fmt.Fprintf(w, "allot: %v\n", err)
		return exitFailed
	}

	cause := failure.Code().String()
	if reason := client.Reason(err); reason != "" {
		cause += ", " + reason
	}
	fmt.Fprintf(w, "allot: %s (%s)\n", failure.Message(), cause)
	switch id := client.RequestID(err); {
	case client.MaybeApplied(err) && id != "":
		fmt.Fprintf(w, "The change may have been made. To find out, repeat the command at once with --request-id %s\n", id)
		return exitMaybeApplied
	case client.MaybeApplied(err):
		fmt.Fprintln(w, "The change may have been made: check before you repeat the command.")
		return exitMaybeApplied
	case errors.Is(err, client.ErrTLS):
		fmt.Fprintln(w, "Check that --ca-file is this cluster's ca.pem, and that --server has the node's scheme and a name that is in its certificate.")
	case client.Reason(err) == "CREDENTIAL_REQUIRED" && a.tokenWithheld:
		fmt.Fprintf(w, "The token of context %s goes only to its own servers. Drop --server and ALLOT_SERVER, or give --token-file.\n", a.context)
	case client.Reason(err) == "CREDENTIAL_REQUIRED":
		fmt.Fprintf(w, "Give a token with --token-file or %s, or save one with \"allot context set\".\n", tokenVariable)
	case errors.Is(err, client.ErrUnreachable):
		fmt.Fprintln(w, `Is allot running there? Name a node with --server or ALLOT_SERVER, or start a cluster with "allot dev".`)
	case failure.Code() == connect.CodeUnimplemented:
		fmt.Fprintln(w, "Check that --server is a node's API address, and that its release has this command.")
	case failure.Code() == connect.CodeNotFound:
		if miss, ok := errors.AsType[missError](err); ok {
			fmt.Fprintln(w, miss.hint)
		}
		warnIfStale(w, client.Detail(err).GetHeader())
	}
	return exitFailed
}

func warnIfStale(w io.Writer, header *allotv1.ResponseHeader) {
	if header.GetStale() && header.GetClusterId() != "" {
		fmt.Fprintf(w, "warning: this answer may be stale: node %s is at revision %d and may be behind the cluster\n",
			header.GetNode(), header.GetRevision())
	}
}
