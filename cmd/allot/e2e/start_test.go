package e2e

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"hash/crc32"
	"io/fs"
	"maps"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/allot-ipam/allot/jepsen/rig"
)

func TestBadDataDirectoryIsRefusedUnchanged(t *testing.T) {
	t.Parallel()
	const owner = "an-owner-to-look-for"
	for _, c := range []struct {
		name, file, cause string
		status            int
		spoil             func([]byte) []byte
	}{
		{name: "flipped bit", file: "raft.db", cause: "damaged", status: rig.ExitDamaged, spoil: func(db []byte) []byte {
			return bytes.ReplaceAll(db, []byte(owner), []byte("A"+owner[1:]))
		}},
		{name: "cut short", file: "raft.db", cause: "damaged", status: rig.ExitDamaged, spoil: func(db []byte) []byte { return db[:9000] }},
		{name: "newer format", file: "node-id", cause: "newer version", status: rig.ExitUnfit, spoil: func(identity []byte) []byte {
			text, _, _ := strings.Cut(strings.Replace(string(identity), "\nformat ", "\nformat 99", 1), "checksum")
			return fmt.Appendf(nil, "%schecksum %08x\n", text, crc32.Checksum([]byte(text), crc32.MakeTable(crc32.Castagnoli)))
		}},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t, 1)
			node := f.Nodes()[0]
			f.createSubnet("192.0.2.0/24", "")
			address := f.allocate(f.client(node), ask(owner))
			f.must(node.Stop(f.ctx))

			path := filepath.Join(node.DataDir, c.file)
			sound, err := os.ReadFile(path)
			f.must(err)
			f.must(os.WriteFile(path, c.spoil(sound), 0o600))
			f.wantFailedStart(node, c.status, node.DataDir, node.DataDir, c.cause)

			f.must(os.WriteFile(path, sound, 0o600))
			f.start(node)
			f.wantEverywhere(holders{address: owner})
		})
	}
}

func TestLockedDataDirectoryIsRefusedUnchanged(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1)
	first, second := f.Nodes()[0], f.add()
	f.createSubnet("192.0.2.0/24", "")
	f.must(first.Pause()) // It keeps the lock and writes nothing more.

	second.Args = []string{"--data-dir", first.DataDir}
	f.wantFailedStart(second, rig.ExitTransient, first.DataDir, first.DataDir, "locked")

	f.must(first.Resume())
	f.allocate(f.client(first), ask("a"))
}

func TestPortInUseIsNamedAndCreatesNothing(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 0)
	node := f.add()
	for _, address := range []string{node.API, node.Raft, node.Gossip} {
		taken, err := net.Listen("tcp", address)
		f.must(err)
		node.Args = []string{"--data-dir", filepath.Join(t.TempDir(), "new")}
		f.wantFailedStart(node, rig.ExitTransient, filepath.Dir(node.Args[1]), address, "in use")
		f.must(taken.Close())
	}
}

func TestFailedDiskWriteStopsTheNodeAndLosesNothing(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1)
	node := f.Nodes()[0]
	f.createSubnet("10.0.0.0/8", "")
	f.must(node.Stop(f.ctx))

	// Writes past the first 256 KiB of a file fail, as on a full disk.
	node.Wrap = []string{"sh", "-c", `ulimit -f 512 && exec "$@"`, "sh"}
	f.start(node)
	f.awaitHealthy()
	request := ask("")
	request.Labels = map[string]string{"padding": strings.Repeat("x", 200)}
	acked := holders{}
	for range 10000 {
		request.Owner = fmt.Sprint("vm-", len(acked))
		response, err := node.IPAM.Allocate(f.ctx, request)
		if err != nil {
			break
		}
		acked[response.Allocations[0].Address] = request.Owner
	}
	f.wantExit(node, rig.ExitTransient, node.DataDir, "file too large")
	if len(acked) == 0 {
		t.Fatal("no write fitted on the disk")
	}

	node.Wrap = nil
	f.start(node)
	acked[f.allocate(f.client(node), request)] = request.Owner
	f.wantEverywhere(acked)
}

// wantFailedStart starts node, which must fail and leave dir as it was.
func (f *fixture) wantFailedStart(node *rig.Node, status int, dir string, message ...string) {
	f.t.Helper()
	before := f.fingerprint(dir)
	f.start(node)
	f.wantExit(node, status, message...)
	if after := f.fingerprint(dir); !maps.Equal(before, after) {
		f.t.Errorf("the refused start changed %s\nbefore: %v\nafter:  %v", dir, before, after)
	}
}

// wantFailure waits for a node that is refused, or set up wrongly, to exit.
func (f *fixture) wantFailure(node *rig.Node, message ...string) {
	f.t.Helper()
	f.wantExit(node, rig.ExitUnfit, message...)
}

func (f *fixture) wantExit(node *rig.Node, status int, message ...string) {
	f.t.Helper()
	if err := node.Wait(f.ctx); rig.ExitStatus(err) != status {
		f.t.Fatalf("%s ended with %v, want exit status %d", node.Name, err, status)
	}
	f.wantText(node.Output(), message...)
}

// fingerprint describes everything under dir.
func (f *fixture) fingerprint(dir string) map[string]string {
	f.t.Helper()
	files := map[string]string{}
	f.must(filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			files[path] = "directory"
			return err
		}
		content, err := os.ReadFile(path)
		files[path] = fmt.Sprintf("%x", sha256.Sum256(content))
		return err
	}))
	return files
}
