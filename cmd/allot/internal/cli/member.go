package cli

import (
	"context"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/proto"

	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/client"
)

func (a *app) memberSpec(use, short string) spec {
	return spec{
		use: use, short: short, untimed: true,
		help:     map[string]string{"name": "the member's name or id"},
		complete: completions{"name": names(a, (*client.Client).Status, (*allotv1.StatusResponse).GetMembers)},
	}
}

func (a *app) removeCommand() *cobra.Command {
	return memberRPC(a, (*client.Client).RemoveMember,
		a.memberSpec("remove NAME", "Take a member out and refuse its certificate, unless the rest would have no quorum"),
		func(r *allotv1.RemoveMemberResponse) table {
			return sentence(`Removed %s. It stops by itself. To join again it needs an empty data directory, and its certificate needs "allot cluster admit".`,
				r.GetMember().GetName())
		})
}

func (a *app) admitCommand() *cobra.Command {
	return memberRPC(a, (*client.Client).AdmitMember, spec{
		use: "admit NAME", short: "Let a removed member's certificate join again", untimed: true,
		help: map[string]string{"name": "the name or id that the member had"},
	}, func(r *allotv1.AdmitMemberResponse) table {
		return sentence("The certificate of %s may join. If the node was removed, start it with an empty data directory.", r.GetMember().GetName())
	})
}

func (a *app) demoteCommand() *cobra.Command {
	return memberRPC(a, (*client.Client).DemoteMember,
		a.memberSpec("demote NAME", "Take a member's vote away, unless the rest would have no quorum"),
		func(r *allotv1.DemoteMemberResponse) table {
			return sentence("%s does not vote until it is promoted.", r.GetMember().GetName())
		})
}

func (a *app) promoteCommand() *cobra.Command {
	return memberRPC(a, (*client.Client).PromoteMember,
		a.memberSpec("promote NAME", "Give a demoted member its vote back"),
		func(r *allotv1.PromoteMemberResponse) table {
			return sentence("%s is a voter.", r.GetMember().GetName())
		})
}

func (a *app) transferCommand() *cobra.Command {
	cmd := memberRPC(a, (*client.Client).TransferLeader,
		a.memberSpec("transfer-leader [NAME]", "Make that voter the leader, or any other that is caught up"),
		func(r *allotv1.TransferLeaderResponse) table {
			return sentence("%s is the leader.", r.GetMember().GetName())
		})
	refuseVariables(cmd, "name") // On a node's machine, ALLOT_NAME is meant for "serve".
	return cmd
}

// memberRPC is [rpc] for an order about a member.
func memberRPC[Request proto.Message, Response response](
	a *app, method func(*client.Client, context.Context, Request) (Response, error), s spec, show func(Response) table,
) *cobra.Command {
	return namedServersOnly(rpc(a, once(a, method), s, show))
}

// once is for a method that the client sends only to its first endpoint, which
// may be the very node that has died. It moves on while a server surely did nothing.
func once[Request, Response any](
	a *app, method func(*client.Client, context.Context, Request) (Response, error),
) func(*client.Client, context.Context, Request) (Response, error) {
	return func(_ *client.Client, ctx context.Context, request Request) (answer Response, err error) {
		err = a.eachServer(ctx, a.timeout, func(c *client.Client, _ string) (again bool, err error) {
			answer, err = method(c, ctx, request)
			return elsewhere(err) && !client.MaybeApplied(err), err
		})
		return answer, err
	}
}
