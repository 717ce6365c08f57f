package importfile

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"

	"github.com/allot-ipam/allot/alloc"
	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/apitext"
)

// readAddress is readPrefix for an allocation or reservation.
func (r *row) readAddress(space string, before int) {
	if span, ok := r.reservedRange(); ok {
		reservation := r.record.GetReservation()
		reservation.Address, reservation.Labels = r.cell(r.h.key), r.labels
		if !r.explicit { // What stands where a hostname would says what the range is for.
			reservation.Address, reservation.Hostname, reservation.Description = span.First.String()+"-"+span.Last.String(), "",
				trim(reservation.GetHostname()+"\n"+reservation.GetDescription())
		}
		if len(r.Problems) == before {
			r.keep(r.record, space, netip.PrefixFrom(span.First, span.First.BitLen()), true)
		}
		return
	}
	addr, ok := r.address(r.h.key)
	if !ok {
		return
	}
	if a := r.record.GetAllocation(); a != nil {
		a.Address, a.Labels = addr.String(), r.labels
		if !r.explicit && a.GetMac() == "" && slices.Contains(freeWords, fold(a.GetOwner()+a.GetHostname())) {
			r.passOver("rows passed over, since their owner or hostname says that they are free")
			return
		}
		if a.GetOwner() == "" {
			a.Owner = r.fallbackOwner(a.GetHostname(), cmp.Or(a.GetMac(), a.GetAddress()))
		}
	} else if c := r.record.GetCooldown(); c != nil {
		c.Address, c.Labels = addr.String(), r.labels
	} else {
		reservation := r.record.GetReservation()
		if reservation.GetMac() != "" && !r.explicit { // It can be kept for only one of the two.
			r.moveToLabel("owner", &reservation.Owner)
			r.moveToLabel("interface", &reservation.Interface)
		}
		if reservation.GetMac() == "" && reservation.GetOwner() == "" && !r.explicit && r.h.end == none {
			reservation.Owner = r.fallbackOwner(reservation.GetHostname(), addr.String())
		}
		reservation.Address, reservation.Labels = addr.String(), r.labels
	}
	switch {
	case len(r.Problems) > before:
	case r.h.end != none && r.record.GetCooldown() == nil:
		r.keepRange(addr)
	default:
		r.keep(r.record, space, netip.PrefixFrom(addr, addr.BitLen()), r.explicit)
		r.readGatewayMark(space, addr)
	}
}

// reservedRange reads a reservation's address as a range. Without a kind, a CIDR is an address and its mask.
func (r *row) reservedRange() (alloc.Range, bool) {
	if r.record.GetReservation() == nil || r.h.end != none {
		return alloc.Range{}, false
	}
	if span, ok := r.addressRange(); ok || !r.explicit {
		return span, ok
	}
	span, err := alloc.ParseRange(r.cell(r.h.key))
	return span, err == nil && span.First != span.Last
}

// readFurtherAddresses takes the columns that --map calls "address", beside the row's own, or "exclude".
func (r *row) readFurtherAddresses(space string) {
	for _, i := range r.unknown {
		if i >= len(r.h.mapped) || !r.h.mapped[i] {
			continue
		}
		for _, addr := range addressesIn(r.cell(i)) {
			switch r.h.folded[i] {
			case "address":
				r.addAllocation(&allotv1.Allocation{
					Space: space, Owner: r.record.GetAllocation().GetOwner(), Interface: labelKey(r.h.titles[i]),
				}, addr)
			case "exclude":
				r.addReservation(&allotv1.Reservation{Space: space, Description: oneLine(r.h.titles[i])}, addr)
			}
		}
	}
}

// readGatewayMark follows phpIPAM, which marks a subnet's gateway among its addresses.
func (r *row) readGatewayMark(space string, addr netip.Addr) {
	mark := cmp.Or(r.labels["gateway"], r.labels["is-gateway"], "no")
	if marked, _ := parseBool(mark); !marked || r.explicit { // Other text is a mere label.
		return
	}
	if !r.subnet.IsValid() || r.subnet.IsSingleIP() {
		r.problem("%s is marked as a gateway, but of which subnet is not said: give it a mask or a Subnet column", addr)
		return
	}
	r.noteRow("marked as the gateway, which makes or sets its subnet")
	subnet := &allotv1.Subnet{Space: space, Cidr: r.subnet.String(), Gateway: addr.String()}
	r.add(&allotv1.Record{Kind: &allotv1.Record_Subnet{Subnet: subnet}})
}

func (r *row) moveToLabel(key string, field *string) {
	if *field != "" {
		r.label(key, *field)
		*field = ""
		r.noteRow("reserved for the MAC, with owner and interface as labels")
	}
}

func (r *row) fallbackOwner(hostname, last string) string {
	for _, i := range r.h.devices {
		if device := r.cell(i); device != "" {
			r.noteRow("the device is the owner")
			return oneLine(device)
		}
	}
	if hostname != "" {
		r.noteRow("no owner, so the hostname is the owner")
		return hostname
	}
	r.noteRow(`no owner, so it is "` + apitext.UnknownOwner("") + `" and the MAC or address`)
	return apitext.UnknownOwner(last)
}

// address reads a cell, and checks it against what the sheet says of its subnet.
func (r *row) address(i int) (netip.Addr, bool) {
	addr, bits, err := parseMasked(r.cell(i), r.cell(r.h.mask))
	if err != nil {
		r.cellProblem(i, err)
		return addr, false
	}
	var subnet netip.Prefix
	if bits != none {
		subnet = netip.PrefixFrom(addr, bits).Masked()
	}
	if text := r.cell(r.h.within); text != "" && strings.Contains(text, "/") {
		if subnet, err = parsePrefix(text, ""); err != nil {
			r.cellProblem(r.h.within, err)
			return addr, false
		}
	} else if text != "" {
		r.notes.add("columns not used", r.h.titles[r.h.within])
	}
	if subnet.IsValid() && !r.explicit {
		r.Masks[Located{r.resource.Interface().(interface{ GetSpace() string }).GetSpace(), subnet}] = true
	}
	if r.subnet = cmp.Or(subnet, r.tableSubnet); r.subnet.IsValid() && !r.subnet.Contains(addr) {
		r.problem("%s is not in its subnet, %s: correct one of them", addr, r.subnet)
	}
	return addr, true
}

func (r *row) keepRange(first netip.Addr) {
	last, ok := r.address(r.h.end)
	if !ok {
		return
	}
	if last.Less(first) || last.Is4() != first.Is4() {
		r.problem("%s to %s is no range: give the lower address first, both of one family", first, last)
		return
	}
	r.noteRow("ranges that became a reservation each")
	r.addReservedRange(r.record.GetReservation(), alloc.Range{First: first, Last: last})
}
