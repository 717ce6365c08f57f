package dnsmasq

import (
	"log/slog"
	"testing"
	"time"

	"github.com/allot-ipam/allot/cmd/allot-dhcp/internal/dhcptest"
	"github.com/allot-ipam/allot/cmd/allot-dhcp/internal/listwatch"
	"github.com/allot-ipam/allot/rpc/allotv1"
)

func TestALeavingAddressLosesItsLineOnceTheNewOneHasOneOnItsLink(t *testing.T) {
	line := func(address string) string { return mac1 + ",id:*," + address + ",3600" }
	for name, c := range map[string]struct {
		to, network string
		uncovered   bool
		want        []string
	}{
		"one link":      {to: "10.0.1.9", network: "lan", want: []string{line("10.0.1.9")}},
		"one subnet":    {to: "10.0.0.10", network: "lan", want: []string{line("10.0.0.10")}},
		"two links":     {to: "10.0.1.9", network: "far", want: []string{line("10.0.0.9"), line("10.0.1.9")}},
		"not yet known": {to: "10.0.1.9", network: "lan", uncovered: true, want: []string{line("10.0.0.9")}},
	} {
		t.Run(name, func(t *testing.T) {
			m := mirrorOf(web(), &allotv1.Subnet{Name: "next", Cidr: "10.0.1.0/24", Network: c.network},
				&allotv1.Allocation{Address: "10.0.0.9", Mac: mac1, Leaving: true, ReplacedBy: c.to},
				&allotv1.Allocation{Address: c.to, Mac: mac1, Replaces: "10.0.0.9"})
			wantLines(t, lines(&render(m, testConfig("/d"), func(h *host) (time.Duration, string) {
				if c.uncovered && !h.leaving {
					return 0, ""
				}
				return fullLeases(h)
			}).hosts), c.want...)
		})
	}
}

func TestTheFilesFollowChangesOfThePlan(t *testing.T) {
	t.Parallel()
	for _, served := range []string{"lan", "web", "10.0.0.0/24"} {
		t.Run(served, func(t *testing.T) {
			t.Parallel()
			site := dhcptest.Start(t, 1, web())
			site.Allocate("10.0.0.200", dhcptest.MAC(1))
			site.Reserve("10.0.0.201", dhcptest.MAC(2))
			config := testConfig("/d")
			config.Serve = []string{served}
			m, err := list(t.Context(), site.API, "", "")
			dhcptest.Want(t, "listing", err, "<nil>")
			m.names = listwatch.NewNames(slog.New(slog.DiscardHandler), config.Serve)
			after := func(reply interface {
				GetHeader() *allotv1.ResponseHeader
			}, err error) []string {
				t.Helper()
				site.Do(reply, err)
				for message, err := range site.API.Follow(t.Context(), &allotv1.WatchRequest{AfterRevision: new(m.position)}) {
					dhcptest.Want(t, "watching", err, "<nil>")
					if m.apply(message); m.position >= reply.GetHeader().GetRevision() {
						break
					}
				}
				r := render(m, config, fullLeases)
				wantLines(t, lines(&r.hosts), mac1+",id:*,10.0.0.200,3600", mac2+",id:*,10.0.0.201,3600")
				wantLines(t, r.warnings)
				return lines(&r.options)
			}
			routers := []string{"tag:allot-10.0.0.0,option:router,10.0.0.1", "tag:allot-10.0.0.128,option:router,10.0.0.129"}
			wantLines(t, after(site.API.SplitSubnet(t.Context(), &allotv1.SplitSubnetRequest{Name: "web", PrefixLength: 25})), routers...)
			for _, request := range []*allotv1.RenameRequest{
				{Kind: "subnet", Name: "web", NewName: "low"}, {Kind: "network", Name: "lan", NewName: "site"},
			} {
				wantLines(t, after(site.API.Rename(t.Context(), request)), routers...)
			}
			dhcptest.Want(t, "the mirror", []any{len(m.subnets), m.subnets["low"].GetNetwork()}, "[2 site]")
			// The second is for a dnsmasq that still has both ranges.
			merge := &allotv1.MergeSubnetsRequest{Names: []string{"low", "web-2"}}
			wantLines(t, after(site.API.MergeSubnets(t.Context(), merge)), routers...)
			wantLines(t, lines(&render(m, config, fullLeases).conf)[3:4], "dhcp-range=set:allot-10.0.0.0,10.0.0.0,static,255.255.255.0")
		})
	}
}
