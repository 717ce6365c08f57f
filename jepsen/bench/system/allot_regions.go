package system

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"time"

	"github.com/allot-ipam/allot/jepsen/regions"
	"github.com/allot-ipam/allot/jepsen/rig"
	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/allotv1/allotv1connect"
)

// Regions is three regions with a voter each, and a replica. Links are by destination,
// so even the voter of the replica's own region is a round trip away from it.
type Regions struct {
	*Allot
	roundTrip time.Duration
	replica   *rig.Node
	links     []*regions.Link
}

// StartRegions starts the nodes in dir.
func StartRegions(ctx context.Context, binary, dir, cidr string, roundTrip time.Duration) (*Regions, error) {
	cluster := rig.New(rig.Config{Binary: binary, Dir: dir, Args: []string{"--timing", "wan"}})
	r := &Regions{Allot: &Allot{cluster: cluster}, roundTrip: roundTrip}
	if err := r.start(ctx, cidr); err != nil {
		return nil, errors.Join(err, r.Close())
	}
	return r, nil
}

func (r *Regions) start(ctx context.Context, cidr string) error {
	names := []string{"america", "asia", "europe"}
	for i, name := range names {
		node, err := r.add(ctx, "--region", name)
		if err == nil && i == 0 {
			_, err = node.Admin.Init(ctx, &allotv1.InitRequest{})
		}
		if err != nil {
			return err
		}
	}
	if err := r.cluster.AwaitHealthy(ctx); err != nil {
		return err
	}
	leader, err := r.cluster.AwaitLeader(ctx)
	if err != nil {
		return err
	}
	elsewhere := names[(slices.Index(r.cluster.Nodes(), leader)+1)%len(names)]
	if r.replica, err = r.add(ctx, "--region", elsewhere, "--replica"); err != nil {
		return err
	}
	return r.Allot.start(ctx, 0, cidr)
}

func (r *Regions) add(ctx context.Context, flags ...string) (*rig.Node, error) {
	node, err := r.cluster.Add()
	if err != nil {
		return nil, err
	}
	raft, raftErr := r.link(node.Raft)
	gossip, gossipErr := r.link(node.Gossip)
	if err := errors.Join(raftErr, gossipErr); err != nil {
		return nil, err
	}
	node.Args = flags
	node.Advertise(raft, gossip)
	if err := node.Start(); err != nil {
		return nil, err
	}
	return node, node.AwaitListening(ctx)
}

func (r *Regions) link(target string) (string, error) {
	link, err := regions.NewLink(target, r.roundTrip)
	if err != nil {
		return "", err
	}
	r.links = append(r.links, link)
	return link.Addr(), nil
}

// Writers return functions that call the leader and the replica, and never retry.
func (r *Regions) Writers() (leader, replica Allocate) {
	return allocateWith(r.leader.IPAM), allocateWith(r.replica.IPAM)
}

// Replica calls the replica, and never retries.
func (r *Regions) Replica() allotv1connect.IpamServiceClient { return r.replica.IPAM }

// CheckMembers fails if the replica's gossip or Raft has lost a member.
func (r *Regions) CheckMembers(ctx context.Context) error {
	status, err := r.replica.Status(ctx)
	for _, member := range status.GetMembers() {
		if !member.Alive || !member.Reachable {
			return fmt.Errorf("the replica has lost a member: %v", member)
		}
	}
	return err
}

// Echo returns a function that sends a byte through a link like the nodes', and waits for it to come back.
func (r *Regions) Echo(ctx context.Context) (func() error, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	defer listener.Close()
	defer context.AfterFunc(ctx, func() { _ = listener.Close() })()
	address, err := r.link(listener.Addr().String())
	if err != nil {
		return nil, err
	}
	near, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	r.closers = append(r.closers, func() { _ = near.Close() })
	far, err := listener.Accept()
	if err != nil {
		return nil, err
	}
	go func() {
		defer far.Close()
		_, _ = io.Copy(far, far) // until the link is closed
	}()
	return func() error {
		one := []byte{0}
		if _, err := near.Write(one); err != nil {
			return err
		}
		_, err := io.ReadFull(near, one)
		return err
	}, nil
}

func (r *Regions) Close() error {
	err := r.Allot.Close()
	for _, link := range r.links {
		err = errors.Join(err, link.Close())
	}
	return err
}
