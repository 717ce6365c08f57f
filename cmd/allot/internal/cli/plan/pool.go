package plan

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/allot-ipam/allot/cmd/allot/internal/cli/bind"
	"github.com/allot-ipam/allot/cmd/allot/internal/cli/render"
	"github.com/allot-ipam/allot/cmd/allot/internal/cli/session"
	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/client"
)

func poolCommands(s *session.Session) *cobra.Command {
	return session.Group("pool", "Manage pools of VLANs, VNIs and MACs",
		session.Create(s, (*client.Client).CreatePool, bind.Spec{
			Use: "create NAME RANGES...",
			Example: `  allot pool create ams --kind vlan 100-199 300
  allot pool create vms --kind mac 02:00:5e:00:00:00-02:00:5e:00:ff:ff`,
		}),
		session.RPCWithRequest(s, (*client.Client).GetPool, bind.Spec{
			Use: "get NAME [NUMBER]", Short: "Show a pool, or who has one of its numbers", Names: "pool",
			Example: "  allot pool get ams\n  allot pool get ams 100",
		}, showPool),
		session.List(s, (*client.Client).ListPools, "List a space's pools, and how full they are", poolTable),
		session.Update(s, (*client.Client).UpdatePool,
			bind.Spec{Example: "  allot pool update ams --range 100-299", Omit: []string{"kind"}}),
		session.Rename(s, "pool", "tenant", "space"),
		session.Delete(s, (*client.Client).DeletePool, " none of whose numbers is in use"),
	)
}

func showPool(r *allotv1.GetPoolResponse, request *allotv1.GetPoolRequest) render.Table {
	h := r.GetHolder()
	number := strings.ToUpper(r.GetPool().GetKind()) + " " + cmp.Or(h.GetNumber(), request.GetNumber())
	switch {
	case request.GetNumber() == "":
		return render.Record(r)
	case h == nil:
		return render.Sentence("%s is free.", number)
	case h.GetKind() == "":
		return render.Sentence("%s is taken.", number)
	}
	holder := strings.TrimSpace(h.GetKind() + " " + h.GetName())
	if h.GetOwner() != "" {
		holder += fmt.Sprintf(" (%s)", strings.TrimSpace(h.GetOwner()+" "+h.GetInterface()))
	}
	return render.Sentence("%s is taken by %s.", number, holder)
}

func poolTable(r *allotv1.ListPoolsResponse) render.Table {
	return render.Columns("NAME KIND RANGES USED FREE TOTAL ACCESS LABELS", r.GetPools(), func(p *allotv1.Pool) []any {
		u := r.GetUsage()[p.GetName()]
		return []any{p.GetName(), p.GetKind(), p.GetRanges(), u.GetUsed(), u.GetFree(), u.GetTotal(), access(p), p.GetLabels()}
	}).DropEmpty("ACCESS", "LABELS")
}
