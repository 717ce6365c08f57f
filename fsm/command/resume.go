package command

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/allot-ipam/allot/fsm/internal/seq"
	"github.com/allot-ipam/allot/fsm/record"
)

// This file has the steps by which a restored or recovered cluster returns to work.

func (t *txn) checkNotPaused(instead string) *record.Error {
	if !t.Paused {
		return nil
	}
	return record.Precondition.Errorf(record.ReasonAllocationPaused,
		"the cluster was restored or recovered, and may not know all that is in use; %s, or have an operator run `allot cluster resume`",
		instead)
}

// rebuilding reports whether what is added to the plan may be something that the lost writes had made, and had taken from.
func (t *txn) rebuilding() bool { return t.Paused && t.HasFormat(2) }

// Resume ends the pause of automatic allocation. It sets Result.Created if there was one.
type Resume struct {
	// Gone names the clients of regions that will not sync, and the drivers that cannot be synced with.
	Gone []string `cbor:"1,keyasint,omitzero" since:"2"`
}

func (op *Resume) apply(t *txn) *record.Error {
	if !t.Paused {
		return nil
	}
	t.result.Created = true
	if !t.HasFormat(2) {
		t.change()
		t.Paused = false
		return nil
	}
	r := *cmp.Or(t.LastRestore(), new(record.Restore)) // A pause that began under format 1 has no record.
	missing := seq.Filter(slices.Values(r.Awaited), func(c record.DriverClient) bool { return !slices.Contains(op.Gone, c.Client) })
	if names := nameSome(missing, func(region record.DriverClient) string { return strconv.Quote(region.Client) }); names != "" {
		return record.Precondition.Errorf(record.ReasonRegionNotSynced,
			"these regions hold delegations, may hold more than this cluster knows, and have not synced: %s; "+
				"one that has joined does so once its token is resumed; in any other run `allot driver sync DRIVER --repair`, "+
				"or name those that are gone for good with --gone", names)
	}
	for d := range t.Drivers.All() {
		if slices.Contains(r.Unsynced, d.Client) && !slices.Contains(op.Gone, d.Name) {
			return record.Precondition.Errorf(record.ReasonRegionNotSynced,
				"the lost writes may have given prefixes back to %s, and another cluster may have them; "+
					"run `allot driver sync %s --repair` until nothing is missing, or name it with --gone to take that risk", d, d.Name)
		}
	}
	r.Paused, r.Awaited, r.Unsynced, r.Revision, r.By = false, nil, nil, t.change(), t.origin.Actor
	t.PutRestore(&r)
	return nil
}

// ConfirmGrants notes that a region has synced. It sets Result.Repeated if that was not awaited.
type ConfirmGrants struct {
	Client string `cbor:"1,keyasint"`
	// Restore is what [query.View.AwaitsSync] said when the region listed its grants.
	Restore uint64 `cbor:"2,keyasint"`
}

func (op *ConfirmGrants) apply(t *txn) *record.Error {
	if err := t.checkNotRegion(op.Client); err != nil {
		return err
	}
	switch since := t.AwaitsSync(op.Client); since {
	case 0:
		t.result.Repeated = true
	case op.Restore:
		r := *t.LastRestore()
		r.Awaited = slices.DeleteFunc(slices.Clone(r.Awaited), func(c record.DriverClient) bool { return t.IsRegion(op.Client, c) })
		r.Revision, r.By = t.change(), t.origin.Actor
		t.PutRestore(&r)
	default:
		return record.Aborted.Errorf(record.ReasonRevisionMismatch,
			"the grants were listed before the restore at revision %d; sync again", since)
	}
	return nil
}

// ConfirmSync notes that a restored cluster agrees with a driver that it grows from.
type ConfirmSync struct {
	// Client is the driver's.
	Client string `cbor:"1,keyasint"`
}

func (op *ConfirmSync) apply(t *txn) *record.Error {
	if old := t.LastRestore(); old != nil && slices.Contains(old.Unsynced, op.Client) {
		r := *old
		r.Unsynced = slices.DeleteFunc(slices.Clone(r.Unsynced), func(client string) bool { return client == op.Client })
		r.Revision, r.By = t.change(), t.origin.Actor
		t.PutRestore(&r)
	}
	return nil
}

// ResumeTokens ends the suspension of tokens. It sets Result.Count, and Result.More if some are left for another such command.
type ResumeTokens struct {
	// Name is empty for all of the tenant's.
	Name string `cbor:"1,keyasint,omitzero"`
	// AllTenants is for a cluster admin.
	AllTenants bool `cbor:"2,keyasint,omitzero"`
}

func (op *ResumeTokens) apply(t *txn) *record.Error {
	pivot := &record.Token{Tenant: t.Tenant, Name: op.Name}
	suspended := t.SuspendedTokens.Span(pivot, func(k *record.Token) bool {
		return k.Tenant == t.Tenant && (op.Name == "" || k.Name == op.Name)
	})
	if op.AllTenants && t.Admin {
		suspended = t.SuspendedTokens.All()
	} else if k := t.TokensByName.Get(pivot); op.Name != "" && (k == nil || !t.SeesToken(k)) {
		return record.NotFound.Errorf(record.ReasonTokenNotFound,
			"tenant %q has no token %q; list its tokens for the names", t.Tenant, op.Name)
	}
	var tokens []*record.Token
	tokens, t.result.More = seq.Take(seq.Filter(countWork(t, suspended), t.SeesToken), stepRecords)
	for _, k := range tokens {
		resumed := *k
		resumed.Suspended, resumed.Revision = false, t.change()
		t.Tokens.Put(&resumed)
	}
	t.result.Count = uint32(len(tokens))
	return nil
}
