package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/client"
)

func (a *app) blockNames() cobra.CompletionFunc {
	return names(a, (*client.Client).ListBlocks, (*allotv1.ListBlocksResponse).GetBlocks)
}

func (a *app) blockCommands() *cobra.Command {
	block := resource{
		noun: "block", names: a.blockNames(), complete: completions{"parent": a.blockNames(), "assigned-to": a.tenantNames(), "driver": a.driverNames()},
		help: map[string]string{
			"cidrs":                 "all of its prefixes, of one family",
			"parent":                "the block to carve it from",
			"prefix-length":         "in place of CIDRS: the length to carve (default: the parent's default)",
			"min-prefix-length":     "the shortest prefix, and so the largest, that may be made in it",
			"default-prefix-length": "the length that is carved when a request gives none",
			"max-prefix-length":     "the longest prefix that may be made in it",
			"tenant-quota":          "in the public space: how many addresses each tenant may carve from it (default: no limit)",
			"driver":                "the outside IPAM that grants what is carved from it (default: allot itself)",
			"add-cidrs":             "prefixes to add",
			"remove-cidrs":          "prefixes to take out, in which nothing may lie",
		},
	}
	return group("block", "Manage blocks, which subnets are carved from",
		rpc(a, (*client.Client).CreateBlock, block.create("create NAME [CIDRS]", `  allot block create corp 10.0.0.0/8 --default-prefix-length 24
  allot block create ams --parent corp --prefix-length 16`),
			func(r *allotv1.CreateBlockResponse) table {
				return describeBlock(r.GetBlock(), nil).noting(!r.GetCreated(), repeatedCreate)
			}),
		rpc(a, (*client.Client).GetBlock, block.get(),
			func(r *allotv1.GetBlockResponse) table { return describeBlock(r.GetBlock(), r.GetUsage()) }),
		rpc(a, (*client.Client).ListBlocks, block.list("List a space's blocks and how much of them is carved", map[string]string{
			"parent":   "only the children of this block",
			"contains": "only those that contain this address or CIDR",
		}), func(r *allotv1.ListBlocksResponse) table {
			return columns("NAME CIDRS PARENT ACCESS CARVED FREE TOTAL DRIVER", r.GetBlocks(), func(b *allotv1.Block) []any {
				usage := r.GetUsage()[b.GetName()]
				return []any{b.GetName(), b.GetCidrs(), b.GetParent(), access(b), usage.GetCarved(), usage.GetFree(), usage.GetTotal(), b.GetDriver()}
			}).dropEmpty("DRIVER")
		}),
		rpc(a, (*client.Client).UpdateBlock, block.update("  allot block update corp --add-cidr 172.16.0.0/12", "parent", "prefix-length"),
			func(r *allotv1.UpdateBlockResponse) table { return describeBlock(r.GetBlock(), nil) }),
		rpc(a, (*client.Client).DeleteBlock, block.delete(" that has nothing in it"),
			func(r *allotv1.DeleteBlockResponse) table { return block.deleted(r.GetBlock()) }),

		rpc(a, (*client.Client).ListFreePrefixes, spec{
			use:     "free BLOCK",
			short:   "List a block's free space in address order, a page at a time",
			example: "  allot block free corp --prefix-length 24",
			help: map[string]string{ //nolint:gosec // A page token is no credential.
				"prefix-length": "list the free prefixes of this length (default: the largest free pieces)",
				"page-size":     "how many to show, at most 1000 (default 100)",
				"page-token":    "go on where an earlier page ended",
			},
			complete: completions{"block": block.names},
			onePage:  true, // An IPv6 /32 has four billion /64s.
		}, func(r *allotv1.ListFreePrefixesResponse) table {
			t := columns("CIDR", r.GetCidrs(), func(cidr string) []any { return []any{cidr} })
			t.note = fmt.Sprintf("Free in all: %s.", r.GetCount())
			return t.noting(r.GetNextPageToken() != "", t.note+" For more, add --page-token "+r.GetNextPageToken())
		}),
	)
}

func describeBlock(b *allotv1.Block, usage *allotv1.BlockUsage) table {
	return describe(b, []property{
		{"CIDRs", b.GetCidrs()},
		{"Parent", b.GetParent()},
		{"Driver", b.GetDriver()},
		{"Min prefix length", ifSet(b.GetMinPrefixLength())},
		{"Default prefix length", ifSet(b.GetDefaultPrefixLength())},
		{"Max prefix length", ifSet(b.GetMaxPrefixLength())},
		{"Tenant quota", b.GetTenantQuota()},
	}, property{"Total", usage.GetTotal()}, property{"Carved", usage.GetCarved()}, property{"Free", usage.GetFree()})
}
