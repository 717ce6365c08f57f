package dnsmasq

import (
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/allot-ipam/allot/rpc/allotv1"
)

func TestWhichFilesARunMayReplace(t *testing.T) {
	var (
		ours, restored     = origin{"c1", "red", "lab"}, origin{"c2", "red", "lab"}
		mistyped, misspace = origin{"c1", "rde", "lab"}, origin{"c1", "red", "default"}
		unnamed            = origin{} // as 1.0 wrote them

		vm    = []any{web(), &allotv1.Allocation{Subnet: "web", Address: "10.0.0.2", Mac: mac1}}
		other = []any{web(), &allotv1.Allocation{Subnet: "web", Address: "10.0.0.2", Mac: mac2}}
		dns   = []any{web(), named("10.0.0.2", "vm")}
		bare  = []any{web()}
	)
	for name, c := range map[string]struct {
		was, is  origin
		had, has []any
		refusal  string
	}{
		"all was deleted meanwhile":     {was: ours, had: vm, is: ours},
		"a mistyped tenant":             {was: ours, had: vm, is: mistyped, refusal: `tenant "red"`},
		"a space with the same prefix":  {was: ours, had: vm, is: misspace, has: other, refusal: `space "lab"`},
		"a space with the same machine": {was: ours, had: vm, is: misspace, has: vm, refusal: `space "lab"`},
		"only ranges are at stake":      {was: ours, had: bare, is: mistyped, refusal: `tenant "red"`},
		"a first slip is put right":     {was: mistyped, is: ours, has: vm},
		"a restored cluster":            {was: ours, had: vm, is: restored, has: vm},
		"another cluster":               {was: ours, had: vm, is: restored, has: other, refusal: "nothing of"},
		"an upgrade":                    {was: unnamed, had: vm, is: ours, has: vm},
		"an upgrade with names only":    {was: unnamed, had: dns, is: ours, has: dns},
		"an upgrade with no machine":    {was: unnamed, had: bare, is: ours, has: bare},
		"an upgrade with a slip":        {was: unnamed, had: vm, is: mistyped, refusal: "nothing of"},
		"an upgrade to a like space":    {was: unnamed, had: vm, is: misspace, has: other, refusal: "nothing of"},
		"an upgrade that loses a range": {was: unnamed, had: bare, is: mistyped, refusal: "nothing of"},
	} {
		t.Run(name, func(t *testing.T) {
			config := testConfig(t.TempDir())
			rendered := func(from origin, things []any) *rendering {
				m := mirrorOf(things...)
				m.origin = from
				return render(m, config, fullLeases)
			}
			old := rendered(c.was, c.had)
			if err := checkOrigin(config.Dir, old); err != nil {
				t.Fatalf("with no files: %v", err)
			}
			if c.was == unnamed {
				hosts := strings.Replace(old.hosts.String(), unnamed.header(), "# Written by allot-dhcp, which overwrites any change.\n", 1)
				old.hosts.Reset()
				old.hosts.WriteString(hosts)
			}
			p := &publisher{dir: config.Dir, log: slog.New(slog.DiscardHandler), reload: func() error { return nil }}
			if err := p.publish(old); err != nil {
				t.Fatal(err)
			}
			config.LeaseTime *= 2
			err := checkOrigin(config.Dir, rendered(c.is, c.has))
			if (err == nil) != (c.refusal == "") || err != nil && !strings.Contains(err.Error(), c.refusal) {
				t.Errorf("got %v, want a refusal with %q", err, c.refusal)
			}
		})
	}
}

func TestAnotherTenantEndsTheRunAndLeavesTheFiles(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newHarness(t)
		for _, name := range []string{hostsFile, namesFile} {
			text := origin{tenant: "blue", space: "default"}.header() + "10.9.0.2 old.example\n"
			if err := os.WriteFile(filepath.Join(s.dir, name), []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		s.list(listedAt)
		if err := <-s.done; err == nil || !strings.Contains(err.Error(), `tenant "blue", and this is space "default" of tenant "red"`) {
			t.Errorf("ended with %v", err)
		}
		s.want(0, "10.9.0.2 old.example")
	})
}
