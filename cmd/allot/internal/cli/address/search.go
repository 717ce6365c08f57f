package address

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/allot-ipam/allot/cmd/allot/internal/cli/bind"
	"github.com/allot-ipam/allot/cmd/allot/internal/cli/render"
	"github.com/allot-ipam/allot/cmd/allot/internal/cli/session"
	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/client"
)

func searchCommand(s *session.Session) *cobra.Command {
	request := new(allotv1.SearchRequest)
	cmd := s.Command(request, bind.Spec{
		Use:   "search TEXT...",
		Short: "Find records of any kind in all spaces, best match first",
		Long: `Find records of any kind in all spaces, best match first.

TEXT is part of a hostname, owner, name or description, in any case; an address, the start
of one, or a CIDR; a MAC in any spelling; a label as key=value; or a VLAN or VNI.`,
		Example: `  allot search alice-mbp
  allot search 10.20.0.
  allot search region=ams
  allot search vlan 100
  allot search 0200.5e10.0001 --past`,
		Adapt: func(f *bind.Field) {
			if f.Name == "query" {
				f.Name = "text"
			}
		},
	})
	allRegions := allRegionsFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return s.Run(cmd, func(ctx context.Context, c *client.Client) error {
			if *allRegions {
				return searchRegions(ctx, s, cmd, c, request)
			}
			found, err := session.WithTimeout(s, c.Search)(ctx, request)
			if err != nil {
				return err
			}
			return s.Print(cmd, request, found, searchTable(found, request, nil))
		})
	}
	return cmd
}

func searchTable(r *allotv1.SearchResponse, request *allotv1.SearchRequest, regions map[*allotv1.SearchResult]string) render.Table {
	const headings = "REGION KIND SPACE NAME MATCHED CIDR VLAN VNI SUBNET OWNER HOSTNAME MAC TENANT UNTIL DESCRIPTION"
	return render.Columns(headings, r.GetResults(), func(hit *allotv1.SearchResult) []any {
		tenant := publicTenant(&allotv1.Allocation{Space: hit.GetSpace(), Tenant: hit.GetTenant()})
		summary, _, _ := strings.Cut(hit.GetDescription(), "\n")
		return []any{
			regions[hit], hit.GetKind(), hit.GetSpace(), hit.GetName(), hit.GetMatched(), hit.GetCidrs(), render.IfSet(hit.GetVlan()),
			render.IfSet(hit.GetVni()), hit.GetSubnet(), hit.GetOwner(), hit.GetHostname(), hit.GetMac(), tenant, hit.GetEndTime(), summary,
		}
	}).DropEmpty(strings.Fields(headings)[5:]...).DropEmpty("REGION").
		NoteIf(len(r.GetResults()) == 0, "Nothing matches.").
		NoteIf(len(r.GetResults()) == 0 && !request.GetPast(), "Nothing matches. --past looks at former holders too.").
		NoteIf(r.GetMore(), fmt.Sprintf("More than these %d match: be more exact, or raise --limit.", len(r.GetResults()))).
		NoteIf(r.GetIncomplete(), "The search stopped before it had looked everywhere, so matches may be lacking.")
}
