package plan

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/allot-ipam/allot/cmd/allot/internal/cli/bind"
	"github.com/allot-ipam/allot/cmd/allot/internal/cli/render"
	"github.com/allot-ipam/allot/cmd/allot/internal/cli/session"
	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/client"
)

func capacityCommand(s *session.Session) *cobra.Command {
	return session.RPCWithRequest(s, (*client.Client).GetCapacity, bind.Spec{
		Use: "capacity", Short: "Show what is fullest, how fast it grows, and when it fills", OnePage: true,
		Example: "  allot capacity --block ams\n  allot capacity --fits /24\n  allot capacity --by region --kind subnet",
		Adapt: func(f *bind.Field) {
			if f.Name == "by" {
				f.Check(isLabelKey)
			}
		},
	}, capacityTable)
}

func isLabelKey(text string) error {
	if key, _, paired := strings.Cut(text, "="); paired {
		return fmt.Errorf("give only the key, as in --by %s; to narrow the list, use --label %s", key, text)
	}
	return nil
}

var shortHistories = map[string]string{
	"young":     "it is too new",
	"gap":       "this node's change log has a gap",
	"retention": "the cluster's historyMaxAge is too short",
	"reading":   "the node is still reading its change log, so ask again",
}

func capacityTable(r *allotv1.GetCapacityResponse, request *allotv1.GetCapacityRequest) render.Table {
	var reasons, notes []string
	const headings = "KIND NAME FAMILY MEMBERS FULL USED FREE 7-DAYS 30-DAYS FILLS LARGEST-FREE FITS REPORTED"
	now := time.Now()
	t := render.Columns(headings, r.GetCapacities(), func(c *allotv1.Capacity) []any {
		if why := shortHistories[c.GetShortHistory()]; why != "" && !slices.Contains(reasons, why) {
			reasons = append(reasons, why)
		}
		week, month := growth(c.GetWeek()), growth(c.GetMonth())
		if c.GetReportTime() != nil {
			week, month = "", ""
		}
		return []any{
			c.GetKind(), c.GetName(), c.GetFamily(), render.IfSet(c.GetMembers()), fmt.Sprintf("%d%%", int(c.GetFullness()*100+1e-9)),
			amount(c.GetUsed(), c.GetUnit()), amount(c.GetFree(), c.GetUnit()), week, month, fills(c, now),
			c.GetLargestFree(), render.ShortCount(c.GetFits()), age(c.GetReportTime(), now),
		}
	}).DropEmpty("MEMBERS", "LARGEST-FREE", "FITS", "REPORTED")
	regionFills := func(c *allotv1.Capacity) bool { return c.GetReportTime() != nil && c.GetFillTime() != nil }
	if slices.ContainsFunc(r.GetCapacities(), regionFills) {
		notes = append(notes, "A region FILLS then only if it gets no further prefix.")
	}
	if by := request.GetBy(); by != "" {
		notes = append(notes, fmt.Sprintf("NAME is the value of the label %s.", render.Cell(by)))
	}
	if len(reasons) > 0 {
		notes = append(notes, "A ? means too little history: "+strings.Join(reasons, ", or ")+".")
	}
	if shown := len(r.GetCapacities()); shown < int(r.GetCount()) {
		notes = append(notes, fmt.Sprintf("These are the fullest %d of %d; for more, raise --limit.", shown, r.GetCount()))
	}
	return t.NoteIf(len(notes) > 0, strings.Join(notes, " "))
}

// amount writes a count as the tree does.
func amount(decimal, unit string) string {
	switch {
	case unit != "/64s":
		return render.ShortCount(decimal)
	case decimal == "1":
		return "1 /64"
	}
	return render.ShortCount(decimal) + " /64s"
}

func growth(g *allotv1.Growth) string {
	switch change := g.GetChange(); {
	case g == nil:
		return "?"
	case change == 0:
		return "0"
	case math.Abs(change) < 1:
		return fmt.Sprintf("%+.2f", change)
	default:
		return fmt.Sprintf("%+.0f", change)
	}
}

func fills(c *allotv1.Capacity, now time.Time) string {
	switch {
	case c.GetFree() == "0" && !c.GetFillTime().AsTime().After(now.Add(time.Hour)): // A later time is that of what can still grow.
		return "full"
	case c.GetWeek() == nil && c.GetReportTime() == nil:
		return "?"
	case c.GetFillTime() == nil:
		return ""
	}
	return c.GetFillTime().AsTime().Format(time.DateOnly)
}
