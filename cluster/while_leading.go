package cluster

import "context"

// WhileLeading calls work each time that this node has become the leader and has applied all
// that earlier leaders committed. The context that work gets ends with the lead. Another node
// may lead by then, so work must bear a rival. It returns once ctx ends or the node stops.
func (n *Node) WhileLeading(ctx context.Context, work func(context.Context)) {
	ctx, cancel := untilEither(ctx, n.ctx)
	defer cancel()
	for ctx.Err() == nil {
		changed := n.routeChanged.next()
		if r := n.route.Load(); r != nil && r.local {
			r.whileEstablished(ctx, work)
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
}

func (r *route) whileEstablished(ctx context.Context, work func(context.Context)) {
	ctx, cancel := untilEither(ctx, r.ctx)
	defer cancel()
	select {
	case <-r.established:
		work(ctx)
	case <-ctx.Done():
	}
}
