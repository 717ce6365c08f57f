package driver

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"

	"connectrpc.com/connect"

	"github.com/allot-ipam/allot/alloc"
	"github.com/allot-ipam/allot/fsm"
	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/client"
)

const (
	pageSize    = 1000
	maxKeyBytes = 128
	// maxGrants ends the listing of a driver whose pages never do.
	maxGrants = 20_000_000
)

// errMalformed marks an answer that is no address or prefix.
var errMalformed = errors.New("its answer is malformed")

// allocate asks for one address or prefix.
func (l *Link) allocate(ctx context.Context, a *fsm.Ask) (granted netip.Prefix, doubt bool, err error) {
	var answer allotv1.Grant
	doubt, err = l.Call(ctx, func(ctx context.Context, stub Stub) error {
		if a.Want.Block != "" {
			reply, err := stub.AllocateSubnet(ctx, l.subnetRequest(a))
			answer.Cidr = reply.GetCidr()
			return err
		}
		reply, err := stub.AllocateAddress(ctx, l.addressRequest(a))
		answer.Address = reply.GetAddress()
		return err
	})
	if err != nil {
		return granted, doubt || unreadable(err), err
	}
	lot, err := parseLot(&answer)
	return lot.Prefix, doubt || err != nil, err
}

// unreadable reports whether Connect could not decode a reply, which may have been a grant.
func unreadable(err error) bool {
	code := connect.CodeOf(err)
	return !connect.IsWireError(err) && (code == connect.CodeInvalidArgument || code == connect.CodeResourceExhausted)
}

func (l *Link) subnetRequest(a *fsm.Ask) *allotv1.AllocateSubnetRequest {
	w, d := &a.Want, l.config
	request := &allotv1.AllocateSubnetRequest{Client: d.Client, Key: a.Key, Name: w.Name, Tenant: d.RemoteTenant, Space: d.RemoteSpace}
	for _, p := range w.Within {
		request.Within = append(request.Within, p.String())
	}
	if w.Exact.IsValid() {
		request.Cidr = w.Exact.String()
	} else {
		request.PrefixLength = uint32(w.Bits)
	}
	return request
}

func (l *Link) addressRequest(a *fsm.Ask) *allotv1.AllocateAddressRequest {
	w, d := &a.Want, l.config
	request := &allotv1.AllocateAddressRequest{
		Client: d.Client, Key: a.Key, Subnet: w.Within[0].String(), Eui64: w.EUI64, AllowGateway: w.Gateway,
		Owner: w.Name, Hostname: w.Hostname, Tenant: d.RemoteTenant, Space: d.RemoteSpace,
	}
	if w.Exact.IsValid() && !w.EUI64 {
		request.Address = w.Exact.Addr().String()
	}
	if w.MAC != (fsm.MAC{}) {
		request.Mac = net.HardwareAddr(w.MAC[:]).String()
	}
	return request
}

func parseLot(g *allotv1.Grant) (lot fsm.Lot, err error) {
	if g.GetCidr() != "" {
		lot.Subnet = true
		lot.Prefix, err = alloc.ParsePrefix(g.GetCidr())
	} else {
		var addr netip.Addr
		addr, err = alloc.ParseAddr(g.GetAddress())
		lot = fsm.AddressLot(addr)
	}
	if err != nil {
		return fsm.Lot{}, fmt.Errorf("%w: %.200s", errMalformed, err.Error())
	}
	return lot, nil
}

// release frees whatever a key holds.
func (l *Link) release(ctx context.Context, key string, subnet bool) error {
	d := l.config
	_, err := l.Call(ctx, func(ctx context.Context, stub Stub) (err error) {
		if subnet {
			_, err = stub.ReleaseSubnet(ctx, &allotv1.ReleaseSubnetRequest{Client: d.Client, Key: key, Tenant: d.RemoteTenant, Space: d.RemoteSpace})
		} else {
			_, err = stub.ReleaseAddress(ctx, &allotv1.ReleaseAddressRequest{Client: d.Client, Key: key, Tenant: d.RemoteTenant, Space: d.RemoteSpace})
		}
		return err
	})
	return err
}

// Grants returns all that the driver holds for the client, by key.
func (l *Link) Grants(ctx context.Context) (map[string]fsm.Lot, error) {
	d, held := l.config, map[string]fsm.Lot{}
	request := &allotv1.ListGrantsRequest{Client: d.Client, Tenant: d.RemoteTenant, Space: d.RemoteSpace, PageSize: pageSize}
	for seen := map[string]bool{}; ; {
		var page *allotv1.ListGrantsResponse
		if _, err := l.Call(ctx, func(ctx context.Context, stub Stub) (err error) {
			page, err = stub.ListGrants(ctx, request)
			return err
		}); err != nil {
			return nil, err
		}
		for _, g := range page.GetGrants() {
			lot, err := parseLot(g)
			if err != nil {
				return nil, err
			}
			if g.GetKey() == "" || len(g.GetKey()) > maxKeyBytes {
				return nil, fmt.Errorf("%w: the key of %s is empty or too long", errMalformed, lot)
			}
			held[g.GetKey()] = lot
		}
		switch request.PageToken = page.GetNextPageToken(); {
		case request.GetPageToken() == "":
			return held, nil
		case seen[request.GetPageToken()] || len(held) > maxGrants || len(seen) > maxGrants:
			return nil, fmt.Errorf("%w: its pages do not end", errMalformed)
		}
		seen[request.GetPageToken()] = true
	}
}

// refusal words a failure for the tenant who asked. What the driver said may name other
// tenants' holders or its own hosts, so that goes only to the log.
func refusal(w *fsm.Want, err error) *fsm.Error {
	taken, full, what := "ADDRESS_TAKEN", "SUBNET_FULL", "a free address in "+w.Within[0].String()
	if w.Block != "" {
		taken, full, what = "OVERLAP", "BLOCK_FULL", fmt.Sprintf("a free /%d for block %q", w.Bits, w.Block)
	}
	if w.Exact.IsValid() {
		what = fsm.Lot{Prefix: w.Exact, Subnet: w.Block != ""}.String()
	}
	refuse := func(code fsm.Code, reason, format string, args ...any) *fsm.Error {
		return &fsm.Error{Code: code, Reason: reason, Message: fmt.Sprintf("driver %q ", w.Driver) + fmt.Sprintf(format, args...)}
	}
	switch code := connect.CodeOf(err); {
	case errors.Is(err, errMalformed):
		return refuse(fsm.Precondition, "DRIVER_DRIFT", "gave a malformed answer when asked for %s; the leader's log has it", what)
	case passing(err):
		return refuse(fsm.Unavailable, "DRIVER_UNAVAILABLE", "did not answer when asked for %s; nothing was allocated, so try again later with a new requestId. `allot driver sync` shows the cause", what)
	case code == connect.CodeAlreadyExists:
		return refuse(fsm.Exists, taken, "says that %s is taken; ask for another", what)
	case code == connect.CodeResourceExhausted:
		return refuse(fsm.Exhausted, full, "cannot grant %s; release some, or use another range", what)
	default:
		if reason := client.Reason(err); reason != "" {
			what += fmt.Sprintf(" (%.40q)", reason)
		}
		return refuse(fsm.Precondition, "DRIVER_REFUSED", "answered %s when asked for %s; the leader's log has its words", code, what)
	}
}
