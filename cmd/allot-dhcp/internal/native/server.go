// Package native is the back end that speaks DHCP itself: its command, its sockets,
// and the workers that take packets from those to the protocols' handlers.
package native

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/allot-ipam/allot/cmd/allot-dhcp/internal/backend"
	"github.com/allot-ipam/allot/cmd/allot-dhcp/internal/dhcp4"
	"github.com/allot-ipam/allot/cmd/allot-dhcp/internal/dhcp6"
	"github.com/allot-ipam/allot/cmd/allot-dhcp/internal/lease"
	"github.com/allot-ipam/allot/cmd/allot-dhcp/internal/packet"
	"github.com/allot-ipam/allot/cmd/internal/duration"
)

// socket is one protocol's port on one interface.
type socket interface {
	// receive fills in all but Serves. One goroutine calls it.
	receive() (packet.In, error)
	// send may be called by any number of goroutines.
	send(request packet.In, reply packet.Out) error
	Close() error
}

// listener is a socket, and what to do with its packets.
type listener struct {
	socket
	iface, family string
	serves        []string
	handle        packet.Handler
}

type server struct {
	interfaces     map[string][]string
	serverID       netip.Addr
	times          lease.Times
	workers        int
	noIPv4, noIPv6 bool
}

func (s *server) Run(ctx context.Context, env backend.Env) error {
	manager := lease.NewManager(env.Client, env.Logger, s.times, slices.Concat(slices.Collect(maps.Values(s.interfaces))...)...)
	listeners, err := s.listen(manager)
	closeAll := func() {
		for _, l := range listeners {
			_ = l.Close() // Nothing is buffered.
		}
	}
	if err != nil {
		closeAll()
		return err
	}
	d := newDispatcher(s.workers, env.Logger, env.Metrics, manager.Cache)
	group, ctx := errgroup.WithContext(ctx)
	context.AfterFunc(ctx, closeAll)
	group.Go(func() error { return manager.Run(ctx) })
	env.Logger.Info("waiting for the cluster")
	select {
	case <-ctx.Done():
		return group.Wait()
	case <-manager.Loaded():
	}

	for iface, names := range s.interfaces {
		for _, name := range names {
			if len(manager.Segment(lease.Link{Names: []string{name}})) == 0 {
				env.Logger.Warn("nothing to serve yet: create a subnet of this name, "+
					"or one without a host selector on a network of this name", "interface", iface, "name", name)
			}
		}
	}
	for range s.workers {
		group.Go(func() error { d.work(ctx); return nil })
	}
	for _, l := range listeners {
		env.Logger.Info("serving", "interface", l.iface, "family", l.family, "serves", l.serves)
		group.Go(func() error { return d.read(l) })
	}
	env.Ready()
	return group.Wait()
}

// listen returns what it has opened even if it fails.
func (s *server) listen(manager *lease.Manager) (listeners []*listener, _ error) {
	protocols := []struct {
		family string
		off    bool
		open   func(*net.Interface) (socket, error)
		handle packet.Handler
	}{
		{family: "ipv4", off: s.noIPv4, open: listen4, handle: (&dhcp4.Handler{Manager: manager, ServerID: s.serverID}).Handle},
		{family: "ipv6", off: s.noIPv6, open: listen6, handle: (&dhcp6.Handler{Manager: manager}).Handle},
	}
	for name, serves := range s.interfaces {
		iface, err := net.InterfaceByName(name)
		if err != nil {
			return listeners, fmt.Errorf("--interface %s: %w", name, cause(err))
		}
		for _, p := range protocols {
			if p.off {
				continue
			}
			opened, err := p.open(iface)
			if errors.Is(err, os.ErrPermission) {
				return listeners, fmt.Errorf("serving %s on %s needs CAP_NET_BIND_SERVICE: %w", p.family, name, cause(err))
			}
			if err != nil {
				return listeners, fmt.Errorf("serving %s on %s (--no-%[1]s turns that off): %[3]w", p.family, name, cause(err))
			}
			listeners = append(listeners, &listener{socket: opened, iface: name, family: p.family, serves: serves, handle: p.handle})
		}
	}
	return listeners, nil
}

// cause leaves out the operation and the addresses that package net adds.
func cause(err error) error {
	if failure, ok := errors.AsType[*net.OpError](err); ok {
		return failure.Err
	}
	return err
}

func Command(run backend.Runner) *cobra.Command {
	s := new(server)
	var interfaces []string
	cmd := &cobra.Command{
		Use:   "native --interface IF[=NETWORK_OR_SUBNET]...",
		Short: "Serve DHCPv4 and DHCPv6",
		Long: `Serve DHCPv4 and DHCPv6. Any number of servers may share a link.

Every interface takes relayed requests, and the renewals of clients behind relays. One
that is given a network or a subnet also serves the machines on its own link.`,
		Example: "  allot-dhcp native --interface eth1=prod --interface eth0",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if s.interfaces, err = parseInterfaces(interfaces); err != nil {
				return err
			}
			if err := s.check(); err != nil {
				return err
			}
			return run(cmd, s)
		},
	}
	flags := cmd.Flags()
	flags.StringSliceVar(&interfaces, "interface", nil,
		"listen on `IF[=NETWORK_OR_SUBNET]`; IF alone is for relays only; repeat it for more")
	flags.TextVar(&s.serverID, "server-id", netip.Addr{},
		"the IPv4 `address` that clients renew at, if servers share one (default: the interface's own)")
	flags.Var(duration.Flag(&s.times.Lease, time.Hour), "lease-time", "how long a lease lasts, in subnets that do not say")
	flags.Var(duration.Flag(&s.times.Offer, 30*time.Second), "offer-time", "how long an offered address waits for its machine")
	flags.Var(duration.Flag(&s.times.Quarantine, time.Hour), "decline-time", "how long an address rests that a machine found in use")
	flags.IntVar(&s.workers, "workers", 1024, "how many packets are handled at once")
	flags.BoolVar(&s.noIPv4, "no-ipv4", false, "leave DHCPv4 to another server")
	flags.BoolVar(&s.noIPv6, "no-ipv6", false, "leave DHCPv6 to another server")
	return cmd
}

// parseInterfaces returns the networks and subnets of each interface.
func parseInterfaces(values []string) (map[string][]string, error) {
	if len(values) == 0 {
		return nil, errors.New("--interface is required: give IF=NETWORK_OR_SUBNET, or IF alone for relays only")
	}
	interfaces := map[string][]string{}
	for _, value := range values {
		name, serves, direct := strings.Cut(value, "=")
		if name == "" || direct && serves == "" {
			return nil, fmt.Errorf("--interface %q is incomplete: give IF=NETWORK_OR_SUBNET, or IF alone for relays only", value)
		}
		names := interfaces[name]
		if direct {
			names = append(names, serves)
		}
		interfaces[name] = names
	}
	return interfaces, nil
}

func (s *server) check() error {
	times := map[string]time.Duration{"lease-time": s.times.Lease, "offer-time": s.times.Offer, "decline-time": s.times.Quarantine}
	for flag, value := range times {
		if value < time.Second || value > lease.MaxLeaseTime {
			return fmt.Errorf("--%s %s is out of range: give from 1s to a year", flag, value)
		}
	}
	switch {
	case s.serverID.IsValid() && (!s.serverID.Is4() || !s.serverID.IsGlobalUnicast() && !s.serverID.IsLinkLocalUnicast()):
		return fmt.Errorf("--server-id %s is no IPv4 address that a client could reach", s.serverID)
	case s.workers < 1 || s.workers > maxWorkers:
		return fmt.Errorf("--workers %d is out of range: give from 1 to %d", s.workers, maxWorkers)
	case s.noIPv4 && s.noIPv6:
		return errors.New("--no-ipv4 and --no-ipv6 leave nothing to serve")
	}
	return nil
}
