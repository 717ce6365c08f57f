// Command allot is the IP address manager's server and its command line.
package main

import (
	"os"

	"github.com/allot-ipam/allot/cmd/allot/internal/cli"
	"github.com/allot-ipam/allot/cmd/allot/internal/credentials"
	"github.com/allot-ipam/allot/cmd/allot/internal/serve"
	"github.com/allot-ipam/allot/cmd/internal/version"
)

func main() {
	release := version.String()
	os.Exit(cli.Run(release, serve.Command(release), serve.DevCommand(release), credentials.Command()))
}
