package cli

import (
	"context"
	"fmt"
	"math/big"
	"net/netip"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/client"
)

func (a *app) treeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "tree",
		Short:   "Print a space's blocks and subnets, nested, and how full they are",
		Example: "  allot tree --space public",
		Args:    positions{}.check,
	}
	request := &allotv1.ListBlocksRequest{}
	bindRequest(cmd, request.ProtoReflect(), spec{use: cmd.Use, omit: []string{"labels", "parent", "contains", "page-token"}})
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return a.session(cmd, func(ctx context.Context, c *client.Client) error {
			blocks, err := fetch(ctx, request, bound(a, c, (*client.Client).ListBlocks))
			if err != nil {
				return err
			}
			header := blocks.GetHeader()
			subnets, err := fetch(ctx, &allotv1.ListSubnetsRequest{
				Consistency: request.GetConsistency(), MinRevision: header.GetRevision(), PageSize: request.GetPageSize(),
			}, bound(a, c, (*client.Client).ListSubnets))
			if err != nil {
				return err
			}
			if subnets.GetHeader().GetStale() {
				header = subnets.GetHeader()
			}
			warnIfStale(cmd.ErrOrStderr(), header)
			roots := growTree(blocks, subnets)
			if a.output == formatJSON {
				return writeJSON(cmd.OutOrStdout(), map[string]any{"header": apiJSON{header}, "tree": roots})
			}
			t := table{rows: [][]string{strings.Fields("NAME KIND CIDR ACCESS USAGE USED FREE")}}
			for _, root := range roots {
				t.rows = root.draw(t.rows, "", "")
			}
			return t.write(cmd.OutOrStdout(), cmd.ErrOrStderr())
		})
	}
	return cmd
}

// A branch is a block with what lies in it, or a subnet.
type branch struct {
	Block    *apiJSON  `json:"block,omitempty"`
	Subnet   *apiJSON  `json:"subnet,omitempty"`
	Usage    apiJSON   `json:"usage"`
	Children []*branch `json:"children"`

	name, parent, kind, access string
	cidrs                      []string
	used, free                 string
}

// growTree returns the outermost branches. Those include whatever lies in a block
// that the caller cannot see.
func growTree(blocks *allotv1.ListBlocksResponse, subnets *allotv1.ListSubnetsResponse) []*branch {
	var all []*branch
	named := map[string]*branch{}
	for _, b := range blocks.GetBlocks() {
		usage := blocks.GetUsage()[b.GetName()]
		named[b.GetName()] = &branch{
			Block: &apiJSON{b}, Usage: apiJSON{usage}, Children: []*branch{}, kind: "block",
			name: b.GetName(), parent: b.GetParent(), access: access(b), cidrs: b.GetCidrs(), used: usage.GetCarved(), free: usage.GetFree(),
		}
		all = append(all, named[b.GetName()])
	}
	for _, s := range subnets.GetSubnets() {
		usage := subnets.GetUsage()[s.GetName()]
		all = append(all, &branch{
			Subnet: &apiJSON{s}, Usage: apiJSON{usage}, Children: []*branch{}, kind: "subnet",
			name: s.GetName(), parent: s.GetBlock(), access: access(s), cidrs: []string{s.GetCidr()}, used: usage.GetUsed(), free: usage.GetFree(),
		})
	}
	slices.SortStableFunc(all, func(a, b *branch) int { return a.start().Compare(b.start()) })
	roots := []*branch{}
	for _, b := range all {
		if parent := named[b.parent]; parent != nil {
			parent.Children = append(parent.Children, b)
		} else {
			roots = append(roots, b)
		}
	}
	return roots
}

func (b *branch) start() netip.Addr {
	if len(b.cidrs) == 0 {
		return netip.Addr{}
	}
	prefix, _ := netip.ParsePrefix(b.cidrs[0]) // One that is unreadable merely sorts first.
	return prefix.Addr()
}

// draw appends the branch's row, which starts with lead, and those of its
// children, which start with indent.
func (b *branch) draw(rows [][]string, lead, indent string) [][]string {
	rows = append(rows, []string{lead + cell(b.name), b.kind, cell(b.cidrs), cell(b.access), bar(b.used, b.free), cell(b.used), cell(b.free)})
	for i, child := range b.Children {
		if i < len(b.Children)-1 {
			rows = child.draw(rows, indent+"├─ ", indent+"│  ")
		} else {
			rows = child.draw(rows, indent+"└─ ", indent+"   ")
		}
	}
	return rows
}

// bar draws used as a share of used and free, which are decimal. It is full only
// if nothing is free, and otherwise empty only if nothing is used.
func bar(usedText, freeText string) string {
	const width = 10
	used, usedOK := new(big.Int).SetString(usedText, 10)
	free, freeOK := new(big.Int).SetString(freeText, 10)
	if !usedOK || !freeOK || used.Sign() < 0 || free.Sign() < 0 {
		return emptyCell
	}
	percent := 100
	if free.Sign() > 0 {
		share := new(big.Int).Mul(used, big.NewInt(100))
		percent = int(share.Quo(share, free.Add(free, used)).Int64())
	}
	filled := max(percent*width/100, used.Sign())
	return fmt.Sprintf("[%s%s] %3d%%", strings.Repeat("#", filled), strings.Repeat(".", width-filled), percent)
}
