//go:build integration

package e2e

import (
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/allot-ipam/allot/rpc/allotv1"
)

const (
	alertRules = repositoryRoot + "/docs/alerts.yml"
	alertCases = "../testdata/alerts_test.yml"
	monitoring = repositoryRoot + "/docs/monitoring.md"
)

func newPromtoolFixture(t *testing.T, size int, args ...string) *fixture {
	if _, err := exec.LookPath("promtool"); err != nil {
		t.Fatal("promtool is not on PATH: it comes with Prometheus, and in Debian's prometheus package")
	}
	return newFixture(t, size, args...)
}

// matches returns the first group of each match, of which there must be some.
func (f *fixture) matches(pattern, text string) (groups []string) {
	f.t.Helper()
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		groups = append(groups, match[1])
	}
	if len(groups) == 0 {
		f.t.Fatalf("nothing matches %s", pattern)
	}
	return groups
}

func TestIntegrationAlertRules(t *testing.T) {
	t.Parallel()
	f := newPromtoolFixture(t, 0)
	f.succeed("promtool", "check", "rules", alertRules)
	f.succeed("promtool", "test", "rules", alertCases)
	for _, alert := range f.matches(`- alert: (\w+)`, f.textOf(alertRules)) {
		f.wantText(f.textOf(alertCases), "- alertname: "+alert+"\n")
		f.wantText(f.textOf(monitoring), "`"+alert+"`")
	}
}

func TestIntegrationLiveMetricsMatchTheRulesAndTheManual(t *testing.T) {
	t.Parallel()
	f := newPromtoolFixture(t, 1, "--backup-dir", t.TempDir())
	f.createSubnet("192.0.2.0/24", "")
	f.cli(f.Nodes()[0], "block", "create", "corp", "10.0.0.0/8")
	_, err := f.client(f.Nodes()[0]).CreateRegion(f.ctx,
		&allotv1.CreateRegionRequest{Region: &allotv1.Region{Name: "ams", Blocks: []string{"corp"}}})
	f.must(err)
	f.cli(f.Nodes()[0], "driver", "create", "itself", f.Nodes()[0].URL)
	scrape := f.awaitMetrics(f.Nodes()[0], "allot_member_lag_entries.*")

	check := exec.CommandContext(f.ctx, "promtool", "check", "metrics")
	check.Stdin = strings.NewReader(scrape)
	if output, err := check.CombinedOutput(); err != nil {
		t.Errorf("promtool check metrics: %v\n%s", err, output)
	}
	s := newSecured(t, 1) // Only a node with credentials has their metrics.
	scrape += s.get(s.adminOf(s.dir), s.Nodes()[0].URL+"/metrics")
	for _, name := range f.matches(`\b(allot_\w+)`, f.textOf(alertRules)+f.textOf(monitoring)) {
		if !regexp.MustCompile(`(?m)^(# TYPE )?` + name + `[ {]`).MatchString(scrape) {
			t.Errorf("a node has no metric %s", name)
		}
	}
	for _, name := range f.matches(`# TYPE (allot_\w+)`, scrape) {
		f.wantText(f.textOf(monitoring), "`"+name+"`")
	}
}
