// Package gossip finds nodes with memberlist, and keeps a directory of what each says about
// itself. It decides nothing: who is a member is the leader's business.
package gossip

import (
	"context"
	"fmt"
	"log"
	"log/slog"
	"net"
	"net/netip"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/memberlist"

	"github.com/allot-ipam/allot/cluster/internal/wait"
)

const (
	RejoinInterval = 500 * time.Millisecond
	// seedInterval is how often a node that has company tries its seeds.
	seedInterval = 5 * time.Second
	// broadcastWait bounds the wait for news to go out; it spreads anyway.
	broadcastWait = 200 * time.Millisecond
)

// Gossip feeds a directory. Set its fields, and then call Start.
type Gossip struct {
	Self      func() Peer
	Directory *Directory
	Seeds     []string
	Logger    *slog.Logger
	// WarnOnce logs a message once for each value of its first attribute.
	WarnOnce func(message, key, value string, args ...any)
	// OnStranger, if set, hears of each node of another cluster. It must not block.
	OnStranger func(Peer)

	list    *memberlist.Memberlist
	joining sync.Map // addresses with a join under way
}

// libraryLogger logs at Debug, whatever memberlist asks for. The hooks log what an operator needs, once.
func libraryLogger(logger *slog.Logger) *log.Logger {
	return slog.NewLogLogger(logger.With("library", "memberlist").Handler(), slog.LevelDebug)
}

// Listen binds the gossip port, for TCP and UDP, and returns the address
// to advertise.
func Listen(address, advertise string, logger *slog.Logger) (memberlist.Transport, *net.TCPAddr, error) {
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
	config := &memberlist.NetTransportConfig{BindAddrs: []string{bind.IP.String()}, BindPort: bind.Port, Logger: libraryLogger(logger)}
	transport, err := memberlist.NewNetTransport(config)
	// A port that was free for TCP may be taken for UDP.
	for tries := 0; err != nil && bind.Port == 0 && tries < 10; tries++ {
		transport, err = memberlist.NewNetTransport(config)
	}
	if err != nil {
		return nil, nil, err
	}
	if public != nil {
		return transport, public, nil
	}
	ip, port, err := transport.FinalAdvertiseAddr("", 0)
	if err != nil {
		CloseUnused(transport)
		return nil, nil, err
	}
	return transport, &net.TCPAddr{IP: ip, Port: port}, nil
}

// CloseUnused closes a transport that no memberlist reads. Its Shutdown
// would wait for ever for someone to take a packet that has already arrived.
func CloseUnused(transport memberlist.Transport) {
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

// Start takes the keys and WAN setting of the node's configuration. With advertise, other nodes
// are told the node's own GossipAddr, and otherwise the transport's.
func (g *Gossip) Start(transport memberlist.Transport, keys [][]byte, wan, advertise bool) (err error) {
	config := memberlist.DefaultLANConfig()
	// Each run has a name of its own, because memberlist refuses a known name
	// at a new address.
	self := g.Self()
	config.Name = fmt.Sprintf("%s/%d", self.ID, self.Run)
	config.Transport = transport
	if advertise {
		public, err := netip.ParseAddrPort(self.GossipAddr)
		if err != nil {
			return err
		}
		config.AdvertiseAddr, config.AdvertisePort = public.Addr().String(), int(public.Port())
	}
	config.Label = "allot"
	config.EnableCompression = false // it builds a 64 KiB table for every small packet
	config.Logger = libraryLogger(g.Logger)
	config.Delegate, config.Events, config.Alive, config.Merge = g, g, g, g
	config.TCPTimeout = 2 * time.Second
	config.ProbeInterval = 500 * time.Millisecond
	config.ProbeTimeout = 250 * time.Millisecond
	config.GossipInterval = 100 * time.Millisecond
	config.PushPullInterval = 5 * time.Second
	if len(keys) > 0 {
		if config.Keyring, err = memberlist.NewKeyring(keys, keys[0]); err != nil {
			return fmt.Errorf("gossip key: %w", err)
		}
	}
	if wan {
		config.TCPTimeout, config.ProbeInterval, config.ProbeTimeout = 5*time.Second, 2*time.Second, time.Second
	}
	g.list, err = memberlist.Create(config)
	return err
}

// Rejoin keeps calling the seeds and the known nodes that gossip has lost.
// Left alone, memberlist forgets them and never heals a long partition.
func (g *Gossip) Rejoin(ctx context.Context) {
	var seeded time.Time
	advertised := g.Self()
	for ctx.Err() == nil {
		changed := g.Directory.Changed.Next()
		alone := true
		for _, entry := range g.Directory.List() {
			switch {
			case OtherCluster(entry.ClusterID, g.Self().ClusterID):
			case entry.Alive:
				alone = false
			default:
				go g.joinOnce(entry.GossipAddr)
			}
		}
		if alone || time.Since(seeded) > seedInterval {
			seeded = time.Now()
			for _, seed := range g.Seeds {
				go g.joinOnce(seed)
			}
		}
		if self := g.Self(); self != advertised {
			advertised = self
			_ = g.list.UpdateNode(broadcastWait)
		}
		wait.Sleep(ctx, RejoinInterval, changed)
	}
}

func (g *Gossip) joinOnce(address string) {
	if _, busy := g.joining.LoadOrStore(address, nil); busy {
		return
	}
	defer g.joining.Delete(address)
	if err := g.join(address); err != nil && g.Self().ClusterID == "" {
		g.WarnOnce("cannot join yet; will keep trying (the address must be a gossip port, and the gossip keys must match)",
			"address", address, "error", strings.Join(strings.Fields(err.Error()), " "))
	}
}

// JoinSeeds returns when every seed has answered or failed.
func (g *Gossip) JoinSeeds() {
	wait.All(g.Seeds, g.join) // Rejoin reports failures.
}

func (g *Gossip) join(address string) error {
	_, err := g.list.Join([]string{address})
	return err
}

// Stop closes the transport. With leave, it tells the peers first, who otherwise find out by themselves.
func (g *Gossip) Stop(leave bool) error {
	if leave {
		_ = g.list.Leave(broadcastWait)
	}
	return g.list.Shutdown()
}
