package cli

import (
	"github.com/spf13/cobra"

	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/client"
)

func (a *app) historyCommand() *cobra.Command {
	return rpc(a, (*client.Client).ListHistory, spec{
		use:   "history ADDRESS",
		short: "Show who has held an address, newest first, and how each holding ended",
		example: `  allot ip history 10.0.0.50
  allot ip history 10.0.0.50 --time 2026-03-01T14:30:00+01:00`,
		help: map[string]string{"time": `only who held it at this moment, such as 2026-03-01T14:30:00Z or "2h ago"`},
	}, func(r *allotv1.ListHistoryResponse) table {
		return columns("OWNER INTERFACE MAC HOSTNAME FROM UNTIL CAUSE BY TENANT", r.GetEntries(), func(e *allotv1.HistoryEntry) []any {
			held := e.GetAllocation()
			return []any{
				held.GetOwner(), held.GetInterface(), held.GetMac(), held.GetHostname(),
				held.GetCreateTime(), e.GetEndTime(), e.GetEndCause(), e.GetEndedBy(), publicTenant(held),
			}
		}).dropEmpty("MAC", "HOSTNAME", "TENANT").
			noting(len(r.GetEntries()) == 0, `No holder is on record for this tenant and space. "allot cluster settings get" shows how much history is kept.`)
	})
}
