// Command allot-jepsen checks allot's promises under injected faults.
package main

import (
	"os"

	"github.com/allot-ipam/allot/cmd/allot-jepsen/internal/command"
)

func main() { os.Exit(command.Run()) }
