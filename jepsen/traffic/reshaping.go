package traffic

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/allot-ipam/allot/jepsen/history"
	"github.com/allot-ipam/allot/rpc/allotv1"
)

const (
	// reshapingName names the workload and its space. A subnet is moved to annexName and back.
	reshapingName, annexName = "reshaping", "annex"

	teams, singles = 2, 4
	keptLabels     = 4
	// All callers edit labels in the same moments, so that even two of them meet.
	labelPeriod, labelMoment = time.Second, 50 * time.Millisecond
)

// reshaping changes a plan that is in use: see [history.Cut]. Its callers look at the plan and then race each other to change it.
type reshaping struct {
	// turn leads through the writes in order, so that a short run has each.
	turn atomic.Uint64
}

func (*reshaping) kinds() []history.Kind {
	const gone, changed, notHeld = allotv1.ReasonSubnetNotFound, allotv1.ReasonRevisionMismatch, allotv1.ReasonAddressNotHeld
	return append(refusals{
		"transact": {notHeld}, "single": nil, "labels": nil,
		"split": {gone, changed}, "merge": {gone, changed}, "rename": {gone}, "move": {gone},
		"transfer": {notHeld}, "renumber": {changed}, "end-renumbering": nil, "add-family": nil, "drop-family": nil,
		"undo": {allotv1.ReasonChangedSince, allotv1.ReasonHoldsOther, allotv1.ReasonChangeNotFound},
	}.of(reshapingName), refusals{
		"list-subnets": nil, "list-holdings": nil, "lookup": {notHeld}, "export": nil, "list-changes": nil,
	}.reads(reshapingName, allotv1.ReasonSpaceNotFound)...)
}

func (*reshaping) setup(ctx context.Context, c *caller, _ int) error {
	steps := []proto.Message{
		&allotv1.CreateSpaceRequest{Name: reshapingName}, &allotv1.CreateSpaceRequest{Name: annexName},
		&allotv1.CreateNetworkRequest{Network: &allotv1.Network{Name: "cut"}},
		&allotv1.CreateNetworkRequest{Network: &allotv1.Network{Name: "dual"}},
	}
	for _, subnet := range []*allotv1.Subnet{
		{Name: "cut", Cidr: history.Cut.String(), Network: "cut", Strategy: "random", UseFirstAndLast: true},
		{Name: "dual", Cidr: history.Dual.String(), Network: "dual"}, {Name: "added", Cidr: history.Added.String(), Network: "dual"},
		{Name: "handed", Cidr: history.Handed.String()}, {Name: "labelled", Cidr: history.Labelled.String()},
		{Name: "east", Cidr: history.East.String()}, {Name: "west", Cidr: history.West.String()},
		{Name: "roaming", Cidr: history.Roaming.String()},
	} {
		subnet.Gateway = "none"
		steps = append(steps, &allotv1.CreateSubnetRequest{Subnet: subnet})
	}
	for _, pair := range []string{"handed", "east", "roaming"} {
		steps = append(steps, &allotv1.AllocateRequest{Subnet: pair, Owner: pair, Count: 2})
	}
	return c.create(ctx, reshapingName, transaction(append(steps, &allotv1.AllocateRequest{Subnet: "labelled", Owner: "labelled"},
		&allotv1.AllocateRequest{Subnet: "dual", Owner: "dual0"}, &allotv1.AllocateRequest{Subnet: "dual", Owner: "dual1"})...))
}

// A reshaper looks at the plan, and returns a write and its kind; or nil, if it has seen too little.
type reshaper func(ctx context.Context, c *caller, call *history.ReshapeCall, id uint64) (kind string, request proto.Message)

func (w *reshaping) step(ctx context.Context, c *caller, _ int) {
	writes := []reshaper{
		replaceTeam, recut, renumber, transfer, recut, toggleFamily, replaceTeam, renameCut, renumber, recut, roam, toggleFamily,
		toggleSingle, editLabels,
	}
	next := editLabels
	if c.traffic.now()%labelPeriod >= labelMoment {
		next = writes[w.turn.Add(1)%uint64(len(writes))]
	}
	call := &history.ReshapeCall{DryRun: c.rand.IntN(8) == 0}
	op := c.newOp(reshapingName, "", call)
	kind, request := next(ctx, c, call, op.ID)
	if request == nil {
		return
	}
	op.Kind, op.Start = kind, c.traffic.now()
	if c.reshape(ctx, op, request); op.Changed && call.AddLabel == "" && c.rand.IntN(5) == 0 {
		undo := c.newOp(reshapingName, "undo", &history.ReshapeCall{Undoes: op.Revision})
		c.reshape(ctx, undo, &allotv1.UndoRequest{Revision: op.Revision})
	}
	if !c.failsOver { // The Go client promises a caller its own writes only in lookups and lists.
		w.read(ctx, c, c.coinFlip())
	}
}

func replaceTeam(_ context.Context, c *caller, call *history.ReshapeCall, id uint64) (string, proto.Message) {
	var steps []proto.Message
	team := c.rand.IntN(teams)
	for place := range history.TeamSize {
		owner := history.Member(team, place)
		steps = append(steps, &allotv1.ReleaseRequest{Owner: owner},
			&allotv1.AllocateRequest{Network: "cut", Owner: owner, Hostname: hostnameOf(&history.Op{ID: id})})
	}
	if call.Doomed = c.rand.IntN(3) == 0; call.Doomed {
		steps = append(steps, &allotv1.LookupRequest{Address: history.Labelled.Addr().String()})
	}
	return "transact", transaction(steps...)
}

func toggleSingle(ctx context.Context, c *caller, _ *history.ReshapeCall, id uint64) (string, proto.Message) {
	owner := fmt.Sprint("single", c.rand.IntN(singles))
	if slices.ContainsFunc(c.heldIn(ctx, history.Cut), func(a *allotv1.Allocation) bool { return a.Owner == owner }) {
		return "single", &allotv1.ReleaseRequest{Space: reshapingName, Owner: owner}
	}
	return "single", &allotv1.AllocateRequest{Space: reshapingName, Network: "cut", Owner: owner, Hostname: hostnameOf(&history.Op{ID: id})}
}

func recut(ctx context.Context, c *caller, _ *history.ReshapeCall, _ uint64) (string, proto.Message) {
	switch parts := c.subnetsIn(ctx, history.Cut); len(parts) {
	case 0:
		return "", nil
	case 1:
		return "split", &allotv1.SplitSubnetRequest{
			Space: reshapingName, Name: parts[0].Name, PrefixLength: uint32(history.Cut.Bits() + oneOf(c, 1, 2)),
			IfRevision: parts[0].Revision,
		}
	default:
		request := &allotv1.MergeSubnetsRequest{Space: reshapingName}
		for _, part := range parts {
			request.Names, request.IfRevision = append(request.Names, part.Cidr), max(request.IfRevision, part.Revision)
		}
		return "merge", request
	}
}

func renameCut(ctx context.Context, c *caller, _ *history.ReshapeCall, id uint64) (string, proto.Message) {
	parts := c.subnetsIn(ctx, history.Cut)
	if len(parts) == 0 {
		return "", nil
	}
	name := oneOf(c, parts...).Name
	return "rename", &allotv1.RenameRequest{Space: reshapingName, Kind: "subnet", Name: name, NewName: fmt.Sprint("cut", id)}
}

func roam(ctx context.Context, c *caller, _ *history.ReshapeCall, _ uint64) (string, proto.Message) {
	if len(c.subnetsIn(ctx, history.Roaming)) == 0 {
		return "move", &allotv1.MoveSubnetRequest{Space: annexName, Name: "roaming", ToSpace: reshapingName}
	}
	return "move", &allotv1.MoveSubnetRequest{Space: reshapingName, Name: "roaming", ToSpace: annexName}
}

func transfer(ctx context.Context, c *caller, _ *history.ReshapeCall, id uint64) (string, proto.Message) {
	pair := c.heldIn(ctx, history.Handed)
	if len(pair) == 0 {
		return "", nil
	}
	return "transfer", &allotv1.TransferAddressesRequest{Space: reshapingName, Owner: pair[0].Owner, ToOwner: fmt.Sprint("heir", id)}
}

func renumber(ctx context.Context, c *caller, _ *history.ReshapeCall, _ uint64) (string, proto.Message) {
	request, held := &allotv1.RenumberRequest{Space: reshapingName, Owner: "east"}, c.heldIn(ctx, history.East, history.West)
	switch len(held) {
	case 0:
		return "", nil
	case 2:
		// Without the condition, a reply would not tell a beginning from a repeat.
		request.To, request.IfRevision = map[string]string{"east": "west", "west": "east"}[held[0].Subnet], held[0].Revision
		request.From = held[0].Subnet
		return "renumber", request
	default:
		request.Finish = c.coinFlip()
		request.Abort = !request.Finish
		return "end-renumbering", request
	}
}

func toggleFamily(ctx context.Context, c *caller, _ *history.ReshapeCall, _ uint64) (string, proto.Message) {
	var steps []proto.Message
	for _, a := range c.heldIn(ctx, history.Added) {
		steps = append(steps, &allotv1.ReleaseRequest{Owner: a.Owner, Address: a.Address})
	}
	switch {
	case steps != nil:
		return "drop-family", transaction(steps...)
	case c.coinFlip():
		return "add-family", &allotv1.AddFamilyRequest{Space: reshapingName, Network: "dual"}
	}
	for _, owner := range []string{"dual0", "dual1"} {
		steps = append(steps, &allotv1.AllocateRequest{Network: "dual", Owner: owner, Family: allotv1.Family_FAMILY_IPV6})
	}
	return "add-family", transaction(steps...)
}

func editLabels(ctx context.Context, c *caller, call *history.ReshapeCall, id uint64) (string, proto.Message) {
	held := c.heldIn(ctx, history.Labelled)
	if len(held) == 0 {
		return "", nil
	}
	keys := slices.Sorted(maps.Keys(held[0].Labels))
	call.AddLabel, call.RemoveLabels = fmt.Sprintf("l%08d", id), keys[:max(0, len(keys)-keptLabels)]
	return "labels", &allotv1.UpdateAllocationRequest{
		Space: reshapingName, Allocation: &allotv1.Allocation{Owner: held[0].Owner, Address: held[0].Address},
		AddLabels: map[string]string{call.AddLabel: "x"}, RemoveLabels: call.RemoveLabels,
	}
}

// read leaves the lists to the callers, who make one before most writes.
func (*reshaping) read(ctx context.Context, c *caller, linearizable bool) {
	switch c.rand.IntN(3) {
	case 0:
		c.exportReshaped(ctx, linearizable)
	case 1:
		request := &allotv1.ListChangesRequest{Space: reshapingName, PageSize: 32}
		c.readReshaped(ctx, "list-changes", &history.ReshapeCall{}, request, linearizable)
	default:
		address := oneOf(c, history.Handed, history.Handed, history.Roaming, history.Labelled).Addr().Next()
		request := &allotv1.LookupRequest{Space: reshapingName, Address: address.String()}
		c.readReshaped(ctx, "lookup", &history.ReshapeCall{Address: address}, request, linearizable)
	}
}
