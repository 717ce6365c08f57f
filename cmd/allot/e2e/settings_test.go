package e2e

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/allot-ipam/allot/jepsen/rig"
)

func TestConfigFileYieldsToVariablesAndFlags(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 0)
	config := filepath.Join(t.TempDir(), "allot.yml")
	f.must(os.WriteFile(config, []byte("name: file\nregion: file\nlog-format: json\ntiming: wan\npprof: 127.0.0.1:0\n"), 0o600))
	node := f.add()
	node.Wrap = []string{"env", "ALLOT_CONFIG=" + config, "ALLOT_NAME=variable", "ALLOT_REGION=variable"}
	f.start(node)
	f.awaitHealthy()
	if member := f.status(node).Members[0]; member.Name != node.Name || member.Region != "variable" {
		t.Errorf("got %v, want the flag's name and the variable's region", member)
	}

	var profiles string
	for line := range strings.Lines(node.Output()) {
		var record struct{ Time, Level, Msg, URL string }
		if err := json.Unmarshal([]byte(line), &record); err != nil || record.Time == "" || record.Level == "" {
			t.Errorf("%s is no JSON record: %v", line, err)
		}
		if record.Msg == "profiling" {
			profiles = record.URL
		}
	}
	f.wantText(f.fetch(profiles+"goroutine?debug=1"), "goroutine profile: total")
	f.wantHTTP(node, "/debug/pprof/", 404)
}

func TestScheduledBackupsOutliveTheirCluster(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "backups")
	f := newFixture(t, 1, "--backup-dir", dir, "--backup-interval", "1s", "--backup-keep", "1")
	node := f.Nodes()[0]
	// awaitTurnover waits until the cluster's only backup has been replaced twice.
	awaitTurnover := func() (files []string) {
		pattern, seen := filepath.Join(dir, "allot-"+f.status(node).Header.ClusterId+"-*"), map[string]bool{}
		f.must(rig.Await(f.ctx, func(context.Context) (err error) {
			if files, err = filepath.Glob(pattern); len(files) == 1 {
				seen[files[0]] = true
			}
			if len(seen) < 3 {
				return errors.Join(err, errors.New("too few backups"))
			}
			return nil
		}))
		f.must(node.Stop(f.ctx))
		files, err := filepath.Glob(pattern)
		if err != nil || len(files) != 1 {
			t.Fatalf("got %q, %v; want one backup", files, err)
		}
		return files
	}
	f.createSubnet("192.0.2.0/24", "")
	address := f.allocate(f.client(node), ask("a"))
	saved := awaitTurnover()[0]

	f.must(node.Wipe())
	if output, err := f.run(f.binary, "snapshot", "restore", saved, "--data-dir", node.DataDir, "--name", node.Name); err != nil {
		t.Fatal(output, err)
	}
	f.start(node)
	f.awaitHealthy()
	f.wantEverywhere(holders{address: "a"})
	f.awaitMetrics(node, "allot_allocation_paused 1", "allot_backup_failures_total 0")
	awaitTurnover()
	_, err := os.Stat(saved)
	f.must(err)
}
