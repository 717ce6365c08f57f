package fsm

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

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
			if want, got := must(plain.Apply(entry)), must(renamed.Apply(entry)); !reflect.DeepEqual(got, want) {
				t.Fatalf("outcomes differ:\n%q\n%q", got, want)
			}
			if (drawer{t}).oneIn(20) {
				renamed.restart()
			}
		}
		checkDerived(t, renamed.Freeze())
	})
}
