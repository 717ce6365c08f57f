package native

import (
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/allot-ipam/allot/cmd/allot-dhcp/internal/backend"
)

// The runner here starts nothing, so no socket is opened.
func TestFlags(t *testing.T) {
	for args, want := range map[string]string{
		"--interface a=lan --interface a=fd00::/64,b": "map[a:[lan fd00::/64] b:[]]",
		"": "--interface is required",
		"--interface a --lease-time 1d --decline-time 1d12h": "map[a:[]]",
		"--interface a --lease-time 366d":                    "is out of range",
		"--interface a=":                                     "is incomplete",
		"--interface a --server-id fd00::1":                  "is no IPv4 address",
		"--interface a --offer-time 0s":                      "--offer-time 0s is out of range",
		"--interface a --workers 0":                          "--workers 0 is out of range",
		"--interface a --no-ipv4 --no-ipv6":                  "nothing to serve",
	} {
		var got string
		cmd := Command(func(_ *cobra.Command, b backend.Backend) error {
			got = fmt.Sprint(b.(*server).interfaces)
			return nil
		})
		cmd.SetArgs(append([]string{}, strings.Fields(args)...))
		cmd.SetOut(io.Discard)
		cmd.SetErr(io.Discard)
		if err := cmd.Execute(); err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, want) {
			t.Errorf("%q gave %q, want %q", args, got, want)
		}
	}
}
