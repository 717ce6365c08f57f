package system

import (
	"net/netip"

	"google.golang.org/protobuf/proto"

	"github.com/allot-ipam/allot/jepsen/bench/load"
	"github.com/allot-ipam/allot/rpc/allotv1"
)

// An allocation in etcd is a key for the address, with the record as Protocol Buffers. Unless
// the record is bare, a second key leads from the owner and interface to the address. allot
// also indexes the hostname and the MAC, chooses the address and keeps a change log.
const (
	keyPrefix   = "/" + subnet + "/"
	indexPrefix = "/owner/"
)

type etcdRecord struct{ key, value, indexKey, address string }

func encodeForEtcd(address netip.Addr, r load.Record) (etcdRecord, error) {
	stored := &allotv1.Allocation{Owner: r.Owner, Interface: r.Interface, Hostname: r.Hostname, Mac: r.MAC, Labels: r.Labels}
	value, err := proto.Marshal(stored)
	text := address.String()
	return etcdRecord{key: keyPrefix + text, value: string(value), indexKey: indexKey(r), address: text}, err
}

// indexKey is empty for a bare record.
func indexKey(r load.Record) string {
	if r.IsBare() {
		return ""
	}
	return indexPrefix + r.Owner + "/" + r.Interface
}

func decodeFromEtcd(value []byte) (load.Record, error) {
	var stored allotv1.Allocation
	err := proto.Unmarshal(value, &stored)
	return recordOf(&stored), err
}
