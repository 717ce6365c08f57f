package admin

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"connectrpc.com/connect"
	"github.com/spf13/cobra"

	"github.com/allot-ipam/allot/cmd/allot/internal/cli/bind"
	"github.com/allot-ipam/allot/cmd/allot/internal/cli/clierr"
	"github.com/allot-ipam/allot/cmd/allot/internal/cli/render"
	"github.com/allot-ipam/allot/cmd/allot/internal/cli/session"
	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/client"
)

func statusCommand(s *session.Session) *cobra.Command {
	return session.RPC(s, confirmedStatus, bind.Spec{
		Use: "status", Short: "Show the members as one node sees them, and fail unless it reaches a quorum", Omit: []string{"confirm"},
	}, func(r *allotv1.StatusResponse) render.Table {
		t := statusTable(r)
		t.Failure = statusProblem(r.GetHeader())
		return t
	})
}

func confirmedStatus(c *client.Client, ctx context.Context, unconfirmed *allotv1.StatusRequest) (*allotv1.StatusResponse, error) {
	answer, err := c.Status(ctx, &allotv1.StatusRequest{Confirm: true})
	if connect.CodeOf(err) == connect.CodeInvalidArgument {
		// A node that has yet to be upgraded refuses the field, and an upgrade is watched with this command.
		return c.Status(ctx, unconfirmed)
	}
	return answer, err
}

func statusProblem(header *allotv1.ResponseHeader) error {
	switch {
	case header.GetClusterId() == "":
		return unavailable(allotv1.ReasonNotInitialized, "node %s is in no cluster: join it to one, or initialize one", header.GetNode())
	case header.GetStale():
		return unavailable(allotv1.ReasonNoQuorum, "node %s could not catch up with a quorum: "+
			"ask another node, and check that a majority of the voters is running", header.GetNode())
	}
	return nil
}

// unavailable is the error that any other call would get from the node.
func unavailable(reason, format string, args ...any) error {
	err := connect.NewError(connect.CodeUnavailable, fmt.Errorf(format, args...))
	if detail, problem := connect.NewErrorDetail(&allotv1.ErrorDetail{Reason: reason}); problem == nil {
		err.AddDetail(detail)
	}
	return err
}

func statusTable(r *allotv1.StatusResponse) render.Table {
	header := r.GetHeader()
	if header.GetClusterId() == "" {
		return render.Sentence(`Node %s is in no cluster yet. It waits for a leader among its --join peers; `+
			`if there is none, run "allot cluster init" once.`, header.GetNode())
	}
	summary := fmt.Sprintf("Cluster %s as %s sees it: term %d, revision %d",
		header.GetClusterId(), header.GetNode(), r.GetTerm(), header.GetRevision())
	if r.GetLeader() == "" {
		summary += ", no leader"
	}
	if !r.GetReady() {
		summary += ", not ready"
	}
	t := render.Sentence("%s.", summary)
	t.Rows = append(t.Rows, render.Columns("NAME ROLE HEALTH LAG API RAFT REGION VERSION", r.GetMembers(), func(m *allotv1.Member) []any {
		var lag any = ""
		if m.GetReachable() {
			lag = m.GetLag()
		}
		return []any{m.GetName(), role(m), health(m), lag, m.GetApiUrl(), m.GetRaftAddress(), m.GetRegion(), m.GetVersion()}
	}).Rows...)

	switch tolerated := r.GetFailuresTolerated(); {
	case tolerated < 0:
		t.AddSentence("No healthy quorum: it takes %d more of the voters.", -tolerated)
	case header.GetStale():
		t.AddSentence("No quorum has confirmed this.")
	default:
		t.AddSentence("Failures tolerated: %d.", tolerated)
	}
	if m := r.GetMemory(); m.GetRecords() > m.GetBudget()/100 && m.GetBudget() > 0 {
		t.AddSentence("Records take %d of %d MiB; at four fifths, the largest tenants can add no more.",
			m.GetRecords()>>20, m.GetBudget()>>20)
	}
	if m := r.GetMemory(); m.GetBudget() > m.GetSuitedBudget() && m.GetSuitedBudget() > 0 {
		t.AddSentence("The budget of %d MiB is more than the %d MiB that suit the smallest voter, which could run out of memory.",
			m.GetBudget()>>20, m.GetSuitedBudget()>>20)
	}
	if r.GetDiskShort() {
		t.AddSentence("Node %s is short of disk space, and takes no writes that add.", header.GetNode())
	}
	if r.GetPaused() {
		t.AddSentence(`Automatic allocation is paused: register what is in use, then run "allot cluster resume".`)
	}
	if regions := r.GetRestore().GetAwaitedRegions(); len(regions) > 0 {
		t.AddSentence("Regions that have yet to sync: %s.", strings.Join(regions, ", "))
	}
	if clients := r.GetRestore().GetUnsyncedDrivers(); len(clients) > 0 {
		t.AddSentence("This cluster has yet to sync with its parent, as: %s.", strings.Join(clients, ", "))
	}
	if r.GetRestore().GetClone() {
		t.AddSentence("This cluster is a clone.")
	}
	if by := r.GetReplacedBy(); by != "" {
		t.AddSentence("This cluster was replaced by cluster %s, and takes no writes.", by)
	}
	return t
}

func role(m *allotv1.Member) string {
	switch {
	case m.GetLeaving():
		return "leaving"
	case m.GetDemoted() && m.GetVoter():
		return "demoting"
	case m.GetLeader():
		return "leader"
	case m.GetVoter():
		return "voter"
	case m.GetReplica():
		return "replica"
	case m.GetDemoted():
		return "demoted"
	}
	return "joining"
}

func health(m *allotv1.Member) string {
	switch {
	case m.GetHealthy():
		return "healthy"
	case m.GetReachable():
		return "unready"
	case m.GetAlive():
		return "unreachable"
	}
	return "down"
}

// verifyTimeout leaves every member the time to digest a large state.
const verifyTimeout = time.Minute

func verifyCommand(s *session.Session) *cobra.Command {
	verify := func(_ *client.Client, ctx context.Context, request *allotv1.VerifyRequest) (answer *allotv1.VerifyResponse, err error) {
		err = s.EachServer(ctx, s.TimeoutOr(verifyTimeout), func(c *client.Client, _ string) (again bool, err error) {
			answer, err = c.Verify(ctx, request)
			return session.IsNodeFailure(err), err
		})
		if client.MaybeApplied(err) {
			return nil, clierr.Unchanged(err)
		}
		return answer, err
	}
	return session.NamedServersOnly(session.RPC(s, verify, bind.Spec{
		Use:   "verify",
		Short: "Compare all members' records, and fail unless all are the same",
		Long: `Compare all members' records at one point of the log, and fail unless all are
the same. Writes go on meanwhile. It waits for a minute, unless --timeout is given.
It also lists the records that break a rule, which an older release or an import let in.`,
		Untimed: true,
	}, verifyTable))
}

func verifyTable(r *allotv1.VerifyResponse) render.Table {
	t := render.Columns("NAME REVISION HASH PROBLEM", r.GetMembers(), func(m *allotv1.MemberHash) []any {
		var revision any = ""
		if m.GetHash() != "" {
			revision = m.GetRevision()
		}
		return []any{m.GetName(), revision, m.GetHash(), m.GetProblem()}
	}).DropEmpty("PROBLEM").NoteIf(r.GetConsistent(), "All members have the same records.")
	if len(r.GetViolations()) > 0 {
		t.Rows = append(t.Rows, nil, []string{"These records break a rule:"})
	}
	for _, v := range r.GetViolations() {
		t.AddSentence("tenant %s, space %s: %s (%s)", v.GetTenant(), v.GetSpace(), v.GetMessage(), v.GetReason())
	}
	if r.GetMoreViolations() {
		t.AddSentence("There are more: mend these, and verify again.")
	}
	t.Failure = inconsistency(r)
	return t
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
