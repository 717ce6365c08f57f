package serve

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/http/pprof"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// checkAddress refuses a malformed listen address.
func checkAddress(flag, address string) error {
	_, port, err := net.SplitHostPort(address)
	if err != nil {
		return fmt.Errorf("%s %q is not host:port: write it like %s or [::1]:7420", flag, address, defaultAPI)
	}
	if _, err := strconv.ParseUint(port, 10, 16); err != nil {
		return fmt.Errorf("%s %q has a bad port: use a number up to 65535", flag, address)
	}
	return nil
}

func listensOnLoopback(ctx context.Context, address string) (bool, error) {
	host, _, err := net.SplitHostPort(address)
	if host == "" {
		return false, err
	}
	ips, err := net.DefaultResolver.LookupNetIP(ctx, "ip", host)
	return err == nil && !slices.ContainsFunc(ips, func(ip netip.Addr) bool { return !ip.IsLoopback() }), err
}

func listenAPI(address string) (net.Listener, error) {
	listener, err := net.Listen("tcp", address)
	switch {
	case errors.Is(err, syscall.EADDRINUSE):
		return nil, fmt.Errorf("the API address %s is already in use: stop what listens there, or choose another --api", address)
	case err != nil:
		return nil, fmt.Errorf("cannot serve the API: %w; choose another --api", err)
	}
	return listener, nil
}

// parseAdvertisedAPI returns --advertise-api as a URL, or "" if it is not set. The
// scheme is the listener's; a proxy may add TLS, but none may take it away.
func parseAdvertisedAPI(given, scheme string) (string, error) {
	if given == "" {
		return "", nil
	}
	full := given
	if !strings.Contains(given, "://") {
		full = scheme + "://" + given
	}
	u, err := url.Parse(full)
	if err == nil && u.Scheme == "http" && scheme == "https" {
		return "", errors.New("--advertise-api is an http URL, but the API has TLS: write https")
	}
	if err == nil && (u.Scheme == "http" || u.Scheme == "https") && u.Hostname() != "" && !net.ParseIP(u.Hostname()).IsUnspecified() {
		port, err := strconv.ParseUint(u.Port(), 10, 16)
		// A URL may leave its port to the scheme; a bare host has more likely forgotten it.
		portOK := err == nil && port > 0 || u.Port() == "" && full == given
		if origin := u.Scheme + "://" + u.Host; portOK && strings.EqualFold(origin, strings.TrimSuffix(full, "/")) {
			return origin, nil
		}
	}
	return "", fmt.Errorf("--advertise-api %q is not where a client can call: write it like %s://n1.example.net:7420, with no path",
		given, scheme)
}

// advertisedAPI is where other machines find an API that listens on bound. A
// wildcard names no machine, so the node's other addresses or the host name
// stand in for it.
func advertisedAPI(bound string, others ...string) string {
	_, port, _ := net.SplitHostPort(bound)
	for _, address := range append([]string{bound}, others...) {
		if host, _, _ := net.SplitHostPort(address); host != "" && !net.ParseIP(host).IsUnspecified() {
			return net.JoinHostPort(host, port)
		}
	}
	if host, err := os.Hostname(); err == nil {
		return net.JoinHostPort(host, port)
	}
	return bound
}

// servePprof serves Go's profiles on a listener of their own, until stop is
// called. It leaves out the command line, which may hold secrets.
func servePprof(address string, log *slog.Logger) (stop func(), err error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("cannot serve profiles: %w; choose another --pprof", err)
	}
	mux := http.NewServeMux()
	mux.HandleFunc("/debug/pprof/", pprof.Index)
	mux.HandleFunc("/debug/pprof/profile", pprof.Profile)
	mux.HandleFunc("/debug/pprof/symbol", pprof.Symbol)
	mux.HandleFunc("/debug/pprof/trace", pprof.Trace)
	server := &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second, ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelDebug)}
	go func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			log.Warn("stopped serving profiles", "error", err)
		}
	}()
	log.Info("profiling", "url", "http://"+listener.Addr().String()+"/debug/pprof/")
	return func() { _ = server.Close() }, nil
}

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
