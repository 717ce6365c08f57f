package address

import (
	"github.com/spf13/cobra"

	"github.com/allot-ipam/allot/cmd/allot/internal/cli/bind"
	"github.com/allot-ipam/allot/cmd/allot/internal/cli/render"
	"github.com/allot-ipam/allot/cmd/allot/internal/cli/session"
	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/client"
)

func reservationCommands(s *session.Session) *cobra.Command {
	return session.Group("reservation", "Pin addresses to an owner or a MAC ahead of time, or set ranges aside",
		session.RPC(s, (*client.Client).CreateReservation, bind.Spec{
			Use:   "create [ADDRESS]",
			Short: "Pin an address, or reserve a range (a-b or a CIDR), so that nobody else is given it",
			Example: `  allot reservation create 10.0.0.50 --owner db-1
  allot reservation create --subnet web --mac 02:00:00:00:00:07
  allot reservation create 10.0.0.100-10.0.0.119 --description "load balancers"`,
			Help: bind.Help{
				"subnet": "the name or CIDR of the subnet to take from",
				"owner":  "the owner that it is kept for; with neither this nor --mac, nobody gets it",
			},
		}, func(r *allotv1.CreateReservationResponse) render.Table {
			return render.Record(r).NoteIf(!r.GetCreated(),
				"Already reserved: nothing was changed."+notApplied(r, "delete the reservation and make it again"))
		}),

		session.RPC(s, (*client.Client).GetReservation, bind.Spec{
			Use: "get ADDRESS", Short: "Show whom an address or a range is reserved for",
		}, render.Record),

		session.ListAddresses(s, (*client.Client).ListReservations, bind.Spec{
			Use: "list [SUBNET]", Short: "List reservations in address order",
		}, func(r *allotv1.ListReservationsResponse) render.Table {
			return render.Columns("ADDRESS SUBNET OWNER INTERFACE MAC LABELS", r.GetReservations(), func(r *allotv1.Reservation) []any {
				return []any{r.GetAddress(), r.GetSubnet(), r.GetOwner(), r.GetInterface(), r.GetMac(), r.GetLabels()}
			})
		}),

		session.RPC(s, (*client.Client).DeleteReservation, bind.Spec{
			Use: "delete ADDRESS", Short: "Unpin an address, or end a whole range; holders keep what they have",
		}, func(r *allotv1.DeleteReservationResponse) render.Table {
			if r.GetReservation() == nil {
				return session.NothingDeleted("reservation")
			}
			return render.Sentence("Deleted the reservation of %s.", r.GetReservation().GetAddress())
		}),
	)
}
