package cluster

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/memberlist"
)

const (
	rejoinInterval = 500 * time.Millisecond
	// seedInterval is how often a node that has company tries its seeds.
	seedInterval = 5 * time.Second
	// broadcastWait bounds the wait for news to go out; it spreads anyway.
	broadcastWait = 200 * time.Millisecond
)

// gossip finds nodes and feeds the directory. It decides nothing.
type gossip struct {
	list      *memberlist.Memberlist
	self      func() peer
	directory *directory
	seeds     []string
	logger    *slog.Logger

	joining  sync.Map // addresses with a join under way
	reported sync.Map // problems that have been logged
}

// listenGossip binds the gossip port, for TCP and UDP, and returns the address
// to advertise.
func listenGossip(address, advertise string, logger *slog.Logger) (*memberlist.NetTransport, *net.TCPAddr, error) {
	bind, err := net.ResolveTCPAddr("tcp", address)
	if err != nil {
		return nil, nil, err
	}
	var public *net.TCPAddr
	if advertise != "" {
		if public, err = net.ResolveTCPAddr("tcp", advertise); err != nil {
			return nil, nil, err
		}
	}
	if bind.IP == nil || bind.IP.IsUnspecified() {
		bind.IP = net.IPv4zero // the only wildcard for which memberlist finds an address
	}
	config := &memberlist.NetTransportConfig{BindAddrs: []string{bind.IP.String()}, BindPort: bind.Port, Logger: gossipLogger(logger)}
	transport, err := memberlist.NewNetTransport(config)
	// A port that was free for TCP may be taken for UDP.
	for tries := 0; err != nil && bind.Port == 0 && tries < 10; tries++ {
		transport, err = memberlist.NewNetTransport(config)
	}
	if err != nil || public != nil {
		return transport, public, err
	}
	ip, port, err := transport.FinalAdvertiseAddr("", 0)
	if err != nil {
		closeUnusedGossip(transport)
		return nil, nil, err
	}
	return transport, &net.TCPAddr{IP: ip, Port: port}, nil
}

// closeUnusedGossip closes a transport that no memberlist reads. Its Shutdown
// would wait for ever for someone to take a packet that has already arrived.
func closeUnusedGossip(transport memberlist.Transport) {
	closed := make(chan error, 1)
	go func() { closed <- transport.Shutdown() }()
	for {
		select {
		case <-transport.PacketCh():
		case conn := <-transport.StreamCh():
			_ = conn.Close()
		case <-closed:
			return
		}
	}
}

func (g *gossip) start(transport memberlist.Transport, c *Config) (err error) {
	config := memberlist.DefaultLANConfig()
	// Each run has a name of its own, because memberlist refuses a known name
	// at a new address.
	self := g.self()
	config.Name = fmt.Sprintf("%s/%d", self.ID, self.Run)
	config.Transport = transport
	if c.AdvertiseGossip != "" {
		public, err := netip.ParseAddrPort(self.GossipAddr)
		if err != nil {
			return err
		}
		config.AdvertiseAddr, config.AdvertisePort = public.Addr().String(), int(public.Port())
	}
	config.Label = "allot"
	config.EnableCompression = false // it builds a 64 KiB table for every small packet
	config.Logger = gossipLogger(g.logger)
	config.Delegate, config.Events, config.Alive, config.Merge = g, g, g, g
	config.TCPTimeout = 2 * time.Second
	config.ProbeInterval = 500 * time.Millisecond
	config.ProbeTimeout = 250 * time.Millisecond
	config.GossipInterval = 100 * time.Millisecond
	config.PushPullInterval = 5 * time.Second
	if len(c.GossipKeys) > 0 {
		if config.Keyring, err = memberlist.NewKeyring(c.GossipKeys, c.GossipKeys[0]); err != nil {
			return fmt.Errorf("gossip key: %w", err)
		}
	}
	if c.WAN {
		config.TCPTimeout, config.ProbeInterval, config.ProbeTimeout = 5*time.Second, 2*time.Second, time.Second
	}
	g.list, err = memberlist.Create(config)
	return err
}

// rejoin keeps calling the seeds and the known nodes that gossip has lost.
// Left alone, memberlist forgets them and never heals a long partition.
func (g *gossip) rejoin(ctx context.Context) {
	var seeded time.Time
	advertised := g.self()
	for {
		changed := g.directory.changed.next()
		alone := true
		for _, entry := range g.directory.list() {
			switch {
			case foreign(entry.ClusterID, g.self().ClusterID):
			case entry.alive:
				alone = false
			default:
				go g.joinOnce(entry.GossipAddr)
			}
		}
		if alone || time.Since(seeded) > seedInterval {
			seeded = time.Now()
			for _, seed := range g.seeds {
				go g.joinOnce(seed)
			}
		}
		if self := g.self(); self != advertised {
			advertised = self
			_ = g.list.UpdateNode(broadcastWait)
		}
		if !pause(ctx, rejoinInterval, changed) {
			return
		}
	}
}

func (g *gossip) joinOnce(address string) {
	if _, busy := g.joining.LoadOrStore(address, nil); busy {
		return
	}
	defer g.joining.Delete(address)
	if _, err := g.list.Join([]string{address}); err != nil && g.self().ClusterID == "" {
		g.warnOnce("cannot join yet; will keep trying (the address must be a gossip port, and the gossip keys must match)", "address", address, "error", strings.Join(strings.Fields(err.Error()), " "))
	}
}

// joinSeeds returns when every seed has answered or failed.
func (g *gossip) joinSeeds() {
	var joins sync.WaitGroup
	for _, seed := range g.seeds {
		joins.Go(func() { _, _ = g.list.Join([]string{seed}) }) // rejoin reports failures
	}
	joins.Wait()
}

// warnOnce logs a message once for each value of its first attribute.
func (g *gossip) warnOnce(message, key, value string, args ...any) {
	if _, seen := g.reported.LoadOrStore(message+value, nil); !seen {
		g.logger.Warn(message, append([]any{key, value}, args...)...)
	}
}
