package command

import "github.com/allot-ipam/allot/fsm/record"

// UpdateSettings changes the listed settings. It sets Result.Settings().
type UpdateSettings struct {
	Spec       record.Settings `cbor:"1,keyasint"`
	Fields     []string        `cbor:"2,keyasint,omitempty"`
	IfRevision uint64          `cbor:"3,keyasint,omitzero"`
}

func (op *UpdateSettings) apply(t *txn) *record.Error {
	next := *t.Settings()
	if err := checkRevision(next, next.Revision, op.IfRevision); err != nil {
		return err
	}
	if err := patch(&next, &op.Spec, op.Fields...); err != nil {
		return err
	}
	if next != *t.Settings() {
		next.Revision, next.By = t.change(), t.origin.Actor
		t.PutSettings(&next)
	}
	t.result.Settings = &next
	return nil
}
