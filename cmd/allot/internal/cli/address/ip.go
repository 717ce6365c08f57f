// Package address has the commands that take, pin, give back and watch addresses, and that show what has changed.
package address

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/allot-ipam/allot/cmd/allot/internal/cli/bind"
	"github.com/allot-ipam/allot/cmd/allot/internal/cli/render"
	"github.com/allot-ipam/allot/cmd/allot/internal/cli/session"
	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/client"
)

func Commands(s *session.Session) []*cobra.Command {
	return []*cobra.Command{ipCommands(s), claimCommands(s), reservationCommands(s), watchCommand(s), logCommand(s), searchCommand(s)}
}

// notApplied is a sentence to add to the note on a repeat, or "".
func notApplied(r interface{ GetNotApplied() []string }, wayOut string) string {
	if len(r.GetNotApplied()) == 0 {
		return ""
	}
	return fmt.Sprintf(" Not applied: %s; %s.", strings.Join(r.GetNotApplied(), ", "), wayOut)
}

func ipCommands(s *session.Session) *cobra.Command {
	return session.Group("ip", "Allocate, release and look up addresses",
		reconcileCommand(s), batchCommand(s), transferCommand(s), renumberCommand(s),

		session.RPCWithRequest(s, (*client.Client).Allocate, bind.Spec{
			Use:   "alloc [SUBNET]",
			Short: "Ensure that an owner holds addresses; a repeat returns the same ones",
			Example: `  allot ip alloc web --owner vm-1
  allot ip alloc web --owner vm-1 --interface eth1 --count 4
  allot ip alloc --owner db-1 --address 10.0.0.50
  allot ip alloc --network prod --host rack1-a --owner vm-2
  allot ip alloc web --owner job-7 --ttl 1h
  allot ip alloc web --owner vrrp-7 --member r1=eth0 --member r2=eth0`,
			Help: bind.Help{
				"subnet":     "the name or CIDR of the subnet to take from; or give --network or --address",
				"in-use-for": "keep the addresses from other machines for this long, even after a release",
				"add":        "add --addresses to what the interface holds already",
				"members":    "who shares the addresses, as OWNER or OWNER=INTERFACE; --owner, their group, alone holds them",
			},
		}, allocateTable),

		session.RPC(s, (*client.Client).Renew, bind.Spec{
			Use:     "renew [ADDRESS]",
			Short:   "Extend an owner's leases; none is ever shortened",
			Example: "  allot ip renew --owner job-7 --ttl 2h",
			Help: bind.Help{
				"interface":  `renew only what this interface holds; "" is the unnamed one`,
				"in-use-for": "keep the addresses from other machines for this long, even after a release",
			},
		}, func(r *allotv1.RenewResponse) render.Table {
			return allocationTable(r.GetAllocations()).NoteIf(slices.ContainsFunc(r.GetAllocations(), isPermanent),
				"What is permanent stays so; `allot ip update --ttl` makes it a lease.")
		}),

		session.RPC(s, (*client.Client).UpdateAllocation, bind.Spec{
			Use:   "update [ADDRESS]",
			Short: "Change the labels, description, hostname, MAC, members or lease of an address, or of all that an interface holds",
			Example: `  allot ip update 10.0.0.50 --hostname db-1.example --clear labels
  allot ip update --owner vm-1 --interface eth1 --mac 02:00:00:00:00:07
  allot ip update --owner job-7 --clear ttl
  allot ip update --owner vrrp-7 --add-member r3=eth0 --remove-member r1`,
			Help: bind.Help{
				"address":        "change this address",
				"owner":          "change what this owner holds; with an address, refuse unless it is this owner's",
				"interface":      "the owner's interface (default: the unnamed one)",
				"mac":            "the new MAC address",
				"hostname":       "the new DNS name",
				"labels":         "the new labels, which replace all",
				"members":        "the new members, as OWNER or OWNER=INTERFACE, which replace all",
				"add-members":    "members to add, as OWNER or OWNER=INTERFACE",
				"remove-members": "members to take away; an OWNER alone stands for all its interfaces",
				"ttl":            "make it a lease that ends this long from now; --clear ttl makes it permanent",
				"allow-gateway":  "the holder is a router, so the address may be a subnet's gateway",
				"unused":         "the old machine has let go, so the new MAC need not wait for its DHCP lease to end",
			},
			Selectors: []string{"address", "owner", "interface"},
			Omit: strings.Fields("subnet cidr gateway network host options expire-time floating " +
				"fixed-address fixed-space more-targets"),
		}, updateTable),

		session.RPCWithRequest(s, (*client.Client).Release, bind.Spec{
			Use:   "release [ADDRESS]",
			Short: "Give addresses back",
			Example: `  allot ip release --owner vm-1
  allot ip release 10.0.0.50 --owner db-1
  allot ip release 10.0.0.50 --force`,
			Help: bind.Help{
				"owner":       "the holder; alone, it releases all that the owner holds in the space, and leaves what it shares",
				"interface":   `release only what this interface holds; "" is the unnamed one`,
				"force":       "release the address whoever holds it",
				"unused":      "the machine has let go, so an earlier --in-use-for no longer counts",
				"end-cooling": "release nothing, but end the address's cooldown or quarantine now",
			},
		}, releaseTable),

		lookupCommand(s),

		session.ListAddresses(s, (*client.Client).ListAllocations, bind.Spec{
			Use:   "list [SUBNET]",
			Short: "List allocations in address order",
			Help:  bind.Help{"all-tenants": "in the public space: include other tenants' allocations"},
		}, func(r *allotv1.ListAllocationsResponse) render.Table { return allocationTable(r.GetAllocations()) }),

		session.RPC(s, (*client.Client).AttachFloating, bind.Spec{
			Use:   "attach ADDRESS FIXED-ADDRESS",
			Short: "Point a floating address at a fixed one, or move it there",
			Example: `  allot ip attach 203.0.113.7 10.0.0.2 --space public
  allot ip attach 203.0.113.7 10.0.0.3 --space public --if-revision 41
  allot ip attach 203.0.113.7 10.0.0.4 --space public --add`,
			Help: bind.Help{
				"if-revision": "refuse unless the floating address still has this revision; a move needs it",
				"add":         "attach it to this fixed address too, and keep the others",
			},
		}, floatingTable),

		session.RPC(s, (*client.Client).DetachFloating, bind.Spec{
			Use: "detach ADDRESS [FIXED-ADDRESS]", Short: "Detach a floating address from one fixed address or from all, and keep it",
		}, floatingTable),

		session.RPC(s, (*client.Client).ListHistory, bind.Spec{
			Use:   "history ADDRESS",
			Short: "Show who has held an address, newest first, and how each holding ended",
			Example: `  allot ip history 10.0.0.50
  allot ip history 10.0.0.50 --time 2026-03-01T14:30:00+01:00`,
			Help: bind.Help{"time": `only who held it at this moment, such as 2026-03-01T14:30:00Z or "2h ago"`},
		}, historyTable),
	)
}

// allocateTable shows the MAC too if a pool chose it.
func allocateTable(r *allotv1.AllocateResponse, request *allotv1.AllocateRequest) render.Table {
	t := allocationTable(r.GetAllocations())
	if request.GetMacPool() != "" {
		t.Rows[0] = append(t.Rows[0], "MAC")
		for i, a := range r.GetAllocations() {
			t.Rows[i+1] = append(t.Rows[i+1], render.Cell(a.GetMac()))
		}
	}
	return t.NoteIf(!r.GetCreated(), repeatedAllocation(r))
}

func repeatedAllocation(r *allotv1.AllocateResponse) string {
	note := "Already held: nothing was changed."
	if slices.ContainsFunc(r.GetAllocations(), func(a *allotv1.Allocation) bool { return a.GetExpireTime() != nil }) {
		note = "Already held: nothing but the lease may have changed."
	}
	if slices.Contains(r.GetNotApplied(), "host") || slices.Contains(r.GetNotApplied(), "contiguous") {
		return note + notApplied(r, "release it and allocate again")
	}
	return note + notApplied(r, "use `allot ip update`")
}

func isPermanent(a *allotv1.Allocation) bool { return a.GetExpireTime() == nil }

func allocationTable(allocations []*allotv1.Allocation) render.Table {
	const headings = "ADDRESS SUBNET GATEWAY OWNER INTERFACE REVISION EXPIRES FLOATING TENANT STATE REPLACED-BY MEMBERS"
	return render.Columns(headings, allocations, func(a *allotv1.Allocation) []any {
		return []any{
			a.GetAddress(), a.GetSubnet(), a.GetGateway(), a.GetOwner(), a.GetInterface(), a.GetRevision(), a.GetExpireTime(),
			render.Attachment(a), publicTenant(a), map[bool]string{true: "leaving"}[a.GetLeaving()], a.GetReplacedBy(),
			render.Members(a),
		}
	}).DropEmpty("EXPIRES", "FLOATING", "TENANT", "STATE", "REPLACED-BY", "MEMBERS")
}

func floatingTable[Reply interface{ GetAllocation() *allotv1.Allocation }](r Reply) render.Table {
	return allocationTable([]*allotv1.Allocation{r.GetAllocation()})
}

func updateTable(r *allotv1.UpdateAllocationResponse) render.Table {
	const headings = "ADDRESS OWNER INTERFACE MAC HOSTNAME LABELS REVISION EXPIRES MEMBERS"
	handover := slices.ContainsFunc(r.GetAllocations(), func(a *allotv1.Allocation) bool { return a.GetHandover() != nil })
	return render.Columns(headings, r.GetAllocations(), func(a *allotv1.Allocation) []any {
		return []any{
			a.GetAddress(), a.GetOwner(), a.GetInterface(), a.GetMac(), a.GetHostname(), a.GetLabels(), a.GetRevision(), a.GetExpireTime(),
			render.Members(a),
		}
	}).DropEmpty("EXPIRES", "MEMBERS").NoteIf(handover,
		"DHCP gives it to a new MAC once the old machine's lease ends or is released. If that machine is gone, repeat this with --unused.")
}

func historyTable(r *allotv1.ListHistoryResponse) render.Table {
	return render.Columns("OWNER INTERFACE MAC HOSTNAME FROM UNTIL CAUSE BY TENANT", r.GetEntries(), func(e *allotv1.HistoryEntry) []any {
		held := e.GetAllocation()
		return []any{
			held.GetOwner(), held.GetInterface(), held.GetMac(), held.GetHostname(),
			held.GetCreateTime(), e.GetEndTime(), e.GetEndCause(), e.GetEndedBy(), publicTenant(held),
		}
	}).DropEmpty("MAC", "HOSTNAME", "TENANT").NoteIf(len(r.GetEntries()) == 0,
		`No holder is on record for this tenant and space. "allot cluster settings get" shows how much history is kept.`)
}

func releaseTable(r *allotv1.ReleaseResponse, request *allotv1.ReleaseRequest) render.Table {
	switch {
	case r.GetCoolingEnded():
		return render.Sentence("Ended the cooling of %s.", request.GetAddress())
	case request.GetEndCooling():
		return render.Sentence("%s is not cooling down now.", request.GetAddress())
	}
	var notes []string
	if r.GetMoreReleased() > 0 {
		notes = append(notes, fmt.Sprintf("%d more were released too.", r.GetMoreReleased()))
	}
	if left := strings.Join(r.GetLeft(), ", "); left != "" {
		if r.GetMoreLeft() > 0 {
			left += fmt.Sprintf(" and %d more", r.GetMoreLeft())
		}
		notes = append(notes, fmt.Sprintf("No longer a member of %s; a shared address stays with its holder.", left))
	} else if len(r.GetReleased()) == 0 {
		notes = append(notes, "Nothing was held in this tenant and space, so nothing was released.")
	}
	if len(r.GetReleased()) == 0 && len(r.GetLeft()) > 0 {
		return render.Sentence("%s", strings.Join(notes, " "))
	}
	return allocationTable(r.GetReleased()).NoteIf(notes != nil, strings.Join(notes, " "))
}

// publicTenant is "" outside the public space, where an owner's name says whose an
// address is.
func publicTenant(a *allotv1.Allocation) string {
	if a.GetSpace() != "public" {
		return ""
	}
	return a.GetTenant()
}
