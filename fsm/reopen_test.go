package fsm

import (
	"bytes"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/allot-ipam/allot/fsm/command"
	"github.com/allot-ipam/allot/fsm/query"
	"github.com/allot-ipam/allot/fsm/record"
)

// reopen puts the harness in a cluster that was restored from a state.
func (h *harness) reopen(from *query.State, how query.Reopening, end *query.State) {
	how.Now = time.UnixMicro(max(2e15, int64(h.Revision())+1e6))
	must(0, h.Restore(bytes.NewReader(snapshotOf(must(from.Reopen(how, end))))))
}

func TestAClockThatOnceRanAheadDoesNotBarARestore(t *testing.T) {
	h := newHarness(t)
	h.subnet("web", "10.0.0.0/24")
	ahead := h.entry(h.command("ahead", &command.Allocate{Owner: "a", Subnet: web}))
	now := query.Reopening{Now: ahead.Wall.Add(time.Hour)}
	ahead.Wall = ahead.Wall.AddDate(1, 0, 0)
	must(h.Apply(ahead))
	if _, err := h.Freeze().Reopen(now, nil); err == nil {
		t.Fatal("a clock from before the last write was accepted")
	}
	h.ok(&command.Allocate{Owner: "b", Subnet: web})
	must(h.Freeze().Reopen(now, nil))
}

func TestAReopenedStateChoosesNothingUntilItIsResumed(t *testing.T) {
	h := newHarness(t)
	h.ok(&command.CreateBlock{Block: record.Block{Meta: record.Meta{Name: "site"}, Prefixes: []netip.Prefix{prefix("10.0.0.0/16")}}})
	h.subnet("web", "10.0.0.0/24")
	h.subnet("web6", "2001:db8::/64")
	h.ok(&command.Allocate{Owner: "a", Subnet: web, TTL: time.Minute})
	h.advance(59 * time.Second)
	if _, err := h.Freeze().Reopen(query.Reopening{Now: time.Unix(5, 0)}, nil); err == nil {
		t.Fatal("a clock from before the data was accepted")
	}
	h.reopen(h.Freeze(), query.Reopening{}, nil)
	h.advance(59 * time.Second)

	h.refused("ALLOCATION_PAUSED", &command.Allocate{Owner: "b", Subnet: web})
	h.refused("ALLOCATION_PAUSED", &command.CreateSubnet{Subnet: record.Subnet{Meta: record.Meta{Name: "db"}}, Block: "site", Bits: 24})
	h.gives("10.0.0.1", &command.Renew{Owner: "a"})
	live := &command.Allocate{Owner: "b", Addresses: []netip.Addr{addr("10.0.0.2"), addr("10.0.0.3"), addr("2001:db8::2")}}
	for range 2 {
		if got := h.gives("10.0.0.2 10.0.0.3 2001:db8::2", live).Revision; got != 2e15+2 {
			t.Fatalf("revision %d", got)
		}
	}
	h.refused("ADDRESS_TAKEN", &command.Allocate{Owner: "c", Addresses: []netip.Addr{addr("10.0.0.4"), addr("2001:db8::2")}})
	h.ok(new(command.Resume))
	h.gives("10.0.0.192", &command.Allocate{Owner: "c", Subnet: web})
}

// taker makes one more request, and returns the addresses or the prefix that it got, or nothing.
type taker func(h *harness, name string) []string

func allocating(op command.Allocate) taker {
	return func(h *harness, name string) []string {
		op.Owner = name
		return strings.Fields(addressesOf(h.send("", &op).Holdings))
	}
}

func carving(bits ...uint8) taker {
	return func(h *harness, name string) []string {
		r := h.send("", &command.CreateSubnet{
			Subnet: record.Subnet{Meta: record.Meta{Name: name}}, Block: "site", Bits: bits[h.ids%len(bits)],
		})
		if r.Err != nil {
			return nil
		}
		return []string{r.Subnet.Prefix.String()}
	}
}

func (h *harness) take(requests int, next taker) (got []string) {
	for range requests {
		got = append(got, next(h, fmt.Sprint("x", h.ids))...)
	}
	return got
}

func wantApart(t *testing.T, lost, given []string) {
	t.Helper()
	parse := func(text string) netip.Prefix {
		if a, err := netip.ParseAddr(text); err == nil {
			return netip.PrefixFrom(a, a.BitLen())
		}
		return prefix(text)
	}
	if len(lost) == 0 || len(given) == 0 {
		t.Fatalf("%d were lost, and %d given", len(lost), len(given))
	}
	for i, g := range given {
		if k := slices.IndexFunc(lost, func(l string) bool { return parse(l).Overlaps(parse(g)) }); k >= 0 {
			t.Fatalf("number %d of those given is %s, and a lost write took %s", i, g, lost[k])
		}
	}
}

func TestWhatLostWritesTookIsGivenLast(t *testing.T) {
	subnets := func(strategy string, cidrs ...string) func(*harness) {
		return func(h *harness) {
			h.ok(&command.Create[record.Network]{Spec: record.Network{Meta: record.Meta{Name: "lan"}}})
			for i, cidr := range cidrs {
				h.ok(&command.CreateSubnet{Subnet: record.Subnet{
					Meta: record.Meta{Name: fmt.Sprint("s", i)}, Prefix: prefix(cidr), Strategy: strategy, Network: "lan",
				}})
			}
		}
	}
	block := func(cidr string) func(*harness) {
		return func(h *harness) {
			h.ok(&command.CreateBlock{Block: record.Block{Meta: record.Meta{Name: "site"}, Prefixes: []netip.Prefix{prefix(cidr)}}})
		}
	}
	type scenario struct {
		plan func(*harness)
		next taker
		// These count requests. Room is how many fit in all, or zero if that is not to be tried.
		kept, lost, safe, room int
	}
	one, runs := allocating(command.Allocate{Network: "lan"}), allocating(command.Allocate{Network: "lan", Count: 4, Contiguous: true})
	scenarios := map[string]scenario{
		"prefixes":           {plan: block("10.0.0.0/16"), next: carving(24), kept: 5, lost: 30, safe: 221, room: 256},
		"prefixes, mixed":    {plan: block("10.0.0.0/16"), next: carving(24, 26, 23), kept: 5, lost: 30, safe: 100},
		"prefixes, IPv6":     {plan: block("2001:db8::/32"), next: carving(48, 64), kept: 5, lost: 30, safe: 100},
		"prefixes, very few": {plan: block("10.0.0.0/22"), next: carving(24), kept: 1, lost: 1, safe: 2, room: 4},
		"prefixes, delegated": {plan: block("10.0.0.0/16"), kept: 0, lost: 9, safe: 50, next: func(h *harness, name string) []string {
			return []string{h.ok(&command.Delegate{
				To: record.Delegation{Client: "eu", Key: name}, Within: []netip.Prefix{prefix("10.0.0.0/16")}, Bits: 24,
			}).Subnet.Prefix.String()}
		}},
	}
	for _, strategy := range []string{"next", "lowest", "random"} {
		// Within its stripes, nobody can tell what "random" took.
		safe := func(ordered, random int) int { return map[bool]int{false: ordered, true: random}[strategy == "random"] }
		scenarios[strategy] = scenario{
			plan: subnets(strategy, "10.0.0.0/24"), next: one, kept: 10, lost: 40, safe: safe(204, 127), room: 254,
		}
		scenarios[strategy+", IPv6"] = scenario{plan: subnets(strategy, "2001:db8::/64"), next: one, kept: 10, lost: 40, safe: 100}
		scenarios[strategy+", runs"] = scenario{plan: subnets(strategy, "10.0.0.0/22"), next: runs, kept: 3, lost: 20, safe: safe(200, 80)}
		scenarios[strategy+", spilling"] = scenario{
			plan: subnets(strategy, "10.0.1.0/28", "10.0.0.0/28", "10.0.2.0/24"), next: one, kept: 10, lost: 30, safe: safe(242, 127),
			room: 282,
		}
	}
	for name, c := range scenarios {
		for _, restores := range []int{1, 2} {
			t.Run(fmt.Sprint(name, "/", restores), func(t *testing.T) {
				h := newHarness(t)
				c.plan(h)
				h.take(c.kept, c.next)
				var lost []string
				for range restores {
					backup := h.Freeze()
					lost = append(lost, h.take(c.lost, c.next)...)
					h.reopen(backup, query.Reopening{}, nil)
					h.ok(new(command.Resume))
				}
				safe := max(1, c.safe/restores/restores)
				given := h.take(safe, c.next)
				wantApart(t, lost, given)
				if c.room > 0 {
					if got := c.kept + len(given) + len(h.take(c.room, c.next)); got != c.room {
						t.Errorf("%d were given in the end, want %d", got, c.room)
					}
				}
			})
		}
	}
}

func TestAnAddressThatLostWritesMayHaveReusedIsGivenLast(t *testing.T) {
	h, next := newHarness(t), allocating(command.Allocate{Subnet: web})
	h.ok(&command.CreateSubnet{Subnet: record.Subnet{Meta: record.Meta{Name: "web"}, Prefix: prefix("10.0.0.0/28"), Strategy: "lowest"}})
	h.gives("10.0.0.1", &command.Allocate{Owner: "leased", Subnet: web, TTL: time.Minute})
	h.gives("10.0.0.2", &command.Allocate{Owner: "released", Subnet: web})
	h.reopen(h.Freeze(), query.Reopening{}, nil)
	h.ok(new(command.Resume))
	h.ok(&command.Release{Owner: "released"})
	h.advance(time.Hour)
	h.gives("10.0.0.3", &command.Allocate{Owner: "exact", Address: addr("10.0.0.3")})
	if got := h.take(14, next); len(got) != 13 || !slices.Equal(got[11:], []string{"10.0.0.2", "10.0.0.1"}) {
		t.Errorf("got %v", got)
	}
}

func TestWhatIsMadeAgainDuringThePauseIsInDoubtToo(t *testing.T) {
	h, addresses, prefixes := newHarness(t), allocating(command.Allocate{Subnet: web}), carving(24)
	plan := func() {
		h.ok(&command.CreateBlock{Block: record.Block{Meta: record.Meta{Name: "site"}, Prefixes: []netip.Prefix{prefix("10.0.0.0/16")}}})
		h.subnet("web", "192.0.2.0/24")
	}
	backup := h.Freeze()
	plan()
	lost := append(h.take(20, addresses), h.take(20, prefixes)...)
	h.reopen(backup, query.Reopening{}, nil)
	plan()
	plan()
	h.ok(new(command.Resume))
	wantApart(t, lost, append(h.take(200, addresses), h.take(200, prefixes)...))
}

func TestARestoreToAnEarlierMomentUsesWhatIsKnownOfTheEnd(t *testing.T) {
	h, addresses, prefixes := newHarness(t), allocating(command.Allocate{Subnet: web}), carving(24)
	h.scope.Admin = true
	h.ok(&command.CreateBlock{Block: record.Block{Meta: record.Meta{Name: "site"}, Prefixes: []netip.Prefix{prefix("10.0.0.0/16")}}})
	h.subnet("web", "192.0.2.0/24")
	setup := &record.Token{Tenant: record.Default, Name: record.SetupToken, Role: record.ClusterAdmin, Digest: [32]byte{9}}
	for i, name := range []string{"kept", "revoked"} {
		h.ok(&command.CreateToken{Spec: record.Token{Name: name, Role: record.Reader, Digest: [32]byte{byte(1 + i)}}})
	}
	moment := h.Freeze()
	h.ok(&command.RevokeToken{Name: "revoked"})
	h.ok(&command.RevokeToken{Name: record.SetupToken, Setup: setup})
	h.gives("192.0.2.250", &command.Allocate{Owner: "exact", Address: addr("192.0.2.250")})
	lost := slices.Concat([]string{"192.0.2.250"}, h.take(220, addresses), h.take(220, prefixes))
	end := h.Freeze()
	lost = slices.Concat(lost, h.take(5, addresses), h.take(5, prefixes))

	h.reopen(moment, query.Reopening{Rescue: [32]byte{7}}, end)
	s := h.Freeze()
	if !s.TokenWith([32]byte{1}).Suspended || s.TokenWith([32]byte{2}) != nil || !s.TokenWith(setup.Digest).Revoked {
		t.Errorf("the tokens are %v", slices.Collect(s.Tokens.All()))
	}
	if k := s.TokenWith([32]byte{7}); k == nil || k.Suspended || k.Role != record.ClusterAdmin {
		t.Errorf("the admin's way in is %+v", k)
	}
	h.ok(new(command.Resume))
	wantApart(t, lost, append(h.take(28, addresses), h.take(31, prefixes)...))
}

func TestOnlyAnAdminOfATokenResumesIt(t *testing.T) {
	h := newHarness(t)
	for i, k := range []record.Token{
		{Tenant: "red", Name: "a", Role: record.Reader}, {Tenant: "red", Name: "b", Role: record.Reader},
		{Tenant: record.Default, Name: "c", Role: record.Reader}, {Tenant: record.Default, Name: "root", Role: record.ClusterAdmin},
	} {
		h.scope.Tenant, h.scope.Admin, k.Digest = k.Tenant, true, [32]byte{byte(1 + i)}
		h.ok(&command.CreateToken{Spec: k})
	}
	h.reopen(h.Freeze(), query.Reopening{}, nil)
	resumes := func(want uint32, op command.ResumeTokens) {
		t.Helper()
		if got := h.ok(&op).Count; got != want {
			t.Errorf("%+v resumed %d, want %d", op, got, want)
		}
	}
	h.scope.Admin = false
	h.refused("TOKEN_NOT_FOUND", &command.ResumeTokens{Name: "root"})
	resumes(1, command.ResumeTokens{AllTenants: true})
	h.scope.Tenant = "red"
	resumes(1, command.ResumeTokens{Name: "a"})
	resumes(0, command.ResumeTokens{Name: "a"})
	h.scope.Tenant, h.scope.Admin = record.Default, true
	resumes(2, command.ResumeTokens{AllTenants: true})
}

func TestAResumeWaitsForRegionsThroughASecondRestore(t *testing.T) {
	h := fullHarness(t)
	h.ok(&command.Allocate{Subnet: web, Owner: record.DelegateOwner("us"), Interface: "k"})
	h.reopen(h.Freeze(), query.Reopening{}, nil)
	first := h.view().AwaitsSync("c")
	h.reopen(h.Freeze(), query.Reopening{}, nil)
	h.ok(&command.ConfirmSync{Client: "up"})
	h.refused("REVISION_MISMATCH", &command.ConfirmGrants{Client: "c", Restore: first})
	h.refused("REGION_NOT_SYNCED", &command.Resume{Gone: []string{"us"}})
	h.ok(&command.ConfirmGrants{Client: "c", Restore: h.view().AwaitsSync("c")})
	h.refused("REGION_NOT_SYNCED", new(command.Resume))
	h.ok(&command.Resume{Gone: []string{"us"}})
	if changes := h.LastChanges(); len(changes) != 1 || query.KindOf(changes[0].After) != "restore" || h.Freeze().Paused {
		t.Errorf("the resume changed %+v", changes)
	}
}

func TestAPauseOfTheFirstFormatEndsUnderEither(t *testing.T) {
	for _, format := range []uint64{record.FirstFormat, record.CommandFormat} {
		h := newHarness(t)
		h.format = record.FirstFormat
		h.subnet("web", "10.0.0.0/24")
		old := h.Freeze().Fork()
		old.Paused = true
		must(0, h.Restore(bytes.NewReader(snapshotOf(old))))
		h.format = format
		h.refused("ALLOCATION_PAUSED", &command.Allocate{Owner: "a", Subnet: web})
		h.ok(new(command.Resume))
		h.restart()
		h.gives("10.0.0.1", &command.Allocate{Owner: "a", Subnet: web})
	}
}

func TestARestoreIsNoChangeThatStandsInTheWayOfAnUndo(t *testing.T) {
	h := newHarness(t)
	undo := h.undoOf(&command.CreateSubnet{Subnet: record.Subnet{Meta: record.Meta{Name: "web"}, Prefix: prefix("10.0.0.0/24")}})
	h.reopen(h.Freeze(), query.Reopening{}, nil)
	h.scope.Admin = true
	h.refused("CANNOT_UNDO", h.undoOf(new(command.Resume)))
	h.ok(undo)
}

func TestATenantCanNeitherVouchForAnAdminsRegionNorAddANamelessOne(t *testing.T) {
	h := newHarness(t)
	h.subnet("web", "192.0.2.0/24")
	h.ok(&command.Allocate{Subnet: web, Owner: record.DelegateOwner(""), Interface: "k"})
	h.scope.Admin, h.scope.Space = true, "public"
	all := []netip.Prefix{prefix("10.0.0.0/16")}
	h.ok(&command.CreateBlock{Block: record.Block{Meta: record.Meta{Name: "all"}, Prefixes: all}})
	h.ok(&command.Delegate{To: record.Delegation{Client: "eu", Key: "k"}, Within: all, Bits: 24})
	h.reopen(h.Freeze(), query.Reopening{}, nil)
	admin, confirm := h.scope, &command.ConfirmGrants{Client: "eu", Restore: h.view().AwaitsSync("eu")}

	h.scope.Admin, h.scope.Tenant = false, "red"
	h.ok(confirm)
	h.scope = admin
	h.refused("REGION_NOT_SYNCED", new(command.Resume))
	h.ok(confirm)
	h.ok(new(command.Resume))
}

func TestDoubtsOutliveAChangeOfTheirSubnetsPrefix(t *testing.T) {
	for _, strategy := range []string{"next", "lowest", "random"} {
		for cidr, room := range map[string]int{"10.0.0.0/26": 62, "10.0.0.192/26": 62, "10.0.0.0/23": 510} {
			h := newHarness(t)
			h.ok(&command.CreateSubnet{
				Subnet: record.Subnet{Meta: record.Meta{Name: "web"}, Prefix: prefix("10.0.0.0/24"), Strategy: strategy},
			})
			h.reopen(h.Freeze(), query.Reopening{}, nil)
			h.ok(&command.UpdateSubnet{Subnet: web, Spec: record.Subnet{Prefix: prefix(cidr)}, Fields: []string{"cidr"}})
			h.reopen(h.Freeze(), query.Reopening{}, nil)
			h.ok(new(command.Resume))
			got := h.take(room+1, allocating(command.Allocate{Subnet: web}))
			if len(got) != room || slices.ContainsFunc(got, func(a string) bool { return !prefix(cidr).Contains(addr(a)) }) {
				t.Errorf("%s under %s gave %v", cidr, strategy, got)
			}
		}
	}
}

func TestRegionsPastTheLimitHoldUpAResumeToo(t *testing.T) {
	h := newHarness(t)
	h.subnet("web", "10.0.0.0/16")
	resume := new(command.Resume)
	for i := range 1001 {
		h.ok(&command.Allocate{Subnet: web, Owner: record.DelegateOwner(fmt.Sprint("r", i)), Interface: "k"})
		resume.Gone = append(resume.Gone, fmt.Sprint("r", i))
	}
	h.reopen(h.Freeze(), query.Reopening{}, nil)
	h.refused("REGION_NOT_SYNCED", resume)
	resume.Gone = append(resume.Gone, "all-others")
	h.ok(resume)
}
