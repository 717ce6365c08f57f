package listwatch

import (
	"log/slog"
	"net/netip"

	"google.golang.org/protobuf/proto"

	"github.com/allot-ipam/allot/rpc/allotv1"
)

// Subnets has a space's, by name.
type Subnets map[string]*allotv1.Subnet

// Set takes in an event, if it is about a subnet.
func (s Subnets) Set(event *allotv1.Event) {
	if n := event.GetSubnet(); n != nil && Removed(event) {
		delete(s, n.GetName())
	} else if n != nil {
		s[n.GetName()] = n
	}
}

// Replay gives apply a message's events, and an update for each subnet of a network that it renames, since those get none.
// apply must call [Subnets.Set].
func (s Subnets) Replay(message *allotv1.WatchResponse, apply func(*allotv1.Event)) {
	events, done := message.GetEvents(), 0
	upTo := func(end int) {
		for ; done < min(end, len(events)); done++ {
			apply(events[done])
		}
	}
	for _, renamed := range message.GetRenames() {
		if renamed.GetKind() != allotv1.EventKind_EVENT_KIND_NETWORK {
			continue
		}
		upTo(int(renamed.GetEventsBefore()))
		for _, n := range s {
			if n.GetNetwork() == renamed.GetOldName() {
				n = proto.CloneOf(n)
				n.Network = renamed.GetNewName()
				apply(&allotv1.Event{Type: allotv1.EventType_EVENT_TYPE_UPDATED, Subject: &allotv1.Event_Subnet{Subnet: n}})
			}
		}
	}
	upTo(len(events))
}

// Names remembers what has become of the networks and subnets that a server's flags name. A rename, a split or a merge
// moves no machine to another link, so the server goes on with them until it is restarted. A nil one remembers nothing.
type Names struct {
	logger   *slog.Logger
	given    []string
	networks map[string]string
	areas    map[string]netip.Prefix
}

func NewNames(logger *slog.Logger, given []string) *Names {
	return &Names{logger: logger, given: given, networks: map[string]string{}, areas: map[string]netip.Prefix{}}
}

// Network returns what the network that had a name is called now.
func (x *Names) Network(name string) string {
	if x != nil && x.networks[name] != "" {
		return x.networks[name]
	}
	return name
}

// Area returns the prefix for all of whose subnets a name stands, or zero. That is a CIDR, or what a subnet had that is not as it was.
func (x *Names) Area(name string) netip.Prefix {
	if x != nil && x.areas[name].IsValid() {
		return x.areas[name]
	}
	if prefix, err := netip.ParsePrefix(name); err == nil && prefix == prefix.Masked() {
		return prefix
	}
	return netip.Prefix{}
}

// Follow takes a message, and the subnets as they were before it. A name that another record takes stands for that one, as it
// would after a restart.
func (x *Names) Follow(message *allotv1.WatchResponse, before Subnets) {
	if x == nil {
		return
	}
	for _, name := range x.given {
		network, area := x.Network(name), x.Area(name)
		x.followNetwork(name, message)
		x.followSubnet(name, message, prefixOf(before[name]))
		if now := x.Network(name); now != network && now != name {
			x.logger.Warn("a network that is served has another name; give that one before the next start", "name", name, "now", now)
		}
		if now := x.Area(name); now != area && now.IsValid() {
			x.logger.Warn("a subnet that is served was renamed, split or merged; give its CIDR or its network before the next start",
				"name", name, "cidr", now)
		}
	}
}

func (x *Names) followNetwork(name string, message *allotv1.WatchResponse) {
	for _, renamed := range message.GetRenames() {
		switch {
		case renamed.GetKind() != allotv1.EventKind_EVENT_KIND_NETWORK:
		case renamed.GetNewName() == name:
			delete(x.networks, name)
		case renamed.GetOldName() == x.Network(name):
			x.networks[name] = renamed.GetNewName()
		}
	}
}

func (x *Names) followSubnet(name string, message *allotv1.WatchResponse, had netip.Prefix) {
	for _, event := range message.GetEvents() {
		n := event.GetSubnet()
		if n == nil || Removed(event) {
			continue
		}
		switch area, known := x.areas[name]; {
		case known && n.GetName() == name && !prefixOf(n).Overlaps(area):
			delete(x.areas, name)
			had = netip.Prefix{}
		case !known && n.GetName() != name && prefixOf(n).Overlaps(had):
			x.areas[name] = had
		}
	}
}

// prefixOf returns zero for nil, which overlaps nothing.
func prefixOf(n *allotv1.Subnet) netip.Prefix {
	prefix, _ := netip.ParsePrefix(n.GetCidr())
	return prefix
}
