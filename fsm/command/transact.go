package command

import (
	"cmp"
	"net/netip"

	"github.com/allot-ipam/allot/fsm/internal/codec"
	"github.com/allot-ipam/allot/fsm/query"
	"github.com/allot-ipam/allot/fsm/record"
)

// Transact runs operations one after another, under one revision. If one is refused, so are all. It sets Result.Steps.
type Transact struct {
	Steps []Step
}

// Step is one operation of a [Transact].
type Step struct {
	// Scope gets the limits of the command.
	query.Scope
	// Comment stands for the command's, unless it is empty.
	Comment   string
	Operation Operation
}

func (op *Transact) apply(t *txn) *record.Error {
	comment, results := t.origin.Comment, make([][]byte, len(op.Steps))
	var encoded codec.Packer
	for i, step := range op.Steps {
		t.beginPart(0)
		step.Limits = t.Limits
		t.Scope, t.enrolled, t.origin.Comment, t.result = step.Scope, false, cmp.Or(step.Comment, comment), Result{}
		err := t.runStep(step.Operation)
		if err == nil {
			start := len(encoded.Data)
			t.result.AppendTo(&encoded)
			results[i], err = encoded.Data[start:], t.checkTransactionSize(len(encoded.Data))
		}
		if err != nil {
			return &record.Error{
				Code: err.Code, Reason: err.Reason, Message: record.StepMessage(i, len(op.Steps), err.Message), Step: uint32(i + 1),
			}
		}
	}
	t.result = Result{Steps: results}
	return nil
}

func (t *txn) runStep(op Operation) *record.Error {
	if err := t.Enter(); err != nil {
		return err
	}
	t.advanceSeed()
	err := t.applyWithinLimits(op)
	t.work += baseWork(op) + len(t.result.Holdings.Allocations)
	switch {
	case err == errDriverPending:
		return record.Precondition.Errorf(record.ReasonDriverDecides,
			"it needs an answer from driver %q, for which a transaction cannot wait; make that call by itself", t.calls[0].Request.Driver)
	case err == nil && t.result.More:
		return record.Invalid.Errorf(record.ReasonTooMany, "it is too large for one write; make that call by itself")
	}
	return err
}

func (t *txn) checkTransactionSize(replyBytes int) *record.Error {
	const wayOut = "use several transactions"
	if t.work > maxBulkWork || replyBytes > maxSelectedBytes {
		return record.Invalid.Errorf(record.ReasonTooMany, "the steps up to this one are more than one write may do or answer; %s", wayOut)
	}
	return t.checkUndoable(wayOut)
}

// advanceSeed gives the next request of the command other random picks than any before it.
func (t *txn) advanceSeed() { t.seed += 4 * record.MaxCount }

func (op *Transact) Pack(p *codec.Packer) {
	var body []byte
	for i := range codec.PackList(p, &op.Steps) {
		step := &op.Steps[i]
		p.Text(&step.Tenant, &step.Space, &step.Comment)
		if p.Flags(&step.Admin); !p.Reading {
			body = appendOperation(append(body[:0], kindOf(step.Operation)), step.Operation)
			p.Bytes(body)
		} else if step.Operation = decodeStep(p.Bytes(nil)); step.Operation == nil {
			p.Broken = true
			return
		}
	}
}

// decodeStep returns nil for what is malformed, or cannot be a step.
func decodeStep(data []byte) Operation {
	if len(data) == 0 || data[0] == 0 || int(data[0]) >= len(kinds) {
		return nil
	}
	switch op := newOperation(data[0]); op.(type) {
	case *Transact, *Undo, *Answer, *Regrant, *CreateToken, *RevokeToken, *CreateRegion, *DeleteRegion:
		// These run other commands, or are read before they are applied: see [TokenChange].
	default:
		if codec.Decode(data[1:], op) == nil {
			return op
		}
	}
	return nil
}

// Lookup is the read that a [Transact] can have. It sets Result.Holdings and Result.Attached.
type Lookup struct {
	Address    netip.Addr `cbor:"1,keyasint"`
	IfRevision uint64     `cbor:"2,keyasint,omitzero"`
}

func (op *Lookup) apply(t *txn) (err *record.Error) {
	t.result.Holdings, t.result.Attached, err = op.Read(t.View)
	t.work += recordWork * len(t.result.Attached)
	return err
}

// Read returns an address's holder, and the floating addresses that are attached to it.
func (op *Lookup) Read(v *query.View) (found record.Holdings, attached []record.Holdings, err *record.Error) {
	if found, err = v.Lookup(op.Address); err != nil {
		return found, nil, v.ExplainedError(op.Address)
	}
	return found, v.Attached(found.Allocations[0]), checkRevisions(found.Allocations, op.IfRevision)
}
