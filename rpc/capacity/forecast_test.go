package capacity

import (
	"context"
	"fmt"
	"log/slog"
	"math"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/allot-ipam/allot/cluster/changelog"
	"github.com/allot-ipam/allot/fsm"
	"github.com/allot-ipam/allot/fsm/command"
	"github.com/allot-ipam/allot/fsm/query"
	"github.com/allot-ipam/allot/fsm/record"
)

const day = 24 * time.Hour

// A site is a machine with a change log on disk, fed as a node feeds it, under a wall clock of the test's.
type site struct {
	t       *testing.T
	machine *fsm.Machine
	log     *changelog.Log
	// tracker follows the log from the start.
	tracker *Tracker
	caller  command.Caller
	now     time.Time
	index   uint64
	// deaf makes the log miss entries.
	deaf bool
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newSite(t *testing.T) *site {
	s := &site{t: t, machine: fsm.NewMachine(), now: time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)}
	s.log = must(changelog.Open(t.TempDir(), slog.New(slog.DiscardHandler)))
	t.Cleanup(func() { _ = s.log.Close() })
	s.tracker, s.caller.Scope = s.newTracker(), query.Scope{Tenant: record.Default, Space: record.Default}
	return s
}

func (s *site) newTracker() *Tracker {
	tracker := NewTracker(func() *changelog.Log { return s.log })
	tracker.patience = time.Hour
	return tracker
}

func (s *site) do(ops ...command.Operation) {
	s.t.Helper()
	for _, op := range ops {
		s.index++
		s.caller.RequestID = fmt.Sprint(s.index)
		entry := fsm.Entry{Wall: s.now, Commands: [][]byte{command.Command{Caller: s.caller, Operation: op}.Encode()}}
		if result := must(command.DecodeResult(must(s.machine.Apply(entry))[0])); result.Err != nil {
			s.t.Fatalf("%T: %v", op, result.Err)
		}
		var items []changelog.Item
		for i, c := range s.machine.LastChanges() {
			items = append(items, changelog.Item{
				Position: changelog.Position{Revision: c.Revision, Index: s.index, Seq: uint32(i)}, Wall: c.Wall,
				Account: changelog.Account{Name: c.Tenant}, Keys: query.AppendKeys(nil, &c), Data: query.AppendChange(nil, &c),
			})
		}
		if end := changelog.EndOf(s.machine.Revision(), s.index); s.deaf {
			s.log.Skip(end)
		} else if err := s.log.Append(end, items); err != nil {
			s.t.Fatal(err)
		}
	}
}

// days does something at noon on each of some days, and lets the tracker keep up.
func (s *site) days(n int, each func(i int)) {
	for i := range n {
		s.now = s.now.Add(day / 2)
		each(i)
		s.now = s.now.Add(day / 2)
		s.ask(s.tracker, query.CapacityFilter{})
	}
}

func (s *site) take(subnet string, count uint16) {
	s.t.Helper()
	s.do(&command.Allocate{Subnet: record.Ref{Name: subnet}, Owner: fmt.Sprint("vm", s.index), Count: count})
}

func (s *site) ask(tracker *Tracker, f query.CapacityFilter) []*Forecast {
	state := s.machine.Freeze()
	view, _ := state.In(s.caller.Scope)
	found, err := view.Capacities(f)
	if err != nil {
		s.t.Fatal(err)
	}
	return tracker.Forecasts(s.t.Context(), state, found, s.now)
}

// want checks "kind name family used/free week month why" of each, by a tracker that has kept up and by one that starts now.
func (s *site) want(f query.CapacityFilter, lines ...string) {
	s.t.Helper()
	for name, tracker := range map[string]*Tracker{"running": s.tracker, "new": s.newTracker()} {
		var got []string
		for _, f := range s.ask(tracker, f) {
			line := fmt.Sprintf("%s %s %s %s/%s", f.Kind, f.Name, f.Family, f.Used, f.Free)
			for _, t := range []*Trend{f.Week, f.Month} {
				if t != nil {
					line += fmt.Sprintf(" %+g", t.Change)
				}
			}
			got = append(got, strings.TrimSpace(line+" "+f.ShortHistory))
		}
		if !slices.Equal(got, lines) {
			s.t.Fatalf("the %s tracker says\n%s\nwant\n%s", name, strings.Join(got, "\n"), strings.Join(lines, "\n"))
		}
	}
}

func only(kind string) query.CapacityFilter { return query.CapacityFilter{Kinds: []string{kind}} }

func meta(name string, labels ...string) record.Meta {
	m := record.Meta{Name: name}
	for pair := range slices.Chunk(labels, 2) {
		m.Labels = append(m.Labels, record.Label{Key: pair[0], Value: pair[1]})
	}
	return m
}

func subnet(name, cidr string, labels ...string) *command.CreateSubnet {
	return &command.CreateSubnet{Subnet: record.Subnet{Meta: meta(name, labels...), Prefix: netip.MustParsePrefix(cidr)}}
}

func block(name, cidr string, labels ...string) *command.CreateBlock {
	return &command.CreateBlock{Block: record.Block{Meta: meta(name, labels...), Prefixes: []netip.Prefix{netip.MustParsePrefix(cidr)}}}
}

// A subnet gains two addresses a day for 33 days, and then five a day until it is full.
func TestTheForecastOfAKnownCurveComesTrue(t *testing.T) {
	s := newSite(t)
	s.do(subnet("web", "10.0.0.0/24"))
	grow := func(net uint16) func(int) {
		return func(int) {
			s.do(&command.Allocate{Subnet: record.Ref{Name: "web"}, Owner: "brief"}, &command.Release{Owner: "brief"})
			s.take("web", net)
		}
	}
	s.days(6, grow(2))
	s.want(only("subnet"), "subnet web ipv4 12/242 young")
	s.days(27, grow(2))
	s.want(only("subnet"), "subnet web ipv4 66/188 +14 +60")
	s.days(8, grow(5))
	s.want(only("subnet"), "subnet web ipv4 106/148 +35 +84")
	f := s.ask(s.tracker, only("subnet"))[0]
	if left := f.Month.Fills.Sub(s.now).Hours() / 24; math.Abs(left-148/(84.0/30)) > 0.01 {
		t.Errorf("at the month's rate it fills in %.2f days", left)
	}
	s.days(29, grow(5))
	s.take("web", 3)
	if late := f.Fills().Sub(s.now); s.ask(s.tracker, only("subnet"))[0].Free.Sign() != 0 || late.Abs() > day {
		t.Errorf("it was to be full on %s, not on %s", f.Fills(), s.now)
	}
}

func TestLiveChangesAreNoGrowthAndLoseNone(t *testing.T) {
	s := newSite(t)
	s.do(block("corp", "10.0.0.0/16"), subnet("web", "10.0.0.0/23"), subnet("annex", "10.0.8.0/24"))
	s.days(31, func(i int) {
		s.take("web", 2)
		s.do(&command.Allocate{Owner: fmt.Sprint("high", i), Address: netip.AddrFrom4([4]byte{10, 0, 1, byte(10 + i)})})
	})
	s.want(only("subnet"), "subnet web ipv4 93/417 +21 +90", "subnet annex ipv4 0/254 +0 +0")

	s.do(&command.Rename{Kind: "subnet", Record: record.Ref{Name: "web"}, NewName: "campus"},
		&command.SplitSubnet{Subnet: record.Ref{Name: "campus"}, Bits: 24, Names: []string{"low", "high"}, NoGateways: true})
	s.want(only("subnet"), "subnet low ipv4 62/192 +14 +60", "subnet high ipv4 31/223 +7 +30", "subnet annex ipv4 0/254 +0 +0")

	s.do(&command.MergeSubnets{Subnets: []record.Ref{{Name: "low"}, {Name: "high"}}},
		&command.TransferAddresses{Owner: "high1", ToOwner: "other"},
		&command.Renumber{Owner: "high2", To: record.Ref{Name: "annex"}, Stage: command.Begin},
		&command.Renumber{Owner: "high2", Stage: command.Finish})
	s.caller.Importing = true
	s.take("annex", 9)
	s.do(subnet("found", "10.0.9.0/24"))
	s.caller.Importing = false
	s.want(only("subnet"), "subnet low ipv4 92/418 +21 +90", "subnet annex ipv4 10/244 +0 +0", "subnet found ipv4 0/254 young")
	s.want(only("block"), "block corp ipv4 1024/64512 +0 +0")

	s.do(&command.Create[record.Space]{Spec: record.Space{Meta: meta("lab")}},
		&command.MoveSubnet{Subnet: record.Ref{Name: "low"}, Destination: command.Destination{Space: "lab"}})
	s.caller.Space = "lab"
	s.want(only("subnet"), "subnet low ipv4 92/418 young")
	s.days(8, func(int) { s.take("low", 1) })
	s.want(only("subnet"), "subnet low ipv4 100/410 +7 young")
}

func TestBlocksAndSums(t *testing.T) {
	s := newSite(t)
	s.do(block("corp", "10.0.0.0/16", "region", "eu"), block("ams", "10.0.0.0/18"), block("nyc", "10.0.64.0/18", "region", "us"),
		block("six", "2001:db8::/56", "region", "eu"), &command.Create[record.Network]{Spec: record.Network{Meta: meta("lan")}})
	s.days(8, func(i int) {
		four := subnet(fmt.Sprint("a", i), fmt.Sprintf("10.0.%d.0/24", i))
		six := subnet(fmt.Sprint("b", i), fmt.Sprintf("2001:db8:0:%d::/64", i))
		four.Subnet.Network = "lan"
		s.do(four, six)
		s.take(four.Subnet.Name, 3)
	})
	s.do(&command.Rename{Kind: "block", Record: record.Ref{Name: "ams"}, NewName: "west"})
	s.want(only("block"), "block corp ipv4 32768/32768 +0 young", "block west ipv4 2048/14336 +1792 young",
		"block six ipv6 8/248 +7 young", "block nyc ipv4 0/16384 +0 young")
	s.want(only("network"), "network lan ipv4 24/2008 +21 young")
	s.want(query.CapacityFilter{Kinds: []string{"block"}, By: "region"},
		"block eu ipv4 2048/47104 +1792 young", "block eu ipv6 8/248 +7 young", "block us ipv4 0/16384 +0 young")
	s.want(query.CapacityFilter{By: "region", Block: "west", Labels: meta("", "region", "eu").Labels},
		"block eu ipv4 2048/14336 +1792 young", "subnet eu ipv4 24/2008 +21 young")
	f := s.ask(s.tracker, query.CapacityFilter{Fits: 20, Block: "west"})[0]
	if f.Fits.Int64() != 3 || f.LargestFree.String() != "10.0.32.0/19" || f.Fills() != s.now.Add(56*day) {
		t.Errorf("%s fit, the largest is %s, and it fills on %s", f.Fits, f.LargestFree, f.Fills())
	}
}

func TestATenantSeesOnlyWhatIsShared(t *testing.T) {
	s := newSite(t)
	s.caller.Scope = query.Scope{Tenant: record.Default, Space: record.Public, Admin: true}
	open := subnet("open", "10.0.0.0/24")
	open.Subnet.Shared = true
	s.do(block("corp", "10.0.0.0/16", "secret", "yes"), open, subnet("closed", "10.0.1.0/24"))
	s.caller.Scope = query.Scope{Tenant: "red", Space: record.Public}
	s.want(query.CapacityFilter{}, "subnet open ipv4 0/254 young")
	s.want(query.CapacityFilter{By: "secret"}, "subnet  ipv4 0/254 young")
}

func TestTooLittleHistoryGivesNoForecast(t *testing.T) {
	s := newSite(t)
	s.do(subnet("web", "10.0.0.0/24"))
	grow := func(int) { s.take("web", 1) }
	s.days(31, grow)
	s.deaf = true
	s.take("web", 1)
	s.deaf = false
	s.want(only("subnet"), "subnet web ipv4 32/222 gap")
	s.days(8, grow)
	s.want(only("subnet"), "subnet web ipv4 40/214 +7 gap")
	s.days(23, grow)
	s.want(only("subnet"), "subnet web ipv4 63/191 +7 +30")

	s.caller.Admin = true
	s.do(&command.UpdateSettings{Spec: record.Settings{HistoryAge: 10 * day}, Fields: []string{"history_max_age"}})
	s.want(only("subnet"), "subnet web ipv4 63/191 +7 retention")

	ended, cancel := context.WithCancel(t.Context())
	cancel()
	s.tracker.turn <- struct{}{}
	if f := s.tracker.Forecasts(ended, s.machine.Freeze(), s.machine.Freeze().AllCapacities(), s.now)[0]; f.ShortHistory != reading {
		t.Errorf("while the log is being read: %+v", f)
	}
}

func TestAFilledHoleIsRead(t *testing.T) {
	s, peer := newSite(t), newSite(t)
	for _, s := range []*site{s, peer} {
		s.do(subnet("web", "10.0.0.0/24"))
	}
	peer.days(8, func(int) { peer.take("web", 1) })
	s.days(8, func(i int) {
		s.deaf = i == 5
		s.take("web", 1)
	})
	s.want(only("subnet"), "subnet web ipv4 8/246 gap")
	if err := s.log.Import(must(peer.log.Export(s.log.Holes()[0], math.MaxInt32))); err != nil {
		t.Fatal(err)
	}
	s.want(only("subnet"), "subnet web ipv4 8/246 +7 young")
}

func TestEachChangeIsDecodedOnce(t *testing.T) {
	s := newSite(t)
	s.do(subnet("web", "10.0.0.0/24"))
	s.days(10, func(int) { s.take("web", 5) })
	before := s.tracker.decoded
	s.days(3, func(int) { s.take("web", 1) })
	if got := s.tracker.decoded - before; got != 3 {
		t.Errorf("three changes took %d decodings", got)
	}
}

func TestAnUndoTakesBackOnlyWhatWasGrowth(t *testing.T) {
	s := newSite(t)
	undoLast := func() {
		var changes []*record.Change
		for _, c := range s.machine.LastChanges() {
			changes = append(changes, &c)
		}
		s.caller.Importing = false
		s.do(&command.Undo{Role: record.TenantAdmin, Revisions: []command.LoggedRevision{command.NewLoggedRevision(changes)}})
	}
	s.do(subnet("web", "10.0.0.0/24"))
	s.days(8, func(int) { s.take("web", 1) })
	s.take("web", 5)
	undoLast()
	s.caller.Importing = true
	s.take("web", 20)
	undoLast()
	s.want(only("subnet"), "subnet web ipv4 8/246 +7 young")
}

func TestAScopedTokenSumsOnlyItsOwnSubnets(t *testing.T) {
	s := newSite(t)
	own, other := subnet("own", "10.0.0.0/24"), subnet("other", "10.0.1.0/24")
	own.Subnet.Network, other.Subnet.Network = "lan", "lan"
	s.do(block("corp", "10.0.0.0/16"), &command.Create[record.Network]{Spec: record.Network{Meta: meta("lan")}}, own, other)
	s.days(8, func(int) { s.take("other", 1) })
	s.caller.Limits = record.NewLimits(nil, []string{"own"}, nil, nil, nil)
	s.want(query.CapacityFilter{}, "subnet own ipv4 0/254 +0 young", "network lan ipv4 0/254 +0 young")
}

func TestPoolsGrowByNumberNotByAddress(t *testing.T) {
	s := newSite(t)
	pool := func(name string, kind record.NumberKind, first uint64) command.Operation {
		return &command.Create[record.Pool]{
			Spec: record.Pool{Meta: meta(name), Kind: kind, Ranges: []record.NumberRange{{First: first, Last: first + 99}}},
		}
	}
	const firstMAC = 2 << 40
	s.do(subnet("web", "10.0.0.0/24"), subnet("six", "2001:db8::/64"), pool("site", record.VLANs, 100), pool("nics", record.MACs, firstMAC))
	s.days(8, func(i int) {
		owner, details := fmt.Sprint("vm", i), record.Details{MAC: record.MACOf(firstMAC + uint64(i))}
		s.do(&command.Create[record.Network]{Spec: record.Network{Meta: meta(owner), Tags: record.Tags{VLANPool: "site"}}},
			&command.Allocate{Subnet: record.Ref{Name: "web"}, Owner: owner, Details: details, Count: 2},
			&command.Allocate{Subnet: record.Ref{Name: "six"}, Owner: owner, Details: details})
	})
	s.do(&command.Rename{Kind: "pool", Record: record.Ref{Name: "nics"}, NewName: "macs"},
		&command.Rename{Kind: "pool", Record: record.Ref{Name: "site"}, NewName: "vlans"}, &command.Release{Owner: "vm0"})
	s.want(only("pool"), "pool vlans vlan 8/92 +7 young", "pool macs mac 7/93 +6 young")
}
