package cli

import (
	"github.com/spf13/cobra"

	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/client"
)

func (a *app) reservationCommands() *cobra.Command {
	targets := completions{"subnet": a.subnetNames(), "network": a.networkNames()}
	return group("reservation", "Pin addresses to an owner or a MAC ahead of time",
		rpc(a, (*client.Client).CreateReservation, spec{
			use:   "create [ADDRESS]",
			short: "Pin an address, so that only that client is given it",
			example: `  allot reservation create 10.0.0.50 --owner db-1
  allot reservation create --subnet web --mac 02:00:00:00:00:07`,
			help: map[string]string{
				"address":   "the address to pin (default: the next free one of --subnet)",
				"subnet":    "the name or CIDR of the subnet to take from",
				"owner":     "the owner that it is kept for; or give --mac",
				"interface": "that owner's interface",
				"mac":       "keep it for whoever allocates with this MAC address",
			},
			complete: targets,
		}, func(r *allotv1.CreateReservationResponse) table {
			return describeReservation(r.GetReservation()).noting(!r.GetCreated(),
				"Already reserved: nothing was changed."+notApplied(r, "delete the reservation and make it again"))
		}),

		rpc(a, (*client.Client).GetReservation, spec{
			use:   "get ADDRESS",
			short: "Show whom an address is pinned to",
		}, func(r *allotv1.GetReservationResponse) table { return describeReservation(r.GetReservation()) }),

		rpc(a, (*client.Client).ListReservations, spec{
			use:   "list [SUBNET]",
			short: "List reservations in address order",
			help: map[string]string{
				"subnet":  "only those in this subnet, by name or CIDR",
				"network": "only those on this network",
				"owner":   "only those for this owner",
				"mac":     "only those for this MAC address",
				"labels":  labelFilterHelp,
			},
			complete: targets,
		}, func(r *allotv1.ListReservationsResponse) table {
			return columns("ADDRESS SUBNET OWNER INTERFACE MAC LABELS", r.GetReservations(), func(r *allotv1.Reservation) []any {
				return []any{r.GetAddress(), r.GetSubnet(), r.GetOwner(), r.GetInterface(), r.GetMac(), r.GetLabels()}
			})
		}),

		rpc(a, (*client.Client).DeleteReservation, spec{
			use:   "delete ADDRESS",
			short: "Unpin an address; whoever holds it keeps it",
		}, func(r *allotv1.DeleteReservationResponse) table {
			if r.GetReservation() == nil {
				return nothingDeleted("reservation")
			}
			return sentence("Deleted the reservation of %s.", r.GetReservation().GetAddress())
		}),
	)
}

func describeReservation(r *allotv1.Reservation) table {
	return properties([]property{
		{"Address", r.GetAddress()},
		{"Subnet", r.GetSubnet()},
		{"Owner", r.GetOwner()},
		{"Interface", r.GetInterface()},
		{"MAC", r.GetMac()},
		{"Labels", r.GetLabels()},
		{"Tenant", r.GetTenant()},
		{"Space", r.GetSpace()},
		{"Revision", r.GetRevision()},
		{"Changed by", r.GetChangedBy()},
		{"Created", r.GetCreateTime()},
	})
}
