// Command allot is the IP address manager's server and its command line.
package main

import (
	"os"

	"github.com/allot-ipam/allot/cmd/allot/internal/cli"
	"github.com/allot-ipam/allot/cmd/allot/internal/credentials"
	"github.com/allot-ipam/allot/cmd/allot/internal/serve"
)

// version is set by the linker in "make build".
var version = "devel"

func main() {
	os.Exit(cli.Run(version, serve.Command(version), serve.DevCommand(version), credentials.Command()))
}
