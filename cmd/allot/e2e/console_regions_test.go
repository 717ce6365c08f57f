//go:build integration

package e2e

import (
	"testing"

	"github.com/allot-ipam/allot/rpc/allotv1"
)

func TestIntegrationARegionsReportIsShownAboveIt(t *testing.T) {
	t.Parallel()
	const markup = `<img src=x><b>front</b>`
	f, below := newFixture(t, 1), newFixture(t, 1)
	top, global, ams := f.Nodes()[0], f.client(f.Nodes()...), below.client(below.Nodes()...)
	f.cli(top, "block", "create", "eu", "10.0.0.0/16")
	made, err := global.CreateRegion(f.ctx, &allotv1.CreateRegionRequest{Region: &allotv1.Region{Name: "ams", Blocks: []string{"eu"}}})
	f.must(err)
	_, err = ams.JoinRegion(f.ctx, &allotv1.JoinRegionRequest{Urls: []string{top.URL}, Token: made.GetSecret()})
	f.must(err)
	_, err = ams.CreateSubnet(f.ctx, &allotv1.CreateSubnetRequest{Subnet: &allotv1.Subnet{
		Name: "web", Cidr: "10.0.0.0/24", Description: markup, Labels: map[string]string{"env": markup},
	}})
	f.must(err)

	b := f.newBrowser()
	b.open(top, "plan")
	b.see("tr", "web", "10.0.0.0/24", markup, "env="+markup, "0 of 25")
	b.see("tr", "ams/eu", "10.0.0.0/20", "reported", "ago")
	b.await(`!document.querySelector("main").textContent.includes("delegated-")`)
	b.seeNo("main :is(img, td b)")
	f.cli(below.Nodes()[0], "ip", "alloc", "web", "--owner", "vm", "--count", "7")
	b.see("tr", "web", "7 of 25") // Though the revision above has not moved.
	b.activate("ams/eu")
	b.see("[aria-label='Subnets in the region'] tr", "web", markup)
	b.seeNo("main :is(img, td b, .actions button)")
	b.open(top, "address/10.0.0.3")
	b.see("main", "Region ams has this address", "the region's subnet web")
	b.open(top, "block/eu")
	b.see(".tile.subnet", "ams/eu")

	f.wantText(f.cli(top, "tree"), "ams/eu", "region", "└─ web", markup, "s ago")
	f.wantText(f.cli(top, "capacity", "--kind", "region"), "region  ams", "s ago")
	f.awaitMetrics(top, `allot_region_last_contact_timestamp_seconds\{name="ams".*\} [1-9].*`)
	f.awaitMetrics(top, `allot_capacity_used\{family="ipv4",kind="region",name="ams".*\} 7`)
}
