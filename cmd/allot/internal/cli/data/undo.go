package data

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/proto"

	"github.com/allot-ipam/allot/cmd/allot/internal/cli/bind"
	"github.com/allot-ipam/allot/cmd/allot/internal/cli/clierr"
	"github.com/allot-ipam/allot/cmd/allot/internal/cli/render"
	"github.com/allot-ipam/allot/cmd/allot/internal/cli/session"
	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/client"
)

// maxShownChanges is about as many as the undo of a large run shows.
const maxShownChanges = 1000

func UndoCommand(s *session.Session) *cobra.Command {
	request := &allotv1.UndoRequest{}
	cmd := s.Command(request, bind.Spec{
		Use: "undo", File: "[REVISION]",
		Short: "Reverse a write, or a run of writes such as an import",
		Long: `Reverse a write, or a run of writes such as an import.

"allot log" shows each write's revision, subject and request id. An undo is a new write, and
is refused if what it would touch has changed since. A large run goes in steps, newest first;
if it is interrupted, the same command finishes it. Each call may take 30s, unless --timeout is given.`,
		Example: `  allot undo 42 --dry-run
  allot undo --request-id 6XK3T2NDQ5JZ4MHRWAYB7CEGLV
  allot undo --since "2h ago" --subject token:default/ci`,
		Omit: []string{"request-id", "before-revision"},
		Adapt: func(f *bind.Field) {
			if f.Name == "of-request-id" {
				f.Name = "request-id"
			}
		},
		Help: bind.Help{
			"request-id": "reverse all that was written under this request id, such as the one that an import prints",
			"since":      `with --subject: reverse all that it has written from this time on, such as "2h ago"`,
			"subject":    `whose writes to reverse, as "allot log" names them`,
		},
		NoVariable: []string{"request-id", "since", "subject"},
	})
	cmd.ValidArgsFunction = cobra.NoFileCompletions
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := selectWrites(request, args); err != nil {
			return err
		}
		s.Timeout = s.TimeoutOr(client.MaxRetry)
		return s.Run(cmd, func(ctx context.Context, c *client.Client) error {
			total, err := undo(ctx, request, session.WithTimeout(s, c.Undo))
			if total == nil {
				return err
			}
			return errors.Join(err, s.Print(cmd, request, total, render.Changes(total.GetChanges()).WithNote(undoSummary(request, total))))
		})
	}
	return cmd
}

func selectWrites(request *allotv1.UndoRequest, args []string) (err error) {
	byID, since, subject := request.GetOfRequestId() != "", request.GetSince() != nil, request.GetSubject() != ""
	switch {
	case len(args) > 0 && (byID || since || subject):
		return clierr.Usagef("REVISION names one write: leave out --request-id, --since and --subject")
	case len(args) > 0:
		if request.Revision, err = strconv.ParseUint(args[0], 10, 64); err != nil || request.GetRevision() == 0 {
			return clierr.Usagef(`invalid REVISION %q: give a number that "allot log" shows`, args[0])
		}
	case !byID && !since && !subject:
		return clierr.Usagef("say what to undo: a REVISION, --request-id, or --since with --subject")
	case !byID && since != subject:
		return clierr.Usagef("--since and --subject go together: give both")
	}
	return nil
}

// undo calls until the run is done, and returns the sum. After a failure that is what the calls
// before it did, or nil if they did nothing.
func undo(
	ctx context.Context, request *allotv1.UndoRequest, call func(context.Context, *allotv1.UndoRequest) (*allotv1.UndoResponse, error),
) (*allotv1.UndoResponse, error) {
	total, next := new(allotv1.UndoResponse), proto.CloneOf(request)
	for {
		answer, err := call(ctx, next)
		switch {
		case err != nil && total.GetUndoneCount() > 0 && !request.GetDryRun():
			return total, clierr.Partial(clierr.Reword(err,
				"%s\nThe undo stopped with the writes from revision %d on reversed. The same command goes on from there",
				client.Message(err), next.GetBeforeRevision()))
		case client.MaybeApplied(err): // The usual hint would have the call's own id given as --request-id.
			return nil, clierr.Partial(clierr.Reword(err, "%s\nThe undo may have been made. The same command is safe to repeat",
				client.Message(err)))
		case err != nil:
			return nil, err
		}
		if len(total.GetChanges()) >= maxShownChanges {
			answer.Changes = nil
		}
		answer.Changes = append(total.Changes, answer.Changes...)
		answer.SkippedRevisions = append(answer.SkippedRevisions, total.SkippedRevisions...)
		answer.ChangeCount += total.GetChangeCount()
		answer.UndoneCount += total.GetUndoneCount()
		// What a dry run has tried is not there for its next call.
		if total = answer; total.GetNextBeforeRevision() == 0 || request.GetDryRun() && total.GetUndoneCount() > 0 {
			return total, nil
		}
		next.BeforeRevision = total.GetNextBeforeRevision()
	}
}

func undoSummary(request *allotv1.UndoRequest, total *allotv1.UndoResponse) string {
	what, changes := render.Plural(int(total.GetUndoneCount()), "write"), render.Plural(int(total.GetChangeCount()), "change")
	if request.GetRevision() != 0 {
		what = fmt.Sprint("revision ", request.GetRevision())
	}
	var lines []string
	say := func(format string, args ...any) { lines = append(lines, fmt.Sprintf(format, args...)) }
	if hidden := int(total.GetChangeCount()) - len(total.GetChanges()); hidden > 0 {
		say("Not shown: %s.", render.Plural(hidden, "more change"))
	}
	switch {
	case total.GetUndoneCount() == 0:
		say("Nothing is left to undo.")
	case !request.GetDryRun():
		say("Undid %s, with %s.", what, changes)
	case total.GetNextBeforeRevision() != 0:
		say("Would undo %s, with %s, and then the run's writes before revision %d, which are more than a dry run checks.",
			what, changes, total.GetNextBeforeRevision())
	default:
		say("Would undo %s, with %s.", what, changes)
	}
	for _, revision := range total.GetSkippedRevisions() {
		say("Revision %d stands: an undo never revives or suspends a token.", revision)
	}
	for _, gap := range total.GetGaps() {
		say("warning: the change log may lack writes of the run among revisions %d to %d (%s). Any such write stands.",
			gap.GetAfterRevision()+1, gap.GetLastRevision(), gap.GetCause())
	}
	return strings.Join(lines, "\n")
}
