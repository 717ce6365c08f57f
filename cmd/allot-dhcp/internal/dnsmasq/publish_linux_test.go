package dnsmasq

import (
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestFilesAreReplacedWholeAndReadableByAll(t *testing.T) {
	defer syscall.Umask(syscall.Umask(0o077))
	dir := t.TempDir()
	p := &publisher{dir: dir, log: slog.New(slog.DiscardHandler), reload: func() error { return nil }}
	before := render(mirrorOf(web(), named("10.0.0.2", "a")), testConfig(dir), fullLeases)
	check(t, p.publish(before))
	reader, err := os.Open(filepath.Join(dir, namesFile))
	check(t, err)
	defer reader.Close()

	check(t, p.publish(render(mirrorOf(web()), testConfig(dir), fullLeases)))
	if text, err := io.ReadAll(reader); err != nil || string(text) != before.names.String() {
		t.Errorf("the file changed under its reader, to %q (%v)", text, err)
	}
	entries, err := os.ReadDir(dir)
	check(t, err)
	var got []string
	for _, entry := range entries {
		info, err := entry.Info()
		check(t, err)
		got = append(got, fmt.Sprintf("%s %o", entry.Name(), info.Mode()))
	}
	wantLines(t, got, "allot.conf 644", "hosts 644", "names 644", "options 644")
}

func TestOnlyDnsmasqIsSignalled(t *testing.T) {
	// Under nohup, a child would inherit that SIGHUP is ignored. It inherits no handler.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP)
	defer signal.Reset(syscall.SIGHUP)
	shell, err := exec.LookPath("sh")
	check(t, err)
	for name, want := range map[string]syscall.Signal{"dnsmasq": syscall.SIGHUP, "bystander": syscall.SIGTERM} {
		dir := t.TempDir()
		program, pidFile := filepath.Join(dir, name), filepath.Join(dir, "pid")
		check(t, os.Symlink(shell, program))
		cmd := exec.CommandContext(t.Context(), program)
		cmd.Args = []string{"sh", "-c", "echo; read line"}
		_, err := cmd.StdinPipe()
		check(t, err)
		output, err := cmd.StdoutPipe()
		check(t, err)
		check(t, cmd.Start())
		_, err = output.Read(make([]byte, 1))
		check(t, err)
		check(t, os.WriteFile(pidFile, fmt.Appendln(nil, cmd.Process.Pid), 0o600))

		if err := sendSIGHUP(pidFile); (err == nil) != (want == syscall.SIGHUP) {
			t.Errorf("signalling %s: %v", name, err)
		}
		check(t, cmd.Process.Signal(syscall.SIGTERM))
		if err := cmd.Wait(); cmd.ProcessState.Sys().(syscall.WaitStatus).Signal() != want {
			t.Errorf("%s ended with %v; want %v", name, err, want)
		}
	}
}

func TestBadPIDFilesAreRefused(t *testing.T) {
	pidFile := filepath.Join(t.TempDir(), "pid")
	for _, text := range []string{"", "dnsmasq", "12 13"} {
		check(t, os.WriteFile(pidFile, []byte(text), 0o600))
		if err := sendSIGHUP(pidFile); err == nil || !strings.Contains(err.Error(), "holds no process id") {
			t.Errorf("%q: %v", text, err)
		}
	}
}
