package dnsmasq

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"

	"github.com/google/renameio/v2"
)

// publisher hands renderings to dnsmasq.
type publisher struct {
	dir string
	log *slog.Logger
	// reload has dnsmasq read the files again.
	reload func() error
	// loaded is whether it has been told to since they last changed. At first that
	// is unknown: the last run may have ended between writing and telling.
	loaded bool
	warned map[string]bool
}

// publish replaces each file that differs. After an error it can be called again.
func (p *publisher) publish(r *rendering) error {
	warned := make(map[string]bool, len(r.warnings))
	for _, warning := range r.warnings {
		if !p.warned[warning] {
			p.log.Warn(warning)
		}
		warned[warning] = true
	}
	p.warned = warned

	// A file comes after those that it refers to, in case dnsmasq starts meanwhile.
	for _, file := range []struct {
		name string
		text *bytes.Buffer
	}{{optionsFile, &r.options}, {namesFile, &r.names}, {hostsFile, &r.hosts}, {confFile, &r.conf}} {
		path := filepath.Join(p.dir, file.name)
		old, err := os.ReadFile(path)
		if err == nil && bytes.Equal(old, file.text.Bytes()) {
			continue
		}
		// dnsmasq reads them after it has given up root.
		if err := renameio.WriteFile(path, file.text.Bytes(), 0o644, renameio.WithTempDir(p.dir), renameio.IgnoreUmask()); err != nil {
			return err
		}
		p.loaded = false
		if file.name == confFile && old != nil {
			p.log.Warn("the subnets have changed: restart dnsmasq, which reads its ranges only when it starts", "file", path)
		}
	}
	if p.loaded {
		return nil
	}
	if err := p.reload(); err != nil {
		return fmt.Errorf("reload dnsmasq: %w", err)
	}
	p.loaded = true
	return nil
}

// sendSIGHUP reloads the dnsmasq that pidFile names. The signal ends most programs, and
// a pid file may outlast its process, so on Linux no other program is signalled.
func sendSIGHUP(pidFile string) error {
	text, err := os.ReadFile(pidFile)
	if err != nil {
		return err
	}
	pid, err := strconv.ParseInt(strings.TrimSpace(string(text)), 10, 32)
	if err != nil || pid <= 0 { // Zero and below mean groups of processes.
		return fmt.Errorf("%s holds no process id", pidFile)
	}
	process, err := os.FindProcess(int(pid))
	if err != nil {
		return err
	}
	defer func() { _ = process.Release() }()
	if runtime.GOOS == "linux" {
		name, err := os.ReadFile(fmt.Sprintf("/proc/%d/comm", pid))
		switch name := strings.TrimSpace(string(name)); {
		case errors.Is(err, fs.ErrNotExist):
			return fmt.Errorf("process %d of %s is not running", pid, pidFile)
		case err != nil:
			return err
		case name != "dnsmasq":
			return fmt.Errorf("process %d of %s is %q, not dnsmasq", pid, pidFile, name)
		}
	}
	return process.Signal(syscall.SIGHUP)
}

// What follows keeps a slip on the command line from taking running machines out of the files. The
// cluster cannot: to it, a tenant that nobody has heard of has an empty default space.

// origin is whose data the files hold.
type origin struct{ cluster, tenant, space string }

// originFormat is the first line of every file but confFile, whose change calls for a restart.
const originFormat = "# Written by allot-dhcp from cluster %q tenant %q space %q. It overwrites any change.\n"

func (o origin) header() string { return fmt.Sprintf(originFormat, o.cluster, o.tenant, o.space) }

func (o origin) String() string { return fmt.Sprintf("space %q of tenant %q", o.space, o.tenant) }

// checkOrigin says whether a run's first rendering may replace the files in dir.
func checkOrigin(dir string, r *rendering) error {
	old := map[string]string{}
	for _, name := range []string{confFile, hostsFile, namesFile} {
		text, err := os.ReadFile(filepath.Join(dir, name))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		old[name] = string(text)
	}
	var was origin
	_, err := fmt.Sscanf(old[hostsFile], originFormat, &was.cluster, &was.tenant, &was.space)
	served := machines(old[hostsFile], old[namesFile])
	const remedy = "The files are unchanged: check --server, --tenant, --space and the token, or delete the files to start afresh"
	switch {
	case was == r.origin, len(served) == 0 && !strings.Contains(old[confFile], "\ndhcp-range="):
		return nil
	case err == nil && (was.tenant != r.origin.tenant || was.space != r.origin.space):
		return fmt.Errorf("the files in %s are for %s, and this is %s. %s", dir, was, r.origin, remedy)
	case len(served) == 0 && bytes.Contains(r.conf.Bytes(), []byte("\ndhcp-range=")):
		return nil
	}
	// The files name no origin, or a cluster that a restore may have replaced.
	for machine := range machines(r.hosts.String(), r.names.String()) {
		if served[machine] {
			return nil
		}
	}
	return fmt.Errorf("%s in this cluster has nothing of what the files in %s serve. %s", r.origin, dir, remedy)
}

// machines returns the lines of the two files, less the lease times.
func machines(hosts, names string) map[string]bool {
	found := map[string]bool{}
	for line := range strings.Lines(hosts + names) {
		if comma := strings.LastIndexByte(line, ','); comma >= 0 {
			line = line[:comma]
		}
		if line = strings.TrimSpace(line); line != "" && line[0] != '#' {
			found[line] = true
		}
	}
	return found
}
