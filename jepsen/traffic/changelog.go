package traffic

import (
	"cmp"
	"context"
	"hash/crc64"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/allot-ipam/allot/jepsen/history"
	"github.com/allot-ipam/allot/jepsen/internal/wait"
	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/client"
)

const (
	callersTenant = "default"
	// noName is no record's, so a query for it gives only the gaps.
	noName = "nothing"
	// keptFor outlasts any jump of the clocks, by which changes would seem too old to keep or to list.
	keptFor = 5 * 365 * 24 * time.Hour
)

var digestTable = crc64.MakeTable(crc64.ECMA)

func keepAllChanges(ctx context.Context, admin *caller) error {
	settings := &allotv1.Settings{HistoryMaxAge: durationpb.New(keptFor)}
	return admin.create(ctx, "settings", &allotv1.UpdateSettingsRequest{Settings: settings})
}

// readLogs reads every node's change log up to a revision. A node gets a while to fetch what it is missing.
func (t *Traffic) readLogs(ctx context.Context, revision uint64) []history.ChangeLog {
	nodes := t.config.Nodes()
	logs := make([]history.ChangeLog, len(nodes))
	var reading sync.WaitGroup
	for i, node := range nodes {
		reading.Go(func() {
			m, err := t.nodes.member(node)
			if err == nil {
				wait.Until(ctx, quietTimeout, probeInterval, func() bool {
					// Reading may be what finds damage, and so opens a gap. A further reading waits until that has closed.
					if logs[i].Entries != nil && isFetching(ctx, m) {
						return false
					}
					logs[i], err = t.readLog(ctx, m, revision)
					return err == nil && !slices.ContainsFunc(logs[i].Gaps, func(g history.Gap) bool { return g.Cause == history.Missing })
				})
			}
			if err != nil {
				logs[i] = history.ChangeLog{Failure: err.Error()}
			}
			logs[i].Node = node.Name
		})
	}
	reading.Wait()
	return logs
}

func isFetching(ctx context.Context, m *member) bool {
	page, err := m.reader.ListChanges(ctx, &allotv1.ListChangesRequest{Name: noName})
	return err == nil && slices.ContainsFunc(page.Gaps, func(g *allotv1.Gap) bool { return g.Cause == history.Missing })
}

// readLog leaves out the greedy tenants' changes, which are many and meant to be displaced.
func (t *Traffic) readLog(ctx context.Context, m *member, revision uint64) (log history.ChangeLog, err error) {
	var encoded []byte
	list := func(api *client.Client, request *allotv1.ListChangesRequest, gaps *[]history.Gap) error {
		request.OldestFirst, request.PageSize, request.Consistency = true, pageSize, linearizableLevel
		for page, err := range client.Pages(ctx, api.ListChanges, request) {
			if err != nil {
				return err
			}
			for _, c := range page.Changes {
				if encoded, err = (proto.MarshalOptions{Deterministic: true}).MarshalAppend(encoded[:0], c); err != nil {
					return err
				}
				// Without tokens every caller is an admin, and gets more than its tenant's.
				if c.Revision <= revision && c.Tenant == request.Tenant {
					log.Steps = t.addChange(log.Steps, c)
					log.Entries = append(log.Entries, history.Logged{
						Revision: c.Revision, Request: t.opOf(c.RequestId), Digest: crc64.Checksum(encoded, digestTable),
						Kind: intern(c.Kind), Name: intern(c.Name), Action: intern(c.Action),
					})
				}
			}
			for _, g := range page.Gaps {
				gap := history.Gap{After: g.AfterRevision, UpTo: g.LastRevision, Cause: g.Cause}
				if gaps != nil && !slices.Contains(*gaps, gap) {
					*gaps = append(*gaps, gap)
				}
			}
		}
		return nil
	}
	err = list(m.reader, &allotv1.ListChangesRequest{Tenant: callersTenant, Renewals: true}, &log.RenewalGaps)
	for _, kind := range []string{"settings", "member", "host", "driver"} {
		if err == nil {
			err = list(m.admin, &allotv1.ListChangesRequest{Kind: kind}, nil)
		}
	}
	if err == nil {
		err = list(m.reader, &allotv1.ListChangesRequest{Tenant: callersTenant, Name: noName}, &log.Gaps)
	}
	// What a node reported while it was being read counts, though it may have fetched that since.
	for _, gap := range log.RenewalGaps {
		if gap.Cause == history.Missing && !slices.Contains(log.Gaps, gap) {
			log.Gaps = append(log.Gaps, gap)
		}
	}
	slices.SortStableFunc(log.Entries, func(a, b history.Logged) int { return cmp.Compare(a.Revision, b.Revision) })
	return log, err
}

// opOf returns the ID of the operation that had a requestId, or zero.
func (t *Traffic) opOf(requestID string) (id uint64) {
	if number, ours := strings.CutPrefix(requestID, t.prefix); ours {
		id, _ = strconv.ParseUint(number, 10, 64)
	}
	return id
}
