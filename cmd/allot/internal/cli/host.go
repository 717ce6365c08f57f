package cli

import (
	"github.com/spf13/cobra"

	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/client"
)

func (a *app) hostNames() cobra.CompletionFunc {
	return names(a, (*client.Client).ListHosts, (*allotv1.ListHostsResponse).GetHosts)
}

func (a *app) hostCommands() *cobra.Command {
	host := resource{noun: "host", names: a.hostNames()}
	return group("host", "Manage hosts, whose labels say which subnets serve them",
		rpc(a, (*client.Client).PutHost, spec{
			use:      "put NAME",
			short:    "Add a host, or replace all of its labels",
			example:  "  allot host put rack1-a --label rack=1,region=ams",
			help:     map[string]string{"labels": "what a subnet's --host-selector matches"},
			complete: completions{"name": host.names},
		}, func(r *allotv1.PutHostResponse) table { return describe(r.GetHost(), nil) }),
		rpc(a, (*client.Client).GetHost, host.get(),
			func(r *allotv1.GetHostResponse) table { return describe(r.GetHost(), nil) }),
		rpc(a, (*client.Client).ListHosts, host.list("List the cluster's hosts", nil),
			func(r *allotv1.ListHostsResponse) table {
				return columns("NAME LABELS", r.GetHosts(), func(h *allotv1.Host) []any { return []any{h.GetName(), h.GetLabels()} })
			}),
		rpc(a, (*client.Client).DeleteHost, host.delete(""),
			func(r *allotv1.DeleteHostResponse) table { return host.deleted(r.GetHost()) }),
	)
}
