package e2e

import (
	"archive/zip"
	"bytes"
	"encoding/csv"
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/allot-ipam/allot/jepsen/rig"
)

// released is a test on the fixtures of one release.
type released struct {
	*fixture
	dir   string
	calls []releasedCall
	// said has each call's answer at the time.
	said map[string]any
}

func TestWhatEveryReleaseStoredOpensWhole(t *testing.T) {
	if testing.Short() {
		t.Skip("it starts many nodes, and makes one call at a time")
	}
	t.Parallel()
	if *recordRelease != "" &&
		!t.Run("record", func(t *testing.T) { recordFixtures(t, filepath.Join("testdata", "released", *recordRelease)) }) {
		return
	}
	dirs, _ := filepath.Glob("testdata/released/*")
	if len(dirs) == 0 {
		t.Fatal("no release is recorded")
	}
	for _, dir := range dirs {
		for name, check := range map[string]func(released, *rig.Node){
			"data directory": released.openData, "backup": released.restoreBackup,
			"JSON Lines": released.importLines, "CSV": released.importSheets, "calls": released.repeatCalls,
		} {
			t.Run(filepath.Base(dir)+"/"+name, func(t *testing.T) {
				r := released{fixture: newFixture(t, 0), dir: dir}
				r.calls = r.releasedCalls(dir)
				r.must(json.Unmarshal(r.read(dir, releasedAnswers), &r.said))
				check(r, r.add())
			})
		}
	}
}

func (r released) read(path ...string) []byte {
	r.t.Helper()
	data, err := os.ReadFile(filepath.Join(path...))
	r.must(err)
	return data
}

func (r released) wantKept(what string, got, want any, ignored ...string) {
	r.t.Helper()
	for _, fault := range lacks(what, got, want, ignored...) {
		r.t.Error(fault)
	}
}

// serveAsBefore checks that a running node and a newcomer answer every read as the release did.
func (r released) serveAsBefore(node *rig.Node) {
	r.t.Helper()
	for _, member := range r.grow([]*rig.Node{node}, 1) {
		for call, got := range r.answers(member, r.calls) {
			r.wantKept(member.Name+": "+call, got, r.said[call])
		}
	}
	r.cli(node, "cluster", "verify")
}

// goOn checks what no listing shows: whom an address rests for, and how long a lease has left.
func (r released) goOn(node *rig.Node) {
	r.t.Helper()
	r.wantText(r.refused("--server", node.URL, "ip", "alloc", "--tenant", "red", "--owner", "other", "--address", "10.0.0.20"),
		"ADDRESS_COOLING")
	r.cli(node, "ip", "alloc", "--tenant", "red", "--owner", "cooling", "--address", "10.0.0.20")

	// The lease of ten years stood still while the fixture lay on disk, and an export must say so.
	lease := regexp.MustCompile(`.*"owner":"lease".*`).FindString(r.cli(node, "export", "--tenant", "red"))
	if end, err := time.Parse(time.RFC3339, timestamp.FindString(lease)); err != nil || time.Until(end) < 3650*24*time.Hour-2*patience {
		r.t.Errorf("the export cuts a lease short: %s", lease)
	}
}

func (r released) openData(node *rig.Node) {
	archive, err := zip.OpenReader(filepath.Join(r.dir, releasedData))
	r.must(err)
	defer archive.Close()
	r.must(os.CopyFS(node.DataDir, archive))
	r.start(node)
	r.awaitHealthy()
	r.serveAsBefore(node)
	r.goOn(node)
	// No listing shows where a strategy had got to.
	r.wantText(r.cli(node, "ip", "alloc", "web", "--tenant", "red", "--owner", "later"), "10.0.0.10 ")
}

func (r released) restoreBackup(node *rig.Node) {
	r.cli(nil, "snapshot", "restore", filepath.Join(r.dir, releasedBackup), "--data-dir", node.DataDir, "--name", node.Name)
	r.start(node)
	r.awaitHealthy()
	r.cli(node, "token", "revoke", regexp.MustCompile(`restore-\d+`).FindString(r.cli(node, "token", "list")))
	r.serveAsBefore(node)
	r.cli(node, "cluster", "resume", "--gone", "us")
	r.goOn(node)
	if given := r.cli(node, "ip", "alloc", "web", "--tenant", "red", "--owner", "later"); strings.Contains(given, "10.0.0.10 ") {
		r.t.Errorf("the first address is the one that a lost write would have got:\n%s", given)
	}
}

func (r released) repeatCalls(node *rig.Node) {
	r.start(node)
	r.awaitHealthy()
	driver := startDriver(r.t)
	for _, c := range r.calls {
		r.wantKept(c.String(), r.send(node, c, driver), r.said[c.String()], "createTime", "expireTime", "endTime", "urls", "secret")
	}
}

// prepare starts a blank node, and makes those of the release's calls that are named.
func (r released) prepare(node *rig.Node, names ...string) {
	r.start(node)
	r.awaitHealthy()
	driver := startDriver(r.t)
	for _, c := range r.calls {
		if slices.Contains(names, c.name()) {
			r.send(node, c, driver)
		}
	}
}

var timestamp = regexp.MustCompile(`\d{4}-\d\d-\d\dT[\d:.]+Z`)

// current returns an export's lines, less leases and claims that have ended since: an import skips those.
func current(export []byte) (lines []string) {
	for line := range strings.Lines(string(export)) {
		if end, err := time.Parse(time.RFC3339, timestamp.FindString(line)); err != nil || end.After(time.Now()) {
			lines = append(lines, line)
		}
	}
	return lines
}

func (r released) records(export []byte) (records []any) {
	lines := current(export)
	for _, line := range lines[1 : len(lines)-1] {
		var record any
		r.must(json.Unmarshal([]byte(line), &record))
		records = append(records, record)
	}
	return records
}

func (r released) importLines(node *rig.Node) {
	r.prepare(node, "CreateDriver", "CreateTenant")
	for _, tenant := range releasedTenants {
		r.cli(node, "import", "--tenant", tenant, "--skip-drivers", "--update", filepath.Join(r.dir, tenant+".jsonl"))
	}
	for _, tenant := range releasedTenants {
		r.wantKept(tenant, r.records([]byte(r.cli(node, "export", "--tenant", tenant))), r.records(r.read(r.dir, tenant+".jsonl")))
	}
}

func (r released) rows(sheet []byte) (rows []any) {
	cells, err := csv.NewReader(bytes.NewBufferString(strings.Join(current(sheet), ""))).ReadAll()
	r.must(err)
	for _, line := range cells[1:] {
		row := map[string]any{}
		for i, heading := range cells[0] {
			row[heading] = line[i]
		}
		maps.DeleteFunc(row, func(_ string, cell any) bool { return cell == "" })
		rows = append(rows, row)
	}
	return rows
}

func (r released) importSheets(node *rig.Node) {
	r.prepare(node, "CreateDriver", "CreateTenant", "PutHost", "CreateSpace", "CreateNetwork", "CreatePolicy")
	for _, tenant := range releasedTenants {
		r.cli(node, "import", "--tenant", tenant, "--skip-drivers", filepath.Join(r.dir, tenant, "subnets.csv"),
			filepath.Join(r.dir, tenant, "addresses.csv"))
	}
	for _, tenant := range releasedTenants {
		for _, sheet := range []string{"subnets", "addresses"} {
			got := r.cli(node, "export", "--tenant", tenant, "--sheet", sheet)
			r.wantKept(tenant+" "+sheet, r.rows([]byte(got)), r.rows(r.read(r.dir, tenant, sheet+".csv")))
		}
	}
}
