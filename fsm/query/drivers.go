package query

import (
	"crypto/sha256"
	"fmt"
	"iter"
	"net/netip"
	"slices"
	"strings"

	"github.com/allot-ipam/allot/fsm/internal/seq"
	"github.com/allot-ipam/allot/fsm/internal/state"
	"github.com/allot-ipam/allot/fsm/record"
)

// DriverUsage counts a driver's grants, and the requests that wait for it.
type DriverUsage struct{ Held, Releasing, Pending int }

// DriverUsageOf visits each of the driver's grants.
func (s *State) DriverUsageOf(driver string) DriverUsage {
	u := DriverUsage{Pending: s.CountIntents(driver)}
	for g := range s.GrantsOf(driver) {
		if g.Releasing {
			u.Releasing++
		} else if !g.Disowned {
			u.Held++
		}
	}
	return u
}

// DriverBacklogs returns each driver's usage without Held, and so visits only what waits.
func (s *State) DriverBacklogs() map[string]DriverUsage {
	backlogs := map[string]DriverUsage{}
	for d := range s.Drivers.All() {
		backlogs[d.Name] = DriverUsage{Pending: s.CountIntents(d.Name)}
	}
	for g := range s.GrantsReleasing.All() {
		u := backlogs[g.Driver]
		u.Releasing++
		backlogs[g.Driver] = u
	}
	return backlogs
}

// PendingDriverWork returns the open intents, the drivers that are owed a release, and a number that
// changes whenever either gains one.
func (s *State) PendingDriverWork() (open []*record.Intent, owed []string, version uint64) {
	for d := range s.Drivers.All() {
		if len(s.PendingReleases(d.Name, "", 1)) > 0 {
			owed = append(owed, d.Name)
		}
	}
	return slices.Collect(s.Intents.All()), owed, s.DriverWorkVersion()
}

// PendingReleases returns up to limit of the grants that a driver must be told to release, after a key.
func (s *State) PendingReleases(driver, after string, limit int) []*record.Grant {
	return s.releases(driver, after, limit, func(g *record.Grant) bool { return g.Key != after })
}

// BlockingReleases returns up to limit grants whose release might let the driver meet a request.
func (s *State) BlockingReleases(r *record.DriverRequest, limit int) []*record.Grant {
	return s.releases(r.Driver, "", limit, func(g *record.Grant) bool {
		if r.Exact.IsValid() && g.Prefix.IsValid() {
			return r.Exact.Overlaps(g.Prefix)
		}
		return !g.Prefix.IsValid() || slices.ContainsFunc(r.Within, g.Prefix.Overlaps)
	})
}

func (s *State) releases(driver, from string, limit int, keep func(*record.Grant) bool) []*record.Grant {
	all := s.GrantsReleasing.Span(&record.Grant{Driver: driver, Key: from}, func(g *record.Grant) bool { return g.Driver == driver })
	owed, _ := seq.Take(seq.Filter(all, keep), limit)
	return owed
}

// RangesInUse yields all that a driver should hold for this cluster, some things more than once.
// Call it on a frozen state.
func (s *State) RangesInUse(driver string) iter.Seq[record.RangeInUse] {
	return func(yield func(record.RangeInUse) bool) {
		going := true
		emit := func(space record.SpaceID, granted record.GrantedRange, block string) {
			going = going && yield(record.RangeInUse{
				GrantedRange: granted, Space: space, Block: block, Key: s.GrantKey(driver, space, granted, block),
			})
		}
		for n := range seq.Filter(s.Subnets.All(), func(n *state.Subnet) bool { return going && n.Driver == driver }) {
			for addr := range s.AddressesHeldIn(n.Space, n.Prefix, n.Prefix.Addr()) {
				emit(n.Space, record.AddressRange(addr), "")
			}
			for r := range s.ReservationsIn(n.Space, n.Prefix, n.Prefix.Addr()) {
				emit(n.Space, record.AddressRange(r.Address), "")
			}
			for r := range s.CooldownsIn(n.Space, n.Prefix) {
				emit(n.Space, record.AddressRange(r.Address), "")
			}
		}
		for b := range seq.Filter(s.Blocks.All(), func(b *state.Block) bool { return going && b.Driver == driver }) {
			children := map[string]bool{}
			for _, p := range b.Prefixes {
				for child := range s.BlockPrefixesOverlapping(b.Space, b.Name, p) {
					if children[child.Block] {
						continue
					}
					children[child.Block] = true
					for _, piece := range s.Blocks.Named(b.Space, child.Block).Pieces() {
						emit(b.Space, record.PrefixRange(piece), b.Name)
					}
				}
				for n := range s.SubnetsOverlapping(b.Space, p) {
					if s.BlockContaining(b.Space, n.Prefix).NameOrRoot() == b.Name {
						emit(b.Space, record.PrefixRange(n.Prefix), b.Name)
					}
				}
			}
		}
	}
}

// GrantKeys returns the keys that a driver may rightly hold: true for those of grants in use,
// and false for those being asked for or released.
func (s *State) GrantKeys(driver string) map[string]bool {
	keys := map[string]bool{}
	for g := range s.GrantsOf(driver) {
		if !g.Disowned || s.RangeIsInUse(g) {
			keys[g.Key] = !g.Releasing
		}
	}
	for in := range s.Intents.All() {
		for _, a := range in.Calls {
			keys[a.Key] = false
		}
	}
	return keys
}

// InUseUnder reports whether some of a range is in use in a space where a driver decides anything.
func (s *State) InUseUnder(driver string, granted record.GrantedRange) bool {
	for space := range s.Spaces.All() {
		g := &record.Grant{GrantedRange: granted, Space: space.ID}
		if granted.Subnet {
			b := s.BlockContaining(space.ID, granted.Prefix)
			for b != nil && b.Driver != driver {
				b = s.Blocks.Named(space.ID, b.Parent)
			}
			g.Block = b.NameOrRoot()
		}
		if s.RangeIsInUse(g) && (g.Block != "" ||
			seq.Find(s.Subnets.After(space.ID, ""), func(n *state.Subnet) bool { return n.Driver == driver }) != nil) {
			return true
		}
	}
	return false
}

func (v *View) delegatedPrefix(client string) string {
	sum := sha256.Sum256([]byte(v.Tenant + "\x00" + client))
	return fmt.Sprintf("%s%x-", delegatedMark, sum[:6])
}

const delegatedMark = "delegated-"

// HasDelegations reports whether any driver client holds something in a space.
func (s *State) HasDelegations(space record.SpaceID) bool {
	n := seq.First(s.Subnets.After(space, delegatedMark))
	return n != nil && strings.HasPrefix(n.Name, delegatedMark) || seq.First(s.DelegatedFrom(space, netip.Addr{})) != nil
}

// SpaceOfClient returns the present name of the space that a driver client means, and how many it has looked at. Of those that have
// or had the name, it is the one where the client holds something or is awaited; or else the one that has it; or else the newest.
func (s *State) SpaceOfClient(scope Scope, client string) (name string, looked int) {
	v := &View{State: s, Scope: scope}
	knows := func(space *record.Space) bool {
		v.SpaceID = space.ID
		held, _ := v.ListDelegations(client, "", 1)
		return len(held) > 0 || v.AwaitsSync(client) != 0
	}
	named, name := v.SpaceNamed(scope.Space), scope.Space
	if named != nil && knows(named) {
		return name, 0
	}
	for space := range s.RenamedSpaces(v.spaceScope(record.Default)) {
		if looked++; !slices.Contains(space.FormerNames, scope.Space) {
			continue
		}
		if knows(space) {
			return space.Name, looked
		}
		if named == nil {
			name = space.Name
		}
	}
	return name, looked
}

// DelegatedName lets a key find its subnet, and a client's subnets stand together.
func (v *View) DelegatedName(d record.Delegation) string {
	sum := sha256.Sum256([]byte(d.Key))
	return fmt.Sprintf("%s%x", v.delegatedPrefix(d.Client), sum[:8])
}

// DelegatedSubnet returns what a client's key holds, or nil.
func (v *View) DelegatedSubnet(d record.Delegation) *state.Subnet {
	if n := v.Subnets.Named(v.SpaceID, v.DelegatedName(d)); n != nil && n.Delegation == d && v.Sees(n) {
		return n
	}
	return nil
}

// IsRegion reports whether the caller's client of some name is that region.
func (v *View) IsRegion(client string, r record.DriverClient) bool {
	return r.Client == client && r.Space == v.SpaceID &&
		(r.Space != record.PublicSpace || r.Tenant == v.Tenant || r.Tenant == "" && v.Admin)
}

// AwaitsSync returns the revision at which the cluster was restored, if it waits for a client to sync; or else zero.
func (v *View) AwaitsSync(client string) uint64 {
	r := v.LastRestore()
	if r == nil || !slices.ContainsFunc(r.Awaited, func(region record.DriverClient) bool { return v.IsRegion(client, region) }) {
		return 0
	}
	return r.Since
}

// Delegated is what one key of a client holds.
type Delegated struct {
	record.GrantedRange
	Key string
	// Cursor is where a listing goes on after it.
	Cursor string
}

// ListDelegations returns a page of what a client holds, subnets first, and whether more follows.
func (v *View) ListDelegations(client, after string, limit int) (page []Delegated, more bool) {
	const subnets, addresses = "s", "a"
	return seq.Take(func(yield func(Delegated) bool) {
		lastKey, pastSubnets := strings.CutPrefix(after, addresses)
		if stem := v.delegatedPrefix(client); !pastSubnets {
			lastKey = ""
			for n := range v.Subnets.After(v.SpaceID, max(stem, strings.TrimPrefix(after, subnets))) {
				if !strings.HasPrefix(n.Name, stem) {
					break
				}
				held := Delegated{GrantedRange: record.PrefixRange(n.Prefix), Key: n.Delegation.Key, Cursor: subnets + n.Name}
				if n.Delegation.Client == client && v.Sees(n) && !yield(held) {
					return
				}
			}
		}
		for a := range v.OwnedBy(v.SpaceID, v.HolderOf(record.DelegateOwner(client), lastKey)) {
			held := Delegated{GrantedRange: record.AddressRange(a.Address), Key: a.Interface, Cursor: addresses + a.Interface}
			if a.Interface != lastKey && v.ReachesRecord(a) && !yield(held) {
				return
			}
		}
	}, limit)
}
