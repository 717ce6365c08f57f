// Package native is the back end that speaks DHCP itself: its command, its sockets,
// and the workers that take packets from those to the protocols' handlers.
package native

import (
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/allot-ipam/allot/cmd/allot-dhcp/internal/backend"
	"github.com/allot-ipam/allot/cmd/allot-dhcp/internal/lease"
	"github.com/allot-ipam/allot/cmd/internal/duration"
)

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
