// Command allot-cni is a CNI IPAM plugin that takes containers' addresses from an allot cluster.
package main

import (
	"os"

	"github.com/allot-ipam/allot/cmd/allot-cni/internal/plugin"
)

// version is set by the linker in "make build".
var version = "devel"

func main() {
	os.Exit(plugin.Run(version))
}
