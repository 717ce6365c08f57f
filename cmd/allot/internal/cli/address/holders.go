package address

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/allot-ipam/allot/cmd/allot/internal/cli/bind"
	"github.com/allot-ipam/allot/cmd/allot/internal/cli/render"
	"github.com/allot-ipam/allot/cmd/allot/internal/cli/session"
	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/client"
)

// This file has the commands that change who holds what, with no moment in which nobody does.

func transferCommand(s *session.Session) *cobra.Command {
	return session.RPC(s, (*client.Client).TransferAddresses, bind.Spec{
		Use:   "transfer [ADDRESS]",
		Short: "Hand an address, or all that an owner has, to another holder",
		Example: `  allot ip transfer 10.0.0.50 --owner db-1 --to-owner db-2
  allot ip transfer --owner vm-1 --interface eth0 --to-interface eth1
  allot ip transfer 203.0.113.7@public --tenant red --owner lb --to-tenant blue`,
		Help:       bind.Help{"interface": `only what this interface has; "" is the unnamed one`},
		NoVariable: []string{"to-owner", "to-interface", "to-tenant", "mac", "hostname"},
	}, func(r *allotv1.TransferAddressesResponse) render.Table {
		return allocationTable(r.GetAllocations()).
			NoteIf(r.GetOtherCount() > 0, fmt.Sprintf("Reservations, claims and memberships that went along: %d.", r.GetOtherCount())).
			NoteIf(!r.GetTransferred(), "The new holder has it already: nothing was changed.")
	})
}

func renumberCommand(s *session.Session) *cobra.Command {
	return session.RPCWithRequest(s, (*client.Client).Renumber, bind.Spec{
		Use:   "renumber",
		Short: "Move an owner, or all holders of a subnet, to new addresses",
		Long: `Move an owner, or all holders of a subnet, to new addresses.

Each interface holds both addresses, the old one marked as leaving, until the same command is
run with --finish or --abort. Holders that it passes over are listed, and it then fails.`,
		Example: `  allot ip renumber --owner vm-1 --to new
  allot ip renumber --from old --to new --keep-offset
  allot ip renumber --from old --to new --keep-offset --finish`,
		Help: bind.Help{
			"owner":       "only this owner (default: every holder in --from, which needs a tenant admin)",
			"interface":   `only this interface of the owner; "" is the unnamed one`,
			"from":        "the name or CIDR of the subnet to leave (default: the one that the owner is in)",
			"to":          "the name or CIDR of the subnet to move to; --finish and --abort do without",
			"finish":      "release the old addresses; their floating addresses and reservations go to the new ones",
			"if-revision": "with --owner: refuse unless each old address still has this revision",
		},
		NoVariable: []string{"from", "to", "finish", "abort"},
	}, renumberTable)
}

func renumberTable(r *allotv1.RenumberResponse, request *allotv1.RenumberRequest) render.Table {
	skipped := render.Skipped(r.GetSkipped(), r.GetSkippedCount(), request.GetDryRun())
	if request.GetDryRun() {
		return skipped
	}
	count := func(what string) string { return render.Count(what, r.GetCount(), len(r.GetReplacements())) }
	return render.Columns("OLD NEW OWNER INTERFACE", r.GetReplacements(), func(p *allotv1.Replacement) []any {
		return []any{p.GetFrom(), p.GetTo(), p.GetOwner(), p.GetInterface()}
	}).
		WithNote(count("Under way")).
		NoteIf(r.GetCount() > 0, count("Under way")+" Both addresses are held until you repeat this with --finish or --abort.").
		NoteIf(request.GetFinish(), count("Finished")).
		NoteIf(request.GetAbort(), count("Aborted")).
		Then(skipped)
}
