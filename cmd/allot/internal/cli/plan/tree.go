package plan

import (
	"context"
	"encoding/json"
	"fmt"
	"math/big"
	"net/netip"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/allot-ipam/allot/cmd/allot/internal/cli/bind"
	"github.com/allot-ipam/allot/cmd/allot/internal/cli/render"
	"github.com/allot-ipam/allot/cmd/allot/internal/cli/session"
	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/client"
)

func treeCommand(s *session.Session) *cobra.Command {
	request := &allotv1.ListBlocksRequest{}
	cmd := s.Command(request, bind.Spec{
		Use:     "tree",
		Short:   "Print a space's blocks and subnets, nested, and how full they are",
		Example: "  allot tree --space public",
		Only:    []string{"consistency", "min-revision", "page-size"},
	})
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return s.Run(cmd, func(ctx context.Context, c *client.Client) error {
			blocks, err := session.AllPages(ctx, request, session.WithTimeout(s, c.ListBlocks))
			if err != nil {
				return err
			}
			header := blocks.GetHeader()
			subnets, err := session.AllPages(ctx, &allotv1.ListSubnetsRequest{
				Consistency: request.GetConsistency(), MinRevision: header.GetRevision(), PageSize: request.GetPageSize(),
			}, session.WithTimeout(s, c.ListSubnets))
			if err != nil {
				return err
			}
			if subnets.GetHeader().GetStale() {
				header = subnets.GetHeader()
			}
			render.WarnIfStale(cmd.ErrOrStderr(), header)
			roots := buildTree(blocks, subnets)
			t := render.Table{Rows: [][]string{strings.Fields("NAME KIND CIDR ACCESS USAGE USED FREE")}}
			for _, root := range roots {
				t.Rows = root.draw(t.Rows, "", "")
			}
			return s.PrintValue(cmd, map[string]any{"header": render.APIJSON(header), "tree": roots}, t)
		})
	}
	return cmd
}

// A branch is a block with what lies in it, or a subnet.
type branch struct {
	Block    json.Marshaler `json:"block,omitempty"`
	Subnet   json.Marshaler `json:"subnet,omitempty"`
	Usage    json.Marshaler `json:"usage"`
	Children []*branch      `json:"children"`

	name, parent, kind, access string
	cidrs                      []string
	used, free                 string
}

// buildTree returns the outermost branches. Those include whatever lies in a block
// that the caller cannot see.
func buildTree(blocks *allotv1.ListBlocksResponse, subnets *allotv1.ListSubnetsResponse) []*branch {
	var all []*branch
	named := map[string]*branch{}
	for _, b := range blocks.GetBlocks() {
		usage := blocks.GetUsage()[b.GetName()]
		named[b.GetName()] = &branch{
			Block: render.APIJSON(b), Usage: render.APIJSON(usage), Children: []*branch{}, kind: "block",
			name: b.GetName(), parent: b.GetParent(), access: access(b), cidrs: b.GetCidrs(),
			used: usage.GetCarved(), free: usage.GetFree(),
		}
		all = append(all, named[b.GetName()])
	}
	for _, s := range subnets.GetSubnets() {
		usage := subnets.GetUsage()[s.GetName()]
		all = append(all, &branch{
			Subnet: render.APIJSON(s), Usage: render.APIJSON(usage), Children: []*branch{}, kind: "subnet",
			name: s.GetName(), parent: s.GetBlock(), access: access(s), cidrs: []string{s.GetCidr()},
			used: usage.GetUsed(), free: usage.GetFree(),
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
	rows = append(rows, []string{
		lead + render.Cell(b.name), b.kind, render.Cell(b.cidrs), render.Cell(b.access),
		bar(b.used, b.free), render.Cell(b.used), render.Cell(b.free),
	})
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
		return render.EmptyCell
	}
	percent := 100
	if free.Sign() > 0 {
		share := new(big.Int).Mul(used, big.NewInt(100))
		percent = int(share.Quo(share, free.Add(free, used)).Int64())
	}
	filled := max(percent*width/100, used.Sign())
	return fmt.Sprintf("[%s%s] %3d%%", strings.Repeat("#", filled), strings.Repeat(".", width-filled), percent)
}
