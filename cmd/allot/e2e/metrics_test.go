package e2e

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"testing"

	"github.com/allot-ipam/allot/jepsen/rig"
	"github.com/allot-ipam/allot/rpc/allotv1"
)

// fetch returns the body of a page that must exist.
func (f *fixture) fetch(url string) string {
	f.t.Helper()
	request, err := http.NewRequestWithContext(f.ctx, http.MethodGet, url, nil)
	f.must(err)
	response, err := http.DefaultClient.Do(request)
	f.must(err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != http.StatusOK {
		f.t.Fatalf("%s: %s, %v\n%s", url, response.Status, err, body)
	}
	return string(body)
}

// awaitMetrics returns the first scrape in which each pattern matches a whole line.
func (f *fixture) awaitMetrics(node *rig.Node, patterns ...string) (scrape string) {
	f.t.Helper()
	f.must(rig.Await(f.ctx, func(context.Context) error {
		scrape = f.fetch(node.URL + "/metrics")
		for _, pattern := range patterns {
			if !regexp.MustCompile("(?m)^" + pattern + "$").MatchString(scrape) {
				return fmt.Errorf("%s is missing from:\n%s", pattern, scrape)
			}
		}
		return nil
	}))
	return scrape
}

func TestMetricsFollowTheCluster(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 3)
	leader := f.leader()
	survivor, victim := f.Others(leader)[0], f.Others(leader)[1]
	f.createSubnet("192.0.2.0/29", "")
	f.allocate(f.client(survivor), ask("a"))
	_, err := f.client(survivor).Lookup(f.ctx, &allotv1.LookupRequest{Address: "192.0.2.6"})
	if err == nil {
		t.Fatal("a free address has a holder")
	}
	watching, endWatch := context.WithCancel(f.ctx)
	defer endWatch()
	_, err = survivor.IPAM.Watch(watching, &allotv1.WatchRequest{})
	f.must(err)

	f.awaitMetrics(leader, `allot_batch_commands_count [1-9]\d*`)
	f.awaitMetrics(survivor,
		`allot_calls_total{code="ok",method="Allocate",service="IpamService"} 1`,
		`allot_calls_total{code="not_found",method="Lookup",service="IpamService"} 1`,
		`allot_open_streams{method="Watch",service="IpamService"} 1`,
		`allot_subnet_usage_ratio{cidr="192.0.2.0/29",space="default",subnet="web",tenant="default"} 0.2`,
		`allot_subnet_addresses{.*state="free".*} 4`,
		`allot_member_lag_entries{member="`+victim.Name+`".*} 0`,
		`allot_fsync_duration_seconds_count [1-9]\d*`, `allot_elections_total [1-9]\d*`,
		"allot_revision 2", "allot_has_leader 1", "allot_voters 3", "allot_failures_tolerated 1", `go_goroutines \d+`)

	endWatch()
	kill(victim)
	f.awaitMetrics(survivor, `allot_open_streams{method="Watch".*} 0`, "allot_failures_tolerated 0",
		`allot_member_healthy{member="`+victim.Name+`".*} 0`)
	kill(leader)
	f.awaitMetrics(survivor, "allot_has_leader 0", "allot_ready 0", `allot_failures_tolerated -\d`)
}
