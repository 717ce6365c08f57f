package serve

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"syscall"
)

// checkAddress refuses a malformed listen address, and one that other machines
// could reach unless insecure is set.
func checkAddress(ctx context.Context, flag, address string, insecure bool) error {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return fmt.Errorf("%s %q is not host:port: write it like %s or [::1]:7420", flag, address, defaultAPI)
	}
	if _, err := strconv.ParseUint(port, 10, 16); err != nil {
		return fmt.Errorf("%s %q has a bad port: use a number up to 65535", flag, address)
	}
	if insecure {
		return nil
	}
	if host != "" {
		ips, err := net.DefaultResolver.LookupNetIP(ctx, "ip", host)
		if err != nil {
			return fmt.Errorf("%s %s: %w; give an address of this machine", flag, address, err)
		}
		if !slices.ContainsFunc(ips, func(ip netip.Addr) bool { return !ip.IsLoopback() }) {
			return nil
		}
	}
	return fmt.Errorf("%s %s is not a loopback address, and anyone who reaches it could read and change everything: "+
		"listen on loopback, or pass --insecure on a network that you trust", flag, address)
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
