package admin

import (
	"github.com/spf13/cobra"

	"github.com/allot-ipam/allot/cmd/allot/internal/cli/bind"
	"github.com/allot-ipam/allot/cmd/allot/internal/cli/render"
	"github.com/allot-ipam/allot/cmd/allot/internal/cli/session"
	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/client"
)

func clusterCommands(s *session.Session) *cobra.Command {
	return session.Group("cluster", "Form, inspect, change and repair the cluster", append(memberCommands(s),
		session.NamedServersOnly(session.RPC(s, (*client.Client).Init, bind.Spec{
			Use:   "init",
			Short: "Found a cluster on the first --server; the blank nodes that it has found join",
		}, func(r *allotv1.InitResponse) render.Table {
			return render.Sentence("Founded cluster %s on node %s.", r.GetHeader().GetClusterId(), r.GetHeader().GetNode())
		})),

		session.Calls(statusCommand(s)), session.NamedServersOnly(session.Calls(verifyCommand(s))), recoverCommand(s),

		session.RPC(s, (*client.Client).Resume, bind.Spec{
			Use:   "resume",
			Short: "End the pause after a restore or a recovery, once all that is in use is registered",
		}, func(r *allotv1.ResumeResponse) render.Table {
			if !r.GetResumed() {
				return render.Sentence("Automatic allocation was not paused.")
			}
			return render.Sentence("Automatic allocation has resumed.")
		}),

		session.RPC(s, (*client.Client).StateHash, bind.Spec{
			Use:   "hash",
			Short: "Digest one node's records; nodes at the same revision must agree",
		}, func(r *allotv1.StateHashResponse) render.Table {
			return render.Properties("Node", r.GetHeader().GetNode(), "Revision", r.GetRevision(), "Hash", r.GetHash())
		}),

		session.Group("settings", "Show and change what holds for the whole cluster",
			session.RPC(s, (*client.Client).GetSettings, bind.Spec{
				Use:   "get",
				Short: "Show the cluster's settings",
			}, render.Record),
			session.RPC(s, (*client.Client).UpdateSettings, bind.Spec{
				Use:     "update",
				Short:   "Change the given settings",
				Example: "  allot cluster settings update --history-max-age 365d --history-max-count 1000000",
				Help: bind.Help{
					"history-max-age":   "how long a holding stays in the history after it ends, such as 90d; 0 turns the history off",
					"history-max-count": "how many ended holdings the history keeps; 0 turns the history off",
					"state-budget-mib": "how many MiB the records may take on each node, 16 or more " +
						"(default: what suits the smallest voter's memory)",
				},
			}, render.Record),
		),
	)...)
}
