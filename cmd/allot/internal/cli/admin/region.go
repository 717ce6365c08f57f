package admin

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/allot-ipam/allot/cmd/allot/internal/cli/bind"
	"github.com/allot-ipam/allot/cmd/allot/internal/cli/clierr"
	"github.com/allot-ipam/allot/cmd/allot/internal/cli/render"
	"github.com/allot-ipam/allot/cmd/allot/internal/cli/session"
	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/client"
)

var regionHelp = bind.Help{
	"urls": "where its API is, for --all-regions: each a URL or host:port, tried in turn",
	"region-ca-file": "the PEM file of the authorities that vouch for the region (default: the system's); " +
		"makes host:port mean https",
	"joined-cluster": "the id of the one cluster that may be this region (default: the first to join)",
}

// adaptRegionField keeps a region's settings apart from the global flags, which concern the call to the cluster.
func adaptRegionField(f *bind.Field) {
	switch f.Name {
	case "ca":
		f.Name = "region-ca-file"
		f.FromFile(session.ReadCertificates)
	case "cluster-id":
		f.Name = "joined-cluster"
	case "blocks":
		f.CompleteAs("block")
	}
}

func regionCommands(s *session.Session) *cobra.Command {
	return session.Group("region", "Manage the clusters that take their prefixes from this one, or become such a region",
		createRegionCommand(s), joinCommand(s),
		session.RPC(s, (*client.Client).GetRegion, bind.Spec{
			Use: "get NAME", Short: "Show a region, and the prefixes and subnets that it has reported", Names: "region",
		}, regionRecord),
		session.List(s, (*client.Client).ListRegions, "List regions with their prefixes, their last contact and their spare room",
			regionTable),
		session.Update(s, (*client.Client).UpdateRegion, bind.Spec{
			Example: "  allot region update ams --url https://ams1:7420,https://ams2:7420 --region-ca-file ams.pem",
			Help:    regionHelp, Adapt: adaptRegionField, Omit: []string{"assigned-to"},
		}),
		session.RPC(s, (*client.Client).DeleteRegion, bind.Spec{
			Use: "delete NAME", Short: "Remove a region that holds nothing, and revoke its token", Names: "region",
			NoVariable: []string{"revoke"},
		}, func(r *allotv1.DeleteRegionResponse) render.Table {
			if !r.GetDeleted() {
				return session.NothingDeleted("region")
			}
			return render.Sentence("Deleted region %s.", r.GetRegion().GetName())
		}),
	)
}

func createRegionCommand(s *session.Session) *cobra.Command {
	create := func(c *client.Client, ctx context.Context, request *allotv1.CreateRegionRequest) (*allotv1.CreateRegionResponse, error) {
		response, err := c.CreateRegion(ctx, request)
		if client.MaybeApplied(err) {
			return nil, clierr.Partial(clierr.Reword(err, "%s\nThe region may have been made, and nobody has its token's secret: "+
				`run "allot token revoke region-%s", and create it again`, client.Message(err), request.GetRegion().GetName()))
		}
		return response, err
	}
	return session.RPC(s, create, bind.Spec{
		Use: "create NAME", Short: "Add a region, and print the token that it joins with this once",
		Example: "  (umask 077; allot region create ams --block ams --url https://ams1:7420 --region-ca-file ams.pem > ams.token)",
		Help:    regionHelp, Adapt: adaptRegionField, Omit: []string{"secret", "request-id", "assigned-to"},
		NoVariable: []string{"insecure", "blocks", "urls"},
	}, func(r *allotv1.CreateRegionResponse) render.Table {
		name := r.GetRegion().GetName()
		if r.GetSecret() == "" {
			return render.Table{}.WithNote(fmt.Sprintf(
				`Already there: nothing was changed. For a new token, run "allot token revoke region-%s" first.`, name))
		}
		return render.Sentence("%s", r.GetSecret()).WithNote(fmt.Sprintf(
			"This is the token of region %s, and is not shown again. "+
				"In that cluster, run: allot region join URLS --region-token-file FILE", name))
	})
}

func joinCommand(s *session.Session) *cobra.Command {
	join := func(c *client.Client, ctx context.Context, request *allotv1.JoinRegionRequest) (*allotv1.JoinRegionResponse, error) {
		ctx, cancel := context.WithTimeout(ctx, s.TimeoutOr(client.MaxRetry))
		defer cancel()
		return c.JoinRegion(ctx, request)
	}
	return session.RPC(s, join, bind.Spec{
		Use: "join URLS", Short: "Make this cluster a region of the one at URLS, with blocks that grow from there", Untimed: true,
		Long: `Make this cluster a region of the one at URLS, with blocks that grow from there.

The space then reports to that cluster, whose readers can also read it with
--all-regions. Join again to give a new token or new URLs, or to take up a block
that the region has been given since.`,
		Example: "  allot region join https://g1:7420,https://g2:7420 --region-token-file ams.token --parent-ca-file global.pem",
		Help: bind.Help{
			"region-token-file": `the file with the token that "allot region create" printed (required)`,
			"parent-ca-file": "the PEM file of the authorities that vouch for the parent (default: the system's); " +
				"makes host:port mean https",
		},
		Adapt: func(f *bind.Field) {
			switch f.Name {
			case "token":
				f.Name = "region-token-file"
				f.FromFile(client.ReadToken)
			case "ca":
				f.Name = "parent-ca-file"
				f.FromFile(session.ReadCertificates)
			}
		},
		NoVariable: []string{"insecure", "driver"},
	}, func(r *allotv1.JoinRegionResponse) render.Table {
		return render.Columns("BLOCK CIDRS GROWS-BY KEEPS-FREE", r.GetBlocks(), func(b *allotv1.Block) []any {
			return []any{b.GetName(), b.GetCidrs(), b.GetGrowth().GetGrowBy(), b.GetGrowth().GetKeepFree()}
		}).WithNote(fmt.Sprintf("This cluster is region %s. Carve subnets from these blocks, or let networks grow from them.",
			r.GetRegion()))
	})
}

// shownPrefixes is how many a region's row has room for.
const shownPrefixes = 4

// regionTable has one row for each region, so a count has a part for each family.
func regionTable(r *allotv1.ListRegionsResponse) render.Table {
	return render.Columns("NAME BLOCKS PREFIXES USED FREE UNCARVED LASTS CONTACT LABELS", r.GetRegions(),
		func(region *allotv1.Region) []any {
			var used, free, uncarved []string
			var lasts *durationpb.Duration
			for _, room := range region.GetRooms() {
				used, free = append(used, room.GetUsed()), append(free, render.ShortCount(room.GetFree()))
				uncarved = append(uncarved, render.BlockCount(room.GetUncarved(), room.GetTotal()))
				if room.GetLasts() != nil && (lasts == nil || room.GetLasts().AsDuration() < lasts.AsDuration()) {
					lasts = room.GetLasts()
				}
			}
			cidrs := region.GetCidrs()
			if len(cidrs) > shownPrefixes {
				cidrs = append(cidrs[:shownPrefixes:shownPrefixes], "...")
			}
			return []any{
				region.GetName(), region.GetBlocks(), cidrs, strings.Join(used, " + "), strings.Join(free, " + "),
				strings.Join(uncarved, " + "),
				roughly(lasts), contact(region), region.GetLabels(),
			}
		}).DropEmpty("LABELS")
}

// roughly leaves a forecast, which may be nil, no more precision than it has.
func roughly(d *durationpb.Duration) *durationpb.Duration {
	for _, unit := range []time.Duration{24 * time.Hour, time.Hour, time.Minute} {
		if d.AsDuration() >= 2*unit {
			return durationpb.New(d.AsDuration().Truncate(unit))
		}
	}
	return d
}

func contact(r *allotv1.Region) string {
	switch {
	case r.GetContactTime() != nil:
		return render.Cell(roughly(durationpb.New(max(0, time.Since(r.GetContactTime().AsTime())).Round(time.Second)))) + " ago"
	case r.GetClusterId() == "":
		return "not joined"
	}
	return "never"
}

func regionRecord(r *allotv1.GetRegionResponse) render.Table {
	t := render.Record(r)
	if rooms := r.GetRegion().GetRooms(); len(rooms) > 0 {
		t = t.Then(render.Columns("FAMILY USED FREE UNCARVED TOTAL LASTS", rooms, func(room *allotv1.RegionRoom) []any {
			return []any{
				room.GetFamily(), room.GetUsed(), render.ShortCount(room.GetFree()), render.BlockCount(room.GetUncarved(), room.GetTotal()),
				render.BlockCount(room.GetTotal(), room.GetTotal()), roughly(room.GetLasts()),
			}
		}))
	}
	if len(r.GetPrefixes()) == 0 {
		return t
	}
	prefixes := render.Columns("KIND NAME CIDR USED FREE LABELS DESCRIPTION", r.GetPrefixes(), func(p *allotv1.ReportedPrefix) []any {
		summary, _, _ := strings.Cut(p.GetDescription(), "\n")
		return []any{p.GetKind(), p.GetName(), p.GetCidr(), p.GetUsed(), render.ShortCount(p.GetFree()), p.GetLabels(), summary}
	}).DropEmpty("LABELS", "DESCRIPTION")
	note := "The prefixes are as reported at " + render.Cell(r.GetPrefixes()[0].GetReportTime()) + "."
	return t.Then(prefixes).WithNote(note).
		NoteIf(r.GetOmitted() > 0, fmt.Sprintf("%s It has %d more than fit in a report.", note, r.GetOmitted()))
}
