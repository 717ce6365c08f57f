//go:build integration

package e2e

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/allot-ipam/allot/jepsen/rig"
)

const testTimeout = time.Minute

var sites atomic.Int32

// site is a test's own network: machines, which are namespaces, on segments, which
// are bridges. The test and the cluster are on the management segment alone.
type site struct {
	testing.TB
	number int32
	dir    string
	// names and managed count the links and namespaces, and the management addresses.
	names, managed int
	management     segment
	undo           []func()
}

type segment string

func newSite(t testing.TB) *site {
	t.Helper()
	suite.NeedIsolation(t)
	s := &site{TB: t, number: sites.Add(1), dir: t.TempDir(), managed: 1}
	t.Cleanup(s.close)
	s.management = s.segment()
	s.ip("address add %s/24 dev %s", s.managementAddress(1), s.management)
	return s
}

// close ends every process, and removes every link and namespace.
func (s *site) close() {
	for len(s.undo) > 0 {
		last := s.undo[len(s.undo)-1]
		s.undo = s.undo[:len(s.undo)-1]
		last()
	}
}

func (s *site) onClose(undo func()) { s.undo = append(s.undo, undo) }

func (s *site) check(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *site) await(condition func(context.Context) error) {
	s.Helper()
	ctx, cancel := context.WithTimeout(s.Context(), testTimeout)
	defer cancel()
	s.check(rig.Await(ctx, condition))
}

func (s *site) succeed(args ...string) {
	s.Helper()
	if output, err := exec.Command(args[0], args[1:]...).CombinedOutput(); err != nil {
		s.Fatalf("%q: %v\n%s", args, err, output)
	}
}

func (s *site) ip(format string, args ...any) {
	s.Helper()
	s.succeed(strings.Fields("ip " + fmt.Sprintf(format, args...))...)
}

func (s *site) newName() string {
	s.names++
	return fmt.Sprintf("s%dn%d", s.number, s.names)
}

func (s *site) managementAddress(host int) string {
	return fmt.Sprintf("10.%d.%d.%d", 200+s.number/256, s.number%256, host)
}

func (s *site) segment() segment {
	name := s.newName()
	s.ip("link add %s up type bridge mcast_snooping 0", name)
	s.onClose(func() { s.ip("link delete %s", name) })
	return segment(name)
}

// machine is a network namespace, and a directory for its programs' files.
type machine struct {
	*site
	namespace, dir string
}

func (s *site) machine(role string) *machine {
	name := s.newName()
	m := &machine{site: s, namespace: name, dir: filepath.Join(s.dir, role+"-"+name)}
	s.check(os.Mkdir(m.dir, 0o700))
	s.ip("netns add %s", name)
	s.onClose(func() { s.ip("netns delete %s", name) })
	m.sysctl("ipv6/conf/default/accept_dad", 0) // Addresses are then usable at once.
	s.ip("-n %s link set lo up", name)
	return m
}

func (m *machine) command(args ...string) []string {
	return slices.Concat([]string{"ip", "netns", "exec", m.namespace}, args)
}

func (m *machine) sysctl(name string, value int) {
	m.succeed(m.command("sh", "-c", fmt.Sprintf("echo %d >/proc/sys/net/%s", value, name))...)
}

func (m *machine) path(name string) string { return filepath.Join(m.dir, name) }

// write returns the file's path.
func (m *machine) write(name, text string) string {
	m.check(os.WriteFile(m.path(name), []byte(text), 0o600))
	return m.path(name)
}

// plug gives the machine an interface on a segment. An empty mac means any.
func (m *machine) plug(device string, on segment, mac string, addresses ...string) {
	port := m.newName()
	if mac != "" {
		mac = "address " + mac
	}
	m.ip("link add %s up master %s type veth peer name %s %s netns %s", port, on, device, mac, m.namespace)
	m.ip("-n %s link set %s up", m.namespace, device)
	for _, address := range addresses {
		m.ip("-n %s address add %s dev %s", m.namespace, address, device)
	}
	// The kernel may take a second to see the carrier, and then adds this address.
	m.await(func(ctx context.Context) error {
		output, err := exec.CommandContext(ctx, "ip", "-n", m.namespace, "-6", "address", "show",
			"dev", device, "scope", "link", "-tentative").Output()
		if err == nil && len(output) == 0 {
			return fmt.Errorf("%s has no link-local address", device)
		}
		return err
	})
}

// manage lets the machine reach the cluster, and returns its address there.
func (m *machine) manage() string {
	m.managed++
	address := m.managementAddress(m.managed)
	m.plug("manage", m.management, "", address+"/24")
	return address
}

// process is a program on a machine. If the test fails, its output is shown.
type process struct {
	*rig.Process
	log string
}

func (m *machine) start(args ...string) *process {
	m.Helper()
	_, err := exec.LookPath(args[0])
	m.check(err)
	log, err := os.CreateTemp(m.dir, filepath.Base(args[0])+"-*.log")
	m.check(err)
	defer log.Close()
	command := m.command(args...)
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = m.dir, log, log
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "LC_ALL=C"}
	spawned, err := rig.Spawn(cmd)
	m.check(err)
	p := &process{Process: spawned, log: log.Name()}
	m.onClose(func() {
		p.Kill()
		if output := p.output(); m.Failed() {
			m.Logf("%s:\n%s", strings.TrimPrefix(p.log, m.site.dir), output[max(0, len(output)-4000):])
		}
	})
	return p
}

func (p *process) output() string {
	text, err := os.ReadFile(p.log)
	if err != nil {
		return err.Error()
	}
	return string(text)
}

func (s *site) awaitOutput(p *process, phrase string) {
	s.Helper()
	s.await(func(context.Context) error {
		switch {
		case strings.Contains(p.output(), phrase):
			return nil
		case p.Exited():
			return fmt.Errorf("%s: %w", p.log, rig.ErrNotRunning)
		}
		return fmt.Errorf("%s lacks %q", p.log, phrase)
	})
}
