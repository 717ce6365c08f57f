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
