package server

import (
	"cmp"
	"fmt"
	"iter"
	"math"
	"net/netip"
	"slices"

	"github.com/allot-ipam/allot/cluster"
	"github.com/allot-ipam/allot/cluster/changelog"
	"github.com/allot-ipam/allot/fsm/command"
	"github.com/allot-ipam/allot/fsm/query"
	"github.com/allot-ipam/allot/fsm/record"
	"github.com/allot-ipam/allot/rpc/server/internal/call"
)

// A step of a run ends with the revision that reaches one of these.
const (
	undoStepChanges = 2048
	undoStepBytes   = 512 << 10
	// undoStepExamined counts those too that are passed over.
	undoStepExamined = 8192
)

// maxUndoBytes leaves a command room for its caller.
const maxUndoBytes = cluster.MaxCommandBytes - 16<<10

// undoSelection finds in the change log what an undo is to reverse, and what stands in its way.
type undoSelection struct {
	log  *call.ChangeReader
	role record.Role
	// revision is zero for a run, which filter and since select.
	revision uint64
	filter   query.ChangeFilter
	since    int64

	// undone says of some revisions whether they are reversed, or will be by the steps read so far.
	undone map[uint64]bool
	// oldest is the oldest revision of the run so far, and skipped are those that stand.
	oldest  uint64
	skipped []uint64
	// writer is the subject of the run's newest write.
	writer string
}

// changesAt yields all that the log has of a revision, in order, whoever may see them.
func changesAt(log *call.ChangeReader, revision uint64) iter.Seq[*record.Change] {
	return func(yield func(*record.Change) bool) {
		everything := (&query.ChangeFilter{Renewals: true}).Keys(query.Scope{Admin: true})
		for _, c := range log.Read(everything, changelog.Query{Span: changelog.Revisions(revision-1, revision), OldestFirst: true}) {
			if c.Count > 0 && !yield(c) { // A member's change is not of the revision that it follows.
				return
			}
		}
	}
}

func (u *undoSelection) sees(c *record.Change) bool {
	_, token := c.Record().(*record.Token)
	return c.Count > 0 && c.Wall >= u.log.Kept() && u.log.SeesChange(c) && (!token || u.role >= record.TenantAdmin)
}

func (u *undoSelection) inRun(c *record.Change) bool {
	is := func(wanted, found string) bool { return wanted == "" || wanted == found }
	return u.revision == 0 && is(u.filter.Subject, c.Actor) && is(u.filter.RequestID, c.RequestID) && c.Wall >= u.since
}

func changeNotFound(format string, args ...any) *record.Error {
	return record.NotFound.Errorf(record.ReasonChangeNotFound, format, args...)
}

// readStep returns the next command, with the revisions before one or, with zero, the newest.
func (u *undoSelection) readStep(before uint64) *command.Undo {
	step := &command.Undo{Role: u.role, Run: u.revision == 0}
	if !step.Run {
		changes := slices.Collect(changesAt(u.log, u.revision))
		if slices.ContainsFunc(changes, u.sees) {
			step.Refusal = u.add(step, changes)
		} else {
			step.Refusal = changeNotFound("the change log has nothing of yours at revision %d%s", u.revision, u.whyLacking(u.revision))
		}
		return step
	}

	found, more := u.readRun(before)
	if len(found) == 0 && before == 0 && more == 0 {
		step.Refusal = changeNotFound("the change log has no write of yours that matches; see `allot log` for subjects and request ids")
	}
	if step.Next = more; len(found) > 0 {
		u.findUndone(found[len(found)-1][0].Revision, found[0][0].Revision)
	}
	count, bytes := 0, 0
	for i, changes := range found {
		c := changes[0]
		if count >= undoStepChanges || bytes >= undoStepBytes || count > 0 && bytes+weigh(changes) > maxUndoBytes {
			step.Next = found[i-1][0].Revision
			break
		}
		// Each tenant chooses its own request ids, so among all of them one id may stand for unrelated writes.
		if u.writer = cmp.Or(u.writer, c.Actor); u.log.Admin && c.Actor != u.writer {
			step.Refusal = record.Precondition.Errorf(record.ReasonCannotUndo,
				"both %s and %s have written under that request id; say whose writes to undo with subject", u.writer, c.Actor)
			break
		}
		switch u.oldest = c.Revision; {
		case u.undone[c.Revision] || u.undoesOnlyTheRun(changes):
			continue
		case slices.ContainsFunc(changes, command.Stands):
			u.skipped = append(u.skipped, c.Revision)
			continue
		case uint64(len(changes)) < c.Count: // The rest are renewals, which have other keys, or are lacking.
			changes = slices.Collect(changesAt(u.log, c.Revision))
		}
		if step.Refusal = u.add(step, changes); step.Refusal != nil {
			break
		}
		count, bytes = count+len(changes), bytes+step.Revisions[len(step.Revisions)-1].Bytes()
		for _, c := range changes {
			if c.Undoes != 0 { // Reversing an undo brings back what that had reversed.
				u.undone[c.Revision], u.undone[c.Undoes] = true, false
			}
		}
	}
	return step
}

func weigh(changes []*record.Change) int { return new(command.NewLoggedRevision(changes)).Bytes() }

// readRun returns some revisions of the run, newest first, each with its changes in order. If it has not
// looked at all, more is the revision before which the rest lies.
func (u *undoSelection) readRun(before uint64) (found [][]*record.Change, more uint64) {
	q := changelog.Query{Span: changelog.Revisions(0, cmp.Or(before, math.MaxUint64)-1), Since: max(u.since, u.log.Kept())}
	examined, taken, bytes, last := 0, 0, 0, uint64(0)
	for item, c := range u.log.Read(u.filter.Keys(u.log.Scope), q) {
		if c.Revision != last && (examined >= undoStepExamined || taken >= undoStepChanges || bytes >= maxUndoBytes) {
			more = last
			break
		}
		if examined, bytes, last = examined+1, bytes+len(item.Data), c.Revision; c.Count == 0 || !u.inRun(c) {
			continue
		}
		if len(found) == 0 || found[len(found)-1][0].Revision != c.Revision {
			found = append(found, nil)
		}
		found[len(found)-1], taken = append(found[len(found)-1], c), taken+1
	}
	for _, changes := range found {
		slices.Reverse(changes)
	}
	return slices.DeleteFunc(found, func(changes []*record.Change) bool { return !slices.ContainsFunc(changes, u.sees) }), more
}

// add puts a revision in a step, if the log has all of it and the caller may reverse all of it.
func (u *undoSelection) add(step *command.Undo, changes []*record.Change) *record.Error {
	if len(changes) == 0 {
		return changeNotFound("the change log has just dropped a part of the run; repeat the call")
	}
	revision, whole := changes[0].Revision, uint64(len(changes)) == changes[0].Count
	own := slices.DeleteFunc(slices.Clone(changes), func(c *record.Change) bool { return !u.log.SeesChange(c) })
	timers := changes[0].RequestID == "" // Those of all tenants share a revision, and have nothing to do with each other.
	switch {
	case !whole:
		return changeNotFound("the change log has only a part of revision %d%s", revision, u.whyLacking(revision))
	case len(own) < len(changes) && !timers && u.log.Limits != nil:
		return command.UndoRefusal(revision, u.log.OutOfScope("a part of it"))
	case len(own) < len(changes) && !timers:
		return command.UndoRefusal(revision, record.Denied.Errorf(record.ReasonAdminOnly,
			"it also changed what is not tenant %q's; a cluster admin can undo it", u.log.Tenant))
	}
	logged := command.NewLoggedRevision(own)
	if logged.Bytes() > maxUndoBytes {
		return command.UndoRefusal(revision, record.Invalid.Errorf(record.ReasonTooMany,
			"its changes take more than the %d MiB of one write; take its records from `allot log -o json`, and import them",
			cluster.MaxCommandBytes>>20))
	}
	step.Revisions = append(step.Revisions, logged)
	return nil
}

func (u *undoSelection) whyLacking(revision uint64) string {
	if revision > u.log.Revision() {
		return fmt.Sprintf("; the cluster is at revision %d", u.log.Revision())
	}
	gaps := u.log.Gaps(revision-1, revision, u.log.Own(false))
	switch {
	case len(gaps) == 0:
		return "; see `allot log` for what can be undone"
	case gaps[0].Cause == changelog.Restored:
		return "; it is from before a restore, which did not bring it"
	case gaps[0].Cause == changelog.Missing:
		return "; this node lacks that part of the log, so try another"
	}
	return "; that part of the log is no longer kept"
}

// findUndone notes which of the revisions from first to last were reversed, by an undo that was not reversed in turn.
func (u *undoSelection) findUndone(first, last uint64) {
	var undos [][2]uint64
	for _, c := range u.log.Read(query.UndoKeys(first, last), changelog.Query{Span: changelog.Revisions(first, math.MaxUint64)}) {
		if pair := [2]uint64{c.Revision, c.Undoes}; u.log.SeesChange(c) && (len(undos) == 0 || undos[len(undos)-1] != pair) {
			undos = append(undos, pair)
		}
	}
	for _, pair := range undos {
		if _, known := u.undone[pair[1]]; !known { // The newest undo of a revision decides.
			u.undone[pair[1]] = !u.isUndone(pair[0])
		}
	}
}

func (u *undoSelection) isUndone(revision uint64) bool {
	if _, known := u.undone[revision]; !known {
		u.findUndone(revision, revision)
	}
	undone := u.undone[revision]
	u.undone[revision] = undone
	return undone
}

// undoesOnlyTheRun reports whether a revision is an earlier attempt at this run, which the two then cancel.
func (u *undoSelection) undoesOnlyTheRun(changes []*record.Change) bool {
	oldest := changes[len(changes)-1].Undoes
	if oldest == 0 {
		return false
	}
	for c := range changesAt(u.log, oldest) {
		return u.inRun(c)
	}
	return false
}

// gaps returns those that may hide a part of the run: all after the caller's last change before it.
func (u *undoSelection) gaps() []changelog.Gap {
	q, after := changelog.Query{Span: changelog.Revisions(0, cmp.Or(u.oldest, math.MaxUint64)-1)}, uint64(0)
	if u.filter.RequestID == "" {
		q.Until = u.since
	}
	for _, c := range u.log.Read(new(query.ChangeFilter).Keys(u.log.Scope), q) {
		after = c.Revision
		break
	}
	return u.log.Gaps(after, math.MaxUint64, u.log.Own(false))
}

// explain adds to a refusal the later change that has caused it, if the caller may know of that.
func (u *undoSelection) explain(refusal *record.Error, blocked *record.Change) *record.Error {
	if blocked == nil || refusal.Code == record.Denied || refusal.Code == record.Exhausted || refusal.Reason == record.ReasonCannotUndo {
		return refusal
	}
	later := u.laterChange(blocked, refusal)
	switch {
	case later == nil:
		return refusal
	case later.Undoes == blocked.Revision:
		return record.Precondition.Errorf(record.ReasonChangedSince, "revision %d was undone already, at revision %d by %s",
			blocked.Revision, later.Revision, later.Actor)
	}
	return refusal.Code.Errorf(refusal.Reason, "%s. The later change is revision %d, by %s: %s %s %s", refusal.Message,
		later.Revision, cmp.Or(later.Actor, "the cluster"), later.Type, query.KindOf(later.Record()), query.NameOf(later.Record()))
}

// laterChange looks at the record itself, and then at what lies in it or what it depends on.
func (u *undoSelection) laterChange(blocked *record.Change, refusal *record.Error) *record.Change {
	r := blocked.Record()
	itself := query.ChangeFilter{Name: query.NameOf(r), Cooldowns: true}
	if itself.Name == "" {
		itself.Kind = query.KindOf(r)
	}
	if c := u.newestAfter(blocked, itself, command.SameRecord); c != nil {
		return c
	}
	for _, filter := range relatedTo(blocked, refusal.Reason) {
		if c := u.newestAfter(blocked, filter, command.SameSpace); c != nil {
			return c
		}
	}
	return nil
}

// relatedTo returns filters for the changes to other records that can have caused a refusal.
func relatedTo(blocked *record.Change, reason string) (filters []query.ChangeFilter) {
	var prefixes []netip.Prefix
	var owner string
	switch r := cmp.Or(blocked.Before, blocked.After).(type) {
	case *record.Subnet:
		prefixes = []netip.Prefix{r.Prefix}
		if left, ok := blocked.After.(*record.Subnet); ok {
			prefixes = append(prefixes, left.Prefix)
		}
	case *record.Block:
		prefixes = r.Prefixes[:min(len(r.Prefixes), 8)]
	case *record.Allocation:
		owner = r.Owner
	case *record.Claim:
		owner = r.Owner
	}
	switch reason {
	case record.ReasonInUse, record.ReasonOverlap, record.ReasonWouldStrand:
		for _, p := range prefixes {
			filters = append(filters, query.ChangeFilter{Within: p})
		}
	case record.ReasonHoldsOther, record.ReasonClaimPending:
		if owner != "" {
			filters = append(filters, query.ChangeFilter{Owner: owner})
		}
	case record.ReasonSubnetNotFound, record.ReasonDraining, record.ReasonAddressExcluded, record.ReasonAddressIsGateway:
		if blocked.Subnet != nil {
			filters = append(filters, query.ChangeFilter{Kind: "subnet", Name: blocked.Subnet.Name})
		}
	}
	return filters
}

// newestAfter returns the newest related change that the caller sees and that still has its effect, or nil.
func (u *undoSelection) newestAfter(blocked *record.Change, f query.ChangeFilter, related func(a, b *record.Change) bool) *record.Change {
	examined := 0
	for _, c := range u.log.Read(f.Keys(u.log.Scope), changelog.Query{Span: changelog.Revisions(blocked.Revision, math.MaxUint64)}) {
		if examined++; examined > maxChangesExamined {
			break
		}
		if u.sees(c) && f.Matches(c) && related(blocked, c) && !u.inRun(c) && c.Undoes <= blocked.Revision && !u.isUndone(c.Revision) {
			return c
		}
	}
	return nil
}
