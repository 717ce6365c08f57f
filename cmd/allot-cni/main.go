// Command allot-cni is a CNI IPAM plugin that takes containers' addresses from an allot cluster.
package main

import (
	"os"

	"github.com/allot-ipam/allot/cmd/allot-cni/internal/plugin"
	"github.com/allot-ipam/allot/cmd/internal/version"
)

func main() {
	os.Exit(plugin.Run(version.String()))
}
