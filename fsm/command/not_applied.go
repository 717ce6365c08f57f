package command

import (
	"slices"

	"github.com/allot-ipam/allot/fsm/record"
)

// A repeat changes nothing that describes a holder. The methods in this file name, as the API's JSON
// does, the fields that a request gives and that differ from what it found.

type fieldNames []string

func (f *fieldNames) addIf(differs bool, name string) {
	if differs && !slices.Contains(*f, name) {
		*f = append(*f, name)
	}
}

func (f *fieldNames) addDetails(asked, found *record.Details) {
	f.addIf(asked.MAC != record.MAC{} && asked.MAC != found.MAC, "mac")
	f.addIf(asked.Hostname != "" && asked.Hostname != found.Hostname, "hostname")
	f.addIf(!found.Labels.Match(asked.Labels), "labels")
	f.addIf(asked.Description != "" && asked.Description != found.Description, "description")
}

// NotApplied compares a repeat with what its interface holds, in address order.
func (op *Allocate) NotApplied(held []*record.Allocation) []string {
	var names fieldNames
	for i, a := range held {
		names.addDetails(&op.Details, &a.Details)
		names.addIf(op.Host != "" && op.Host != a.Host, "host")
		names.addIf(op.TTL != 0 && !a.IsLease(), "ttl")
		names.addIf(op.AllowGateway && !a.AllowGateway && (a.Address == op.Address || len(op.Addresses) > 0), "allowGateway")
		names.addIf(slices.ContainsFunc(op.Members, func(m record.Sharer) bool { return !a.Members().Contains(m) }), "members")
		gap := i > 0 && a.Address.Is4() == held[i-1].Address.Is4() && a.Address != held[i-1].Address.Next()
		names.addIf(op.Contiguous && gap, "contiguous")
	}
	return names
}

// NotApplied compares the request with the claim that it gave.
func (op *CreateClaim) NotApplied(c *record.Claim) []string {
	var names fieldNames
	names.addDetails(&op.Spec.Details, &c.Details)
	names.addIf(op.Spec.TTL != c.TTL, "ttl")
	names.addIf(c.Pending() && op.BindWithin != c.Lease.TTL, "bindWithin")
	return names
}

// NotApplied compares the request with the reservation that it gave.
func (op *CreateReservation) NotApplied(r *record.Reservation) []string {
	var names fieldNames
	names.addDetails(&record.Details{Hostname: op.Spec.Hostname, Labels: op.Spec.Labels, Notes: op.Spec.Notes},
		&record.Details{Hostname: r.Hostname, Labels: r.Labels, Notes: r.Notes})
	return names
}
