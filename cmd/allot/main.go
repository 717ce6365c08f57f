// Command allot is the IP address manager's server and its command line.
package main

import (
	"os"
	"runtime/debug"
	"strings"

	"github.com/allot-ipam/allot/cmd/allot/internal/cli"
	"github.com/allot-ipam/allot/cmd/allot/internal/credentials"
	"github.com/allot-ipam/allot/cmd/allot/internal/serve"
)

// version is set by the linker in "make build" and "make dist". Failing that, it is
// the module's version, which "go install" records and "go run" does not.
var version = "devel"

func main() {
	if info, ok := debug.ReadBuildInfo(); ok && version == "devel" && strings.HasPrefix(info.Main.Version, "v") {
		version = info.Main.Version
	}
	os.Exit(cli.Run(version, serve.Command(version), serve.DevCommand(version), credentials.Command()))
}
