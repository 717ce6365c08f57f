package admin

import (
	"context"
	"fmt"

	"connectrpc.com/connect"
	"github.com/spf13/cobra"

	"github.com/allot-ipam/allot/cmd/allot/internal/cli/bind"
	"github.com/allot-ipam/allot/cmd/allot/internal/cli/render"
	"github.com/allot-ipam/allot/cmd/allot/internal/cli/session"
	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/client"
)

func statusCommand(s *session.Session) *cobra.Command {
	return &cobra.Command{
		Use:   "status",
		Short: "Show the members as one node sees them, and fail unless it reaches a quorum",
		Args:  bind.Args(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			return s.Run(cmd, func(ctx context.Context, c *client.Client) error {
				call, request := session.WithTimeout(s, c.Status), &allotv1.StatusRequest{Confirm: true}
				answer, err := call(ctx, request)
				if connect.CodeOf(err) == connect.CodeInvalidArgument {
					// A node that has yet to be upgraded refuses the field, and an upgrade is watched with this command.
					answer, err = call(ctx, &allotv1.StatusRequest{})
				}
				if err != nil {
					return err
				}
				if err := s.Print(cmd, request, answer, statusTable(answer)); err != nil {
					return err
				}
				return statusProblem(answer.GetHeader())
			})
		},
	}
}

func statusProblem(header *allotv1.ResponseHeader) error {
	switch {
	case header.GetClusterId() == "":
		return unavailable("NOT_INITIALIZED", "node %s is in no cluster: join it to one, or initialize one", header.GetNode())
	case header.GetStale():
		return unavailable("NO_QUORUM", "node %s could not catch up with a quorum: "+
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

	say := func(format string, args ...any) { t.Rows = append(t.Rows, render.Sentence(format, args...).Rows...) }
	switch tolerated := r.GetFailuresTolerated(); {
	case tolerated < 0:
		say("No healthy quorum: it takes %d more of the voters.", -tolerated)
	case header.GetStale():
		say("No quorum has confirmed this.")
	default:
		say("Failures tolerated: %d.", tolerated)
	}
	if m := r.GetMemory(); m.GetRecords() > m.GetBudget()/100 && m.GetBudget() > 0 {
		say("Records take %d of %d MiB; at four fifths, the largest tenants can add no more.",
			m.GetRecords()>>20, m.GetBudget()>>20)
	}
	if m := r.GetMemory(); m.GetBudget() > m.GetSuitedBudget() && m.GetSuitedBudget() > 0 {
		say("The budget of %d MiB is more than the %d MiB that suit the smallest voter, which could run out of memory.",
			m.GetBudget()>>20, m.GetSuitedBudget()>>20)
	}
	if r.GetDiskShort() {
		say("Node %s is short of disk space, and takes no writes that add.", header.GetNode())
	}
	if r.GetPaused() {
		say(`Automatic allocation is paused: register what is in use, then run "allot cluster resume".`)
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
