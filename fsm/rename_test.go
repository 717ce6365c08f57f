package fsm

import (
	"cmp"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/allot-ipam/allot/fsm/command"
	"github.com/allot-ipam/allot/fsm/internal/state"
	"github.com/allot-ipam/allot/fsm/record"
)

func rename[T any](h *harness, c *state.Catalog[T], name, to string) {
	h.ok(&command.Rename{Kind: c.Kind, Record: record.Ref{Name: name}, NewName: to})
}

// renamedHarness is fullHarness with a floating address attached, and then a new name for all that is referred to.
func renamedHarness(t failer) *harness {
	h := fullHarness(t)
	h.ok(&command.Create[record.Space]{Spec: record.Space{Meta: record.Meta{Name: "edge"}}})
	h.scope.Space = "edge"
	h.subnet("fixed", "10.0.0.0/24")
	h.ok(&command.Allocate{Owner: "vm", Address: addr("10.0.0.5")})
	h.scope.Space = record.Default
	h.ok(&command.Attach{Address: addr("10.0.0.9"), Fixed: addr("10.0.0.5"), FixedSpace: "edge"})

	s := h.state
	s.PutRestore(&record.Restore{Since: 1, Replaces: []record.Predecessor{{ClusterID: "old"}}})
	rename(h, s.Spaces, "edge", "edge2")
	rename(h, s.Hosts, "h", "h2")
	rename(h, s.Networks, "n1", "n2")
	rename(h, s.Policies, "p1", "p2")
	rename(h, s.Blocks, "b1", "top")
	rename(h, s.Blocks, "b2", "b1")
	rename(h, s.Subnets, "s1", "s3")
	rename(h, s.Drivers, "far", "near")
	return h
}

func TestWhatRefersToARecordFollowsItsRename(t *testing.T) {
	h := renamedHarness(t)
	for range 2 {
		v := h.view()
		n, held := granted(v.GetSubnet(record.Ref{Name: "s3"})), h.ok(&command.Allocate{Network: "n2", Owner: "c", Host: "h2"})
		open, _, _ := v.PendingDriverWork()
		got := fmt.Sprintln(n.Network, n.Policy, n.Block, granted(v.GetBlock("b1")).Parent, granted(v.GetSubnet(far)).Driver,
			held.Created, held.Holdings.Allocations[0].Host, held.Holdings.Subnets[0].Name, held.Holdings.Subnets[0].Network,
			granted(v.GetClaim("pod", "")).Claim.Network, granted(v.Lookup(addr("10.0.0.9"))).Allocations[0].Target.SpaceName,
			v.DriverUsageOf("near"), open[0].Calls[0].Request.Driver)
		if want := "n2 p2 b1 top near false h2 s3 n2 n2 edge2 {1 0 1} near\n"; got != want {
			t.Fatalf("got %swant %s", got, want)
		}
		checkDerived(t, h.Freeze())
		h.restart()
	}
	h.refused("IN_USE", &command.Delete[record.Network]{Name: "n2"})
	h.ok(&command.BindClaim{Owner: "pod", Host: "h2"})
	// An old name is free, and nothing of the renamed record comes with it.
	h.ok(&command.Create[record.Network]{Spec: record.Network{Meta: record.Meta{Name: "n1"}}})
	h.refused("NETWORK_EMPTY", &command.Allocate{Network: "n1", Owner: "d"})
	h.ok(&command.Delete[record.Network]{Name: "n1"})
}

// giveOtherID leaves a name free, with the id of another of its length.
func giveOtherID[T any](c *state.Catalog[T], r *T, space record.SpaceID, name string) {
	*record.MetaOf(r) = record.Meta{Space: space, Name: strings.ToUpper(name)}
	c.Put(r)
	renamed := *r
	record.MetaOf(&renamed).Name = name
	c.Rename(r, &renamed)
	c.Delete(c.Named(space, name))
}

func TestNoOutcomeDependsOnAnID(t *testing.T) {
	apply := func(h *harness, entry Entry) [][]byte {
		outcomes := must(h.Apply(entry))
		for i, outcome := range outcomes {
			result := must(command.DecodeResult(outcome))
			result.Footprint.Bytes = 0 // It counts the aliases.
			outcomes[i] = result.Encode()
		}
		return outcomes
	}
	rapid.Check(t, func(t *rapid.T) {
		plain, renamed := newHarness(t), newHarness(t)
		s := renamed.state
		giveOtherID(s.Hosts, new(record.Host), 0, "h")
		for space := range record.SpaceID(6) {
			for _, n := range "1234" {
				giveOtherID(s.Networks, new(record.Network), space, "n"+string(n))
				giveOtherID(s.Policies, new(record.Policy), space, "p"+string(n))
				giveOtherID(s.Blocks, new(state.Block), space, "b"+string(n))
			}
		}
		for _, data := range drawLog(t) {
			entry := must(DecodeEntry(data))
			if want, got := apply(plain, entry), apply(renamed, entry); !reflect.DeepEqual(got, want) {
				t.Fatalf("outcomes differ:\n%q\n%q", got, want)
			}
			if (drawer{t}).oneIn(20) {
				renamed.restart()
			}
		}
		checkDerived(t, renamed.Freeze())
	})
}

func TestARenameCostsTheSameWithAnyNumberOfHolders(t *testing.T) {
	costs := func(holders uint16) (all []int) {
		h := labHarness(t)
		h.scope.Space = "lab"
		h.ok(&command.Update[record.Host]{Spec: record.Host{Meta: record.Meta{Name: "old"}}, OrCreate: true})
		h.ok(&command.Create[record.Network]{Spec: record.Network{Meta: record.Meta{Name: "old"}}})
		h.ok(&command.Create[record.Policy]{Spec: record.Policy{Meta: record.Meta{Name: "old"}}})
		h.ok(blockOf("old", "10.0.0.0/8"))
		h.plan("old", "10.0.0.0/16", record.Subnet{Network: "old", Policy: "old"})
		h.ok(&command.Allocate{Network: "old", Host: "old", Owner: "a", Count: holders, TTL: time.Hour})
		for _, kind := range []string{"subnet", "block", "network", "policy", "host"} {
			h.ok(&command.Rename{Kind: kind, Record: record.Ref{Name: "old"}, NewName: "new"})
			all = append(all, h.executor.spent.total.Work, len(h.LastChanges()))
		}
		rename(h, h.state.Spaces, "lab", "new")
		all = append(all, h.executor.spent.total.Work, len(h.LastChanges()))
		h.scope.Space = "new"
		held := h.ok(&command.Renew{Owner: "a"}).Holdings
		printsAs(t, "new new new", held.Allocations[0].Host, held.Subnets[0].Name, held.Subnets[0].Network)
		return all
	}
	printsAs(t, fmt.Sprint(costs(1)), costs(1000))
}

func TestManyRenamesLeaveNoMoreThanOne(t *testing.T) {
	h, name := fullHarness(t), "n1"
	var first int64
	for i := range 200 {
		next := fmt.Sprint("n", 1000+i)
		rename(h, h.state.Networks, name, next)
		name, first = next, cmp.Or(first, h.state.FootprintOf(record.Default).Bytes)
	}
	printsAs(t, fmt.Sprint(first, " ", name), h.state.FootprintOf(record.Default).Bytes, h.subnetNamed("s1").Network)
}

func TestAnAllocationKeepsTheNameOfAHostThatIsGone(t *testing.T) {
	h := fullHarness(t)
	hostOf := func(owner string) string { return h.ok(&command.Renew{Owner: owner}).Holdings.Allocations[0].Host }
	addHost := func(name, owner string) {
		h.ok(&command.Update[record.Host]{Spec: record.Host{Meta: record.Meta{Name: name}}, OrCreate: true})
		h.ok(&command.Allocate{Network: "n1", Owner: owner, Host: name, TTL: time.Hour})
	}
	addHost("first", "x")
	rename(h, h.state.Hosts, "first", "second")
	addHost("first", "y")
	h.ok(&command.Delete[record.Host]{Name: "first"})
	h.ok(&command.Delete[record.Host]{Name: "second"})
	h.restart()
	printsAs(t, "second first", hostOf("x"), hostOf("y"))
	// Another host takes those names in turn, and leaves them again.
	for _, names := range [][2]string{{"h", "first"}, {"first", "second"}, {"second", "third"}} {
		rename(h, h.state.Hosts, names[0], names[1])
	}
	printsAs(t, "second first", hostOf("x"), hostOf("y"))
	checkDerived(t, h.Freeze())
	hash := h.Freeze().Hash()
	if h.restart(); h.Freeze().Hash() != hash {
		t.Error("a node that restores the snapshot has another state")
	}
}

func TestARequestThatWaitsForADriverOutlastsARename(t *testing.T) {
	for kind, name := range map[string]string{
		"subnet": "far", "network": "lan", "host": "h", "driver": "far", "space": "lab", "block": "top",
	} {
		h := labHarness(t)
		h.scope.Space = "lab"
		h.driver("far")
		h.ok(&command.Update[record.Host]{Spec: record.Host{Meta: record.Meta{Name: "h"}}, OrCreate: true})
		h.ok(&command.Create[record.Network]{Spec: record.Network{Meta: record.Meta{Name: "lan"}}})
		spec := record.Subnet{Meta: record.Meta{Name: "far"}, Prefix: prefix("10.0.0.0/24"), Network: "lan", Driver: "far"}
		top := blockOf("top", "10.1.0.0/16")
		top.Block.Driver, top.MaySetDriver = "far", true
		h.ok(&command.CreateSubnet{Subnet: spec, MaySetDriver: true})
		h.ok(top)
		bySubnet := h.ok(&command.Allocate{Subnet: far, Owner: "a"})
		byNetwork := h.ok(&command.Allocate{Network: "lan", Host: "h", Owner: "b"})
		spec = record.Subnet{Meta: record.Meta{Name: "carved"}, Network: "lan"}
		carved := h.ok(&command.CreateSubnet{Subnet: spec, Block: "top", Bits: 24})
		h.ok(&command.Rename{Kind: kind, Record: record.Ref{Name: name}, NewName: "new"})
		h.restart()
		h.scope.Space = record.Default
		h.gives("10.0.0.7", grants(bySubnet, "10.0.0.7/32"))
		h.gives("10.0.0.8", grants(byNetwork, "10.0.0.8/32"))
		printsAs(t, `subnet "carved" (10.1.5.0/24)`, h.ok(grants(carved, "10.1.5.0/24")).Subnet)
	}
}
