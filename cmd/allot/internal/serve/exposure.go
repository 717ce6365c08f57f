package serve

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"strings"
)

// port is something that a node serves.
type port struct {
	flag, address string
	// advertised is the host that others are told instead, if any.
	advertised string
	// lacks is what it needs before other machines may reach it, if anything.
	lacks, remedy string
}

func (o *options) ports() []port {
	hostOf := func(address string) string {
		host, _, _ := net.SplitHostPort(address) // The node refuses a malformed one.
		return host
	}
	api := port{flag: "api", address: o.api, advertised: hostOfURL(o.node.APIAddr)}
	switch plain, open := o.security.apiScheme() == "http", o.security.auth == nil; {
	case plain && open:
		api.lacks, api.remedy = "TLS or authentication", "give --credentials, "
	case plain:
		api.lacks, api.remedy = "TLS", "give --credentials or --api-cert, "
	case open:
		api.lacks, api.remedy = "authentication", "give --credentials, --admin-digest-file or an identity service, "
	}
	raft := port{flag: "raft", address: o.node.RaftAddr, advertised: hostOf(o.node.AdvertiseRaft)}
	if !o.security.hasPeerTLS() {
		raft.lacks, raft.remedy = "TLS", "give --credentials or --node-cert, "
	}
	gossip := port{flag: "gossip", address: o.node.GossipAddr, advertised: hostOf(o.node.AdvertiseGossip)}
	if o.security.gossipKeys == nil {
		gossip.lacks, gossip.remedy = "key", "give --credentials or --gossip-key-file, "
	}
	if o.pprof == "" {
		return []port{api, raft, gossip}
	}
	return []port{api, raft, gossip, {flag: "pprof", address: o.pprof, lacks: "TLS or authentication"}}
}

func hostOfURL(address string) string {
	u, err := url.Parse(address)
	if err != nil {
		return ""
	}
	return u.Hostname()
}

// checkListeners refuses a malformed address and, without --insecure, an unguarded
// port that other machines could reach.
func (o *options) checkListeners(ctx context.Context) error {
	for _, p := range o.ports() {
		if err := checkAddress("--"+p.flag, p.address); err != nil {
			return err
		}
		if p.lacks == "" {
			continue
		}
		exposure, err := p.exposure(ctx)
		switch {
		case err != nil:
			return err
		case exposure == "":
		case o.insecure:
			o.node.Logger.Warn("--insecure leaves a port unguarded", "port", p.flag, "address", p.address, "missing", p.lacks)
		default:
			return fmt.Errorf("%s is not a loopback address, and the port has no %s: "+
				"%sstay on loopback, or pass --insecure on a network that you trust", exposure, p.lacks, p.remedy)
		}
	}
	return nil
}

// exposure returns the flag and value that open the port to other machines, or "".
func (p port) exposure(ctx context.Context) (string, error) {
	listening := "--" + p.flag + " " + p.address
	if local, err := listensOnLoopback(ctx, p.address); err != nil {
		return "", fmt.Errorf("%s: %w; give an address of this machine", listening, err)
	} else if !local {
		return listening, nil
	}
	// An advertised name is not resolved: what counts is what it means to others.
	ip, _ := netip.ParseAddr(p.advertised)
	if p.advertised == "" || ip.IsUnspecified() || ip.IsLoopback() || strings.EqualFold(p.advertised, "localhost") {
		return "", nil
	}
	return "--advertise-" + p.flag + " " + p.advertised, nil
}
