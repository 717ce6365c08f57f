package fsm

import (
	"fmt"
	"net/netip"
	"slices"
	"time"
)

// maxRejections is how many refused answers a driver's record keeps.
const maxRejections = 32

// Driver is another IPAM, which decides for the blocks and subnets that name it. Apply never
// calls it: see [Intent].
type Driver struct {
	Meta
	URLs     []string `cbor:"10,keyasint,omitempty"`
	Token    string   `cbor:"11,keyasint,omitzero"`
	CA       string   `cbor:"12,keyasint,omitzero"`
	Insecure bool     `cbor:"13,keyasint,omitzero"`
	// Client, RemoteTenant and RemoteSpace say where its grants are kept, so they never change.
	Client       string        `cbor:"14,keyasint,omitzero"`
	RemoteTenant string        `cbor:"15,keyasint,omitzero"`
	RemoteSpace  string        `cbor:"16,keyasint,omitzero"`
	Timeout      time.Duration `cbor:"17,keyasint,omitzero"`
	// Rejections are its latest answers that were refused.
	Rejections []Rejection `cbor:"18,keyasint,omitempty"`
}

// Rejection is a driver's answer that was refused.
type Rejection struct {
	_   struct{} `cbor:",toarray"`
	Key string
	Lot Lot
	Why string
}

func (d *Driver) String() string                      { return fmt.Sprintf("driver %q", d.Name) }
func (*Driver) kind() string                          { return "driver" }
func (d *Driver) inherit(old *Driver)                 { d.Rejections = old.Rejections }
func (d *Driver) report(r *Result)                    { r.Driver = d }
func (*Driver) home(v *View) (index[Driver], SpaceID) { return v.drivers.index, 0 }

func (d *Driver) patchOwn(from *Driver, field string) bool {
	switch field {
	case "urls":
		d.URLs = from.URLs
	case "token":
		d.Token = from.Token
	case "ca":
		d.CA = from.CA
	case "insecure":
		d.Insecure = from.Insecure
	case "timeout":
		d.Timeout = from.Timeout
	case "rejections":
		d.Rejections = nil
	case "client":
		return from.Client == d.Client
	case "remote_tenant":
		return from.RemoteTenant == d.RemoteTenant
	case "remote_space":
		return from.RemoteSpace == d.RemoteSpace
	default:
		return false
	}
	return true
}

// admit keeps two records from sharing grants, which each would take for the other's leaks.
func (d *Driver) admit(t *txn, _ *Driver) (func(), *Error) {
	if len(d.URLs) == 0 {
		return nil, refuse(Invalid, "INVALID_FIELD", "driver.urls: is required")
	}
	for other := range t.drivers.all() {
		if other.Name != d.Name && other.Client == d.Client {
			return nil, refuse(Exists, "NAME_TAKEN", "%s has the client name %q already; choose another", other, d.Client)
		}
	}
	return nil, nil
}

func (d *Driver) retire(t *txn) (func(), *Error) {
	if n := first(filter(t.subnetsByName.all(), func(n *subnet) bool { return n.Driver == d.Name })); n != nil {
		return nil, refuse(Precondition, "IN_USE", "%s decides for %s; delete that, or clear its driver", d, n)
	}
	if b := first(filter(t.blocks.all(), func(b *block) bool { return b.Driver == d.Name })); b != nil {
		return nil, refuse(Precondition, "IN_USE", "%s decides for %s; delete that, or clear its driver", d, b)
	}
	if t.waitingFor(d.Name) > 0 {
		return nil, refuse(Precondition, "IN_USE", "%s has requests to answer; try again shortly", d)
	}
	return func() {
		for _, g := range slices.Collect(t.grantsOf(d.Name)) {
			t.removeGrant(g)
		}
	}, nil
}

// DriverNamed returns nil if there is none.
func (s *State) DriverNamed(name string) *Driver { return s.drivers.named(0, name) }

// checkDriver checks the driver that a block or subnet newly names.
func (t *txn) checkDriver(name, before string, permitted bool) *Error {
	switch {
	case name == before:
		return nil
	case !permitted:
		return refuse(Denied, "ADMIN_ONLY", "only a cluster admin can set or clear driver")
	case name == "":
		return nil
	}
	_, err := t.drivers.find(t.View, 0, name)
	return err
}

// checkReach keeps a tenant from pointing a driver, and so an admin's credentials, at more addresses.
func checkReach(r described, driver string, before, after []netip.Prefix, permitted bool) *Error {
	if driver == "" || permitted || covers(before, after) {
		return nil
	}
	return refuse(Denied, "ADMIN_ONLY", "%s has a driver, so only a cluster admin can extend it", r)
}

// handOver makes a driver, or with "" none, the one that decides for the prefixes of a block,
// or with no block for their addresses. The one before is not told, since they are still in use.
func (t *txn) handOver(driver string, prefixes []netip.Prefix, block string) {
	for _, p := range prefixes {
		for _, g := range slices.Collect(t.grantsIn(t.space, p)) {
			if g.Block != block || g.Releasing {
				continue
			}
			// What was disowned may have been resized or moved since.
			if _, stands := t.wantOf(Use{Lot: g.Lot, Space: g.Space, Block: block}); g.Subnet && !stands {
				t.removeGrant(g)
				continue
			}
			next := *g
			next.Disowned = g.Driver != driver
			t.putGrant(&next)
		}
	}
}

func (s *State) noteRejection(name string, r Rejection) {
	d := *s.DriverNamed(name)
	d.Rejections = append(slices.Clone(d.Rejections[max(0, len(d.Rejections)+1-maxRejections):]), r)
	s.drivers.put(&d)
}

// DriverUsage counts a driver's grants, and the requests that wait for it.
type DriverUsage struct{ Held, Releasing, Pending int }

// UsageOf visits each of the driver's grants.
func (s *State) UsageOf(driver string) DriverUsage {
	u := DriverUsage{Pending: s.waitingFor(driver)}
	for g := range s.grantsOf(driver) {
		if g.Releasing {
			u.Releasing++
		} else if !g.Disowned {
			u.Held++
		}
	}
	return u
}

// Backlogs returns each driver's usage without Held, and so visits only what waits.
func (s *State) Backlogs() map[string]DriverUsage {
	backlogs := map[string]DriverUsage{}
	for d := range s.drivers.all() {
		backlogs[d.Name] = DriverUsage{Pending: s.waitingFor(d.Name)}
	}
	for g := range s.grantsReleasing.all() {
		u := backlogs[g.Driver]
		u.Releasing++
		backlogs[g.Driver] = u
	}
	return backlogs
}
