package cli

import (
	"github.com/spf13/cobra"

	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/client"
)

func (a *app) spaceNames() cobra.CompletionFunc {
	return names(a, (*client.Client).ListSpaces, (*allotv1.ListSpacesResponse).GetSpaces)
}

func (a *app) spaceCommands() *cobra.Command {
	space := resource{noun: "space", names: a.spaceNames()}
	return group("space", "Manage spaces, within each of which addresses are unique",
		rpc(a, (*client.Client).CreateSpace, space.create("create NAME", "  allot space create lab --tenant red"),
			func(r *allotv1.CreateSpaceResponse) table {
				return describeSpace(r.GetSpace()).noting(!r.GetCreated(), repeatedCreate)
			}),
		rpc(a, (*client.Client).GetSpace, space.get(),
			func(r *allotv1.GetSpaceResponse) table { return describeSpace(r.GetSpace()) }),
		rpc(a, (*client.Client).ListSpaces, space.list("List a tenant's spaces and the public one", nil),
			func(r *allotv1.ListSpacesResponse) table {
				return columns("NAME TENANT LABELS", r.GetSpaces(), func(s *allotv1.Space) []any {
					return []any{s.GetName(), s.GetTenant(), s.GetLabels()}
				})
			}),
		rpc(a, (*client.Client).UpdateSpace, space.update("  allot space update lab --label vrf=12"),
			func(r *allotv1.UpdateSpaceResponse) table { return describeSpace(r.GetSpace()) }),
		rpc(a, (*client.Client).DeleteSpace, space.delete(" that has nothing in it"),
			func(r *allotv1.DeleteSpaceResponse) table { return space.deleted(r.GetSpace()) }),
	)
}

func describeSpace(s *allotv1.Space) table {
	return describe(s, []property{{"Tenant", s.GetTenant()}})
}
