package metrics

import (
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"regexp"
	"strings"
	"testing"
	"time"

	"connectrpc.com/connect"

	"github.com/allot-ipam/allot/cluster/changelog"
	"github.com/allot-ipam/allot/cluster/clustertest"
	"github.com/allot-ipam/allot/fsm"
	"github.com/allot-ipam/allot/fsm/command"
	"github.com/allot-ipam/allot/fsm/query"
	"github.com/allot-ipam/allot/fsm/record"
)

const allocate = "/allot.v1.IpamService/Allocate"

func scrapeOf(s *Set, seesTenants bool) string {
	reply := httptest.NewRecorder()
	s.Handler(slog.Default(), func(*http.Request) bool { return seesTenants }).ServeHTTP(reply,
		httptest.NewRequest(http.MethodGet, "/metrics", nil))
	return reply.Body.String()
}

func TestCallsAreCountedByCodeAndBySet(t *testing.T) {
	s, other := New(), New()
	s.ObserveCall(allocate, nil, time.Second)
	s.ObserveCall(allocate, nil, time.Second)
	s.ObserveCall(allocate, connect.NewError(connect.CodeNotFound, errors.New("no")), time.Second)
	s.ObserveCall(allocate, connect.NewError(99, errors.New("no")), time.Second)
	s.ObserveBatch(0)
	s.ObserveBatch(7)
	text := scrapeOf(s, true)
	for _, line := range []string{
		`allot_calls_total{code="ok",method="Allocate",service="IpamService"} 2`,
		`allot_calls_total{code="not_found",method="Allocate",service="IpamService"} 1`,
		`allot_calls_total{code="unknown",method="Allocate",service="IpamService"} 1`,
		`allot_calls_total{code="unavailable",method="Allocate",service="IpamService"} 0`,
		`allot_call_duration_seconds_sum{method="Allocate",service="IpamService"} 4`,
		`allot_batch_commands_count 1`,
	} {
		if !strings.Contains(text, line+"\n") {
			t.Errorf("%s is missing from:\n%s", line, text)
		}
	}
	if strings.Contains(scrapeOf(other, true), "Allocate") {
		t.Error("another set shows the calls")
	}
}

func TestACallAllocatesNothing(t *testing.T) {
	s := New()
	if n := testing.AllocsPerRun(100, func() { s.ObserveCall(allocate, nil, time.Millisecond) }); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func TestSubnetSeriesAreBoundedAndCanBeWithheld(t *testing.T) {
	node := clustertest.Start(t, 1, fsm.NewMachine).Leader()
	for i := range 10 {
		subnet := record.Subnet{
			Meta: record.Meta{Name: fmt.Sprint("secret", i)}, Prefix: netip.MustParsePrefix(fmt.Sprintf("10.77.%d.0/24", i)),
		}
		caller := command.Caller{Scope: query.Scope{Tenant: record.Default, Space: record.Default}, RequestID: subnet.Name}
		if _, err := node.Propose(t.Context(),
			command.Command{Caller: caller, Operation: &command.CreateSubnet{Subnet: subnet}}.Encode()); err != nil {
			t.Fatal(err)
		}
	}
	for _, c := range []struct {
		limit, series int
		seesTenants   bool
	}{
		{limit: 3, seesTenants: true, series: 3 * (5 + 6)},
		{limit: 100, seesTenants: true, series: 10 * (5 + 6)},
		{limit: 0, seesTenants: true},
		{limit: 100},
	} {
		s := New()
		s.Attach(node.Node, node.Machine, c.limit)
		text := scrapeOf(s, c.seesTenants)
		for private, want := range map[string]int{"secret": c.series, `"10.77.`: c.series / 11 * 5, "tenant=": c.series} {
			if got := strings.Count(text, private); got != want {
				t.Errorf("%+v: %s occurs %d times", c, private, got)
			}
		}
		if !strings.Contains(text, `allot_records{kind="subnet"} 10`) {
			t.Errorf("%+v: the general series are missing from:\n%s", c, text)
		}
	}
}

func TestADriversBacklogIsShown(t *testing.T) {
	node := clustertest.Start(t, 1, fsm.NewMachine).Leader()
	far := record.Ref{Name: "far"}
	var result *command.Result
	propose := func(id string, op command.Operation) {
		caller := command.Caller{Scope: query.Scope{Tenant: record.Default, Space: record.Default}, RequestID: id}
		outcome, err := node.Propose(t.Context(), command.Command{Caller: caller, Operation: op}.Encode())
		if err == nil {
			result, err = command.DecodeResult(outcome)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	propose("driver", &command.Create[record.Driver]{Spec: record.Driver{Meta: record.Meta{Name: "far"}, URLs: []string{"u"}}})
	propose("subnet", &command.CreateSubnet{
		Subnet:       record.Subnet{Meta: record.Meta{Name: "far"}, Prefix: netip.MustParsePrefix("10.0.0.0/24"), Driver: "far"},
		MaySetDriver: true,
	})
	for _, owner := range []string{"a", "b", "c"} {
		propose(owner, &command.Allocate{Subnet: far, Owner: owner})
	}
	propose("silence", &command.Answer{Intent: result.Intent})
	s := New()
	s.Attach(node.Node, node.Machine, 0)
	text := scrapeOf(s, false)
	for _, line := range []string{`allot_driver_pending_requests{driver="far"} 2`, `allot_driver_unconfirmed_releases{driver="far"} 1`} {
		if !strings.Contains(text, line+"\n") {
			t.Errorf("%s is missing from:\n%s", line, text)
		}
	}
}

func TestTheChangeLogsSizeAndHolesAreShown(t *testing.T) {
	node := clustertest.Start(t, 1, fsm.NewMachine).Leader()
	s := New()
	s.Attach(node.Node, node.Machine, 0)
	if text := scrapeOf(s, false); !regexp.MustCompile(`(?s)\nallot_change_log_bytes [1-9].*_missing_revisions 0\n`).MatchString(text) {
		t.Errorf("a new node shows:\n%s", text)
	}
	node.Changes().Skip(changelog.EndOf(7, 1000)) // as after a snapshot
	if text := scrapeOf(s, false); !strings.Contains(text, "\nallot_change_log_missing_revisions 7\n") {
		t.Errorf("a node with a hole shows:\n%s", text)
	}
}

func BenchmarkObserveCall(b *testing.B) {
	s := New()
	for b.Loop() {
		s.ObserveCall(allocate, nil, time.Millisecond)
	}
}
