package plan

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"math/big"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/proto"

	"github.com/allot-ipam/allot/cmd/allot/internal/cli/bind"
	"github.com/allot-ipam/allot/cmd/allot/internal/cli/clierr"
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
		Example: "  allot tree --space public\n  allot tree --show-label region --sort -usage",
		Only:    []string{"consistency", "min-revision", "page-size"},
	})
	layout := session.LayoutFlags(cmd, new(allotv1.Block).ProtoReflect().Descriptor())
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
			regions, err := regionsWith(ctx, subnets, session.WithTimeout(s, c.GetRegion))
			if err != nil {
				return err
			}
			roots, t, err := buildTree(regions.graft(branches(blocks, subnets), time.Now()), layout)
			if err != nil {
				return err
			}
			return s.PrintValue(cmd, map[string]any{"header": render.APIJSON(header), "tree": roots}, t.WithNote(regions.omissions()))
		})
	}
	return cmd
}

// A branch is a block with what lies in it, a subnet, or what a region has reported.
type branch struct {
	Block  json.Marshaler `json:"block,omitempty"`
	Subnet json.Marshaler `json:"subnet,omitempty"`
	Usage  json.Marshaler `json:"usage,omitempty"`
	// Region is set on a region's prefixes, and on the subnets in them. Those have Reported in place of Subnet and Usage.
	Region   string         `json:"region,omitempty"`
	Reported json.Marshaler `json:"reported,omitempty"`
	Children []*branch      `json:"children"`

	record       proto.Message
	name, parent string
	// within is the region's prefix that it lies in.
	within *branch
	cidrs  []string
	// values become row, with the columns that the layout adds.
	values []any
	row    []string
}

// branches returns all blocks and subnets in address order, not yet nested.
func branches(blocks *allotv1.ListBlocksResponse, subnets *allotv1.ListSubnetsResponse) (all []*branch) {
	for _, b := range blocks.GetBlocks() {
		u := blocks.GetUsage()[b.GetName()]
		all = append(all, &branch{
			Block: render.APIJSON(b), Usage: render.APIJSON(u), Children: []*branch{},
			record: b, name: b.GetName(), parent: b.GetParent(), cidrs: b.GetCidrs(),
			values: []any{
				b.GetName(), "block", b.GetCidrs(), access(b), bar(u.GetCarved(), u.GetFree()),
				render.BlockCount(u.GetCarved(), u.GetTotal()), render.BlockCount(u.GetFree(), u.GetTotal()), "",
			},
		})
	}
	for _, s := range subnets.GetSubnets() {
		u := subnets.GetUsage()[s.GetName()]
		all = append(all, &branch{
			Subnet: render.APIJSON(s), Usage: render.APIJSON(u), Children: []*branch{},
			record: s, name: s.GetName(), parent: s.GetBlock(), cidrs: []string{s.GetCidr()},
			values: []any{
				s.GetName(), "subnet", s.GetCidr(), access(s), bar(u.GetUsed(), u.GetFree()),
				u.GetUsed(), render.ShortCount(u.GetFree()), "",
			},
		})
	}
	slices.SortStableFunc(all, func(a, b *branch) int { return a.start().Compare(b.start()) })
	return all
}

// buildTree returns the outermost branches, and the table of all. Those include whatever lies in a block
// that the caller cannot see. The layout sorts the children of each block among themselves.
func buildTree(all []*branch, layout *render.Layout) (roots []*branch, t render.Table, err error) {
	var records []proto.Message
	blocks := map[string]*branch{}
	for _, b := range all {
		if records = append(records, b.record); b.Block != nil {
			blocks[b.name] = b
		}
	}
	flat := render.Columns("NAME KIND CIDR ACCESS USAGE USED FREE REPORTED", all, func(b *branch) []any { return b.values })
	flat, order, err := layout.Apply(flat.DropEmpty("REPORTED"), records)
	if err != nil {
		return nil, t, clierr.Usage(err)
	}
	roots, t.Rows = []*branch{}, [][]string{flat.Rows[0]}
	for place, i := range order {
		b := all[i]
		b.row = flat.Rows[place+1]
		if parent := cmp.Or(b.within, blocks[b.parent]); parent != nil {
			parent.Children = append(parent.Children, b)
		} else {
			roots = append(roots, b)
		}
	}
	for _, root := range roots {
		t.Rows = root.draw(t.Rows, "", "")
	}
	return roots, t, nil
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
	b.row[0] = lead + b.row[0]
	rows = append(rows, b.row)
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
// if nothing is free, and otherwise empty only if it says 0%.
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
	filled := max(percent*width/100, min(percent, 1))
	return fmt.Sprintf("[%s%s] %3d%%", strings.Repeat("#", filled), strings.Repeat(".", width-filled), percent)
}
