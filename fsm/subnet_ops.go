package fsm

// CreateSubnet adds a subnet to the caller's space. It sets Result.Subnet.
type CreateSubnet struct {
	Subnet Subnet `cbor:"1,keyasint"`
}

func (op *CreateSubnet) apply(t *txn) *Error {
	spec := op.Subnet
	var err *Error
	if spec.Space, err = t.spaceID(t.Scope); err != nil {
		return err
	}
	n, err := t.newSubnet(spec)
	if err != nil {
		return err
	}
	n.Revision, n.Created, n.Space = t.change(), t.wall, t.recordSpace(spec.Space)
	t.putSubnet(n)
	t.result.Subnet = &n.Subnet
	return nil
}

// DeleteSubnet removes a subnet that has no holders. It sets Result.Subnet.
type DeleteSubnet struct {
	Subnet     Ref    `cbor:"1,keyasint"`
	IfRevision uint64 `cbor:"2,keyasint,omitzero"`
}

func (op *DeleteSubnet) apply(t *txn) *Error {
	n, err := t.findSubnet(t.Scope, op.Subnet)
	if err != nil {
		return err
	}
	if err := checkRevision(n, n.Revision, op.IfRevision); err != nil {
		return err
	}
	if holders := nameSome(t.allocationsIn(n.Space, n.Prefix, n.Prefix.Addr())); holders != "" {
		return refuse(Precondition, "IN_USE", "%s still has holders: %s; release them first", n, holders)
	}
	t.change()
	t.removeSubnet(n)
	t.result.Subnet = &n.Subnet
	return nil
}
