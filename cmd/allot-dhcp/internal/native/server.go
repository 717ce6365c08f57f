package native

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"

	"golang.org/x/sync/errgroup"

	"github.com/allot-ipam/allot/cmd/allot-dhcp/internal/backend"
	"github.com/allot-ipam/allot/cmd/allot-dhcp/internal/dhcp4"
	"github.com/allot-ipam/allot/cmd/allot-dhcp/internal/dhcp6"
	"github.com/allot-ipam/allot/cmd/allot-dhcp/internal/lease"
	"github.com/allot-ipam/allot/cmd/allot-dhcp/internal/packet"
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
	manager := lease.NewManager(env.Client, env.Logger, s.times)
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
