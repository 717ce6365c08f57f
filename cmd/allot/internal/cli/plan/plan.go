// Package plan has the commands that lay out the address plan: spaces, blocks, networks, subnets, policies and hosts.
package plan

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/allot-ipam/allot/cmd/allot/internal/cli/bind"
	"github.com/allot-ipam/allot/cmd/allot/internal/cli/render"
	"github.com/allot-ipam/allot/cmd/allot/internal/cli/session"
	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/client"
)

func Commands(s *session.Session) []*cobra.Command {
	return []*cobra.Command{
		spaceCommands(s), blockCommands(s), networkCommands(s), subnetCommands(s), policyCommands(s), hostCommands(s), treeCommand(s),
	}
}

func spaceCommands(s *session.Session) *cobra.Command {
	return session.Group("space", "Manage spaces, within each of which addresses are unique",
		session.Create(s, (*client.Client).CreateSpace, bind.Spec{Example: "  allot space create lab --tenant red"}),
		session.Get(s, (*client.Client).GetSpace),
		session.List(s, (*client.Client).ListSpaces, "List a tenant's spaces and the public one",
			func(r *allotv1.ListSpacesResponse) render.Table {
				return render.Columns("NAME TENANT LABELS", r.GetSpaces(), func(s *allotv1.Space) []any {
					return []any{s.GetName(), s.GetTenant(), s.GetLabels()}
				})
			}),
		session.Update(s, (*client.Client).UpdateSpace, bind.Spec{Example: "  allot space update lab --label vrf=12"}),
		session.Delete(s, (*client.Client).DeleteSpace, " that has nothing in it"),
	)
}

func networkCommands(s *session.Session) *cobra.Command {
	return session.Group("network", "Manage networks, which group subnets of both families",
		session.Create(s, (*client.Client).CreateNetwork, bind.Spec{Example: `  allot network create prod
  allot subnet create prod-v4 10.0.0.0/24 --network prod`}),
		session.Get(s, (*client.Client).GetNetwork),
		session.List(s, (*client.Client).ListNetworks, "List a space's networks", func(r *allotv1.ListNetworksResponse) render.Table {
			return render.Columns("NAME ACCESS LABELS", r.GetNetworks(), func(n *allotv1.Network) []any {
				return []any{n.GetName(), access(n), n.GetLabels()}
			})
		}),
		session.Update(s, (*client.Client).UpdateNetwork, bind.Spec{Example: "  allot network update prod --label vlan=12"}),
		session.Delete(s, (*client.Client).DeleteNetwork, " that has no subnets"),
	)
}

func policyCommands(s *session.Session) *cobra.Command {
	help := bind.Help{"offsets": "excluded offsets, each a or a..b, where 0 is a subnet's first address and -1 its last"}
	return session.Group("policy", "Manage policies, which are exclusions that subnets share",
		session.Create(s, (*client.Client).CreatePolicy, bind.Spec{
			Example: "  allot policy create infra --offset 2..9,-3..-2 --last-octet 0,255", Help: help,
		}),
		session.Get(s, (*client.Client).GetPolicy),
		session.List(s, (*client.Client).ListPolicies, "List a space's policies", func(r *allotv1.ListPoliciesResponse) render.Table {
			return render.Columns("NAME OFFSETS LAST-OCTETS ACCESS LABELS", r.GetPolicies(), func(p *allotv1.Policy) []any {
				return []any{p.GetName(), p.GetOffsets(), p.GetLastOctets(), access(p), p.GetLabels()}
			})
		}),
		session.Update(s, (*client.Client).UpdatePolicy, bind.Spec{
			Example: "  allot policy update infra --offset 2..19 --clear last-octets", Help: help,
		}),
		session.Delete(s, (*client.Client).DeletePolicy, " that no subnet names"),
	)
}

func hostCommands(s *session.Session) *cobra.Command {
	return session.Group("host", "Manage hosts, whose labels say which subnets serve them",
		session.RPC(s, (*client.Client).PutHost, bind.Spec{
			Use: "put NAME", Short: "Add a host, or replace all of its labels or its description", Names: "host",
			Example: "  allot host put rack1-a --label rack=1,region=ams",
			Help:    bind.Help{"labels": "what a subnet's --host-selector matches"},
		}, render.Record),
		session.Get(s, (*client.Client).GetHost),
		session.List(s, (*client.Client).ListHosts, "List the cluster's hosts", func(r *allotv1.ListHostsResponse) render.Table {
			return render.Columns("NAME LABELS", r.GetHosts(), func(h *allotv1.Host) []any { return []any{h.GetName(), h.GetLabels()} })
		}),
		session.Delete(s, (*client.Client).DeleteHost, ""),
	)
}

type shareable interface {
	GetAssignedTo() string
	GetShared() bool
}

// access says in a word whom a part of the public space is for.
func access(p shareable) string {
	if p.GetShared() {
		return strings.TrimPrefix(p.GetAssignedTo()+",shared", ",")
	}
	return p.GetAssignedTo()
}
