package dnsmasq

import (
	"io"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/allot-ipam/allot/cmd/allot-dhcp/internal/backend"
)

// The runner here starts nothing, so no file is written.
func TestFlags(t *testing.T) {
	for args, want := range map[string]string{
		"--lease-time 1d":       "24h0m0s",
		"--lease-time 1m":       "is out of range",
		"--lease-time 366d":     "is out of range",
		"--reload-interval=-1s": "give a duration",
		"--serve web,":          "--serve has an empty name",
	} {
		var got string
		cmd := Command(func(_ *cobra.Command, b backend.Backend) error {
			got = b.(Config).LeaseTime.String()
			return nil
		})
		cmd.SetArgs(strings.Fields("--dir d --pid-file p " + args))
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
