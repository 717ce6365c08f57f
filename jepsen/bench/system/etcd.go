package system

import (
	"cmp"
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

	"github.com/allot-ipam/allot/jepsen/bench/load"
	"github.com/allot-ipam/allot/jepsen/rig"
)

// Etcd is three members. Apart from limits that are raised, they have etcd's defaults.
type Etcd struct {
	// ports has nodes that never run: they only reserve addresses and name files.
	ports   *rig.Cluster
	members []*rig.Process
	urls    []string
	// anywhere knows all members, and leader the one that led at the start.
	anywhere, leader *clientv3.Client
	// separate are those of single callers.
	separate []*clientv3.Client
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
			"--quota-backend-bytes", fmt.Sprint(8 << 30), "--max-txn-ops", fmt.Sprint(2 * maxMerged),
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

// create is one Txn that puts all the records if none of their addresses is taken.
func create(ctx context.Context, c *clientv3.Client, records ...etcdRecord) error {
	absent, puts := make([]clientv3.Cmp, len(records)), make([]clientv3.Op, 0, 2*len(records))
	for i, record := range records {
		absent[i] = clientv3.Compare(clientv3.CreateRevision(record.key), "=", 0)
		puts = append(puts, clientv3.OpPut(record.key, record.value))
		if record.indexKey != "" {
			puts = append(puts, clientv3.OpPut(record.indexKey, record.address))
		}
	}
	answer, err := c.Txn(ctx).If(absent...).Then(puts...).Commit()
	if err == nil && !answer.Succeeded {
		return fmt.Errorf("%s, or a key sent with it, exists already", records[0].key)
	}
	return err
}

// Connect has the routes Leader, Separate, Merged and Anywhere.
func (e *Etcd) Connect(_ context.Context, route Route, callers int) (Allocate, error) {
	direct := func(c *clientv3.Client) Allocate {
		return e.allocateWith(func(ctx context.Context, record etcdRecord) error { return create(ctx, c, record) })
	}
	switch route {
	case Leader:
		return direct(e.leader), nil
	case Separate:
		return separately(callers, func() (Allocate, error) {
			own, err := dialEtcd(e.leader.Endpoints()...)
			e.separate = append(e.separate, own)
			return direct(own), err
		})
	case Anywhere:
		return direct(e.anywhere), nil
	case Merged:
		return e.allocateWith(merge(e.leader, callers)), nil
	}
	return nil, errors.ErrUnsupported
}

func (e *Etcd) allocateWith(write func(context.Context, etcdRecord) error) Allocate {
	return func(ctx context.Context, record load.Record) (netip.Addr, error) {
		address := NthAddress(e.taken.Add(1))
		encoded, err := encodeForEtcd(address, record)
		if err != nil {
			return address, err
		}
		return address, write(ctx, encoded)
	}
}

// NthAddress counts from 10.0.0.0.
func NthAddress(n uint32) netip.Addr {
	var octets [4]byte
	binary.BigEndian.PutUint32(octets[:], 10<<24+n)
	return netip.AddrFrom4(octets)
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
		record, err := decodeFromEtcd(answer.Kvs[0].Value)
		return record.Owner, err
	}
}

// List also fails if the index by owner lacks a record.
func (e *Etcd) List(ctx context.Context, visit func(netip.Addr, load.Record)) error {
	index := map[string]string{}
	revision, err := e.scan(ctx, keyPrefix, 0, func(key string, value []byte) error {
		text := strings.TrimPrefix(key, keyPrefix)
		address, addressErr := netip.ParseAddr(text)
		record, err := decodeFromEtcd(value)
		if !record.IsBare() {
			index[indexKey(record)] = text
		}
		visit(address, record)
		return errors.Join(addressErr, err)
	})
	if err != nil {
		return err
	}
	_, err = e.scan(ctx, indexPrefix, revision, func(key string, value []byte) error {
		if index[key] != string(value) {
			return fmt.Errorf("%w: %s leads to %s, which that owner does not hold", load.ErrStray, key, value)
		}
		delete(index, key)
		return nil
	})
	if err == nil && len(index) > 0 {
		return fmt.Errorf("%w: %d keys of the index by owner", load.ErrLost, len(index))
	}
	return err
}

// scan reads at one revision, or with 0 at the latest, and returns it. It has large pages,
// since etcd counts all the remaining keys for each.
func (e *Etcd) scan(ctx context.Context, prefix string, revision int64, visit func(key string, value []byte) error) (int64, error) {
	for from := prefix; ; {
		page, err := e.anywhere.Get(ctx, from,
			clientv3.WithRange(clientv3.GetPrefixRangeEnd(prefix)), clientv3.WithLimit(100_000), clientv3.WithRev(revision))
		if err != nil {
			return 0, err
		}
		revision = cmp.Or(revision, page.Header.Revision)
		for _, pair := range page.Kvs {
			if err := visit(string(pair.Key), pair.Value); err != nil {
				return 0, err
			}
		}
		if !page.More {
			return revision, nil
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
	for _, c := range append(e.separate, e.anywhere, e.leader) {
		if c != nil {
			_ = c.Close() // It reports its own cancellation.
		}
	}
	for _, member := range e.members {
		member.Kill()
	}
	return e.ports.Close()
}
