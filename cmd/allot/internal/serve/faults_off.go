//go:build !faults

package serve

import "github.com/allot-ipam/allot/cluster"

func startNode(config cluster.Config, machine cluster.StateMachine) (*cluster.Node, error) {
	return cluster.Start(config, machine)
}
