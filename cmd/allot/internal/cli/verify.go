package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/client"
)

// verifyPatience leaves every member the time to digest a large state.
const verifyPatience = time.Minute

func (a *app) verifyCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "verify",
		Short: "Compare all members' records, and fail unless all are the same",
		Long: `Compare all members' records at one point of the log, and fail unless all are
the same. Writes go on meanwhile. It waits for a minute, unless --timeout is given.
It also lists the records that break a rule, which an older release or an import let in.`,
		Args: positions{}.check,
		RunE: func(cmd *cobra.Command, _ []string) error {
			patience := verifyPatience
			if cmd.Flags().Changed("timeout") {
				patience = a.timeout
			}
			return a.session(cmd, func(ctx context.Context, _ *client.Client) error {
				request := &allotv1.VerifyRequest{}
				var answer *allotv1.VerifyResponse
				err := a.eachServer(ctx, patience, func(c *client.Client, _ string) (again bool, err error) {
					answer, err = c.Verify(ctx, request)
					return elsewhere(err), err
				})
				if client.MaybeApplied(err) {
					return unchanged(err)
				}
				if err != nil {
					return err
				}
				if err := a.print(cmd, request, answer, verifyTable(answer)); err != nil {
					return err
				}
				if a.output != formatJSON {
					listViolations(cmd.OutOrStdout(), answer)
				}
				return inconsistency(answer)
			})
		},
	}
}

func verifyTable(r *allotv1.VerifyResponse) table {
	return columns("NAME REVISION HASH PROBLEM", r.GetMembers(), func(m *allotv1.MemberHash) []any {
		var revision any = ""
		if m.GetHash() != "" {
			revision = m.GetRevision()
		}
		return []any{m.GetName(), revision, m.GetHash(), m.GetProblem()}
	}).dropEmpty("PROBLEM").noting(r.GetConsistent(), "All members have the same records.")
}

func listViolations(out io.Writer, r *allotv1.VerifyResponse) {
	if len(r.GetViolations()) > 0 {
		fmt.Fprintln(out, "\nThese records break a rule:")
	}
	for _, v := range r.GetViolations() {
		fmt.Fprintln(out, cell(fmt.Sprintf("tenant %s, space %s: %s (%s)", v.GetTenant(), v.GetSpace(), v.GetMessage(), v.GetReason())))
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
			silent = append(silent, cell(m.GetName()))
		} else {
			hashes[m.GetHash()] = true
		}
	}
	if len(hashes) > 1 {
		return errors.New("the members' records differ: stop those in the minority, keep their data directories as evidence, and replace them")
	}
	return fmt.Errorf("no hash came from %s, so not all could be compared: try again once all members are healthy", strings.Join(silent, ", "))
}
