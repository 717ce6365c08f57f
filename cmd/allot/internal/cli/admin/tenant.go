package admin

import (
	"github.com/spf13/cobra"

	"github.com/allot-ipam/allot/cmd/allot/internal/cli/bind"
	"github.com/allot-ipam/allot/cmd/allot/internal/cli/render"
	"github.com/allot-ipam/allot/cmd/allot/internal/cli/session"
	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/client"
)

func tenantCommands(s *session.Session) *cobra.Command {
	help := bind.Help{
		"block-quotas": "how many addresses it may carve from a public block, as block=number, in place of the block's --tenant-quota",
	}
	return session.Group("tenant", "Manage tenants and their quotas",
		session.Create(s, (*client.Client).CreateTenant, bind.Spec{
			Example: "  allot tenant create red --max-public-addresses 16", Help: help,
		}),
		session.Get(s, (*client.Client).GetTenant),
		session.List(s, (*client.Client).ListTenants, "List tenants and how many addresses they hold", tenantTable),
		session.Update(s, (*client.Client).UpdateTenant, bind.Spec{
			Example: "  allot tenant update red --block-quota internet=64 --clear max-addresses", Help: help,
		}),
		session.Delete(s, (*client.Client).DeleteTenant, " that has nothing left"),
		session.RPC(s, (*client.Client).EndCooling, bind.Spec{
			Use: "end-cooling NAME", Names: "tenant",
			Short: "Free every address that a tenant has left resting; no machine may still use them",
		}, func(r *allotv1.EndCoolingResponse) render.Table {
			return render.Sentence("Addresses that stopped resting: %d.", r.GetEnded())
		}),
	)
}

func tenantTable(r *allotv1.ListTenantsResponse) render.Table {
	return render.Columns("NAME ADDRESSES MAX PUBLIC MAX-PUBLIC LABELS STATE-BYTES", r.GetTenants(), func(t *allotv1.Tenant) []any {
		return []any{
			t.GetName(), t.GetAddresses(), t.MaxAddresses, t.GetPublicAddresses(), t.MaxPublicAddresses, t.GetLabels(), t.GetStateBytes(),
		}
	})
}
