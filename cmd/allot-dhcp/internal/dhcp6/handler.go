// Package dhcp6 answers DHCPv6 packets as RFC 8415 says, for non-temporary
// addresses. Package lease decides who gets which.
package dhcp6

import (
	"context"
	"crypto/sha256"
	"errors"
	"net/netip"
	"slices"
	"time"

	"github.com/insomniacslk/dhcp/dhcpv6"
	"github.com/insomniacslk/dhcp/iana"

	"github.com/allot-ipam/allot/cmd/allot-dhcp/internal/lease"
	"github.com/allot-ipam/allot/cmd/allot-dhcp/internal/packet"
)

// minRefresh is IRT_MINIMUM (RFC 8415, 7.6).
const minRefresh = 10 * time.Minute

// Handler keeps nothing between packets.
type Handler struct {
	Manager *lease.Manager
}

// addressee says whether a type of message names its server (RFC 8415, 16).
type addressee int

const (
	allServers addressee = iota
	oneServer
	either
)

type rule struct {
	name  string
	to    addressee
	serve func(*Handler, context.Context, *request, *reply) error
}

var rules = map[dhcpv6.MessageType]rule{
	dhcpv6.MessageTypeSolicit:            {"solicit", allServers, (*Handler).solicit},
	dhcpv6.MessageTypeRequest:            {"request", oneServer, (*Handler).request},
	dhcpv6.MessageTypeConfirm:            {"confirm", allServers, (*Handler).confirm},
	dhcpv6.MessageTypeRenew:              {"renew", oneServer, (*Handler).extend},
	dhcpv6.MessageTypeRebind:             {"rebind", allServers, (*Handler).extend},
	dhcpv6.MessageTypeRelease:            {"release", oneServer, (*Handler).release},
	dhcpv6.MessageTypeDecline:            {"decline", oneServer, (*Handler).release},
	dhcpv6.MessageTypeInformationRequest: {"information_request", either, (*Handler).inform},
}

func (h *Handler) Handle(ctx context.Context, in packet.In) (packet.Out, error) {
	r, err := parse(in)
	if err != nil {
		return packet.Out{}, err
	}
	rule, known := rules[r.MessageType]
	if !known {
		return packet.Out{}, packet.ErrUnsupported
	}
	identity, named := h.identity(), r.Options.ServerID()
	w := newReply(r, identity)
	unicast := in.Unicast && len(r.relays) == 0
	switch {
	case rule.to != either && (r.machine.Owner == "" || (named != nil) != (rule.to == oneServer)):
		err = packet.ErrMalformed
	case named != nil && !identity.Equal(named):
		err = packet.ErrOtherServer
	case len(r.relays) == 0 && len(in.Serves) == 0:
		err = lease.ErrNoLink
	case unicast && rule.to != oneServer:
		err = packet.ErrMalformed
	case unicast: // A unicast would not tell which link the client is on (RFC 8415, 18.4).
		w.AddOption(status(iana.StatusUseMulticast))
	default:
		err = rule.serve(h, ctx, r, w)
	}
	if err != nil {
		return packet.Out{Request: rule.name}, err
	}
	return w.finish(rule.name), nil
}

// identity is the same for all servers of a cluster, so any of them answers a client
// that names one. It is a UUID of version 8 (RFC 6355 and RFC 9562).
func (h *Handler) identity() dhcpv6.DUID {
	clusterID, _ := h.Manager.Position()
	sum := sha256.Sum256([]byte("allot-dhcp " + clusterID))
	sum[6], sum[8] = sum[6]&0x0f|0x80, sum[8]&0x3f|0x80
	return &dhcpv6.DUIDUUID{UUID: [16]byte(sum[:16])}
}

// unavailable reports whether the answer is that there is no address, rather than silence.
func unavailable(err error) bool {
	return errors.Is(err, lease.ErrFull) || errors.Is(err, lease.ErrUnknown) || errors.Is(err, lease.ErrWrong)
}

// chooser is [lease.Manager.Offer] or [lease.Manager.Assign].
type chooser func(context.Context, *lease.Machine, netip.Addr) (lease.Lease, error)

// distinct chooses an address that is not in taken. The manager would give one that is kept
// for the MAC to each of its associations.
func (choose chooser) distinct(ctx context.Context, a association, hint netip.Addr, taken []netip.Addr) (lease.Lease, error) {
	if slices.Contains(taken, hint) {
		hint = netip.Addr{}
	}
	for m := *a.machine; m.Index <= len(taken); m.Index++ {
		if l, err := choose(ctx, &m, hint); err != nil || !slices.Contains(taken, l.Addr) {
			return l, err
		}
	}
	return lease.Lease{}, lease.ErrFull
}

// solicit says nothing to a machine that the link is not for, which may be another server's.
func (h *Handler) solicit(ctx context.Context, r *request, w *reply) error {
	choose := chooser(h.Manager.Assign)
	if r.GetOneOption(dhcpv6.OptionRapidCommit) == nil {
		choose, w.MessageType = h.Manager.Offer, dhcpv6.MessageTypeAdvertise
	}
	if len(r.associations) == 0 {
		return packet.ErrUnsupported
	}
	for i, a := range r.associations {
		l, err := choose.distinct(ctx, a, a.hint(), w.taken)
		switch {
		case err == nil:
			w.grant(a, []lease.Lease{l}, nil)
		case !unavailable(err), i == 0 && errors.Is(err, lease.ErrUnknown):
			return err
		default:
			w.deny(a, iana.StatusNoAddrsAvail)
		}
	}
	if w.first == nil {
		w.MessageType = dhcpv6.MessageTypeAdvertise // A Reply would end the client's search.
	} else if w.MessageType == dhcpv6.MessageTypeReply {
		w.AddOption(&dhcpv6.OptionGeneric{OptionCode: dhcpv6.OptionRapidCommit})
	}
	w.denyOtherKinds(iana.StatusNoAddrsAvail, iana.StatusNoPrefixAvail)
	return nil
}

// request takes the client's addresses as hints (RFC 8415, 18.3.2).
func (h *Handler) request(ctx context.Context, r *request, w *reply) error {
	for _, a := range r.associations {
		var l lease.Lease
		err := lease.ErrUnknown
		if a.hint().IsValid() && !slices.Contains(w.taken, a.hint()) {
			l, err = h.Manager.Commit(ctx, a.machine, a.hint(), true)
		}
		if unavailable(err) {
			// Only a refusal needs a quorum's word, which can take seconds for each association.
			if !onLink(h.Manager.Segment(a.machine.Link), a.addrs) {
				segment, err := h.Manager.ConfirmedSegment(ctx, a.machine)
				if err != nil {
					return err
				}
				if !onLink(segment, a.addrs) {
					w.deny(a, iana.StatusNotOnLink)
					continue
				}
			}
			l, err = chooser(h.Manager.Assign).distinct(ctx, a, netip.Addr{}, w.taken)
		}
		switch {
		case err == nil:
			w.grant(a, []lease.Lease{l}, nil)
		case unavailable(err):
			w.deny(a, iana.StatusNoAddrsAvail)
		default:
			return err
		}
	}
	w.denyOtherKinds(iana.StatusNoAddrsAvail, iana.StatusNoPrefixAvail)
	return nil
}

// extend serves Renew and Rebind (RFC 8415, 18.3.4 and 18.3.5). An address that is not the
// client's comes back with no lifetime, beside the one that is.
func (h *Handler) extend(ctx context.Context, r *request, w *reply) error {
	// Every association keeps what it has before any gets a replacement.
	var taken []netip.Addr
	leases, ended := make([][]lease.Lease, len(r.associations)), make([][]netip.Addr, len(r.associations))
	for i, a := range r.associations {
		for _, addr := range a.addrs {
			if slices.Contains(taken, addr) {
				continue
			}
			switch l, err := h.Manager.Commit(ctx, a.machine, addr, true); {
			case err == nil:
				leases[i], taken = append(leases[i], l), append(taken, addr)
			case errors.Is(err, lease.ErrWrong):
				ended[i] = append(ended[i], addr)
			case !errors.Is(err, lease.ErrUnknown):
				return err
			}
		}
	}
	// A dynamic lease that one association names is wrong for it, but may be good for another.
	for i := range ended {
		ended[i] = slices.DeleteFunc(ended[i], func(addr netip.Addr) bool { return slices.Contains(taken, addr) })
	}
	known := false
	for i, a := range r.associations {
		if len(leases[i]) == 0 && len(ended[i]) == len(a.addrs) {
			if l, err := chooser(h.Manager.Assign).distinct(ctx, a, netip.Addr{}, taken); err == nil {
				leases[i], taken = append(leases[i], l), append(taken, l.Addr)
			} else if !unavailable(err) {
				return err
			}
		}
		if len(leases[i])+len(ended[i]) == 0 {
			w.deny(a, iana.StatusNoBinding)
			continue
		}
		w.grant(a, leases[i], ended[i])
		known = true
	}
	if !known && r.MessageType == dhcpv6.MessageTypeRebind {
		return lease.ErrUnknown // It may be another server's client.
	}
	w.denyOtherKinds(iana.StatusNoBinding, iana.StatusNoBinding)
	return nil
}

// confirm says only whether the addresses suit the link (RFC 8415, 18.3.3).
func (h *Handler) confirm(ctx context.Context, r *request, w *reply) error {
	var addrs []netip.Addr
	for _, a := range r.associations {
		addrs = append(addrs, a.addrs...)
	}
	for _, temporary := range r.Options.IATA() { // They are another server's, but on this link or not.
		for _, given := range temporary.Options.Addresses() {
			addrs = append(addrs, address(given.IPv6Addr))
		}
	}
	if len(addrs) == 0 {
		return packet.ErrUnsupported
	}
	segment, err := h.Manager.ConfirmedSegment(ctx, &r.machine)
	if onLink(segment, addrs) {
		w.AddOption(status(iana.StatusSuccess))
	} else {
		w.AddOption(status(iana.StatusNotOnLink))
	}
	return err
}

func onLink(segment lease.Segment, addrs []netip.Addr) bool {
	return !slices.ContainsFunc(addrs, func(addr netip.Addr) bool { return segment.Containing(addr) == nil })
}

// release serves Release and Decline (RFC 8415, 18.3.7 and 18.3.8).
func (h *Handler) release(ctx context.Context, r *request, w *reply) error {
	end := h.Manager.Release
	if r.MessageType == dhcpv6.MessageTypeDecline {
		end = h.Manager.Decline
	}
	for _, a := range r.associations {
		bound := false
		for _, addr := range a.addrs {
			err := end(ctx, a.machine, addr)
			if err != nil && !errors.Is(err, lease.ErrUnknown) {
				return err
			}
			bound = bound || err == nil
		}
		if !bound {
			w.deny(a, iana.StatusNoBinding)
		}
	}
	w.denyOtherKinds(iana.StatusNoBinding, iana.StatusNoBinding)
	w.AddOption(status(iana.StatusSuccess))
	return nil
}

// inform gives the options of the link's first subnet (RFC 8415, 18.3.6).
func (h *Handler) inform(ctx context.Context, r *request, w *reply) error {
	if len(r.associations)+len(r.Options.IATA())+len(r.Options.IAPD()) > 0 {
		return packet.ErrMalformed
	}
	segment, err := h.Manager.ConfirmedSegment(ctx, &r.machine)
	if err != nil {
		return err
	}
	w.first = &lease.Lease{Subnet: segment[0]}
	// Without this, the client would learn of a changed option only after a day (RFC 8415, 21.23).
	if r.Options.RequestedOptions().Contains(dhcpv6.OptionInformationRefreshTime) {
		w.AddOption(dhcpv6.OptInformationRefreshTime(max(h.Manager.LeaseTime(segment[0]), minRefresh)))
	}
	return nil
}
