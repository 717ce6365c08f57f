// Package clierr has the kinds of error that end a command, and prints one with its exit status.
package clierr

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"connectrpc.com/connect"
	"github.com/spf13/cobra"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/allot-ipam/allot/cmd/allot/internal/cli/render"
	"github.com/allot-ipam/allot/rpc/client"
)

// A UsageError is a mistake in the command line. Nothing was sent.
type UsageError struct{ error }

// Usage returns nil for nil.
func Usage(err error) error {
	if err == nil {
		return nil
	}
	return UsageError{err}
}

func Usagef(format string, args ...any) error { return UsageError{fmt.Errorf(format, args...)} }

// A PartialError ends a command that had already changed something.
type PartialError struct{ error }

func Partial(err error) error { return PartialError{err} }

type rewordedError struct {
	error
	call error
}

// Reword tells of a failed call in the command's own words. The call's error is kept for its code and reason, and adds no hint.
func Reword(call error, format string, args ...any) error {
	return rewordedError{fmt.Errorf(format, args...), call}
}

type hintedError struct {
	error
	hint string
}

func (e hintedError) Unwrap() error { return e.error }

// WithHint adds a command's own way out to a failed call. It may be "".
func WithHint(call error, hint string) error { return hintedError{call, hint} }

// Unchanged is the error of a call that counts as a write, but changes nothing that a user could check.
func Unchanged(call error) error { return Reword(call, "%s (%s)", client.Message(call), causeOf(call)) }

const (
	exitFailed       = 1
	exitUsage        = 2
	exitMaybeApplied = 3
)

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
	Step         int    `json:"step,omitempty"`
	// Explanation is in the API's JSON.
	Explanation json.RawMessage `json:"explanation,omitempty"`

	status int
	cause  string // follows the message in text
}

// Report prints err on stderr, and returns the exit status. hint gives the way out of a failed call.
func Report(cmd *cobra.Command, err error, asJSON bool, hint func(error) string) int {
	w, d := cmd.ErrOrStderr(), diagnose(cmd, err, hint)
	if asJSON {
		_ = render.WriteJSONLine(w, d) // One line, the last, since notes may have come before it.
		return d.status
	}
	fmt.Fprintf(w, "allot: %s%s\n", d.Message, d.cause)
	if d.Hint != "" {
		fmt.Fprintln(w, d.Hint)
	}
	return d.status
}

func diagnose(cmd *cobra.Command, err error, hint func(error) string) diagnosis {
	d := diagnosis{Code: connect.CodeUnknown.String(), Reason: "FAILED", Message: err.Error(), status: exitFailed}
	partial, isPartial := errors.AsType[PartialError](err)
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
	case errors.As(err, new(UsageError)):
		d.Code, d.Reason, d.status = connect.CodeInvalidArgument.String(), "USAGE", exitUsage
		d.Hint = fmt.Sprintf(`See "%s --help".`, cmd.CommandPath())
	case isPartial:
		d.MaybeApplied, d.status = true, exitMaybeApplied
	case hasStatus:
		d.status = own.ExitStatus()
	case called && !isReworded:
		d.Message, d.cause, d.Hint = failure.Message(), " ("+causeOf(err)+")", hint(err)
		if own, ok := errors.AsType[hintedError](err); ok {
			d.Hint = strings.TrimSpace(own.hint + "\n" + d.Hint)
		}
		if explanation := client.Detail(err).GetExplanation(); explanation != nil {
			d.Explanation, _ = protojson.Marshal(explanation) // The message says it too.
		}
		if d.Step = client.Step(err); client.MaybeApplied(err) {
			d.MaybeApplied, d.RequestID, d.status = true, client.RequestID(err), exitMaybeApplied
		}
	}
	return d
}

// causeOf returns a call's code, and its reason if it has one.
func causeOf(err error) string {
	return strings.TrimSuffix(connect.CodeOf(err).String()+", "+client.Reason(err), ", ")
}
