package cli

import (
	"context"
	"fmt"

	"connectrpc.com/connect"
	"github.com/spf13/cobra"

	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/client"
)

func (a *app) claimCommands() *cobra.Command {
	targets := completions{"network": a.networkNames(), "host": a.hostNames()}
	key := map[string]string{"owner": "the claim's owner (required)", "interface": "the claim's interface (default: the unnamed one)"}
	return group("claim", "Ask for addresses before their host is known",
		rpc(a, (*client.Client).CreateClaim, spec{
			use:     "create [OWNER]",
			short:   "Check that a network has room, and hold a place in it; no address is chosen yet",
			example: "  allot claim create vm-1 --network prod",
			help: map[string]string{
				"owner":       "who will hold the addresses (required)",
				"interface":   "tells apart several holdings of one owner",
				"network":     "the network to take from, in each family that it has (required)",
				"family":      "take only this family from the network",
				"count":       "how many addresses of each family (default 1)",
				"mac":         "the interface's MAC address",
				"hostname":    "the holder's DNS name",
				"ttl":         "make its addresses leases of this length, counted from the binding (default: permanent)",
				"bind-within": "drop the claim if it is not bound within this time (default 10m)",
			},
			complete: targets,
		}, func(r *allotv1.CreateClaimResponse) table {
			return describeClaim(r.GetClaim()).noting(!r.GetCreated(),
				"Already claimed: nothing was changed."+notApplied(r, "delete the claim and make it again"))
		}),

		rpc(a, (*client.Client).BindClaim, spec{
			use:      "bind [OWNER]",
			short:    "Name a claim's host, and allocate from the subnets that serve it",
			example:  "  allot claim bind vm-1 --host rack1-a",
			help:     with(key, "host", "the host that the owner runs on (required)"),
			complete: targets,
		}, func(r *allotv1.BindClaimResponse) table { return describeClaim(r.GetClaim()) }),

		rpc(a, a.getClaim, spec{
			use:     "get [OWNER]",
			short:   "Show a claim, or wait until it is bound",
			example: "  allot claim get vm-1 --wait 2m",
			help:    with(key, "wait", "wait up to this long for it to be bound, and fail if it is not"),
			untimed: true,
		}, func(r *allotv1.GetClaimResponse) table { return describeClaim(r.GetClaim()) }),

		rpc(a, (*client.Client).ListClaims, spec{
			use:   "list",
			short: "List claims by owner",
			help: map[string]string{
				"owner":   "only those of this owner",
				"network": "only those on this network",
				"state":   "only those in this state",
				"labels":  labelFilterHelp,
			},
			complete: targets,
		}, func(r *allotv1.ListClaimsResponse) table {
			return columns("OWNER INTERFACE NETWORK STATE HOST ADDRESSES EXPIRES", r.GetClaims(), func(c *allotv1.Claim) []any {
				return []any{c.GetOwner(), c.GetInterface(), c.GetNetwork(), c.GetState(), c.GetHost(), addresses(c), c.GetExpireTime()}
			}).dropEmpty("EXPIRES")
		}),

		rpc(a, (*client.Client).DeleteClaim, spec{
			use:   "delete [OWNER]",
			short: "Withdraw a claim, and release what it holds",
			help:  key,
		}, func(r *allotv1.DeleteClaimResponse) table {
			if r.GetClaim() == nil {
				return nothingDeleted("claim")
			}
			if released := addresses(r.GetClaim()); len(released) > 0 {
				return sentence("Deleted the claim of %s, and released %s.", r.GetClaim().GetOwner(), cell(released))
			}
			return sentence("Deleted the claim of %s.", r.GetClaim().GetOwner())
		}),
	)
}

// getClaim lets --wait be longer than one call may take.
func (a *app) getClaim(c *client.Client, ctx context.Context, request *allotv1.GetClaimRequest) (*allotv1.GetClaimResponse, error) {
	get := bound(a, c, (*client.Client).GetClaim)
	if request.GetWait() == nil {
		return get(ctx, request)
	}
	wait := request.GetWait().AsDuration()
	waiting, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	answer, err := c.AwaitClaim(waiting, request)
	if connect.CodeOf(err) != connect.CodeDeadlineExceeded {
		return answer, err
	}
	// One last look tells a pending claim from a cluster that is not answering.
	request.Wait = nil
	if answer, err = get(ctx, request); err == nil && answer.GetClaim().GetState() != allotv1.ClaimState_CLAIM_STATE_BOUND {
		return nil, fmt.Errorf("the claim of %q is still pending after %s: nobody has bound it to a host", request.GetOwner(), formatDuration(wait))
	}
	return answer, err
}

func addresses(c *allotv1.Claim) []string {
	var all []string
	for _, allocation := range c.GetAllocations() {
		all = append(all, allocation.GetAddress())
	}
	return all
}

func describeClaim(c *allotv1.Claim) table {
	return properties([]property{
		{"Owner", c.GetOwner()},
		{"Interface", c.GetInterface()},
		{"Network", c.GetNetwork()},
		{"State", c.GetState()},
		{"Host", c.GetHost()},
		{"Addresses", addresses(c)},
		{"Expires", c.GetExpireTime()},
		{"Family", c.GetFamily()},
		{"Count", ifSet(c.GetCount())},
		{"MAC", c.GetMac()},
		{"Hostname", c.GetHostname()},
		{"Labels", c.GetLabels()},
		{"Tenant", c.GetTenant()},
		{"Space", c.GetSpace()},
		{"Revision", c.GetRevision()},
		{"Changed by", c.GetChangedBy()},
		{"Created", c.GetCreateTime()},
	})
}
