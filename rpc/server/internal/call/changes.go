package call

import (
	"cmp"
	"context"
	"iter"
	"slices"
	"time"

	"connectrpc.com/connect"

	"github.com/allot-ipam/allot/cluster/changelog"
	"github.com/allot-ipam/allot/fsm/query"
	"github.com/allot-ipam/allot/fsm/record"
	"github.com/allot-ipam/allot/rpc/server/internal/apierr"
)

// ChangeReader reads the change log as of one frozen view.
type ChangeReader struct {
	*query.View
	// End is the position up to which it reads.
	End changelog.Position
	// Err is set if a read has ended early.
	Err error
	log *changelog.Log
	// canceled is the error of the call's context.
	canceled func() error
	// holes are those from before the first read. One may be filled just after a read has passed it.
	holes []changelog.Gap
}

// ReadChanges returns a reader that is as fresh as the request demands.
func (c *Call) ReadChanges(ctx context.Context, req FreshnessRequest) (*ChangeReader, error) {
	r := &ChangeReader{log: c.Backend.Node.Changes(), canceled: ctx.Err}
	if err := c.Scan(ctx, req, func(v *query.View) *record.Error {
		r.View = v
		return nil
	}); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, catchUpTimeout)
	defer cancel()
	if !r.log.Await(ctx, r.Revision()) {
		return nil, apierr.New(connect.CodeUnavailable, record.ReasonBehind,
			"the change log of node %s has not reached revision %d; retry, or ask another node", c.Backend.Node.Name(), r.Revision())
	}
	r.End = changelog.Revisions(0, r.Revision()).Intersect(changelog.Span{UpTo: r.log.End()}).UpTo
	r.holes = slices.DeleteFunc(r.log.Gaps(r.Own(false)), func(gap changelog.Gap) bool { return gap.Cause != changelog.Missing })
	return r, nil
}

// Kept returns the wall time from which on the settings keep changes. The log itself drops them later.
func (r *ChangeReader) Kept() int64 { return time.Now().Add(-r.Settings().HistoryAge).UnixNano() }

// Read yields the changes that have a key in some ranges, whoever may see them, each with its item. q has no keys yet.
func (r *ChangeReader) Read(keys []query.KeyRange, q changelog.Query) iter.Seq2[changelog.Item, *record.Change] {
	for _, k := range keys {
		q.Keys = append(q.Keys, changelog.KeyRange(k))
	}
	q.Span = q.Span.Intersect(changelog.Span{UpTo: r.End})
	return func(yield func(changelog.Item, *record.Change) bool) {
		for item, err := range r.log.Read(q) {
			var c *record.Change
			if err == nil {
				c, err = query.DecodeChange(item.Data, item.Revision, item.Wall)
			}
			if err != nil {
				r.Err = apierr.New(connect.CodeUnavailable, record.ReasonChangeLogUnreadable,
					"this node cannot read its change log; ask another: %v", err)
			}
			if r.Err = cmp.Or(r.Err, r.canceled()); r.Err != nil || !yield(item, c) {
				return
			}
		}
	}
}

// Changes is Read without the items.
func (r *ChangeReader) Changes(keys []query.KeyRange, q changelog.Query) iter.Seq[*record.Change] {
	return func(yield func(*record.Change) bool) {
		r.Read(keys, q)(func(_ changelog.Item, c *record.Change) bool { return yield(c) })
	}
}

// Gaps returns those among the revisions after one and up to another that concern some accounts. Call it after reading.
func (r *ChangeReader) Gaps(after, upTo uint64, concerns func(changelog.Account) bool) (gaps []changelog.Gap) {
	latest := slices.DeleteFunc(r.log.Gaps(concerns), func(gap changelog.Gap) bool {
		return slices.ContainsFunc(r.holes, func(hole changelog.Gap) bool {
			return gap.Cause == hole.Cause && hole.After <= gap.After && gap.UpTo <= hole.UpTo
		})
	})
	for _, gap := range append(latest, r.holes...) {
		if gap.After < upTo && after < gap.UpTo {
			gaps = append(gaps, gap)
		}
	}
	return gaps
}

// Own returns a test for the accounts of the changes that the caller sees.
func (r *ChangeReader) Own(renewals bool) func(changelog.Account) bool {
	return func(a changelog.Account) bool { return (r.Admin || a.Name == r.Tenant) && (renewals || !a.Brief) }
}
