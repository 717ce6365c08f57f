// Command allot-cni is a CNI IPAM plugin that takes containers' addresses from an allot cluster.
package main

import (
	"os"
	"runtime/debug"
	"strings"

	"github.com/allot-ipam/allot/cmd/allot-cni/internal/plugin"
)

// version is set by the linker in "make build" and "make dist". Failing that, it is
// the module's version, which "go install" records and "go run" does not.
var version = "devel"

func main() {
	if info, ok := debug.ReadBuildInfo(); ok && version == "devel" && strings.HasPrefix(info.Main.Version, "v") {
		version = info.Main.Version
	}
	os.Exit(plugin.Run(version))
}
