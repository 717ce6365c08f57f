// Command allot-dhcp tells machines the addresses that an allot cluster holds for them.
package main

import (
	"os"

	"github.com/allot-ipam/allot/cmd/allot-dhcp/internal/cli"
	"github.com/allot-ipam/allot/cmd/allot-dhcp/internal/dnsmasq"
	"github.com/allot-ipam/allot/cmd/allot-dhcp/internal/native"
	"github.com/allot-ipam/allot/cmd/internal/version"
)

func main() {
	os.Exit(cli.Run(version.String(), os.Args[1:], native.Command, dnsmasq.Command))
}
