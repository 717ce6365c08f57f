//go:build integration

package e2e

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/allot-ipam/allot/cmd/allot/internal/backups"
	"github.com/allot-ipam/allot/jepsen/rig"
)

// seaweed is a SeaweedFS on loopback, with one bucket.
type seaweed struct {
	*rig.Process
	address, keysFile string
}

func (s seaweed) url(prefix string) string {
	return "s3://archives/" + prefix + "?region=us-east-1&endpoint=http://" + s.address
}

func writeKeys(f *fixture, secret string) string {
	path := filepath.Join(f.t.TempDir(), "keys")
	section := cmp.Or(os.Getenv("AWS_PROFILE"), "default")
	f.must(os.WriteFile(path, []byte("["+section+"]\naws_access_key_id = allot\naws_secret_access_key = "+secret+"\n"), 0o600))
	return path
}

func startSeaweed(t *testing.T) seaweed {
	if _, err := exec.LookPath("weed"); err != nil {
		t.Fatal("weed is not on PATH: run 'make tools'")
	}
	f, dir := newFixture(t, 0), t.TempDir()
	var addresses []string
	for range 3 { // These nodes only lend their ports.
		node := f.add()
		addresses = append(addresses, node.API, node.Raft, node.Gossip)
	}
	config := filepath.Join(dir, "s3.json")
	f.must(os.WriteFile(config, []byte(`{"identities": [{"name": "allot", "actions": ["Admin", "Read", "Write", "List"],
		"credentials": [{"accessKey": "allot", "secretKey": "test-secret"}]}]}`), 0o600))
	args := []string{
		"server", "-dir=" + dir, "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false", "-master.peers=none",
		"-master.volumeSizeLimitMB=64", "-volume.max=32", "-volume.minFreeSpace=64MiB", "-filer.localSocket=" + filepath.Join(dir, "f"),
		"-s3", "-s3.config=" + config, "-s3.ip.bind=127.0.0.1", "-s3.port.iceberg=0", "-s3.localSocket=" + filepath.Join(dir, "s"),
	}
	for i, flag := range strings.Fields("s3.port s3.port.grpc master.port master.port.grpc volume.port volume.port.grpc " +
		"filer.port filer.port.grpc") {
		_, port, _ := net.SplitHostPort(addresses[i])
		args = append(args, "-"+flag+"="+port)
	}
	log, err := os.Create(filepath.Join(dir, "log"))
	f.must(err)
	defer log.Close()
	cmd := exec.Command("weed", args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = dir, log, log
	cmd.Env = []string{"HOME=" + dir, "WEED_MASTER_VOLUME_GROWTH_COPY_1=1"}
	process, err := rig.Spawn(cmd)
	f.must(err)
	t.Cleanup(func() {
		if process.Kill(); t.Failed() {
			text := f.textOf(log.Name())
			t.Logf("the end of SeaweedFS's log:\n%s", text[max(0, len(text)-4<<10):])
		}
	})

	s := seaweed{Process: process, address: addresses[0], keysFile: writeKeys(f, "test-secret")}
	client, err := minio.New(s.address, &minio.Options{Creds: credentials.NewStaticV4("allot", "test-secret", ""), Region: "us-east-1"})
	f.must(err)
	for range 2 { // A new server takes one write, and then none for a quarter of a minute.
		f.must(rig.Await(f.ctx, func(ctx context.Context) error {
			_ = client.MakeBucket(ctx, "archives", minio.MakeBucketOptions{}) // The next call tells.
			_, err := client.PutObject(ctx, "archives", "ready", strings.NewReader("x"), 1, minio.PutObjectOptions{})
			return err
		}))
	}
	return s
}

func TestIntegrationArchiveOnS3(t *testing.T) {
	t.Parallel()
	s := startSeaweed(t)
	keys := "--backup-credentials-file=" + s.keysFile

	t.Run("the store", func(t *testing.T) {
		f := newFixture(t, 0)
		store, err := backups.OpenS3(s.url("store"), s.keysFile)
		f.must(err)
		if _, err := store.Get(f.ctx, "marker"); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("a missing object gave %v", err)
		}
		f.must(store.Create(f.ctx, "marker", []byte("first")))
		if err := store.Create(f.ctx, "marker", []byte("second")); !errors.Is(err, fs.ErrExist) {
			t.Errorf("a second marker gave %v", err)
		}
		large, broken := bytes.Repeat([]byte("0123456789"), 1<<20), errors.New("broken")
		for name, end := range map[string]error{"whole": nil, "cut": broken} {
			if err := store.PutBackup(f.ctx, name, func(w io.Writer) error {
				_, err := w.Write(large)
				return errors.Join(err, end)
			}); !errors.Is(err, end) {
				t.Errorf("%s: got %v", name, err)
			}
		}
		f.must(errors.Join(store.Delete(f.ctx, "marker"), store.Delete(f.ctx, "marker")))
		sizes, err := store.List(f.ctx)
		f.must(err)
		if got, err := store.Get(f.ctx, "whole"); !bytes.Equal(got, large) || len(sizes) != 1 || sizes["whole"] != int64(len(large)) {
			t.Errorf("the store has %v, and gave %d bytes with %v", sizes, len(got), err)
		}
		f.wantText(f.refused("snapshot", "inspect", s.url("store"), "--backup-credentials-file", writeKeys(f, "wrong")), "signature")
	})

	t.Run("a cluster is restored", func(t *testing.T) {
		newFixture(t, 3, "--backup-url", s.url("prod/a"), keys).wantArchiveRestores(s.url("prod/a"), keys)
	})

	t.Run("a server that hangs holds up no write, and is caught up", func(t *testing.T) {
		f := newFixture(t, 1, "--backup-url", s.url("hangs"), keys)
		node := f.Nodes()[0]
		f.createSubnet("10.0.0.0/24", "")
		f.awaitMetrics(node, "allot_archive_lag_seconds 0")
		f.must(s.Signal(syscall.SIGSTOP))
		ctx, cancel := context.WithTimeout(f.ctx, 5*time.Second)
		defer cancel()
		for _, owner := range []string{"a", "b"} {
			_, err := node.IPAM.Allocate(ctx, ask(owner))
			f.must(err)
		}
		f.awaitMetrics(node, `allot_archive_lag_seconds [1-9][0-9.]*`)
		f.must(s.Signal(syscall.SIGCONT))
		f.awaitMetrics(node, "allot_archive_lag_seconds 0")
		node.Kill()
		f.wantText(f.cli(nil, "snapshot", "inspect", s.url("hangs"), keys), "revisions 0 to 3")
	})
}
