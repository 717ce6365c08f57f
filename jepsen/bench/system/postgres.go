package system

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/prometheus/procfs"

	"github.com/allot-ipam/allot/jepsen/bench/load"
	"github.com/allot-ipam/allot/jepsen/rig"
)

// takeFree is one round trip and one transaction. pgx prepares it on each connection.
const takeFree = `
WITH taken AS (
	DELETE FROM free WHERE address = (SELECT address FROM free ORDER BY address LIMIT 1 FOR UPDATE SKIP LOCKED)
	RETURNING address
)
INSERT INTO allocations SELECT address, $1, $2, $3, $4, $5 FROM taken RETURNING address`

// Postgres is one server with a list of free addresses. It has no replica.
type Postgres struct {
	ports  *rig.Cluster // as in Etcd
	server *rig.Process
	url    string
	admin  *pgx.Conn
	pools  []*pgxpool.Pool
}

// FindPostgres returns the folder of the server's programs: on PATH, or else where Debian puts them.
func FindPostgres() (string, error) {
	if initdb, err := exec.LookPath("initdb"); err == nil {
		return filepath.Dir(initdb), nil
	}
	if found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb"); len(found) > 0 {
		return filepath.Dir(found[len(found)-1]), nil
	}
	return "", errors.New(`PostgreSQL is not installed: install the package "postgresql", or pass --systems allot,etcd`)
}

// StartPostgres makes a database in dir, with that many free addresses. Under
// root the server runs as "nobody", who must be able to pass through dir.
func StartPostgres(ctx context.Context, programs, dir string, free int) (*Postgres, error) {
	p := &Postgres{ports: rig.New(rig.Config{Dir: dir})}
	if err := p.start(ctx, programs, free); err != nil {
		return nil, errors.Join(err, p.Close())
	}
	return p, nil
}

func (p *Postgres) start(ctx context.Context, programs string, free int) error {
	node, err := p.ports.Add()
	if err != nil {
		return err
	}
	wrap, err := unprivileged(node.DataDir)
	if err != nil {
		return err
	}
	initdb, err := spawn(node.LogPath, wrap, []string{
		filepath.Join(programs, "initdb"), "--pgdata", node.DataDir, "--username", "bench", "--auth", "trust", "--no-locale", "--no-sync",
	})
	if err != nil {
		return err
	}
	defer initdb.Kill()
	if err := initdb.Wait(ctx); err != nil {
		return fmt.Errorf("initdb: %w; see %s", err, node.LogPath)
	}
	host, port, _ := net.SplitHostPort(node.API)
	p.server, err = spawn(node.LogPath, wrap, []string{
		filepath.Join(programs, "postgres"), "-D", node.DataDir, "-h", host, "-p", port, "-k", "",
		"-c", "fsync=on", "-c", "synchronous_commit=on", "-c", "max_connections=200", "-c", "shared_buffers=512MB",
	})
	if err != nil {
		return err
	}
	p.url = "postgres://bench@" + node.API + "/postgres?sslmode=disable"
	err = rig.Await(ctx, func(ctx context.Context) (err error) {
		p.admin, err = pgx.Connect(ctx, p.url)
		return err
	})
	if err != nil {
		return err
	}
	for _, statement := range []string{
		fmt.Sprintf("CREATE TABLE free AS SELECT '10.0.0.0'::inet + n AS address FROM generate_series(1, %d) n", free),
		"ALTER TABLE free ADD PRIMARY KEY (address)",
		"CREATE TABLE allocations (address inet PRIMARY KEY, owner uuid NOT NULL, " +
			"interface text, hostname text, mac macaddr, labels jsonb)",
		"CREATE INDEX ON allocations (owner)",
		"VACUUM ANALYZE free",
	} {
		if _, err := p.admin.Exec(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}

// unprivileged makes the data directory, and returns what to put before a
// command so that it runs as the directory's owner. PostgreSQL refuses root.
func unprivileged(dataDir string) ([]string, error) {
	if err := os.Mkdir(dataDir, 0o700); err != nil || os.Geteuid() != 0 {
		return nil, err
	}
	nobody, err := user.Lookup("nobody")
	if err != nil {
		return nil, err
	}
	id, err := strconv.Atoi(nobody.Uid)
	if err != nil {
		return nil, err
	}
	// A change of user clears the signal that ends a child with its parent.
	wrap := []string{"setpriv", "--reuid", nobody.Uid, "--regid", nobody.Gid, "--clear-groups", "--pdeathsig", "keep"}
	return wrap, os.Chown(dataDir, id, -1)
}

// Connect has the route Leader, for filled records. Each caller's connection is open when it returns.
func (p *Postgres) Connect(ctx context.Context, route Route, callers int) (Allocate, error) {
	if route != Leader {
		return nil, errors.ErrUnsupported
	}
	pool, err := pgxpool.New(ctx, fmt.Sprintf("%s&pool_max_conns=%d", p.url, callers))
	if err != nil {
		return nil, err
	}
	p.pools = append(p.pools, pool)
	for range callers {
		conn, err := pool.Acquire(ctx)
		if err != nil {
			return nil, err
		}
		defer conn.Release()
	}
	return func(ctx context.Context, r load.Record) (address netip.Addr, err error) {
		err = pool.QueryRow(ctx, takeFree, r.Owner, r.Interface, r.Hostname, r.MAC, r.Labels).Scan(&address)
		return address, err
	}, nil
}

func (p *Postgres) List(ctx context.Context, visit func(netip.Addr, load.Record)) error {
	rows, err := p.admin.Query(ctx, "SELECT address, owner::text, interface, hostname, mac::text, labels FROM allocations")
	if err != nil {
		return err
	}
	var address netip.Addr
	var r load.Record
	_, err = pgx.ForEachRow(rows, []any{&address, &r.Owner, &r.Interface, &r.Hostname, &r.MAC, &r.Labels}, func() error {
		visit(address, r)
		r.Labels = nil // or the next row would be read into the same map
		return nil
	})
	return err
}

// Processes returns the server and its children.
func (p *Postgres) Processes() ([]int, error) {
	all, err := procfs.AllProcs()
	ids := []int{p.server.PID()}
	for _, process := range all {
		if stat, err := process.Stat(); err == nil && stat.PPID == p.server.PID() {
			ids = append(ids, process.PID)
		}
	}
	return ids, err
}

// Close stops the server. SIGKILL would leave its shared memory behind.
func (p *Postgres) Close() (err error) {
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()
	for _, pool := range p.pools {
		pool.Close()
	}
	if p.admin != nil {
		err = p.admin.Close(ctx)
	}
	if p.server != nil {
		err = errors.Join(err, p.server.Signal(syscall.SIGQUIT), p.server.Wait(ctx))
		p.server.Kill()
	}
	return errors.Join(err, p.ports.Close())
}
