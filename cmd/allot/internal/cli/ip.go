package cli

import (
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/client"
)

func (a *app) ipCommands() *cobra.Command {
	targets := completions{"subnet": a.subnetNames(), "network": a.networkNames(), "host": a.hostNames()}
	return group("ip", "Allocate, release and look up addresses",
		a.attachCommand(), a.detachCommand(), a.historyCommand(), a.reconcileCommand(), a.batchCommand(),

		rpc(a, (*client.Client).Allocate, spec{
			use:   "alloc [SUBNET]",
			short: "Ensure that an owner holds addresses; a repeat returns the same ones",
			example: `  allot ip alloc web --owner vm-1
  allot ip alloc web --owner vm-1 --interface eth1 --count 4
  allot ip alloc --owner db-1 --address 10.0.0.50
  allot ip alloc --network prod --host rack1-a --owner vm-2
  allot ip alloc web --owner job-7 --ttl 1h`,
			help: map[string]string{
				"owner":         "who will hold them, such as a machine's id (required)",
				"subnet":        "the name or CIDR of the subnet to take from; or give --network or --address",
				"interface":     "tells apart several holdings of one owner",
				"address":       "ask for exactly this address",
				"count":         "how many addresses of each family, all or none (default 1)",
				"mac":           "the interface's MAC address",
				"hostname":      "the holder's DNS name",
				"allow-gateway": "the holder is a router: let --address be a subnet's gateway",
				"network":       "take from this network, in each family that it has",
				"family":        "take only this family from the network",
				"host":          "use only subnets that serve this host",
				"contiguous":    "let the addresses of each family be consecutive",
				"in-use-for":    "keep the addresses from other machines for this long, even after a release",
				"ttl":           "make it a lease that ends this long from now, such as 90s or 7d (default: permanent)",
				"addresses":     "ask for exactly these addresses, of any subnets, all or none",
				"add":           "add --addresses to what the interface holds already",
				"floating":      "make them floating addresses, which can be attached to fixed ones",
			},
			complete: targets,
		}, func(r *allotv1.AllocateResponse) table {
			return allocationTable(r.GetAllocations()).noting(!r.GetCreated(), repeatedAllocation(r))
		}),

		rpc(a, (*client.Client).Renew, spec{
			use:     "renew [ADDRESS]",
			short:   "Extend an owner's leases; none is ever shortened",
			example: "  allot ip renew --owner job-7 --ttl 2h",
			help: map[string]string{
				"owner":      "the holder (required)",
				"interface":  `renew only what this interface holds; "" is the unnamed one`,
				"address":    "renew only this address",
				"in-use-for": "keep the addresses from other machines for this long, even after a release",
				"ttl":        "let each lease last at least this long from now (default: its last ttl)",
			},
		}, func(r *allotv1.RenewResponse) table {
			permanent := slices.ContainsFunc(r.GetAllocations(), func(a *allotv1.Allocation) bool { return a.GetExpireTime() == nil })
			return allocationTable(r.GetAllocations()).noting(permanent, "What is permanent stays so; `allot ip update --ttl` makes it a lease.")
		}),

		rpc(a, (*client.Client).UpdateAllocation, spec{
			use:   "update [ADDRESS]",
			short: "Change the labels, hostname, MAC or lease of an address, or of all that an interface holds",
			example: `  allot ip update 10.0.0.50 --hostname db-1.example --clear labels
  allot ip update --owner vm-1 --interface eth1 --mac 02:00:00:00:00:07
  allot ip update --owner job-7 --clear ttl`,
			help: map[string]string{
				"address":       "change this address",
				"owner":         "change what this owner holds; with an address, refuse unless it is this owner's",
				"interface":     "the owner's interface (default: the unnamed one)",
				"mac":           "the new MAC address",
				"hostname":      "the new DNS name",
				"labels":        "the new labels, which replace all",
				"ttl":           "make it a lease that ends this long from now; --clear ttl makes it permanent",
				"allow-gateway": "the holder is a router, so the address may be a subnet's gateway",
				"unused":        "the old machine has let go, so the new MAC need not wait for its DHCP lease to end",
			},
			selectors: []string{"address", "owner", "interface"},
			omit: []string{
				"subnet", "cidr", "gateway", "network", "host", "options", "expire-time", "floating", "fixed-address", "fixed-space", "handover",
			},
		}, func(r *allotv1.UpdateAllocationResponse) table {
			return columns("ADDRESS OWNER INTERFACE MAC HOSTNAME LABELS REVISION EXPIRES", r.GetAllocations(), func(a *allotv1.Allocation) []any {
				return []any{a.GetAddress(), a.GetOwner(), a.GetInterface(), a.GetMac(), a.GetHostname(), a.GetLabels(), a.GetRevision(), a.GetExpireTime()}
			}).dropEmpty("EXPIRES").noting(slices.ContainsFunc(r.GetAllocations(), awaitsHandover),
				"DHCP gives it to a new MAC once the old machine's lease ends or is released. If that machine is gone, repeat this with --unused.")
		}),

		rpcWithRequest(a, (*client.Client).Release, spec{
			use:   "release [ADDRESS]",
			short: "Give addresses back",
			example: `  allot ip release --owner vm-1
  allot ip release 10.0.0.50 --owner db-1
  allot ip release 10.0.0.50 --force`,
			help: map[string]string{
				"owner":       "the holder; alone, it releases all that the owner holds in the space",
				"interface":   `release only what this interface holds; "" is the unnamed one`,
				"address":     "release only this address",
				"force":       "release the address whoever holds it",
				"quarantine":  "keep what is released from everyone, its last holder too, for this long",
				"unused":      "the machine has let go, so an earlier --in-use-for no longer counts",
				"end-cooling": "release nothing, but end the address's cooldown or quarantine now",
			},
		}, releaseTable),

		rpc(a, (*client.Client).Lookup, spec{
			use:   "lookup ADDRESS",
			short: "Show who holds an address, and the floating addresses that are attached to it",
		}, func(r *allotv1.LookupResponse) table { return describeAllocation(r.GetAllocation(), r.GetFloating()) }),

		rpc(a, (*client.Client).ListAllocations, spec{
			use:   "list [SUBNET]",
			short: "List allocations in address order",
			help: map[string]string{
				"subnet":      "only those in this subnet, by name or CIDR",
				"owner":       "only those of this owner",
				"mac":         "only those with this MAC address",
				"hostname":    "only those with this hostname, in any case",
				"labels":      labelFilterHelp,
				"within":      "only those inside this CIDR",
				"network":     "only those on this network",
				"host":        "only those allocated for this host",
				"all-tenants": "in the public space: include other tenants' allocations",
				"floating":    "only floating addresses",
			},
			complete: targets,
		}, func(r *allotv1.ListAllocationsResponse) table { return allocationTable(r.GetAllocations()) }),
	)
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

func releaseTable(r *allotv1.ReleaseResponse, request *allotv1.ReleaseRequest) table {
	switch {
	case r.GetCoolingEnded():
		return sentence("Ended the cooling of %s.", request.GetAddress())
	case request.GetEndCooling():
		return sentence("%s is not cooling down now.", request.GetAddress())
	}
	return allocationTable(r.GetReleased()).
		noting(len(r.GetReleased()) == 0, "Nothing was held in this tenant and space, so nothing was released.").
		noting(r.GetMoreReleased() > 0, fmt.Sprintf("%d more were released too.", r.GetMoreReleased()))
}

func allocationTable(allocations []*allotv1.Allocation) table {
	return columns("ADDRESS SUBNET GATEWAY OWNER INTERFACE REVISION EXPIRES FLOATING TENANT", allocations, func(a *allotv1.Allocation) []any {
		return []any{a.GetAddress(), a.GetSubnet(), a.GetGateway(), a.GetOwner(), a.GetInterface(), a.GetRevision(), a.GetExpireTime(), attachment(a), publicTenant(a)}
	}).dropEmpty("EXPIRES", "FLOATING", "TENANT")
}

// publicTenant is "" outside the public space, where an owner's name says whose an
// address is.
func publicTenant(a *allotv1.Allocation) string {
	if a.GetSpace() != publicSpace {
		return ""
	}
	return a.GetTenant()
}

// attachment says where a floating address points, and is "" for any other.
func attachment(a *allotv1.Allocation) string {
	switch {
	case !a.GetFloating():
		return ""
	case a.GetFixedAddress() == "":
		return "detached"
	}
	return inSpace(a.GetFixedAddress(), a.GetFixedSpace(), a.GetSpace())
}

// inSpace names an address's space if it is not the one at hand.
func inSpace(address, space, here string) string {
	if space == here {
		return address
	}
	return address + "@" + space
}

func awaitsHandover(a *allotv1.Allocation) bool { return a.GetHandover() != nil }

func describeAllocation(a *allotv1.Allocation, floating []*allotv1.Allocation) table {
	var attached []string
	for _, f := range floating {
		attached = append(attached, inSpace(f.GetAddress(), f.GetSpace(), a.GetSpace()))
	}
	return properties(slices.Concat([]property{
		{"Address", a.GetAddress()},
		{"Owner", a.GetOwner()},
		{"Interface", a.GetInterface()},
		{"MAC", a.GetMac()},
		{"Hostname", a.GetHostname()},
		{"Host", a.GetHost()},
		{"Labels", a.GetLabels()},
		{"Expires", a.GetExpireTime()},
		{"Handover", a.GetHandover().GetEndTime()},
		{"Floating", attachment(a)},
		{"Attached", attached},
		{"Allow gateway", ifSet(a.GetAllowGateway())},
		{"Subnet", a.GetSubnet()},
		{"Network", a.GetNetwork()},
		{"CIDR", a.GetCidr()},
		{"Gateway", a.GetGateway()},
	}, optionProperties(a.GetOptions()), []property{
		{"Tenant", a.GetTenant()},
		{"Space", a.GetSpace()},
		{"Revision", a.GetRevision()},
		{"Changed by", a.GetChangedBy()},
		{"Created", a.GetCreateTime()},
	}))
}
