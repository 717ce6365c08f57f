package conformance

import (
	"context"
	"net/http/httptest"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/allot-ipam/allot/fsm/record"
	"github.com/allot-ipam/allot/rpc/allotv1/allotv1connect"
)

var (
	testSubnet = netip.MustParsePrefix("2001:db8::/64")
	testBlock  = netip.MustParsePrefix("192.0.2.0/24")
)

func run(ctx context.Context, t *testing.T, f *fake) map[Verdict][]string {
	_, handler := allotv1connect.NewDriverServiceHandler(f)
	server := httptest.NewServer(handler)
	defer server.Close()
	results, err := Run(ctx, Target{
		Driver: record.Driver{URLs: []string{server.URL}, Timeout: 20 * time.Second}, Subnet: testSubnet, Block: testBlock,
	})
	if err != nil {
		t.Fatal(err)
	}
	names := map[Verdict][]string{}
	for _, r := range results {
		if names[r.Verdict] = append(names[r.Verdict], r.Check); r.Verdict == Fail {
			t.Log(r)
		}
	}
	return names
}

func both(checks ...string) (names []string) {
	for _, noun := range []string{"address/", "subnet/"} {
		for _, check := range checks {
			names = append(names, noun+check)
		}
	}
	return names
}

func TestSoundDriverPassesAndKeepsOthersGrants(t *testing.T) {
	f := newFake(flaws{})
	theirs := []fakeGrant{{holder{"production", "1"}, netip.MustParsePrefix("192.0.2.0/28"), true}}
	f.grants = slices.Clone(theirs)
	if got := run(t.Context(), t, f); len(got) != 1 || len(got[Pass]) != 2*len(checks)+1 {
		t.Errorf("got %v, want every check to pass", got)
	}
	if !slices.Equal(f.grants, theirs) {
		t.Errorf("it left %v, want %v", f.grants, theirs)
	}
}

func TestEachFlawFailsItsCheck(t *testing.T) {
	for name, c := range map[string]struct {
		flaws flaws
		want  []string
	}{
		"out of range":       {flaws{outOfRange: true}, both("any")},
		"ignores exact":      {flaws{ignoresExact: true}, nil},
		"ignores EUI-64":     {flaws{ignoresEUI64: true}, []string{"address/eui64"}},
		"forgets keys":       {flaws{forgetsKeys: true}, slices.Insert(both("exact", "repeat", "concurrent-repeat"), 1, "address/eui64")},
		"race on the key":    {flaws{keyRace: true}, both("concurrent-repeat")},
		"race on the choice": {flaws{choiceRace: true}, both("concurrent-any", "concurrent-exact")},
		"wrong code":         {flaws{wrongCode: true}, both("taken")},
		"remembers refusals": {flaws{remembersRefusals: true}, both("refusal-forgotten")},
		"strict release":     {flaws{strictRelease: true}, both("release-unknown")},
		"releases by place":  {flaws{releasesByPlace: true}, both("release-late")},
		"shares keys":        {flaws{sharesKeys: true}, both("clients-apart")},
		"lists everyone":     {flaws{listsEveryone: true}, both("clients-apart")},
		"one page":           {flaws{onePage: true}, both("list")},
		"endless pages":      {flaws{endlessPages: true}, both("list")},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFake(c.flaws)
			failed := run(t.Context(), t, f)[Fail]
			switch {
			case c.flaws.ignoresExact: // Most checks lean on exact requests.
				c.want = both("exact")
				failed = slices.DeleteFunc(failed, func(name string) bool { return !strings.HasSuffix(name, "/exact") })
			case c.flaws.choiceRace: // Whether this race shows too depends on the order of the calls.
				failed = slices.DeleteFunc(failed, func(name string) bool { return strings.HasSuffix(name, "/concurrent-repeat") })
			}
			if !slices.Equal(failed, c.want) {
				t.Errorf("%v failed, want %v", failed, c.want)
			}
			if len(f.grants) > 0 {
				t.Errorf("it left %v", f.grants)
			}
		})
	}
}

func TestCleanupReportsWhatIsLeft(t *testing.T) {
	if failed := run(t.Context(), t, newFake(flaws{neverReleases: true}))[Fail]; !slices.Contains(failed, "cleanup") {
		t.Errorf("%v failed, want cleanup among them", failed)
	}
}

func TestInterruptCleansUp(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	f := newFake(flaws{})
	f.onAllocate = interrupt
	got := run(ctx, t, f)
	if want := []string{"connect", "address/any", "cleanup"}; !slices.Equal(got[Pass], want) || len(got[Fail]) > 0 || len(f.grants) > 0 {
		t.Errorf("got %v and left %v, want only %v to run", got, f.grants, want)
	}
}

func TestInvalidTargets(t *testing.T) {
	for want, target := range map[string]Target{
		"name a subnet": {},
		"too small":     {Subnet: netip.MustParsePrefix("192.0.2.0/29")},
		"no room":       {Block: testBlock, PrefixLength: 26},
		"length 34":     {Block: netip.MustParsePrefix("192.0.2.0/30")},
		"needs a block": {Subnet: testSubnet, PrefixLength: 80},
		"needs a URL":   {Subnet: testSubnet},
	} {
		if _, err := Run(t.Context(), target); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
