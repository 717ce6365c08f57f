package client

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"time"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/proto"

	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/internal/dial"
)

// changesPause is how long FollowChanges waits once it has all that there is.
const changesPause = 500 * time.Millisecond

// FollowChanges yields pages of the change log, oldest first and without end, with no change twice. It begins
// at request's pageToken, which may be the followToken of any page. A page may have no changes, and its gaps
// say what it may lack. An error is the last thing that it yields.
//
// Until the first page it gives up as any call does. After that it outlasts any outage, and it leaves a node
// that is cut off. It keeps to one cluster as [Client.Follow] does, and ends if another answers.
func (c *Client) FollowChanges(ctx context.Context, request *allotv1.ListChangesRequest) iter.Seq2[*allotv1.ListChangesResponse, error] {
	return func(yield func(*allotv1.ListChangesResponse, error) bool) {
		next := &allotv1.ListChangesRequest{OldestFirst: true}
		proto.Merge(next, request)
		var clusterID string
		if next.GetPageToken() != "" {
			clusterID, _ = c.revisions.floor()
		}
		for started, broken := false, false; ; {
			page, err := c.ListChanges(ctx, next)
			switch header := page.GetHeader(); {
			case err != nil && (!started || !transient(err) || dial.Ended(ctx) != nil):
				yield(nil, err)
				return
			case err != nil && !broken:
				c.config.Logger.Warn("change log interrupted", "cause", Message(err))
			case err != nil:
			case header.GetClusterId() != cmp.Or(clusterID, header.GetClusterId()):
				yield(nil, connect.NewError(connect.CodeFailedPrecondition, fmt.Errorf(
					"node %s is in cluster %s, and a position in the change log of cluster %s means nothing there; start afresh",
					header.GetNode(), header.GetClusterId(), clusterID)))
				return
			default:
				if broken {
					c.config.Logger.Info("change log resumed", "node", header.GetNode())
				}
				started, clusterID = true, header.GetClusterId()
				next.PageToken, next.Consistency = page.GetFollowToken(), request.GetConsistency()
				if header.GetStale() { // A node that is cut off refuses this, and so the call moves on to another.
					next.Consistency = allotv1.Consistency_CONSISTENCY_LINEARIZABLE
				}
				if !yield(page, nil) {
					return
				}
			}
			if broken = err != nil; page.GetNextPageToken() == "" && !dial.Sleep(ctx, changesPause) {
				yield(nil, interrupted(dial.Ended(ctx), err))
				return
			}
		}
	}
}

// DryRunChanges returns what the dry run that has this header would change, in order. It returns none for any other
// call. There may be more than a header holds: its dryRun.changeCount says how many in all.
func DryRunChanges(header *allotv1.ResponseHeader) ([]*allotv1.Change, error) {
	var changes []*allotv1.Change
	for _, packed := range header.GetDryRun().GetChanges() {
		change := new(allotv1.Change)
		if err := packed.UnmarshalTo(change); err != nil {
			return nil, fmt.Errorf("a change of the dry run cannot be read: %w", err)
		}
		changes = append(changes, change)
	}
	return changes, nil
}
