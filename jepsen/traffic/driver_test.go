package traffic

import (
	"net/http"
	"testing"
	"time"

	"connectrpc.com/connect"

	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/allotv1/allotv1connect"
)

func TestTheDriverKeepsItsRulesAndItsRecord(t *testing.T) {
	var clock time.Duration
	d, err := serveDriver(t.Context(), "127.0.0.1", 1, func() time.Duration { clock++; return clock })
	if err != nil {
		t.Fatal(err)
	}
	defer d.close()
	api := allotv1connect.NewDriverServiceClient(http.DefaultClient, d.url)
	repeat := func(call func() error) {
		t.Helper()
		for range 100 {
			if err = call(); connect.CodeOf(err) != connect.CodeUnavailable {
				break
			}
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	allocate := func(key, want string) {
		t.Helper()
		repeat(func() error {
			response, err := api.AllocateAddress(t.Context(), &allotv1.AllocateAddressRequest{Key: key, Owner: "of-" + key})
			if err == nil && response.Address != want {
				t.Errorf("key %s got %s, want %s", key, response.Address, want)
			}
			return err
		})
	}
	allocate("a", "10.2.3.2")
	allocate("b", "10.2.3.3")
	allocate("a", "10.2.3.2")
	repeat(func() error {
		_, err := api.ReleaseAddress(t.Context(), &allotv1.ReleaseAddressRequest{Key: "a"})
		return err
	})
	allocate("c", "10.2.3.2")
	allocate("a", "10.2.3.4")

	grants := d.record()
	if len(grants) != 4 {
		t.Fatalf("the record is %v, want 4 grants", grants)
	}
	for i, g := range grants {
		if g.Owner != "of-"+g.Key || (g.To > g.From) != (i == 0) || g.Late != (i == 3) {
			t.Errorf("grant %d is %s, but only the first was released, and only the last is late", i, g)
		}
	}
}
