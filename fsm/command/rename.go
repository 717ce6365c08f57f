package command

import (
	"cmp"
	"slices"
	"strings"

	"github.com/allot-ipam/allot/fsm/internal/codec"
	"github.com/allot-ipam/allot/fsm/internal/state"
	"github.com/allot-ipam/allot/fsm/record"
)

// Rename gives a record a name that is free. It sets the Result's field for that kind.
type Rename struct {
	// Kind is as the change log names it.
	Kind string `cbor:"1,keyasint"`
	// Record has a prefix only for a subnet.
	Record     record.Ref `cbor:"2,keyasint"`
	NewName    string     `cbor:"3,keyasint"`
	IfRevision uint64     `cbor:"4,keyasint,omitzero"`
}

func (op *Rename) apply(t *txn) *record.Error {
	t.beginPart(record.Rename)
	switch op.Kind {
	case "subnet":
		return op.subnet(t)
	case "block":
		b, err := renameNamed(t, op, t.Blocks)
		if err == nil {
			t.result.Block = &b.Block
		}
		return err
	case "network":
		return renameResource(t, op, t.Networks)
	case "policy":
		return renameResource(t, op, t.Policies)
	case "pool":
		return renameResource(t, op, t.Pools)
	case "host":
		if err := renameResource(t, op, t.Hosts); err != nil {
			return err
		}
		return t.followHost(op.Record.Name, op.NewName)
	case "driver":
		return renameResource(t, op, t.Drivers)
	case "space":
		for _, name := range []string{op.Record.Name, op.NewName} {
			if name == record.Default || name == record.Public {
				return record.Precondition.Errorf(record.ReasonBuiltIn, "space %q is built in, and keeps its name to itself", name)
			}
		}
		return op.space(t)
	}
	return record.Invalid.Errorf(record.ReasonInvalidField,
		"kind: %q cannot be renamed; use subnet, block, network, policy, pool, space, host or driver", op.Kind)
}

func (op *Rename) subnet(t *txn) *record.Error {
	n, err := t.subnetToChange(op.Record, op.IfRevision)
	if err != nil {
		return err
	}
	if err := checkNotDelegated(n, "its name stands for that, so rename it there"); err != nil {
		return err
	}
	renamed := *n
	renamed.Name = op.NewName
	renamed.Info = state.InfoOf(&renamed.Subnet)
	if n, err = putRenamed(t, t.Subnets, n, &renamed); err != nil {
		return err
	}
	return t.reportSubnet(n)
}

func (op *Rename) space(t *txn) *record.Error {
	old, err := findToChange(t, t.Spaces, op.Record.Name, op.IfRevision)
	if err != nil {
		return err
	}
	renamed := *old
	renamed.Name = op.NewName
	known := append(slices.Clone(old.FormerNames), old.Name)
	renamed.FormerNames = slices.DeleteFunc(known, func(name string) bool { return name == op.NewName })
	if len(renamed.FormerNames) > record.MaxFormerNames {
		if t.HasDelegations(old.ID) {
			return record.Precondition.Errorf(record.ReasonDelegated,
				"%s has driver clients, which may know it by any of its %d former names; choose one of those: %s",
				old, record.MaxFormerNames, strings.Join(old.FormerNames, ", "))
		}
		renamed.FormerNames = renamed.FormerNames[1:]
	}
	if err := t.checkBudget(renamed.Bytes() - old.Bytes()); err != nil {
		return err
	}
	t.result.Space, err = putRenamed(t, t.Spaces, old, &renamed)
	return err
}

func renameResource[T any](t *txn, op *Rename, c *state.Catalog[T]) (err *record.Error) {
	*ResultField[T](&t.result), err = renameNamed(t, op, c)
	return err
}

func renameNamed[T any](t *txn, op *Rename, c *state.Catalog[T]) (*T, *record.Error) {
	old, err := findToChange(t, c, op.Record.Name, op.IfRevision)
	if err != nil {
		return nil, err
	}
	renamed := *old
	record.MetaOf(&renamed).Name = op.NewName
	return putRenamed(t, c, old, &renamed)
}

func putRenamed[T any](t *txn, c *state.Catalog[T], old, renamed *T) (*T, *record.Error) {
	was, m := record.MetaOf(old), record.MetaOf(renamed)
	if was.Name == m.Name {
		return old, nil
	}
	if err := cmp.Or(checkNewName(t, c, m.Name), t.checkBudget(state.AliasBytes(was.Name, m.Name)*2)); err != nil {
		return nil, err
	}
	t.stamp(m)
	c.Rename(old, renamed)
	t.renameInIntents(c.Kind, was, m.Name)
	return renamed, nil
}

// renameInIntents lets the commands that wait for a driver find a record again when they are run once more.
func (t *txn) renameInIntents(kind string, was *record.Meta, name string) {
	for _, in := range slices.Collect(countWork(t, t.Intents.All())) {
		c, next := commandOf(in), *in
		names := namesIn(c.Operation)[kind]
		switch {
		case kind == "space" && c.Tenant == t.Tenant:
			names = []*string{&c.Space}
		case was.Space != 0 && was.Space != in.Calls[0].Request.Space:
			names = nil
		}
		for _, ref := range names {
			if *ref == was.Name {
				*ref = name
			}
		}
		t.work += recordWork
		if next.Command, next.Awaits = InFormat(c.Encode(), t.Format()), awaited(in.Calls); !codec.Same(&next, in) {
			t.Intents.Put(&next)
		}
	}
}

// namesIn returns where an operation that can wait for a driver names records, by their kind.
func namesIn(op Operation) map[string][]*string {
	type names = map[string][]*string
	switch op := op.(type) {
	case *Allocate:
		return names{"subnet": {&op.Subnet.Name}, "network": {&op.Network}, "host": {&op.Host}, "pool": {&op.MACPool}}
	case *PackedImport:
		return names{"host": {&op.Host}}
	case *ImportAllocation:
		return names{"host": {&op.Host}}
	case *BindClaim:
		return names{"host": {&op.Host}}
	case *CreateReservation:
		return names{"subnet": {&op.Subnet.Name}}
	case *Renumber:
		return names{"subnet": {&op.From.Name, &op.To.Name}}
	case *AddFamily:
		return names{"network": {&op.Network}}
	case *CreateSubnet:
		return names{
			"block": {&op.Block}, "network": {&op.Subnet.Network}, "policy": {&op.Subnet.Policy}, "driver": {&op.Subnet.Driver},
			"pool": {&op.Subnet.VLANPool, &op.Subnet.VNIPool},
		}
	case *CreateBlock:
		return names{"block": {&op.Block.Parent, &cmp.Or(op.Block.Growth, new(record.Growth)).From}, "driver": {&op.Block.Driver}}
	case *Grow:
		return names{"block": {&op.For.Block}, "network": {&op.For.Network}, "host": {&op.For.Host}}
	case *CreateClaim:
		return names{"network": {&op.Spec.Network}, "pool": {&op.MACPool}}
	case *Regrant:
		return names{"driver": {&op.Driver}}
	}
	return nil
}
