package conformance

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"sync"
	"time"

	"connectrpc.com/connect"

	"github.com/allot-ipam/allot/alloc"
	"github.com/allot-ipam/allot/rpc/allotv1"
)

// flaws are the ways in which a fake can be broken.
type flaws struct {
	outOfRange, ignoresExact, ignoresEUI64, forgetsKeys, keyRace, choiceRace, wrongCode, remembersRefusals bool
	strictRelease, releasesByPlace, neverReleases, sharesKeys, listsEveryone, onePage, endlessPages        bool
}

type fakeGrant struct {
	holder
	prefix netip.Prefix
	subnet bool
}

// A fake is a driver that is right but for its flaws.
type fake struct {
	flaws
	onAllocate func()

	mu      sync.Mutex
	grants  []fakeGrant
	refused map[holder]bool
	last    map[holder]netip.Prefix
	rivals  chan struct{}
}

func newFake(f flaws) *fake {
	return &fake{flaws: f, onAllocate: func() {}, refused: map[holder]bool{}, last: map[holder]netip.Prefix{}, rivals: make(chan struct{})}
}

// yield drops the lock until another call gets as far, if one is about to.
func (f *fake) yield() {
	f.mu.Unlock()
	defer f.mu.Lock()
	select {
	case f.rivals <- struct{}{}:
	case <-f.rivals:
	case <-time.After(10 * time.Millisecond):
	}
}

func (f *fake) owns(h holder) func(fakeGrant) bool {
	return func(g fakeGrant) bool { return g.holder == h || f.sharesKeys && g.key == h.key }
}

func (f *fake) grant(h holder, within netip.Prefix, bits int, p netip.Prefix, subnet bool) (netip.Prefix, error) {
	f.onAllocate()
	f.mu.Lock()
	defer f.mu.Unlock()
	if i := slices.IndexFunc(f.grants, f.owns(h)); i >= 0 && !f.forgetsKeys {
		return f.grants[i].prefix, nil
	}
	if f.keyRace {
		f.yield()
	}
	taken := func() bool { return slices.ContainsFunc(f.grants, func(g fakeGrant) bool { return g.prefix == p }) }
	if !p.IsValid() || f.ignoresExact {
		addr := within.Addr()
		if f.outOfRange {
			addr = netip.MustParseAddr("198.51.100.0")
			bits = min(bits, 32)
		}
		for p = netip.PrefixFrom(addr, bits); taken(); p = netip.PrefixFrom(addr, bits).Masked() {
			addr = addr.Next()
		}
	}
	if taken() || f.refused[h] {
		if f.refused[h] = f.remembersRefusals; f.wrongCode {
			return p, connect.NewError(connect.CodeFailedPrecondition, errors.New("taken"))
		}
		return p, connect.NewError(connect.CodeAlreadyExists, errors.New("taken"))
	}
	if f.choiceRace {
		f.yield()
	}
	f.grants, f.last[h] = append(f.grants, fakeGrant{h, p, subnet}), p
	return p, nil
}

func (f *fake) release(h holder) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	place, known := f.last[h]
	switch {
	case f.neverReleases:
	case f.strictRelease && !known && !f.wasRefused(h):
		return connect.NewError(connect.CodeNotFound, errors.New("no such key"))
	case f.releasesByPlace:
		f.grants = slices.DeleteFunc(f.grants, func(g fakeGrant) bool { return g.prefix == place })
	default:
		f.grants = slices.DeleteFunc(f.grants, f.owns(h))
	}
	return nil
}

func (f *fake) wasRefused(h holder) bool {
	_, was := f.refused[h]
	return was
}

func (f *fake) AllocateSubnet(_ context.Context, r *allotv1.AllocateSubnetRequest) (*allotv1.AllocateSubnetResponse, error) {
	exact, _ := netip.ParsePrefix(r.GetCidr())
	p, err := f.grant(holder{r.GetClient(), r.GetKey()}, netip.MustParsePrefix(r.GetWithin()[0]),
		max(int(r.GetPrefixLength()), exact.Bits()), exact, true)
	return &allotv1.AllocateSubnetResponse{Cidr: p.String()}, err
}

func (f *fake) AllocateAddress(_ context.Context, r *allotv1.AllocateAddressRequest) (*allotv1.AllocateAddressResponse, error) {
	subnet := netip.MustParsePrefix(r.GetSubnet())
	exact, _ := netip.ParseAddr(r.GetAddress())
	if mac, err := net.ParseMAC(r.GetMac()); err == nil && r.GetEui64() && !f.ignoresEUI64 {
		exact, _ = alloc.EUI64(subnet, [6]byte(mac))
	}
	bits := subnet.Addr().BitLen()
	p, err := f.grant(holder{r.GetClient(), r.GetKey()}, subnet, bits, netip.PrefixFrom(exact, bits), false)
	return &allotv1.AllocateAddressResponse{Address: p.Addr().String()}, err
}

func (f *fake) ReleaseSubnet(_ context.Context, r *allotv1.ReleaseSubnetRequest) (*allotv1.ReleaseSubnetResponse, error) {
	return &allotv1.ReleaseSubnetResponse{}, f.release(holder{r.GetClient(), r.GetKey()})
}

func (f *fake) ReleaseAddress(_ context.Context, r *allotv1.ReleaseAddressRequest) (*allotv1.ReleaseAddressResponse, error) {
	return &allotv1.ReleaseAddressResponse{}, f.release(holder{r.GetClient(), r.GetKey()})
}

func (f *fake) ListGrants(_ context.Context, r *allotv1.ListGrantsRequest) (*allotv1.ListGrantsResponse, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	page := new(allotv1.ListGrantsResponse)
	from, _ := strconv.Atoi(r.GetPageToken())
	if f.endlessPages {
		from = 0
	}
	for i, g := range f.grants {
		switch {
		case i < from || g.client != r.GetClient() && !f.listsEveryone:
		case r.GetPageSize() > 0 && len(page.Grants) == int(r.GetPageSize()):
			if !f.onePage {
				page.NextPageToken = strconv.Itoa(i)
			}
			return page, nil
		case g.subnet:
			page.Grants = append(page.Grants, &allotv1.Grant{Key: g.key, Cidr: g.prefix.String()})
		default:
			page.Grants = append(page.Grants, &allotv1.Grant{Key: g.key, Address: g.prefix.Addr().String()})
		}
	}
	return page, nil
}
