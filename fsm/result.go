package fsm

import "fmt"

// Result is the outcome of a command. Each operation says which fields it sets.
type Result struct {
	// Revision is the cluster's revision just after the command.
	Revision uint64 `cbor:"1,keyasint"`
	// Err is set if the command was refused. Nothing else is, then.
	Err      *Error   `cbor:"2,keyasint,omitzero"`
	Created  bool     `cbor:"3,keyasint,omitzero"`
	Holdings Holdings `cbor:"4,keyasint,omitzero"`
	Subnet   *Subnet  `cbor:"5,keyasint,omitzero"`
	// SubnetBlock names the block that Subnet lies in.
	SubnetBlock string  `cbor:"6,keyasint,omitzero"`
	Block       *Block  `cbor:"7,keyasint,omitzero"`
	Tenant      *Tenant `cbor:"8,keyasint,omitzero"`
	// Tally is what Tenant holds.
	Tally    Tally       `cbor:"9,keyasint,omitzero"`
	Space    *Space      `cbor:"10,keyasint,omitzero"`
	Network  *Network    `cbor:"11,keyasint,omitzero"`
	Policy   *Policy     `cbor:"12,keyasint,omitzero"`
	Host     *Host       `cbor:"13,keyasint,omitzero"`
	Claim    ClaimStatus `cbor:"14,keyasint,omitzero"`
	Pinned   Pinned      `cbor:"15,keyasint,omitzero"`
	Spared   uint32      `cbor:"16,keyasint,omitzero"`
	More     bool        `cbor:"17,keyasint,omitzero"`
	Settings *Settings   `cbor:"18,keyasint,omitzero"`
	Token    *Token      `cbor:"19,keyasint,omitzero"`
	Driver   *Driver     `cbor:"20,keyasint,omitzero"`
	// Intent is set, and nothing else, if the command waits for a driver; see [Machine.AwaitAnswer].
	Intent uint64 `cbor:"21,keyasint,omitzero"`
	// Repeated says that an operation which does not set Created found its work done.
	Repeated bool `cbor:"22,keyasint,omitzero" since:"2"`
	// Excused is the refusal that an import was spared.
	Excused *Error `cbor:"23,keyasint,omitzero" since:"2"`
	// CoolingEnded is the outcome of a [Release] with EndCooling.
	CoolingEnded bool `cbor:"24,keyasint,omitzero" since:"2"`
	// Deferred comes with Err. The entry had no allowance left, so the command should be sent again.
	Deferred bool `cbor:"25,keyasint,omitzero" since:"2"`
	// Footprint is that of Tenant.
	Footprint Footprint `cbor:"26,keyasint,omitzero" since:"2"`
	// Count is how many rests an [EndCooling] has ended.
	Count uint32 `cbor:"27,keyasint,omitzero" since:"2"`
}

// appendTo packs the commonest kind of result, and leaves the others to CBOR.
func (r *Result) appendTo(p *packer) {
	if len(r.Holdings.Allocations) == 0 || r.Spared != 0 || r.More {
		p.data = append(p.data, encode(r)...)
		return
	}
	p.data = append(p.data, packedResult)
	(*heldResult)(r).pack(p)
}

// DecodeResult decodes one of the outcomes of [Machine.Apply].
func DecodeResult(outcome []byte) (*Result, error) {
	result := new(Result)
	var value any = result
	if len(outcome) > 0 && outcome[0] == packedResult {
		value, outcome = (*heldResult)(result), outcome[1:]
	}
	if err := decode(outcome, value); err != nil {
		return nil, fmt.Errorf("outcome %w", err)
	}
	return result, nil
}
