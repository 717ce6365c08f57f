package cli

import (
	"github.com/spf13/cobra"

	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/client"
)

func (a *app) tenantNames() cobra.CompletionFunc {
	return names(a, (*client.Client).ListTenants, (*allotv1.ListTenantsResponse).GetTenants)
}

func (a *app) tenantCommands() *cobra.Command {
	tenant := resource{
		noun: "tenant", names: a.tenantNames(), omit: []string{"addresses", "public-addresses", "resting-addresses", "state-bytes"},
		help: map[string]string{
			"max-addresses":        "the most addresses that it may hold in all spaces together (default: no limit)",
			"max-public-addresses": "the most addresses that it may hold in the public space (default: no limit)",
			"block-quotas":         "how many addresses it may carve from a public block, as block=number, in place of the block's --tenant-quota",
		},
	}
	return group("tenant", "Manage tenants and their quotas",
		rpc(a, (*client.Client).CreateTenant, tenant.create("create NAME", "  allot tenant create red --max-public-addresses 16"),
			func(r *allotv1.CreateTenantResponse) table {
				return describeTenant(r.GetTenant()).noting(!r.GetCreated(), repeatedCreate)
			}),
		rpc(a, (*client.Client).GetTenant, tenant.get(),
			func(r *allotv1.GetTenantResponse) table { return describeTenant(r.GetTenant()) }),
		rpc(a, (*client.Client).ListTenants, tenant.list("List tenants and how many addresses they hold", nil),
			func(r *allotv1.ListTenantsResponse) table {
				return columns("NAME ADDRESSES MAX PUBLIC MAX-PUBLIC LABELS STATE-BYTES", r.GetTenants(), func(t *allotv1.Tenant) []any {
					return []any{t.GetName(), t.GetAddresses(), t.MaxAddresses, t.GetPublicAddresses(), t.MaxPublicAddresses, t.GetLabels(), t.GetStateBytes()}
				})
			}),
		rpc(a, (*client.Client).UpdateTenant, tenant.update("  allot tenant update red --block-quota internet=64 --clear max-addresses"),
			func(r *allotv1.UpdateTenantResponse) table { return describeTenant(r.GetTenant()) }),
		rpc(a, (*client.Client).DeleteTenant, tenant.delete(" that has nothing left"),
			func(r *allotv1.DeleteTenantResponse) table { return tenant.deleted(r.GetTenant()) }),
		rpc(a, (*client.Client).EndCooling, spec{
			use: "end-cooling NAME", short: "Free every address that a tenant has left resting; no machine may still use them",
			complete: completions{"name": a.tenantNames()},
		}, func(r *allotv1.EndCoolingResponse) table {
			return sentence("Addresses that stopped resting: %d.", r.GetEnded())
		}),
	)
}

func describeTenant(t *allotv1.Tenant) table {
	if t == nil {
		t = &allotv1.Tenant{} // The getters would not tell a quota of zero from none.
	}
	return describe(t, []property{
		{"Max addresses", t.MaxAddresses},
		{"Max public addresses", t.MaxPublicAddresses},
		{"Block quotas", t.GetBlockQuotas()},
	}, property{"Addresses", t.GetAddresses()}, property{"Public addresses", t.GetPublicAddresses()},
		property{"Resting addresses", t.GetRestingAddresses()}, property{"State bytes", t.GetStateBytes()})
}
