package plan

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/allot-ipam/allot/cmd/allot/internal/cli/bind"
	"github.com/allot-ipam/allot/cmd/allot/internal/cli/render"
	"github.com/allot-ipam/allot/cmd/allot/internal/cli/session"
	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/client"
)

func blockCommands(s *session.Session) *cobra.Command {
	help := bind.Help{
		"cidrs":         "all of its prefixes, of one family",
		"parent":        "the block to carve it from",
		"prefix-length": "in place of CIDRS: the length to carve (default: the parent's default)",
		"remove-cidrs":  "prefixes to take out, in which nothing may lie",
	}
	return session.Group("block", "Manage blocks, which subnets are carved from",
		session.Create(s, (*client.Client).CreateBlock, bind.Spec{
			Use: "create NAME [CIDRS]", Help: help,
			Example: `  allot block create corp 10.0.0.0/8 --default-prefix-length 24
  allot block create ams --parent corp --prefix-length 16`,
		}),
		session.Get(s, (*client.Client).GetBlock),
		session.List(s, (*client.Client).ListBlocks, "List a space's blocks and how much of them is carved", blockTable),
		session.Update(s, (*client.Client).UpdateBlock, bind.Spec{
			Example: "  allot block update corp --add-cidr 172.16.0.0/12", Help: help, Omit: []string{"parent", "prefix-length"},
		}),
		session.Delete(s, (*client.Client).DeleteBlock, " that has nothing in it"),

		session.RPC(s, (*client.Client).ListFreePrefixes, bind.Spec{
			Use:     "free BLOCK",
			Short:   "List a block's free space in address order, a page at a time",
			Example: "  allot block free corp --prefix-length 24",
			Help: bind.Help{ //nolint:gosec // A page token is no credential.
				"page-size":  "how many to show, at most 1000 (default 100)",
				"page-token": "go on where an earlier page ended",
			},
			OnePage: true, // An IPv6 /32 has four billion /64s.
		}, func(r *allotv1.ListFreePrefixesResponse) render.Table {
			t := render.Columns("CIDR", r.GetCidrs(), func(cidr string) []any { return []any{cidr} })
			t.Note = fmt.Sprintf("Free in all: %s.", r.GetCount())
			return t.NoteIf(r.GetNextPageToken() != "", t.Note+" For more, add --page-token "+r.GetNextPageToken())
		}),
	)
}

func blockTable(r *allotv1.ListBlocksResponse) render.Table {
	return render.Columns("NAME CIDRS PARENT ACCESS CARVED FREE TOTAL DRIVER", r.GetBlocks(), func(b *allotv1.Block) []any {
		u := r.GetUsage()[b.GetName()]
		return []any{b.GetName(), b.GetCidrs(), b.GetParent(), access(b), u.GetCarved(), u.GetFree(), u.GetTotal(), b.GetDriver()}
	}).DropEmpty("DRIVER")
}
