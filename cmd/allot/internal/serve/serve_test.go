package serve

import (
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/allot-ipam/allot/cmd/allot/internal/configfile"
)

func TestCheckAddress(t *testing.T) {
	for _, c := range []struct {
		address  string
		insecure bool
		refusal  string
	}{
		{address: "127.0.0.1:7420"},
		{address: "127.8.9.1:0"},
		{address: "[::1]:7420"},
		{address: "localhost:7420"},
		{address: "192.0.2.1:7420", insecure: true},
		{address: ":7420", insecure: true},
		{address: "192.0.2.1:7420", refusal: "--insecure"},
		{address: "0.0.0.0:7420", refusal: "--insecure"},
		{address: "[::]:7420", refusal: "--insecure"},
		{address: ":7420", refusal: "--insecure"},
		{address: "7420", refusal: "not host:port"},
		{address: "http://127.0.0.1:7420", insecure: true, refusal: "not host:port"},
		{address: "127.0.0.1:74200", refusal: "bad port"},
		{address: "127.0.0.1:", refusal: "bad port"},
	} {
		args := []string{"--api", c.address}
		if c.insecure {
			args = append(args, "--insecure")
		}
		_, err := configure(t, args...)
		if (err == nil) != (c.refusal == "") || err != nil && !strings.Contains(err.Error(), c.refusal) {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}

func TestAdvertisedAPI(t *testing.T) {
	host, err := os.Hostname()
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct{ bound, raft, want string }{
		{bound: "[::]:80", raft: "0.0.0.0:81", want: host + ":80"},
		{bound: "[::]:80", raft: ":81", want: host + ":80"},
		{bound: "127.0.0.1:80", raft: "192.0.2.1:81", want: "127.0.0.1:80"},
		{bound: "[::]:80", raft: "192.0.2.1:81", want: "192.0.2.1:80"},
		{bound: "0.0.0.0:80", raft: "[2001:db8::1]:81", want: "[2001:db8::1]:80"},
	} {
		if got := advertisedAPI(c.bound, c.raft); got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}

func TestParseAdvertisedAPI(t *testing.T) {
	for given, want := range map[string]string{
		"n1.example.net:7420":      "http://n1.example.net:7420",
		"HTTPS://n1.example.net/":  "https://n1.example.net",
		"[2001:db8::1]:7420":       "http://[2001:db8::1]:7420",
		"n1":                       "",
		"0.0.0.0:7420":             "",
		"http://n1:74200":          "",
		"http://n1:7420/api":       "",
		"http://me:secret@n1:7420": "",
		"grpc://n1:7420":           "",
	} {
		if got, err := parseAdvertisedAPI(given, "http"); got != want || (err != nil) != (want == "") {
			t.Errorf("%s: got %q, %v; want %q", given, got, err, want)
		}
	}
}

func TestTheManualsConfigFileLoads(t *testing.T) {
	page, err := os.ReadFile("../../../../docs/config.md")
	if err != nil {
		t.Fatal(err)
	}
	_, example, _ := strings.Cut(string(page), "```yaml\n")
	example, _, _ = strings.Cut(example, "```")
	path := filepath.Join(t.TempDir(), "allot.yml")
	if err := os.WriteFile(path, []byte(example), 0o600); err != nil {
		t.Fatal(err)
	}
	flags := Command("test").Flags()
	if err := configfile.Apply(path, flags); err != nil || !flags.Changed("join") {
		t.Errorf("the example did not load: %v", err)
	}
}

func TestBadFlagsAreNamedAndChangeNothing(t *testing.T) {
	serve := func(args ...string) *cobra.Command {
		cmd := Command("test")
		cmd.SetArgs(append([]string{"--api", freePort, "--raft", freePort, "--gossip", freePort}, args...))
		return cmd
	}
	dev := func(args ...string) *cobra.Command {
		cmd := DevCommand("test")
		cmd.SetArgs(append(args, "--free-ports"))
		return cmd
	}
	for want, cmd := range map[string]*cobra.Command{
		"--api 192.0.2.1:0 is not a loopback":    serve("--api", "192.0.2.1:0"),
		"--raft 192.0.2.1:0 is not a loopback":   serve("--raft", "192.0.2.1:0"),
		"--gossip 192.0.2.1:0 is not a loopback": serve("--gossip", "192.0.2.1:0"),
		`--log-level "loud" is unknown`:          serve("--log-level", "loud"),
		"must be at least 1":                     serve("--snapshot-threshold", "0"),
		`"n2" is not host:port`:                  serve("--join", "n2"),
		"--pprof 192.0.2.1:0 is not a loopback":  serve("--pprof", "192.0.2.1:0"),
		"use lan or wan":                         serve("--timing", "far"),
		"use text or json":                       serve("--log-format", "xml"),
		"names no host and port":                 serve("--advertise-raft", "0.0.0.0:7421"),
		"cannot read the config file":            serve("--config", "missing.yml"),
		"nothing without --backup-dir":           serve("--backup-keep", "3"),
		"would keep nothing":                     serve("--backup-dir", t.TempDir(), "--backup-keep", "0"),
		"is too short":                           serve("--backup-dir", t.TempDir(), "--backup-interval", "0s"),
		"inside the data directory":              serve("--data-dir", "d", "--backup-dir", "./d/b"),
		"keeps one archive":                      serve("--backup-dir", t.TempDir(), "--backup-url", "s3://bucket"),
		"give it as --backup-url":                serve("--backup-dir", "s3://bucket"),
		"nothing without --backup-url":           serve("--backup-credentials-file", "keys"),
		"is not s3://":                           serve("--backup-url", "backups"),
		"cannot write backups":                   serve("--backup-dir", "serve.go"),
		"--nodes 0 is out of range":              dev("--nodes", "0"),
		"--nodes 10 is out of range":             dev("--nodes", "10"),
	} {
		dir := t.TempDir()
		t.Setenv("XDG_STATE_HOME", dir)
		cmd.SetOut(io.Discard)
		cmd.SetErr(io.Discard)
		if err := cmd.ExecuteContext(t.Context()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
		if left, err := os.ReadDir(dir); err != nil || len(left) > 0 {
			t.Errorf("%s: left %v behind (%v)", want, left, err)
		}
	}
}

func TestDefaultDataDirIgnoresTheWorkingDirectory(t *testing.T) {
	t.Setenv("HOME", "/home/op")
	for state, want := range map[string]string{
		"":         "/home/op/.local/state/allot",
		"relative": "/home/op/.local/state/allot",
		"/state":   "/state/allot",
	} {
		t.Setenv("XDG_STATE_HOME", state)
		var o options
		o.node.SnapshotThreshold, o.node.TrailingLogs = 1, 1
		if err := o.complete(); err != nil || o.node.DataDir != want {
			t.Errorf("XDG_STATE_HOME=%q: got %q, %v; want %q", state, o.node.DataDir, err, want)
		}
	}
}

func TestListenPreferringMovesOffATakenPort(t *testing.T) {
	taken, err := listenAPI(freePort)
	if err != nil {
		t.Fatal(err)
	}
	defer taken.Close()
	other, err := listenPreferring(taken.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	defer other.Close()
	if other.Addr().String() == taken.Addr().String() {
		t.Error("both listen on", other.Addr())
	}
}

func TestDevInsistsOnThePortsThatItIsGiven(t *testing.T) {
	taken, err := listenAPI(freePort)
	if err != nil {
		t.Fatal(err)
	}
	defer taken.Close()
	port := uint(taken.Addr().(*net.TCPAddr).Port)
	for index, o := range []devOptions{{ports: []uint{port, 1}}, {ports: []uint{1, port}}, {ports: []uint{1, port - 1}}} {
		if _, err := o.listen(index); err == nil || !strings.Contains(err.Error(), taken.Addr().String()) {
			t.Errorf("node %d with --ports %v: got %v, want a complaint about %s", index, o.ports, err, taken.Addr())
		}
	}
}

func TestProgramNameIsThisProgram(t *testing.T) {
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	bin := t.TempDir()
	t.Setenv("PATH", bin)
	if err := os.WriteFile(filepath.Join(bin, "allot"), []byte("#!/bin/sh\n"), 0o700); err != nil {
		t.Fatal(err)
	}
	if name := programName(t.TempDir()); !filepath.IsAbs(name) || !sameFile(name, self) {
		t.Errorf("with another allot on PATH: got %s, want a path of %s", name, self)
	}
}

func TestShellQuoteSurvivesAShell(t *testing.T) {
	for _, word := range []string{"/usr/bin/allot", "/my files/allot", `/it's "$HOME"/*`} {
		echoed, err := exec.Command("sh", "-c", "printf %s "+shellQuote(word)).Output()
		if err != nil || string(echoed) != word {
			t.Errorf("%q came back as %q, %v", word, echoed, err)
		}
	}
}
