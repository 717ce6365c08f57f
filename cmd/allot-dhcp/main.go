// Command allot-dhcp tells machines the addresses that an allot cluster holds for them.
package main

import (
	"os"

	"github.com/allot-ipam/allot/cmd/allot-dhcp/internal/cli"
	"github.com/allot-ipam/allot/cmd/allot-dhcp/internal/dnsmasq"
	"github.com/allot-ipam/allot/cmd/allot-dhcp/internal/native"
)

// version is set by the linker in "make build".
var version = "devel"

func main() {
	os.Exit(cli.Run(version, os.Args[1:], native.Command, dnsmasq.Command))
}
