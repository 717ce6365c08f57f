package cli

import (
	"github.com/spf13/cobra"

	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/client"
)

func (a *app) policyNames() cobra.CompletionFunc {
	return names(a, (*client.Client).ListPolicies, (*allotv1.ListPoliciesResponse).GetPolicies)
}

func (a *app) policyCommands() *cobra.Command {
	policy := resource{
		noun: "policy", names: a.policyNames(), complete: completions{"assigned-to": a.tenantNames()},
		help: map[string]string{
			"offsets":     "excluded offsets, each a or a..b, where 0 is a subnet's first address and -1 its last",
			"last-octets": "exclude every address whose last byte has one of these values",
		},
	}
	return group("policy", "Manage policies, which are exclusions that subnets share",
		rpc(a, (*client.Client).CreatePolicy, policy.create("create NAME", "  allot policy create infra --offset 2..9,-3..-2 --last-octet 0,255"),
			func(r *allotv1.CreatePolicyResponse) table {
				return describePolicy(r.GetPolicy()).noting(!r.GetCreated(), repeatedCreate)
			}),
		rpc(a, (*client.Client).GetPolicy, policy.get(),
			func(r *allotv1.GetPolicyResponse) table { return describePolicy(r.GetPolicy()) }),
		rpc(a, (*client.Client).ListPolicies, policy.list("List a space's policies", nil),
			func(r *allotv1.ListPoliciesResponse) table {
				return columns("NAME OFFSETS LAST-OCTETS ACCESS LABELS", r.GetPolicies(), func(p *allotv1.Policy) []any {
					return []any{p.GetName(), p.GetOffsets(), p.GetLastOctets(), access(p), p.GetLabels()}
				})
			}),
		rpc(a, (*client.Client).UpdatePolicy, policy.update("  allot policy update infra --offset 2..19 --clear last-octets"),
			func(r *allotv1.UpdatePolicyResponse) table { return describePolicy(r.GetPolicy()) }),
		rpc(a, (*client.Client).DeletePolicy, policy.delete(" that no subnet names"),
			func(r *allotv1.DeletePolicyResponse) table { return policy.deleted(r.GetPolicy()) }),
	)
}

func describePolicy(p *allotv1.Policy) table {
	return describe(p, []property{{"Offsets", p.GetOffsets()}, {"Last octets", p.GetLastOctets()}})
}
