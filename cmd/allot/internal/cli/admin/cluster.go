// Package admin has the operator's commands: the cluster and its members, backups, tenants, tokens, drivers, regions and the load test.
package admin

import (
	"context"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/proto"

	"github.com/allot-ipam/allot/cmd/allot/internal/cli/bind"
	"github.com/allot-ipam/allot/cmd/allot/internal/cli/render"
	"github.com/allot-ipam/allot/cmd/allot/internal/cli/session"
	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/client"
)

func Commands(s *session.Session) []*cobra.Command {
	return []*cobra.Command{
		clusterCommands(s), snapshotCommands(s), tenantCommands(s), tokenCommands(s), whoamiCommand(s), driverCommands(s),
		regionCommands(s), benchCommand(s),
	}
}

func clusterCommands(s *session.Session) *cobra.Command {
	return session.Group("cluster", "Form, inspect, change and repair the cluster", append(memberCommands(s),
		session.NamedServersOnly(session.RPC(s, (*client.Client).Init, bind.Spec{
			Use: "init", Short: "Found a cluster on the first --server; the blank nodes that it has found join",
		}, func(r *allotv1.InitResponse) render.Table {
			return render.Sentence("Founded cluster %s on node %s.", r.GetHeader().GetClusterId(), r.GetHeader().GetNode())
		})),

		statusCommand(s), verifyCommand(s), recoverCommand(s), resumeCommand(s),

		session.RPC(s, (*client.Client).StateHash, bind.Spec{
			Use: "hash", Short: "Digest one node's records; nodes at the same revision must agree",
		}, func(r *allotv1.StateHashResponse) render.Table {
			return render.Properties("Node", r.GetHeader().GetNode(), "Revision", r.GetRevision(), "Hash", r.GetHash())
		}),

		session.Group("settings", "Show and change what holds for the whole cluster",
			session.RPC(s, (*client.Client).GetSettings, bind.Spec{Use: "get", Short: "Show the cluster's settings"}, render.Record),
			session.RPC(s, (*client.Client).UpdateSettings, bind.Spec{
				Use:     "update",
				Short:   "Change the given settings",
				Example: "  allot cluster settings update --history-max-age 365d --history-max-count 1000000",
				Help: bind.Help{
					"history-max-age":   "how long the change log and the history keep a change, such as 90d; 0 turns both off",
					"history-max-count": "how many ended holdings of each tenant the history shows; 0 turns the history off",
					"change-log-mib":    "how much of each node's disk the change log may take, up to a quarter (default 4096)",
				},
			}, render.Record),
		),
	)...)
}

func memberCommands(s *session.Session) []*cobra.Command {
	return []*cobra.Command{
		memberRPC(s, (*client.Client).RemoveMember, bind.Spec{
			Use: "remove NAME", Names: "member",
			Short: "Take a member out and refuse its certificate, unless the rest would have no quorum",
		}, `Removed %s. It stops by itself. To join again it needs an empty data directory, `+
			`and its certificate needs "allot cluster admit".`),

		memberRPC(s, (*client.Client).AdmitMember, bind.Spec{
			Use: "admit NAME", Short: "Let a removed member's certificate join again",
		}, "The certificate of %s may join. If the node was removed, start it with an empty data directory."),

		memberRPC(s, (*client.Client).DemoteMember, bind.Spec{
			Use: "demote NAME", Short: "Take a member's vote away, unless the rest would have no quorum", Names: "member",
		}, "%s does not vote until it is promoted."),

		memberRPC(s, (*client.Client).PromoteMember, bind.Spec{
			Use: "promote NAME", Short: "Give a demoted member its vote back", Names: "member",
		}, "%s is a voter."),

		memberRPC(s, (*client.Client).TransferLeader, bind.Spec{
			Use: "transfer-leader [NAME]", Short: "Make that voter the leader, or any other that is caught up", Names: "member",
			NoVariable: []string{"name"}, // On a node's machine, ALLOT_NAME is meant for "serve".
		}, "%s is the leader."),
	}
}

type memberResponse interface {
	session.Response
	GetMember() *allotv1.Member
}

// memberRPC returns a command that changes a member, and then prints done with its name. The client sends such a call only
// to its first endpoint, which may be the very node that has died, so this moves on while a server surely did nothing.
func memberRPC[Request proto.Message, Reply memberResponse](
	s *session.Session, method session.Method[Request, Reply], spec bind.Spec, done string,
) *cobra.Command {
	failover := func(_ *client.Client, ctx context.Context, request Request) (answer Reply, err error) {
		err = s.EachServer(ctx, s.Timeout, func(c *client.Client, _ string) (again bool, err error) {
			answer, err = method(c, ctx, request)
			return session.IsNodeFailure(err) && !client.MaybeApplied(err), err
		})
		return answer, err
	}
	spec.Untimed = true
	return session.NamedServersOnly(session.RPC(s, failover, spec, func(r Reply) render.Table {
		return render.Sentence(done, r.GetMember().GetName())
	}))
}
