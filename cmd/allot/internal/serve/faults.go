//go:build faults

package serve

import (
	"os"

	"github.com/allot-ipam/allot/cluster"
)

// startNode obeys the fault switch, if the environment names its file.
func startNode(config cluster.Config, machine cluster.StateMachine) (*cluster.Node, error) {
	if path := os.Getenv("JEPSEN_SWITCH"); path != "" {
		return cluster.StartWithFaultSwitch(config, machine, path)
	}
	return cluster.Start(config, machine)
}
