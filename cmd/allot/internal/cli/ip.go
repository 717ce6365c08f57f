package cli

import (
	"slices"

	"github.com/spf13/cobra"

	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/client"
)

func (a *app) ipCommands() *cobra.Command {
	targets := completions{"subnet": a.subnetNames(), "network": a.networkNames(), "host": a.hostNames()}
	return group("ip", "Allocate, release and look up addresses",
		rpc(a, (*client.Client).Allocate, spec{
			use:   "alloc [SUBNET]",
			short: "Ensure that an owner holds addresses; a repeat returns the same ones",
			example: `  allot ip alloc web --owner vm-1
  allot ip alloc web --owner vm-1 --interface eth1 --count 4
  allot ip alloc --owner db-1 --address 10.0.0.50
  allot ip alloc --network prod --host rack1-a --owner vm-2`,
			help: map[string]string{
				"owner":         "who will hold them, such as a machine's id (required)",
				"subnet":        "the name or CIDR of the subnet to take from; or give --network or --address",
				"interface":     "tells apart several holdings of one owner",
				"address":       "ask for exactly this address",
				"count":         "how many addresses of each family, all or none (default 1)",
				"mac":           "the interface's MAC address",
				"hostname":      "the holder's DNS name",
				"allow-gateway": "let --address be the subnet's gateway",
				"network":       "take from this network, in each family that it has",
				"family":        "take only this family from the network",
				"host":          "use only subnets that serve this host",
				"contiguous":    "let the addresses of each family be consecutive",
			},
			complete: targets,
		}, func(r *allotv1.AllocateResponse) table {
			return allocationTable(r.GetAllocations()).noting(!r.GetCreated(), "Already held: nothing was changed.")
		}),

		rpc(a, (*client.Client).Release, spec{
			use:   "release [ADDRESS]",
			short: "Give addresses back",
			example: `  allot ip release --owner vm-1
  allot ip release 10.0.0.50 --owner db-1
  allot ip release 10.0.0.50 --force`,
			help: map[string]string{
				"owner":     "the holder; alone, it releases all that the owner holds in the space",
				"interface": `release only what this interface holds; "" is the unnamed one`,
				"address":   "release only this address",
				"force":     "release the address whoever holds it",
			},
		}, func(r *allotv1.ReleaseResponse) table {
			return allocationTable(r.GetReleased()).noting(len(r.GetReleased()) == 0, "Nothing was held, so nothing was released.")
		}),

		rpc(a, (*client.Client).Lookup, spec{
			use:   "lookup ADDRESS",
			short: "Show who holds an address",
		}, func(r *allotv1.LookupResponse) table { return describeAllocation(r.GetAllocation()) }),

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
			},
			complete: targets,
		}, func(r *allotv1.ListAllocationsResponse) table { return allocationTable(r.GetAllocations()) }),
	)
}

func allocationTable(allocations []*allotv1.Allocation) table {
	headings := "ADDRESS SUBNET GATEWAY OWNER INTERFACE REVISION"
	// Only in the public space does an owner's name not say whose an address is.
	public := len(allocations) > 0 && allocations[0].GetSpace() == publicSpace
	if public {
		headings += " TENANT"
	}
	return columns(headings, allocations, func(a *allotv1.Allocation) []any {
		row := []any{a.GetAddress(), a.GetSubnet(), a.GetGateway(), a.GetOwner(), a.GetInterface(), a.GetRevision()}
		if public {
			row = append(row, a.GetTenant())
		}
		return row
	})
}

func describeAllocation(a *allotv1.Allocation) table {
	return properties(slices.Concat([]property{
		{"Address", a.GetAddress()},
		{"Owner", a.GetOwner()},
		{"Interface", a.GetInterface()},
		{"MAC", a.GetMac()},
		{"Hostname", a.GetHostname()},
		{"Host", a.GetHost()},
		{"Labels", a.GetLabels()},
		{"Subnet", a.GetSubnet()},
		{"Network", a.GetNetwork()},
		{"CIDR", a.GetCidr()},
		{"Gateway", a.GetGateway()},
	}, optionProperties(a.GetOptions()), []property{
		{"Tenant", a.GetTenant()},
		{"Space", a.GetSpace()},
		{"Revision", a.GetRevision()},
		{"Created", a.GetCreateTime()},
	}))
}
