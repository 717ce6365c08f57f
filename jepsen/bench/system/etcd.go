package system

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strings"
	"sync/atomic"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"github.com/allot-ipam/allot/jepsen/rig"
)

// An allocation in etcd is one key, with its owner as the value. That is all
// that a caller gives allot, which also indexes the owner and chooses the address.
const keyPrefix = "/" + subnet + "/"

// Etcd is three members. Apart from limits that are raised, they have etcd's defaults.
type Etcd struct {
	// ports has nodes that never run: they only reserve addresses and name files.
	ports   *rig.Cluster
	members []*rig.Process
	urls    []string
	// anywhere knows all members, and leader the one that led at the start.
	anywhere, leader *clientv3.Client
	// taken counts addresses. Callers get disjoint keys from it, so no Txn conflicts.
	taken atomic.Uint32
}

// StartEtcd starts the members in dir.
func StartEtcd(ctx context.Context, binary, dir string) (*Etcd, error) {
	e := &Etcd{ports: rig.New(rig.Config{Dir: dir})}
	if err := e.start(ctx, binary); err != nil {
		return nil, errors.Join(err, e.Close())
	}
	return e, nil
}

func (e *Etcd) start(ctx context.Context, binary string) (err error) {
	var peers []string
	for range 3 {
		node, err := e.ports.Add()
		if err != nil {
			return err
		}
		peers, e.urls = append(peers, node.Name+"=http://"+node.Raft), append(e.urls, node.URL)
	}
	for _, node := range e.ports.Nodes() {
		member, err := spawn(node.LogPath, []string{
			binary, "--name", node.Name, "--data-dir", node.DataDir, "--initial-cluster", strings.Join(peers, ","),
			"--listen-client-urls", node.URL, "--advertise-client-urls", node.URL,
			"--listen-peer-urls", "http://" + node.Raft, "--initial-advertise-peer-urls", "http://" + node.Raft,
			"--quota-backend-bytes", fmt.Sprint(8 << 30), "--max-txn-ops", fmt.Sprint(maxMerged),
			"--log-level", "error", // At "warn" it spends time on logging each slow request.
		})
		if err != nil {
			return err
		}
		e.members = append(e.members, member)
	}
	// Listening first, or gRPC would back off for a second.
	for _, node := range e.ports.Nodes() {
		if err := rig.Await(ctx, func(ctx context.Context) error { return listening(ctx, node.API) }); err != nil {
			return err
		}
	}
	if e.anywhere, err = dialEtcd(e.urls...); err != nil {
		return err
	}
	leader, err := e.awaitLeader(ctx)
	if err != nil {
		return err
	}
	e.leader, err = dialEtcd(e.urls[leader])
	return err
}

func listening(ctx context.Context, address string) error {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return err
	}
	return conn.Close()
}

func dialEtcd(urls ...string) (*clientv3.Client, error) {
	return clientv3.New(clientv3.Config{Endpoints: urls, Logger: zap.NewNop()})
}

// awaitLeader returns the leader's index, once all members answer.
func (e *Etcd) awaitLeader(ctx context.Context) (leader int, err error) {
	err = rig.Await(ctx, func(ctx context.Context) error {
		leader = -1
		for i, url := range e.urls {
			status, err := e.anywhere.Status(ctx, url)
			if err != nil {
				return err
			}
			if status.Leader == status.Header.MemberId {
				leader = i
			}
		}
		if leader < 0 {
			return errors.New("no member of etcd leads")
		}
		return nil
	})
	return leader, err
}

type etcdRecord struct{ key, owner string }

// create is one Txn that puts all the records if none of their keys exists.
func create(ctx context.Context, c *clientv3.Client, records ...etcdRecord) error {
	absent, puts := make([]clientv3.Cmp, len(records)), make([]clientv3.Op, len(records))
	for i, record := range records {
		absent[i] = clientv3.Compare(clientv3.CreateRevision(record.key), "=", 0)
		puts[i] = clientv3.OpPut(record.key, record.owner)
	}
	answer, err := c.Txn(ctx).If(absent...).Then(puts...).Commit()
	if err == nil && !answer.Succeeded {
		return fmt.Errorf("%s, or a key sent with it, exists already", records[0].key)
	}
	return err
}

// Connect has the routes Leader, Merged and Anywhere.
func (e *Etcd) Connect(_ context.Context, route Route, callers int) (Allocate, error) {
	var write func(context.Context, etcdRecord) error
	switch route {
	case Leader:
		write = func(ctx context.Context, record etcdRecord) error { return create(ctx, e.leader, record) }
	case Anywhere:
		write = func(ctx context.Context, record etcdRecord) error { return create(ctx, e.anywhere, record) }
	case Merged:
		write = merge(e.leader, callers)
	default:
		return nil, errors.ErrUnsupported
	}
	return func(ctx context.Context, owner string) (netip.Addr, error) {
		var octets [4]byte
		binary.BigEndian.PutUint32(octets[:], 10<<24+e.taken.Add(1))
		address := netip.AddrFrom4(octets)
		return address, write(ctx, etcdRecord{keyPrefix + address.String(), owner})
	}, nil
}

func (e *Etcd) Reader(linearizable bool) Lookup {
	var options []clientv3.OpOption
	if !linearizable {
		options = append(options, clientv3.WithSerializable())
	}
	return func(ctx context.Context, address netip.Addr) (string, error) {
		answer, err := e.leader.Get(ctx, keyPrefix+address.String(), options...)
		if err != nil || len(answer.Kvs) == 0 {
			return "", err
		}
		return string(answer.Kvs[0].Value), nil
	}
}

// List has large pages, since etcd counts all the remaining keys for each.
func (e *Etcd) List(ctx context.Context, visit func(netip.Addr, string)) error {
	for from := keyPrefix; ; {
		page, err := e.anywhere.Get(ctx, from, clientv3.WithRange(clientv3.GetPrefixRangeEnd(keyPrefix)), clientv3.WithLimit(100_000))
		if err != nil {
			return err
		}
		for _, record := range page.Kvs {
			address, err := netip.ParseAddr(strings.TrimPrefix(string(record.Key), keyPrefix))
			if err != nil {
				return err
			}
			visit(address, string(record.Value))
		}
		if !page.More {
			return nil
		}
		from = string(page.Kvs[len(page.Kvs)-1].Key) + "\x00"
	}
}

func (e *Etcd) KillLeader(ctx context.Context) (time.Time, error) {
	leader, err := e.awaitLeader(ctx)
	if err != nil {
		return time.Time{}, err
	}
	at := time.Now()
	e.members[leader].Kill()
	return at, nil
}

func (e *Etcd) Processes() ([]int, error) {
	var ids []int
	for _, member := range e.members {
		ids = append(ids, member.PID())
	}
	return ids, nil
}

func (e *Etcd) Close() error {
	for _, c := range []*clientv3.Client{e.anywhere, e.leader} {
		if c != nil {
			_ = c.Close() // It reports its own cancellation.
		}
	}
	for _, member := range e.members {
		member.Kill()
	}
	return e.ports.Close()
}
