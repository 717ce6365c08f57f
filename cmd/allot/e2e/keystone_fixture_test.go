//go:build integration

package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/allot-ipam/allot/jepsen/rig"
)

// keystonePassword is every user's.
const keystonePassword = "not-for-any-log"

const keystoneConfig = `[database]
connection = sqlite:///%[1]s/keystone.db
[fernet_tokens]
key_repository = %[1]s/fernet
[fernet_receipts]
key_repository = %[1]s/fernet
[credential]
key_repository = %[1]s/fernet
[identity]
password_hash_rounds = 4
`

// realKeystone is a Keystone process, with its own files and port.
type realKeystone struct {
	f            *fixture
	dir, address string
	process      *rig.Process
	// admin is a token of the user "admin", scoped to the system.
	admin string
}

func (f *fixture) startKeystone() *realKeystone {
	if _, err := exec.LookPath("keystone-manage"); err != nil {
		f.t.Fatal("keystone-manage is not on PATH: it is in Debian's python3-keystone package")
	}
	spare := f.add() // only for its reserved port
	f.SetExcluded(spare, true)
	c := &realKeystone{f: f, dir: f.t.TempDir(), address: spare.API}
	config := filepath.Join(c.dir, "keystone.conf")
	f.must(os.WriteFile(config, fmt.Appendf(nil, keystoneConfig, c.dir), 0o600))
	manage := func(args ...string) {
		f.succeed("keystone-manage", append([]string{"--config-file", config}, args...)...)
	}
	// In SQLite's default mode, Keystone's own reads make its writes fail with "database is locked".
	f.succeed("/usr/bin/python3", "-c", "import sqlite3, sys; sqlite3.connect(sys.argv[1]).execute('pragma journal_mode=wal')",
		filepath.Join(c.dir, "keystone.db"))
	manage("db_sync")
	manage("fernet_setup", "--keystone-user", strconv.Itoa(os.Getuid()), "--keystone-group", strconv.Itoa(os.Getgid()))
	manage("bootstrap", "--bootstrap-password", keystonePassword)
	c.start()
	c.admin = c.logIn("admin", "")
	return c
}

func (c *realKeystone) url() string { return "http://" + c.address + "/v3" }

func (c *realKeystone) start() {
	log, err := os.Create(filepath.Join(c.dir, "log"))
	c.f.must(err)
	defer log.Close()
	host, port, _ := net.SplitHostPort(c.address)
	cmd := exec.Command("keystone-wsgi-public", "--host", host, "--port", port)
	cmd.Env = append(rig.Environ(), "OS_KEYSTONE_CONFIG_FILES="+filepath.Join(c.dir, "keystone.conf"))
	cmd.Stdout, cmd.Stderr = log, log
	c.process, err = rig.Spawn(cmd)
	c.f.must(err)
	c.f.t.Cleanup(c.process.Kill)
	c.f.must(rig.Await(c.f.ctx, func(ctx context.Context) error {
		if c.process.Exited() {
			return fmt.Errorf("keystone is %w; it printed:\n%s", rig.ErrNotRunning, c.f.textOf(log.Name()))
		}
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", c.address)
		if err != nil {
			return err
		}
		return conn.Close()
	}))
}

// call makes a request that must succeed. The subject is the token that it is about.
func (c *realKeystone) call(token, subject, method, path, body string) (http.Header, []byte) {
	c.f.t.Helper()
	request, err := http.NewRequestWithContext(c.f.ctx, method, c.url()+path, strings.NewReader(body))
	c.f.must(err)
	request.Header.Set("Content-Type", "application/json")
	for name, value := range map[string]string{"X-Auth-Token": token, "X-Subject-Token": subject} {
		if value != "" {
			request.Header.Set(name, value)
		}
	}
	response, err := http.DefaultClient.Do(request)
	c.f.must(err)
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	c.f.must(err)
	if response.StatusCode >= http.StatusMultipleChoices {
		log := c.f.textOf(filepath.Join(c.dir, "log"))
		c.f.t.Fatalf("%s %s: %s\n%s\nthe end of Keystone's log:\n%s", method, path, response.Status, reply, log[max(0, len(log)-4096):])
	}
	return response.Header, reply
}

// create returns the new thing's id.
func (c *realKeystone) create(kind, name, fields string) string {
	c.f.t.Helper()
	_, reply := c.call(c.admin, "", http.MethodPost, "/"+kind+"s", fmt.Sprintf(`{%q: {"name": %q, %s}}`, kind, name, fields))
	return c.idIn(reply, kind)
}

func (c *realKeystone) idIn(reply []byte, kind string) string {
	var created map[string]struct{ ID string }
	c.f.must(json.Unmarshal(reply, &created))
	return created[kind].ID
}

// addUser gives a new user a role on a project, or on the system if project is empty.
func (c *realKeystone) addUser(name, role, project string) (id string) {
	c.f.t.Helper()
	id = c.create("user", name, fmt.Sprintf(`"domain_id": "default", "password": %q`, keystonePassword))
	_, reply := c.call(c.admin, "", http.MethodGet, "/roles?name="+role, "")
	var found struct{ Roles []struct{ ID string } }
	if c.f.must(json.Unmarshal(reply, &found)); len(found.Roles) == 0 {
		found.Roles = append(found.Roles, struct{ ID string }{c.create("role", role, `"description": ""`)})
	}
	target := "/system"
	if project != "" {
		target = "/projects/" + project
	}
	c.call(c.admin, "", http.MethodPut, target+"/users/"+id+"/roles/"+found.Roles[0].ID, "")
	return id
}

// logIn returns a token for a project, or for the system if project is empty.
func (c *realKeystone) logIn(user, project string) string {
	c.f.t.Helper()
	scope := `{"system": {"all": true}}`
	if project != "" {
		scope = fmt.Sprintf(`{"project": {"id": %q}}`, project)
	}
	header, _ := c.call("", "", http.MethodPost, "/auth/tokens?nocatalog", fmt.Sprintf(`{"auth": {"scope": %s,
		"identity": {"methods": ["password"],
		"password": {"user": {"name": %q, "domain": {"id": "default"}, "password": %q}}}}}`, scope, user, keystonePassword))
	return header.Get("X-Subject-Token")
}
