package plugin

import (
	"context"
	"encoding/json"
	"maps"
	"slices"

	"connectrpc.com/connect"
	"github.com/containernetworking/cni/pkg/types"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/client"
)

// attachments is GC's list of those that are valid.
type attachments struct {
	// given is true of null too, which is how libcni writes a list that has nothing in it.
	given bool
	list  []types.GCAttachment
}

func (a *attachments) UnmarshalJSON(text []byte) error {
	a.given = true
	return json.Unmarshal(text, &a.list)
}

// gc releases what is not valid. An ADD that the runtime's list is too old to include is safe through
// the grace, which the cluster measures on its own clock as it applies the release.
func (c *call) gc(ctx context.Context) error {
	if !c.Valid.given && !c.ValidAlias.given {
		return nil
	}
	valid := map[string]bool{}
	for _, attachment := range slices.Concat(c.Valid.list, c.ValidAlias.list) {
		if attachment.ContainerID == "" || attachment.IfName == "" {
			return invalid("each of cni.dev/valid-attachments needs a containerID and an ifname")
		}
		valid[owner(c.Name, attachment.ContainerID, attachment.IfName)] = true
	}
	scopes := []map[string]string{{labelNetwork: c.Name, labelNode: c.node.name}}
	if c.node.id != "" {
		scopes = append(scopes, map[string]string{labelNetwork: c.Name, labelNodeID: c.node.id})
	}
	for _, scope := range scopes {
		if err := c.gcScope(ctx, scope, valid); err != nil {
			return ignoreNotFound(err)
		}
	}
	return nil
}

// gcScope releases what has the labels of scope, and is this node's but not valid.
func (c *call) gcScope(ctx context.Context, scope map[string]string, valid map[string]bool) error {
	spared := maps.Clone(valid)
	var outdated []*allotv1.Allocation
	list := &allotv1.ListAllocationsRequest{Labels: scope, Consistency: linearizable}
	for a, err := range client.Items(ctx, c.api.ListAllocations, list, (*allotv1.ListAllocationsResponse).GetAllocations) {
		switch {
		case err != nil:
			return err
		case !c.node.owns(a.GetLabels()):
			spared[a.GetOwner()] = true
		case valid[a.GetOwner()] && !maps.Equal(a.GetLabels(), c.node.withLabels(a.GetLabels())):
			outdated = append(outdated, a)
		}
	}
	live := &allotv1.LiveOwners{Owners: slices.Sorted(maps.Keys(spared))}
	for more := true; more; {
		reply, err := c.api.Reconcile(ctx, &allotv1.ReconcileRequest{Labels: scope, Live: live, Grace: durationpb.New(c.grace)})
		if err != nil {
			return err
		}
		more = reply.GetMore()
	}
	return c.relabel(ctx, outdated)
}

// relabel gives running containers' addresses the node's present name and id, so that they
// are still known when the other of the two changes.
func (c *call) relabel(ctx context.Context, held []*allotv1.Allocation) error {
	for _, a := range held {
		_, err := c.api.UpdateAllocation(ctx, &allotv1.UpdateAllocationRequest{
			Allocation: &allotv1.Allocation{Address: a.GetAddress(), Labels: c.node.withLabels(a.GetLabels())}, IfRevision: a.GetRevision(),
		})
		if connect.CodeOf(err) != connect.CodeAborted && ignoreNotFound(err) != nil {
			return err
		}
	}
	return nil
}
