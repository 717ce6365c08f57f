package cli

import (
	"github.com/spf13/cobra"

	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/client"
)

func (a *app) attachCommand() *cobra.Command {
	return rpc(a, (*client.Client).AttachFloating, spec{
		use:   "attach ADDRESS FIXED-ADDRESS",
		short: "Point a floating address at a fixed one, or move it there",
		example: `  allot ip attach 203.0.113.7 10.0.0.2 --space public
  allot ip attach 203.0.113.7 10.0.0.3 --space public --if-revision 41`,
		help: map[string]string{
			"fixed-space": `the space of the fixed address (default: the tenant's "default")`,
			"if-revision": "refuse unless the floating address still has this revision; a move needs it",
		},
		complete: completions{"fixed-space": a.spaceNames()},
	}, func(r *allotv1.AttachFloatingResponse) table {
		return allocationTable([]*allotv1.Allocation{r.GetAllocation()})
	})
}

func (a *app) detachCommand() *cobra.Command {
	return rpc(a, (*client.Client).DetachFloating, spec{
		use:   "detach ADDRESS",
		short: "Point a floating address at nothing, and keep it",
	}, func(r *allotv1.DetachFloatingResponse) table {
		return allocationTable([]*allotv1.Allocation{r.GetAllocation()})
	})
}
