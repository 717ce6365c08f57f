package plugin

import (
	"errors"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/containernetworking/cni/pkg/types"
	"pgregory.net/rapid"
)

func named(name string) func() (string, error) { return func() (string, error) { return name, nil } }

func withSettings(more string) []byte {
	return []byte(`{"name":"pods","ipam":{"endpoints":["127.0.0.1:1"],"network":"lan"` + more + `}}`)
}

func TestBadConfiguration(t *testing.T) {
	for more, want := range map[string]struct {
		code   uint
		phrase string
	}{
		`,"spcae":"blue"`:               {2, `ipam.spcae: "blue"`},
		`,"token":"hunter2"`:            {2, "tokenFile"},
		`,"endpoints":"n1"`:             {6, "endpoints"},
		`,"routes":[{"dst":"x"}]`:       {6, "CIDR"},
		`,"endpoints":[]`:               {7, "ipam.endpoints"},
		`,"subnet":"web"`:               {7, "either"},
		`,"network":""`:                 {7, "either"},
		`,"family":"4"`:                 {7, "ipam.family"},
		`,"routes":[null]`:              {7, "dst"},
		`,"routes":[{"gw":"10.0.0.1"}]`: {7, "dst"},
		`,"timeout":"0s"`:               {7, "ipam.timeout"},
		`,"timeout":"1m"`:               {7, "ipam.timeout"},
		`,"gcGrace":"-1s"`:              {7, "ipam.gcGrace"},
		`,"node":"a b"`:                 {7, "ipam.node"},
	} {
		_, err := parseConfig(withSettings(more), named("n1"))
		got, ok := errors.AsType[*types.Error](err)
		if !ok || got.Code != want.code || !strings.Contains(got.Error(), want.phrase) || strings.Contains(got.Error(), "hunter2") {
			t.Errorf("%s: got %#v, want %v", more, err, want)
		}
	}
}

func TestTimesMayBeInDays(t *testing.T) {
	if c, err := parseConfig(withSettings(`,"gcGrace":"1d"`), named("n1")); err != nil || c.grace != 24*time.Hour {
		t.Errorf("got %+v, %v", c, err)
	}
}

func TestNodeName(t *testing.T) {
	for more, want := range map[string]string{``: "machine", `,"host":"h"`: "h", `,"host":"h","node":"n"`: "n"} {
		if c, err := parseConfig(withSettings(more), named("machine")); err != nil || c.node.name != want {
			t.Errorf("%s: got %+v, %v; want the node %s", more, c, err, want)
		}
	}
	if _, err := parseConfig(withSettings(""), named("localhost.localdomain")); err == nil {
		t.Error("localhost was taken for a node's name")
	}
}

func TestOwnersAreDistinctAndStorable(t *testing.T) {
	part := rapid.SampledFrom([]string{"a", "b", "a-b", "a.b", "\x01", "\xff", strings.Repeat("a", 250), strings.Repeat("a", 251)})
	key := rapid.SliceOfN(part, 3, 3)
	rapid.Check(t, func(t *rapid.T) {
		a, b := key.Draw(t, "a"), key.Draw(t, "b")
		first, second := owner(a[0], a[1], a[2]), owner(b[0], b[1], b[2])
		if (first == second) != slices.Equal(a, b) || !storable(first, maxOwnerBytes) {
			t.Fatalf("the owners are %q and %q", first, second)
		}
	})
}

func FuzzConfig(f *testing.F) {
	f.Add(withSettings(`,"routes":[{"dst":"::/0"}],"timeout":"1s"`))
	f.Add([]byte(`{"ipam":null,"cni.dev/valid-attachments":[{}]}`))
	f.Fuzz(func(t *testing.T, text []byte) {
		c, err := parseConfig(text, named("n1"))
		if err != nil {
			if code := toCNIError(err).Code; code != 2 && code != 6 && code != 7 {
				t.Fatalf("code %d: %v", code, err)
			}
			return
		}
		if _, err := c.IPAM.result(nil); err != nil || c.node.name == "" || c.timeout <= 0 || c.grace < 0 {
			t.Fatalf("accepted %+v: %v", c, err)
		}
	})
}

func FuzzArgs(f *testing.F) {
	f.Add("IgnoreUnknown=1;K8S_POD_NAME=web;IP=fd00::5/64,10.0.0.5;")
	f.Add("K8S_POD_UID=\xff;IP=fe80::1%eth0")
	f.Fuzz(func(t *testing.T, text string) {
		args, err := parseArgs(text)
		if err != nil {
			return
		}
		c := &config{Name: "pods", node: node{name: "n1"}}
		for label, value := range c.labels("c1", args) {
			if !storable(value, maxLabelBytes) {
				t.Fatalf("%s is %q", label, value)
			}
		}
		addresses, _ := c.requested(args)
		if !slices.IsSortedFunc(addresses, netip.Addr.Compare) || slices.Contains(addresses, netip.Addr{}) {
			t.Fatalf("requested %v", addresses)
		}
	})
}
