//go:build integration

package e2e

import (
	"testing"

	"connectrpc.com/connect"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/client"
)

func TestIntegrationConsole(t *testing.T) {
	t.Parallel()
	t.Run("open cluster", func(t *testing.T) {
		f := newFixture(t, 3)
		b, nodes := f.newBrowser(), f.Nodes()
		api := f.client(nodes[1])
		b.open(nodes[0], "")
		b.see("main", "No subnets yet")
		b.seeNo("#token, [aria-label='Sign out']")

		// Each step builds on those before it.
		b.carveSubnet(api)
		b.allocateAndRelease(api)
		b.followHostileHolder(api)
		b.useKeyboard()
		b.browseLargeSubnet(api)

		b.activate("Cluster")
		b.see("tbody tr", nodes[2].Name, "healthy", "0 entries")
		kill(nodes[1:]...)
		b.see("#notice", "may be behind the cluster")
		b.see("tbody tr", nodes[2].Name, "unreachable")
		f.start(nodes[1:]...)
		b.seeNo(".notice")
		kill(nodes[0])
		b.see("#notice", "Live updates have stopped")
	})
	t.Run("secured cluster", consoleSignIn)
}

func (b *browser) carveSubnet(api *client.Client) {
	_, err := api.CreateBlock(b.ctx, &allotv1.CreateBlockRequest{Block: &allotv1.Block{Name: "site", Cidrs: []string{"10.0.0.0/20"}}})
	b.must(err)
	b.activate("site")
	b.see(".tile.free", "10.0.0.0/20")
	b.activate("New subnet")
	b.submit("name", subnet, "cidr", "/24")
	b.see(".heading", subnet, "10.0.0.0/24")
	b.activate("site")
	b.see(".tile.subnet", subnet)
	b.see("[aria-label='Free prefixes']", "10.0.1.0/24", "10.0.8.0/21")
	b.do(chromedp.Click(chromedp.CSS(".tile.subnet rect")))
	b.see(".cell.free[aria-label^='10.0.0.2:']")
}

func (b *browser) allocateAndRelease(api *client.Client) {
	b.activate("Allocate")
	b.submit("owner", "vm-1", "hostname", "one.example", "mac", "52:54:00:00:00:01")
	b.see("tr", "10.0.0.2", "vm-1", "one.example")

	b.activate("Allocate")
	b.submit("owner", "vm-2", "address", "10.0.0.2")
	b.see("dialog [role=alert]", "ADDRESS_TAKEN", "10.0.0.2")
	b.submit("address", "10.0.0.3")
	b.see("tr", "10.0.0.3", "vm-2")

	b.activate("Reserve")
	b.submit("owner", "printer", "address", "10.0.0.9")
	b.see("[aria-label=Reservations]", "10.0.0.9", "printer")
	b.see(".cell.reserved[aria-label^='10.0.0.9:']")

	// Enter alone cancels a release.
	b.activate("Release 10.0.0.3")
	b.see("dialog", "vm-2 will no longer hold it")
	b.press(kb.Enter)
	b.seeNo("dialog")
	_, err := api.Lookup(b.ctx, &allotv1.LookupRequest{Address: "10.0.0.3", Consistency: linearizable})
	b.must(err)
	b.activate("Release 10.0.0.3")
	b.activate("Release")
	b.seeNo("tr[data-key='10.0.0.3']")
	_, err = api.Lookup(b.ctx, &allotv1.LookupRequest{Address: "10.0.0.3", Consistency: linearizable})
	b.wantRefusal(err, connect.CodeNotFound)

	b.search("10.0.0.3")
	b.see("[aria-label=History] tr", "vm-2", "released")
	for _, text := range []string{"vm-1", "ONE.example", "5254.0000.0001", "10.0.0.0/28"} {
		b.search(text)
		b.see("tr", "10.0.0.2", "vm-1")
	}
	b.search("nobody")
	b.see("main", "Nothing found")
}

func (b *browser) followHostileHolder(api *client.Client) {
	const hostname, label, owner = `<img src=x onerror=alert(1)>`, `"><script>alert(2)</script>`, `javascript:alert(3)//#?%`
	b.open(b.Nodes()[0], "subnet/"+subnet)
	b.see("#health", "Live")
	b.await(`((e) => e && (e.focus(), true))(document.querySelector("[aria-label='Release 10.0.0.2']"))`)
	b.allocate(api, &allotv1.AllocateRequest{
		Address: "10.0.0.7", Owner: owner, Hostname: hostname, Labels: map[string]string{"note": label},
	})
	b.see("tr", "10.0.0.7", owner, hostname, label)
	b.see(".cell.used[aria-label^='10.0.0.7:']")
	b.await(`document.activeElement.ariaLabel === "Release 10.0.0.2"`)
	b.seeNo("main :is(img, script, a:not([href^='#/'])), [style]")

	b.activate(owner)
	b.see("h1", owner)
	b.activate("10.0.0.7")
	b.see("[aria-label=Holder]", owner, hostname, label)
	b.seeNo("main :is(img, script, a:not([href^='#/']))")
}

func (b *browser) useKeyboard() {
	b.press("/")
	b.await(`document.activeElement.id === "search"`)
	b.press(kb.Backspace, subnet, kb.Enter) // Unlike a keyboard, chromedp types the slash though the page takes the key.
	b.see("[aria-label='Subnet of this name']")
	b.press(kb.Tab, kb.Enter)
	b.see(".cell")
	b.press(kb.Tab, kb.Tab, kb.Enter)
	b.see("dialog", "Allocate in "+subnet)
	b.press(kb.Escape)
	b.seeNo("dialog")
	b.press(kb.Tab, kb.ArrowDown, kb.ArrowRight, kb.Enter)
	b.see("h1", "10.0.0.33")
}

func (b *browser) browseLargeSubnet(api *client.Client) {
	_, err := api.CreateSubnet(b.ctx, &allotv1.CreateSubnetRequest{Subnet: &allotv1.Subnet{Name: "six", Cidr: "2001:db8::/64"}})
	b.must(err)
	_, err = api.Allocate(b.ctx, &allotv1.AllocateRequest{Subnet: "six", Owner: "pool", Count: 60})
	b.must(err)
	b.activate("Address plan")
	b.activate("six")
	b.see(".stat [title^='18,446,744,073,709,551,5']", "1.8×10¹⁹")
	b.do(chromedp.Click(chromedp.CSS(".cell.used")))
	b.see("[aria-label=Zoom]", "2001:db8::/72")
	b.activate("Zoom to first holder")
	b.see(".cell.used[aria-label^='2001:db8::2:']")
	b.activate("Next page")
	b.await(`document.querySelectorAll("tbody tr").length === 10`)
	b.do(chromedp.Reload())
	b.see("tr", "2001:db8::3d")
}

func consoleSignIn(t *testing.T) {
	s := newSecured(t, 1)
	b, node, admin := s.newBrowser(), s.Nodes()[0], s.adminOf(s.dir)
	api := s.connect(admin, node)
	reader, err := api.CreateToken(s.ctx, &allotv1.CreateTokenRequest{Name: "viewer", Role: allotv1.Role_ROLE_READER})
	s.must(err)
	_, err = api.CreateTenant(s.ctx, &allotv1.CreateTenantRequest{Tenant: &allotv1.Tenant{Name: "acme"}})
	s.must(err)
	s.allocate(api, ask("vm-1"))

	b.open(node, "subnet/"+subnet)
	b.fill("#token", "wrong"+kb.Enter)
	b.see("[role=alert]", "CREDENTIAL_REFUSED")
	b.fill("#token", reader.Secret+kb.Enter)
	b.see("tr", "vm-1")
	b.seeNo("main button, #tenant")
	b.await(`!(location.href + JSON.stringify(localStorage) + document.cookie).includes(%q)`, reader.Secret)
	b.do(chromedp.Reload())
	b.see("#health", "Live")
	_, err = api.RevokeToken(s.ctx, &allotv1.RevokeTokenRequest{Name: "viewer"})
	s.must(err)
	b.see(".gate [role=alert]", "CREDENTIAL_REFUSED")

	b.fill("#token", admin.Token+kb.Enter)
	b.see("main button", "Allocate")
	b.see("#tenant", "acme")
	b.await(`(document.getElementById("tenant").focus(), true)`)
	b.press("a")
	b.see("main", "No subnets yet")
	b.await(`location.hash === "#/plan?tenant=acme"`)
	b.await(`(history.back(), true)`)
	b.see("tr", "vm-1")
	b.await(`document.getElementById("tenant").value === "default"`)
	b.activate("Sign out")
	b.see("#token")
	b.await(`sessionStorage.length === 0`)
}
