package main

import (
	"fmt"
	"net/http"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"connectrpc.com/connect"

	"github.com/allot-ipam/allot/fsm/record"
	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/allotv1/allotv1connect"
	"github.com/allot-ipam/allot/rpc/driver/conformance"
)

const asProgram = "RUN_EXAMPLE_DRIVER"

func TestMain(m *testing.M) {
	if os.Getenv(asProgram) != "" {
		main()
	}
	m.Run()
}

func start(t *testing.T, state string) (url string, kill func()) {
	cmd := exec.Command(os.Args[0], "-port", "0", "-state", state, "-range", "10.0.0.0/8", "-range", "2001:db8::/32")
	cmd.Env, cmd.Stderr = append(os.Environ(), asProgram+"=1"), os.Stderr
	stdout, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	kill = func() {
		_ = cmd.Process.Kill() // It may be gone already.
		_ = cmd.Wait()
	}
	t.Cleanup(kill)
	if _, err := fmt.Fscanf(stdout, "serving %s\n", &url); err != nil {
		t.Fatal(err)
	}
	return url, kill
}

func TestConforms(t *testing.T) {
	url, _ := start(t, filepath.Join(t.TempDir(), "grants.json"))
	results, err := conformance.Run(t.Context(), conformance.Target{
		Driver: record.Driver{URLs: []string{url}, Timeout: 20 * time.Second},
		Subnet: netip.MustParsePrefix("2001:db8::/64"), Block: netip.MustParsePrefix("10.1.0.0/16"),
	})
	if err != nil || len(results) == 0 {
		t.Fatal(results, err)
	}
	for _, r := range results {
		if r.Verdict != conformance.Pass {
			t.Error(r)
		}
	}
}

func TestGrantsSurviveAKill(t *testing.T) {
	state := filepath.Join(t.TempDir(), "grants.json")
	url, kill := start(t, state)
	stub := func() allotv1connect.DriverServiceClient {
		return allotv1connect.NewDriverServiceClient(http.DefaultClient, url)
	}
	expect := func(key, want string) {
		t.Helper()
		reply, err := stub().AllocateAddress(t.Context(), &allotv1.AllocateAddressRequest{Client: "c", Key: key, Subnet: "10.0.0.0/29"})
		if reply.GetAddress() != want || want == "" && connect.CodeOf(err) != connect.CodeResourceExhausted {
			t.Fatalf("key %s got %q, %v; want %q", key, reply.GetAddress(), err, want)
		}
	}
	expect("a", "10.0.0.2")
	expect("b", "10.0.0.3")
	if _, err := stub().ReleaseAddress(t.Context(), &allotv1.ReleaseAddressRequest{Client: "c", Key: "a"}); err != nil {
		t.Fatal(err)
	}
	kill()
	url, _ = start(t, state)
	expect("b", "10.0.0.3")
	expect("c", "10.0.0.2")
	expect("d", "10.0.0.4")
	expect("e", "10.0.0.5")
	expect("f", "10.0.0.6")
	expect("g", "") // The last is the broadcast address.
}

func TestFirstFreeStepsOverAnySize(t *testing.T) {
	p := netip.MustParsePrefix
	taken := []netip.Prefix{p("10.0.0.0/23"), p("10.0.2.64/26"), p("10.0.2.200/32")}
	for bits, want := range map[int]string{26: "10.0.2.0/26", 24: "10.0.3.0/24", 23: "", 21: "", 33: ""} {
		if got, found := firstFree(p("10.0.0.0/22"), bits, taken); found != (want != "") || found && got != p(want) {
			t.Errorf("/%d: got %s, %t; want %q", bits, got, found, want)
		}
	}
}
