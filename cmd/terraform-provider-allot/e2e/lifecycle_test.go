//go:build integration

package e2e

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
)

func TestIntegrationEveryResource(t *testing.T) {
	w := start(t, 1)
	const second = "-var=second=true"
	config := w.file("testdata/everything.tf")
	all := strings.Count(config, "\nresource ")
	w.allot("host put h1")
	w.configure(config)
	output := w.apply(all, 0, 0)
	w.want(output, "default 10.0.0.0/15 100 2001:db8::fe 2 1 aa:bb:cc:00:00:02 pending 02:00:5e:00:00:00 2001:db8::99 10.0.0.0/24 "+
		"2001:db8::99 10.1.0.0/16")
	w.wantEmptyPlan()
	before := w.state()
	secret := fmt.Sprint(before["allot_token.it"][0]["secret"])
	if !strings.HasPrefix(secret, "allot_") || strings.Contains(output, secret) {
		t.Errorf("the token's secret is missing from the state, or was shown")
	}

	// Everything is renamed, and nothing is replaced.
	w.want(w.apply(0, all-1, 0, second), "100 2001:db8::1 2 1 aa:bb:cc:00:00:02 bound", "10.0.0.0/23")
	w.wantEmptyPlan(second)
	state := w.state()
	of := func(name string) any { return state[name][0]["address"] }
	if was := before["allot_address.it"][0]["address"]; of("allot_address.it") != was {
		t.Errorf("%s has become %s", was, of("allot_address.it"))
	}

	if six := state["allot_subnet.six"][0]; six["vlan"] != 0.0 || six["strategy"] != nil {
		t.Errorf("what was left out has stayed: %v", six)
	}

	// Another workspace imports all that, which takes only an update of the marks.
	for name, id := range map[string]string{
		"space.it": "lab2", "block.it": "site2,lab2", "block.child": "rack,lab2", "pool.it": "vlans2,lab2", "pool.macs": "macs,lab2",
		"policy.it": "edges2,lab2", "network.it": "prod2,lab2", "subnet.it": "web2,lab2", "subnet.six": "six,lab2", "claim.it": "pod,,lab2",
		"floating_attachment.it": fmt.Sprintf("%s,%s,lab2,lab2", of("allot_address.floating"), of("allot_address.spare")), "token.it": "ci",
		"address.it": "", "address.six": "", "address.spare": "", "address.floating": "", "reservation.it": "", "reservation.range": "",
	} {
		if id == "" {
			id = fmt.Sprint(of("allot_"+name), ",lab2")
		}
		config += fmt.Sprintf("import {\n  to = allot_%s\n  id = %q\n}\n", name, id)
	}
	heir := w.another("heir")
	heir.configure(config)
	heir.want(heir.apply(0, all-1, 0, second), fmt.Sprint(all, " imported"))
	heir.configure(w.file("testdata/everything.tf"))
	heir.wantEmptyPlan(second)

	// Each kind drifts, by an edit or by going away.
	for _, edit := range []string{
		"space update lab2", "block update site2", "pool update vlans2", "policy update edges2", "network update prod2",
		"subnet update web2", fmt.Sprint("ip update ", of("allot_address.it")),
	} {
		if !strings.HasPrefix(edit, "space") {
			edit += " --space lab2"
		}
		w.allot(edit + " --description drifted")
	}
	w.allot(fmt.Sprint("ip detach --space lab2 ", of("allot_address.floating")))
	w.allot(fmt.Sprint("reservation delete --space lab2 ", of("allot_reservation.it")))
	w.allot("claim delete --space lab2 --owner pod")
	w.allot("token revoke ci")
	heir.apply(4, 7, 0, second)
	heir.wantEmptyPlan(second)

	// What others rename gets its name back, and nothing is replaced.
	for _, kind := range []string{"block site2", "pool vlans2", "policy edges2", "network prod2", "subnet web2"} {
		w.allot(strings.Replace(kind, " ", " rename --space lab2 ", 1) + " other")
	}
	w.want(heir.tofu("apply", "-auto-approve", second), "Resources: 0 added,", "changed, 0 destroyed")
	heir.wantEmptyPlan(second)

	// After the loss of the state all is adopted, and only the token is new.
	heir.loseState()
	heir.apply(all, 0, 0, second)
	heir.wantEmptyPlan(second)

	heir.apply(0, 0, all, "-destroy", second)
	if left := w.allot("space list") + w.allot("token list"); regexp.MustCompile(`(?m)^(lab2|ci) `).MatchString(left) {
		t.Errorf("these are left:\n%s", left)
	}
}

func TestIntegrationTheManualsExample(t *testing.T) {
	w := start(t, 1)
	page := w.file("../../../docs/terraform.md")
	w.configure(regexp.MustCompile("(?s)```terraform\n(.*?)```").FindStringSubmatch(page)[1])
	shown := regexp.MustCompile("(?s)```text\n(.*?)```").FindStringSubmatch(page)[1]
	w.want(w.tofu("apply", "-auto-approve"), strings.Join(strings.Fields(shown), " "))
	w.wantEmptyPlan()
}
