package e2e

import (
	"archive/zip"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"testing"

	"github.com/allot-ipam/allot/jepsen/rig"
)

var recordRelease = flag.String("record-release", "", "write the fixtures of this release, beside its calls.txt")

// A release's folder has these files, and an export of each tenant in both formats.
const (
	releasedData    = "data.zip"
	releasedBackup  = "allot.backup"
	releasedAnswers = "answers.json"
)

var releasedTenants = []string{"red", "default"}

// recordFixtures makes the calls of dir on a real node, and keeps all that it wrote.
func recordFixtures(t *testing.T, dir string) {
	if _, err := os.Stat(filepath.Join(dir, releasedData)); err == nil {
		t.Fatalf("%s is recorded already, and a released fixture never changes", dir)
	}
	const snapshotAfter = 65
	f := newFixture(t, 2, "--snapshot-threshold", strconv.Itoa(snapshotAfter), "--trailing-logs", "10")
	node, other, calls, driver := f.Nodes()[0], f.Nodes()[1], f.releasedCalls(dir), startDriver(t)
	for name, method := range apiMethods() {
		ofRecords := method.Parent().Name() != "ClusterService" && !method.IsStreamingServer() && name != "GetIdentity"
		if ofRecords && !slices.ContainsFunc(calls, func(c releasedCall) bool { return c.name() == name }) {
			t.Errorf("calls.txt lacks %s", name)
		}
	}
	// A member that stayed would have every later test call on its address.
	f.cli(node, "cluster", "remove", other.Name)
	other.AllowExit(func(string) bool { return true })
	other.Kill()
	f.SetExcluded(other, true)

	answers := map[string]any{}
	for i, c := range calls {
		// The writes that follow are only in the log.
		if answers[c.String()] = f.send(node, c, driver); i == snapshotAfter {
			f.must(rig.Await(f.ctx, func(context.Context) error {
				if len(f.snapshots(node)) == 0 {
					return errors.New("there is no snapshot")
				}
				return nil
			}))
		}
	}
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetIndent("", "\t")
	f.must(encoder.Encode(answers))
	f.must(os.WriteFile(filepath.Join(dir, releasedAnswers), text.Bytes(), 0o644))
	f.cli(node, "snapshot", "save", filepath.Join(dir, releasedBackup))
	for _, tenant := range releasedTenants {
		f.cli(node, "export", "--tenant", tenant, filepath.Join(dir, tenant+".jsonl"))
		f.cli(node, "export", "--tenant", tenant, "--format", "csv", filepath.Join(dir, tenant))
	}

	node.Kill()
	var archive bytes.Buffer
	zipper := zip.NewWriter(&archive)
	f.must(zipper.AddFS(os.DirFS(node.DataDir)))
	f.must(zipper.Close())
	f.must(os.WriteFile(filepath.Join(dir, releasedData), archive.Bytes(), 0o644))
}
