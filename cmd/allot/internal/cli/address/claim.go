package address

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

func claimCommands(s *session.Session) *cobra.Command {
	return session.Group("claim", "Ask for addresses before their host is known",
		session.RPC(s, (*client.Client).CreateClaim, bind.Spec{
			Use:     "create [OWNER]",
			Short:   "Check that a network has room, and hold a place in it; no address is chosen yet",
			Example: "  allot claim create vm-1 --network prod",
			Help:    bind.Help{"owner": "who will hold the addresses (required)"},
		}, func(r *allotv1.CreateClaimResponse) render.Table {
			return render.Record(r).NoteIf(!r.GetCreated(),
				"Already claimed: nothing was changed."+notApplied(r, "delete the claim and make it again"))
		}),

		session.RPC(s, (*client.Client).BindClaim, bind.Spec{
			Use:     "bind [OWNER]",
			Short:   "Name a claim's host, and allocate from the subnets that serve it",
			Example: "  allot claim bind vm-1 --host rack1-a",
		}, render.Record),

		session.RPC(s, waiter{s}.getClaim, bind.Spec{
			Use:     "get [OWNER]",
			Short:   "Show a claim, or wait until it is bound",
			Example: "  allot claim get vm-1 --wait 2m",
			Help:    bind.Help{"wait": "wait up to this long for it to be bound, and fail if it is not"},
			Untimed: true,
		}, render.Record),

		session.List(s, (*client.Client).ListClaims, "List claims by owner", func(r *allotv1.ListClaimsResponse) render.Table {
			return render.Columns("OWNER INTERFACE NETWORK STATE HOST ADDRESSES EXPIRES", r.GetClaims(), func(c *allotv1.Claim) []any {
				held := render.Addresses(c.GetAllocations())
				return []any{c.GetOwner(), c.GetInterface(), c.GetNetwork(), c.GetState(), c.GetHost(), held, c.GetExpireTime()}
			}).DropEmpty("EXPIRES")
		}),

		session.RPC(s, (*client.Client).DeleteClaim, bind.Spec{
			Use: "delete [OWNER]", Short: "Withdraw a claim, and release what it holds",
		}, func(r *allotv1.DeleteClaimResponse) render.Table {
			if r.GetClaim() == nil {
				return session.NothingDeleted("claim")
			}
			if released := render.Addresses(r.GetClaim().GetAllocations()); len(released) > 0 {
				return render.Sentence("Deleted the claim of %s, and released %s.", r.GetClaim().GetOwner(), render.Cell(released))
			}
			return render.Sentence("Deleted the claim of %s.", r.GetClaim().GetOwner())
		}),
	)
}

// A waiter lets --wait be longer than one call may take.
type waiter struct{ *session.Session }

func (w waiter) getClaim(c *client.Client, ctx context.Context, request *allotv1.GetClaimRequest) (*allotv1.GetClaimResponse, error) {
	get := session.WithTimeout(w.Session, c.GetClaim)
	if request.GetWait() == nil {
		return get(ctx, request)
	}
	wait := request.GetWait()
	waiting, cancel := context.WithTimeout(ctx, wait.AsDuration())
	defer cancel()
	answer, err := c.AwaitClaim(waiting, request)
	if connect.CodeOf(err) != connect.CodeDeadlineExceeded {
		return answer, err
	}
	// One last look tells a pending claim from a cluster that is not answering.
	request.Wait = nil
	if answer, err = get(ctx, request); err == nil && answer.GetClaim().GetState() != allotv1.ClaimState_CLAIM_STATE_BOUND {
		return nil, fmt.Errorf("the claim of %q is still pending after %s: nobody has bound it to a host",
			request.GetOwner(), render.Cell(wait))
	}
	return answer, err
}
