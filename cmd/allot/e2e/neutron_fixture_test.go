//go:build integration

package e2e

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/allot-ipam/allot/jepsen/rig"
	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/client"
)

// debianPython sees Debian's packages, as the first python3 on PATH may not.
const debianPython = "/usr/bin/python3"

const neutronConfig = `[DEFAULT]
bind_host = 127.0.0.1
bind_port = %[2]s
auth_strategy = noauth
core_plugin = ml2
service_plugins = router
transport_url = fake://
api_paste_config = /usr/lib/python3/dist-packages/neutron/tests/etc/api-paste.ini
state_path = %[1]s
api_workers = 2
rpc_workers = 0
rpc_state_report_workers = 0
dhcp_agent_notification = false
notify_nova_on_port_status_changes = false
notify_nova_on_port_data_changes = false
router_auto_schedule = false
ipam_driver = %[3]s
[database]
connection = mysql+pymysql://root@%[4]s/neutron
[oslo_concurrency]
lock_path = %[1]s
[quotas]
quota_driver = neutron.db.quota.driver_null.DbQuotaDriverNull
[ml2]
type_drivers = local
tenant_network_types = local
[allot]
endpoints = %[5]s
ca_file = %[6]s
token_file = %[1]s/token
timeout = 6
`

const neutronSchema = `
import sys, sqlalchemy
from neutron.common import config
config.register_common_config_options()
from neutron.db.migration.models import head
with sqlalchemy.create_engine(sys.argv[1]).connect() as connection:
    connection.execute(sqlalchemy.text("CREATE DATABASE neutron CHARACTER SET utf8"))
head.get_metadata().create_all(sqlalchemy.create_engine(sys.argv[1] + "neutron"))
`

// realNeutron is a Neutron server with two workers, on MariaDB. SQLite would not do: its
// one writer would hold the lock while it waits for allot.
type realNeutron struct {
	*secured
	home, address, database string
	server                  *rig.Process
	// allot acts with the driver's token.
	allot *client.Client
}

// newNeutron installs the driver from its wheel and makes an empty database. It starts no server.
func newNeutron(t *testing.T) *realNeutron {
	const mariadb = "/usr/sbin/mariadbd"
	if _, err := os.Stat(mariadb); err != nil {
		t.Fatalf("%v: it is in Debian's mariadb-server-core package", err)
	}
	n := &realNeutron{secured: newSecured(t, 3), home: t.TempDir()}
	// Python is slow to start on a busy machine.
	ctx, cancel := context.WithTimeout(t.Context(), 4*time.Minute)
	t.Cleanup(cancel)
	n.ctx = ctx
	spare := n.add() // only for its reserved ports
	n.SetExcluded(spare, true)
	n.address, n.database = spare.API, spare.Raft

	n.must(os.Mkdir(n.file("db"), 0o700))
	_, port, _ := net.SplitHostPort(n.database)
	database := n.spawn("db.log", exec.Command(mariadb, "--no-defaults", "--user=root", "--skip-grant-tables",
		"--datadir="+n.file("db"), "--socket=socket", "--bind-address=127.0.0.1", "--port="+port, "--debug-no-sync",
		"--innodb-file-per-table=0", "--innodb-flush-log-at-trx-commit=0", "--innodb-log-file-size=16M"))

	n.must(os.CopyFS(n.file("source"), os.DirFS(filepath.Join(repositoryRoot, "rpc", "neutron"))))
	n.succeed(debianPython, "-m", "pip", "--isolated", "install", "--no-index", "--no-build-isolation", "--no-cache-dir",
		"--target", n.file("site"), n.file("source"))

	token := n.cli(n.Nodes()[0], "--ca-file", n.path("ca.pem"), "--token-file", n.path("admin.token"),
		"token", "create", "neutron", "--tenant", "cloud", "--role", "tenant-admin")
	n.must(os.WriteFile(n.file("token"), []byte(token), 0o600))
	access := n.adminOf(n.dir)
	access.Token = strings.TrimSpace(token)
	n.allot = n.connect(access, n.Nodes()...)

	n.awaitPort(database, n.database)
	n.succeed(debianPython, "-c", neutronSchema, "mysql+pymysql://root@"+n.database+"/")
	return n
}

func (n *realNeutron) file(name string) string { return filepath.Join(n.home, name) }

func (n *realNeutron) environ() []string {
	return append(rig.Environ(), "PYTHONPATH="+n.file("site"), "XDG_CACHE_HOME="+n.file("cache"))
}

func (n *realNeutron) spawn(logName string, cmd *exec.Cmd) *rig.Process {
	log, err := os.Create(n.file(logName))
	n.must(err)
	defer log.Close()
	cmd.Env, cmd.Stdout, cmd.Stderr = n.environ(), log, log
	process, err := rig.Spawn(cmd)
	n.must(err)
	n.t.Cleanup(func() {
		killGroup(process)
		if text := n.textOf(log.Name()); n.t.Failed() {
			n.t.Logf("the end of %s:\n%s", logName, text[max(0, len(text)-8192):])
		}
	})
	return process
}

// killGroup ends a server together with its workers.
func killGroup(process *rig.Process) {
	_ = process.Signal(syscall.SIGKILL)
	process.Kill()
}

func (n *realNeutron) awaitPort(process *rig.Process, address string) {
	n.t.Helper()
	n.must(rig.Await(n.ctx, func(ctx context.Context) error {
		if process.Exited() {
			return fmt.Errorf("the server for %s is %w", address, rig.ErrNotRunning)
		}
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
		if err != nil {
			return err
		}
		return conn.Close()
	}))
}

// neutronMain starts the server with its models linked. SQLAlchemy does that at a process's first
// query, and Neutron 21 answers 500 if a worker is asked for a port before then.
const neutronMain = `
from neutron.cmd.eventlet.server import main
from neutron.db.migration.models import head
from sqlalchemy import orm
orm.configure_mappers()
main()`

// serve starts the server, in place of any earlier one, with an IPAM driver.
func (n *realNeutron) serve(driver string) {
	if n.server != nil {
		killGroup(n.server)
	}
	var endpoints []string
	for _, node := range n.Nodes() {
		endpoints = append(endpoints, node.URL)
	}
	_, port, _ := net.SplitHostPort(n.address)
	config := fmt.Appendf(nil, neutronConfig, n.home, port, driver, n.database, strings.Join(endpoints, ","), n.path("ca.pem"))
	n.must(os.WriteFile(n.file("neutron.conf"), config, 0o600))
	n.server = n.spawn(driver+".log", exec.Command(debianPython, "-c", neutronMain, "--config-file", n.file("neutron.conf")))
	n.must(rig.Await(n.ctx, func(context.Context) error {
		if n.server.Exited() {
			return fmt.Errorf("neutron is %w", rig.ErrNotRunning)
		}
		_, err := n.try(http.StatusOK, http.MethodGet, "networks", "")
		return err
	}))
}

// sync runs allot-neutron-sync, and checks its exit status and some of what it prints.
func (n *realNeutron) sync(flags string, status int, parts ...string) {
	n.t.Helper()
	cmd := exec.CommandContext(n.ctx, n.file("site/bin/allot-neutron-sync"),
		append([]string{"--config-file", n.file("neutron.conf")}, strings.Fields(flags)...)...)
	cmd.Env = n.environ()
	output, err := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != status {
		n.t.Errorf("sync %s: %v, want status %d\n%s", flags, err, status, output)
	}
	n.wantText(string(output), parts...)
}

// neutronThing has the fields of any kind of resource that the test reads.
type neutronThing struct {
	ID, CIDR string
	Gateway  string                        `json:"gateway_ip"`
	Pools    []struct{ Start, End string } `json:"allocation_pools"`
	Floating string                        `json:"floating_ip_address"`
	FixedIPs []struct {
		Subnet  string `json:"subnet_id"`
		Address string `json:"ip_address"`
	} `json:"fixed_ips"`
}

// try makes a request that should be answered with status. Any goroutine may call it.
func (n *realNeutron) try(status int, method, path, body string) ([]byte, error) {
	request, err := http.NewRequestWithContext(n.ctx, method, "http://"+n.address+"/v2.0/"+path, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Close = true // so that the workers take turns
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	if response.StatusCode != status {
		err = errors.Join(err, fmt.Errorf("%s %s %s: %s, want %d\n%s", method, path, body, response.Status, status, reply))
	}
	return reply, err
}

// change makes a request about one resource. If that fails, it ends the calling goroutine.
func (n *realNeutron) change(status int, method, kind, id, fields string) (thing neutronThing, reply []byte) {
	n.t.Helper()
	path, body := kind+"s/"+id, fmt.Sprintf(`{%q: {%s}}`, kind, fields)
	switch method {
	case http.MethodPost:
		path, body = kind+"s", fmt.Sprintf(`{%q: {"project_id": "p1", %s}}`, kind, fields)
	case http.MethodDelete:
		body = ""
	}
	reply, err := n.try(status, method, path, body)
	n.must(err)
	var things map[string]neutronThing
	if len(reply) > 0 {
		n.must(json.Unmarshal(reply, &things))
	}
	return things[kind], reply
}

func (n *realNeutron) create(kind, format string, args ...any) neutronThing {
	n.t.Helper()
	thing, _ := n.change(http.StatusCreated, http.MethodPost, kind, "", fmt.Sprintf(format, args...))
	return thing
}

func (n *realNeutron) update(kind, id, format string, args ...any) neutronThing {
	n.t.Helper()
	thing, _ := n.change(http.StatusOK, http.MethodPut, kind, id, fmt.Sprintf(format, args...))
	return thing
}

func (n *realNeutron) remove(kind, id string) {
	n.t.Helper()
	n.change(http.StatusNoContent, http.MethodDelete, kind, id, "")
}

// refuse checks that a create fails with this status and type of exception.
func (n *realNeutron) refuse(status int, exception, kind, format string, args ...any) {
	n.t.Helper()
	_, reply := n.change(status, http.MethodPost, kind, "", fmt.Sprintf(format, args...))
	if !bytes.Contains(reply, []byte(`"`+exception+`"`)) {
		n.t.Errorf("got %s, want %s", reply, exception)
	}
}

// newSubnet makes an IPv4 subnet in a network of its own.
func (n *realNeutron) newSubnet(cidr string) (network, subnet string) {
	n.t.Helper()
	network = n.create("network", `"name": "n"`).ID
	return network, n.create("subnet", `"network_id": %q, "ip_version": 4, "cidr": %q`, network, cidr).ID
}

func (n *realNeutron) list(kinds string) []neutronThing {
	n.t.Helper()
	reply, err := n.try(http.StatusOK, http.MethodGet, kinds, "")
	n.must(err)
	var things map[string][]neutronThing
	n.must(json.Unmarshal(reply, &things))
	return things[kinds]
}

// wantAgreement compares the two sides through their APIs, with none of the driver's code.
func (n *realNeutron) wantAgreement() {
	n.t.Helper()
	want, got := map[string]bool{}, map[string]bool{}
	for _, subnet := range n.list("subnets") {
		space := "neutron-" + subnet.ID
		if subnet.Gateway == "" {
			subnet.Gateway = "none"
		}
		want[space] = true
		want[fmt.Sprintln(space, subnet.ID, subnet.CIDR, subnet.Gateway)] = true
		for _, pool := range subnet.Pools {
			want[fmt.Sprintln(space, pool.Start+"-"+pool.End)] = true
		}
	}
	for _, port := range n.list("ports") {
		for _, fixed := range port.FixedIPs {
			want[fmt.Sprintln("neutron-"+fixed.Subnet, fixed.Address, port.ID)] = true
		}
	}

	spaces, err := n.allot.ListSpaces(n.ctx, &allotv1.ListSpacesRequest{Consistency: linearizable})
	n.must(err)
	for _, space := range spaces.Spaces {
		if !strings.HasPrefix(space.Name, "neutron-") {
			continue
		}
		got[space.Name] = true
		subnets, err := n.allot.ListSubnets(n.ctx, &allotv1.ListSubnetsRequest{Space: space.Name, Consistency: linearizable})
		n.must(err)
		for _, subnet := range subnets.Subnets {
			got[fmt.Sprintln(space.Name, subnet.Name, subnet.Cidr, subnet.Gateway)] = true
			for _, pool := range subnet.Ranges {
				got[fmt.Sprintln(space.Name, pool)] = true
			}
		}
		held, err := n.allot.ListAllocations(n.ctx, &allotv1.ListAllocationsRequest{Space: space.Name, Consistency: linearizable})
		n.must(err)
		for _, allocation := range held.Allocations {
			got[fmt.Sprintln(space.Name, allocation.Address, allocation.Owner)] = true
		}
	}
	for record := range maps.Clone(want) {
		if got[record] {
			delete(got, record)
			delete(want, record)
		}
	}
	if len(got)+len(want) > 0 {
		n.t.Fatalf("only Neutron has %v\nonly allot has %v", want, got)
	}
}
