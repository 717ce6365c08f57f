package validation

import (
	"fmt"
	"reflect"

	"github.com/allot-ipam/allot/jepsen/history"
)

// finalOp stands for a reading of a node's final state.
func finalOp(replica history.Replica, kind string, detail fmt.Stringer) *history.Op {
	return &history.Op{Workload: "final", Kind: kind, Node: replica.Node, Revision: replica.Revision, Detail: detail}
}

// checkReplicas requires every node to end in the same state.
func checkReplicas(c *Check, r *run) {
	c.Summary = "no node was read"
	if len(r.Final) == 0 {
		c.cannotTell("the history has no final state")
	}
	var first *history.Replica
	for _, replica := range r.Final {
		switch {
		case replica.Failure != "" || replica.Hash == "":
			c.cannotTell("the final state of %s could not be read: %s", replica.Node, replica.Failure)
		case first == nil:
			first = &replica
			c.summarize("%d nodes compared with hash %.12s at revision %d", len(r.Final), first.Hash, first.Revision)
		case replica.Revision != first.Revision || replica.Hash != first.Hash:
			c.violate("%s has hash %.12s at revision %d, but %s has %.12s at %d",
				first.Node, first.Hash, first.Revision, replica.Node, replica.Hash, replica.Revision)
		case !reflect.DeepEqual(replica.Subnets, first.Subnets) || !reflect.DeepEqual(replica.Plan, first.Plan) ||
			!reflect.DeepEqual(replica.Life, first.Life) || !reflect.DeepEqual(replica.Pools, first.Pools):
			c.violate("%s and %s have one hash, but their listings or usage differ", first.Node, replica.Node)
		}
	}
}
