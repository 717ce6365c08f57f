package validation

import (
	"net/netip"
	"strconv"
	"time"

	"github.com/allot-ipam/allot/jepsen/history"
	"github.com/allot-ipam/allot/rpc/allotv1"
)

// A script writes a history by hand, one operation after another, on a subnet
// whose free addresses are 10.0.0.2 to 10.0.0.6.
type script struct {
	subnet history.Subnet
	ops    []*history.Op
	final  []history.Replica
	config Config
}

func newScript() *script {
	return &script{subnet: history.Subnet{Name: "s", Prefix: netip.MustParsePrefix("10.0.0.0/29"), Lowest: true}}
}

func address(last byte) netip.Addr { return netip.AddrFrom4([4]byte{10, 0, 0, last}) }

func detail(op *history.Op) *history.AddressCall { return op.Detail.(*history.AddressCall) }

func (s *script) add(kind string, revision uint64, call history.AddressCall) *history.Op {
	call.Subnet = &s.subnet
	start := time.Duration(len(s.ops)) * time.Second
	write := call.Verb == history.Allocate || call.Verb == history.Release
	s.ops = append(s.ops, &history.Op{
		Kind: kind, Node: "n1", ID: uint64(len(s.ops) + 1), Start: start, End: start + time.Second/2, Revision: revision,
		Write: write, Linearizable: !write, Changed: write && len(call.Holdings) > 0, Detail: &call,
	})
	return s.last()
}

func (s *script) last() *history.Op { return s.ops[len(s.ops)-1] }

func (s *script) allocate(revision uint64, owner string, last byte) history.Holding {
	h := history.Holding{Address: address(last), Owner: owner, Revision: revision, Request: uint64(len(s.ops) + 1)}
	s.add("allocate", revision, history.AddressCall{Owner: owner, Holdings: []history.Holding{h}})
	return h
}

func (s *script) release(revision uint64, h history.Holding) *history.Op {
	return s.add("release", revision, history.AddressCall{Verb: history.Release, Owner: h.Owner, Holdings: []history.Holding{h}})
}

func (s *script) list(revision uint64, holdings ...history.Holding) *history.Op {
	return s.add("list", revision, history.AddressCall{Verb: history.List, Holdings: holdings})
}

func (s *script) localList(revision uint64, holdings ...history.Holding) *history.Op {
	s.list(revision, holdings...).Linearizable = false
	return s.last()
}

// lose takes the answer away from the last operation.
func (s *script) lose(outcome history.Outcome) {
	op := s.last()
	op.Outcome, op.Changed, op.Revision, detail(op).Holdings = outcome, false, 0, nil
	op.Error = &history.Error{Code: "unavailable"}
}

func (s *script) refuse(reason string) {
	op := s.last()
	op.Outcome, op.Changed, op.Error, detail(op).Holdings = history.Refused, false, &history.Error{Reason: reason}, nil
}

// repeat sends the first operation again, and gets its answer.
func (s *script) repeat() *history.Op {
	op := s.add("allocate", s.ops[0].Revision, history.AddressCall{})
	op.ID, op.Duplicate, op.Detail = s.ops[0].ID, true, nil
	return op
}

func (s *script) finish(revision uint64, holdings ...history.Holding) {
	for _, node := range []string{"n1", "n2"} {
		s.final = append(s.final, history.Replica{Node: node, Revision: revision, Hash: "abc", Subnets: map[string]history.Contents{"s": {
			Holdings: holdings,
			Total:    "6", Used: strconv.Itoa(len(holdings)), Cooling: "0", Reserved: "1", Free: strconv.Itoa(5 - len(holdings)),
		}}})
	}
}

func (s *script) validate() []Check {
	kinds := []history.Kind{{Name: "allocate", Refusals: []string{allotv1.ReasonSubnetFull}}, {Name: "list"}}
	h := &history.History{Final: s.final, Kinds: kinds}
	for _, op := range s.ops {
		h.Ops = append(h.Ops, *op)
	}
	return Validate(h, s.config)
}
