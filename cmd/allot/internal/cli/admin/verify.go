package admin

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/allot-ipam/allot/cmd/allot/internal/cli/bind"
	"github.com/allot-ipam/allot/cmd/allot/internal/cli/clierr"
	"github.com/allot-ipam/allot/cmd/allot/internal/cli/render"
	"github.com/allot-ipam/allot/cmd/allot/internal/cli/session"
	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/client"
)

// verifyTimeout leaves every member the time to digest a large state.
const verifyTimeout = time.Minute

func verifyCommand(s *session.Session) *cobra.Command {
	return &cobra.Command{
		Use:   "verify",
		Short: "Compare all members' records, and fail unless all are the same",
		Long: `Compare all members' records at one point of the log, and fail unless all are
the same. Writes go on meanwhile. It waits for a minute, unless --timeout is given.
It also lists the records that break a rule, which an older release or an import let in.`,
		Args: bind.Args(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			timeout := verifyTimeout
			if cmd.Flags().Changed("timeout") {
				timeout = s.Timeout
			}
			return s.Run(cmd, func(ctx context.Context, _ *client.Client) error {
				request := &allotv1.VerifyRequest{}
				var answer *allotv1.VerifyResponse
				err := s.EachServer(ctx, timeout, func(c *client.Client, _ string) (again bool, err error) {
					answer, err = c.Verify(ctx, request)
					return session.IsNodeFailure(err), err
				})
				if client.MaybeApplied(err) {
					return clierr.Unchanged(err)
				}
				if err != nil {
					return err
				}
				if err := s.Print(cmd, request, answer, verifyTable(answer)); err != nil {
					return err
				}
				if !s.JSON() {
					listViolations(cmd.OutOrStdout(), answer)
				}
				return inconsistency(answer)
			})
		},
	}
}

func verifyTable(r *allotv1.VerifyResponse) render.Table {
	return render.Columns("NAME REVISION HASH PROBLEM", r.GetMembers(), func(m *allotv1.MemberHash) []any {
		var revision any = ""
		if m.GetHash() != "" {
			revision = m.GetRevision()
		}
		return []any{m.GetName(), revision, m.GetHash(), m.GetProblem()}
	}).DropEmpty("PROBLEM").NoteIf(r.GetConsistent(), "All members have the same records.")
}

func listViolations(out io.Writer, r *allotv1.VerifyResponse) {
	if len(r.GetViolations()) > 0 {
		fmt.Fprintln(out, "\nThese records break a rule:")
	}
	for _, v := range r.GetViolations() {
		line := fmt.Sprintf("tenant %s, space %s: %s (%s)", v.GetTenant(), v.GetSpace(), v.GetMessage(), v.GetReason())
		fmt.Fprintln(out, render.Cell(line))
	}
	if r.GetMoreViolations() {
		fmt.Fprintln(out, "There are more: mend these, and verify again.")
	}
}

// inconsistency tells replicas that differ, which is grave, from those that did not answer.
func inconsistency(r *allotv1.VerifyResponse) error {
	if r.GetConsistent() {
		return nil
	}
	hashes := map[string]bool{}
	var silent []string
	for _, m := range r.GetMembers() {
		if m.GetHash() == "" {
			silent = append(silent, render.Cell(m.GetName()))
		} else {
			hashes[m.GetHash()] = true
		}
	}
	if len(hashes) > 1 {
		return errors.New("the members' records differ: " +
			"stop those in the minority, keep their data directories as evidence, and replace them")
	}
	return fmt.Errorf("no hash came from %s, so not all could be compared: try again once all members are healthy",
		strings.Join(silent, ", "))
}
