// Command allot-dhcp tells machines the addresses that an allot cluster holds for them.
package main

import (
	"os"
	"runtime/debug"
	"strings"

	"github.com/allot-ipam/allot/cmd/allot-dhcp/internal/cli"
	"github.com/allot-ipam/allot/cmd/allot-dhcp/internal/dnsmasq"
	"github.com/allot-ipam/allot/cmd/allot-dhcp/internal/native"
)

// version is set by the linker in "make build" and "make dist". Failing that, it is
// the module's version, which "go install" records and "go run" does not.
var version = "devel"

func main() {
	if info, ok := debug.ReadBuildInfo(); ok && version == "devel" && strings.HasPrefix(info.Main.Version, "v") {
		version = info.Main.Version
	}
	os.Exit(cli.Run(version, os.Args[1:], native.Command, dnsmasq.Command))
}
