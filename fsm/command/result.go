package command

import (
	"fmt"
	"net/netip"
	"reflect"

	"github.com/allot-ipam/allot/fsm/internal/codec"
	"github.com/allot-ipam/allot/fsm/record"
)

// Result is the outcome of a command. Each operation says which fields it sets.
type Result struct {
	// Revision is the cluster's revision just after the command.
	Revision uint64 `cbor:"1,keyasint"`
	// Err is set if the command was refused. Nothing else is, then.
	Err      *record.Error   `cbor:"2,keyasint,omitzero"`
	Created  bool            `cbor:"3,keyasint,omitzero"`
	Holdings record.Holdings `cbor:"4,keyasint,omitzero"`
	Subnet   *record.Subnet  `cbor:"5,keyasint,omitzero"`
	// SubnetBlock names the block that Subnet lies in.
	SubnetBlock string        `cbor:"6,keyasint,omitzero"`
	Block       *record.Block `cbor:"7,keyasint,omitzero"`
	NamedResult
	// QuotaUsage is what Tenant holds.
	QuotaUsage  record.QuotaUsage        `cbor:"9,keyasint,omitzero"`
	Claim       record.ClaimStatus       `cbor:"14,keyasint,omitzero"`
	Reservation record.ReservationStatus `cbor:"15,keyasint,omitzero"`
	Spared      uint32                   `cbor:"16,keyasint,omitzero"`
	More        bool                     `cbor:"17,keyasint,omitzero"`
	Settings    *record.Settings         `cbor:"18,keyasint,omitzero"`
	Token       *record.Token            `cbor:"19,keyasint,omitzero"`
	// Intent is set, and nothing else, if the command waits for a driver; see [Answer].
	Intent uint64 `cbor:"21,keyasint,omitzero"`
	// Repeated says that an operation which does not set Created found its work done.
	Repeated bool `cbor:"22,keyasint,omitzero" since:"2"`
	// Excused is the refusal that an import was spared.
	Excused *record.Error `cbor:"23,keyasint,omitzero" since:"2"`
	// CoolingEnded is the outcome of a [Release] with EndCooling.
	CoolingEnded bool `cbor:"24,keyasint,omitzero" since:"2"`
	// Deferred comes with Err. The entry had no allowance left, so the command should be sent again.
	Deferred bool `cbor:"25,keyasint,omitzero" since:"2"`
	// Footprint is that of Tenant.
	Footprint record.Footprint `cbor:"26,keyasint,omitzero" since:"2"`
	// Count is how many cooldowns an [EndCooling] has ended, or tokens a [ResumeTokens] has resumed, or
	// reservations, claims and memberships a [TransferAddresses] has handed over.
	Count uint32 `cbor:"27,keyasint,omitzero" since:"2"`
	// Undone is the outcome of an [Undo].
	Undone Undone `cbor:"35,keyasint,omitzero" since:"2"`
	// Steps are the encoded results of a [Transact].
	Steps [][]byte `cbor:"36,keyasint,omitzero" since:"2"`
	// Attached are the floating addresses that a [Lookup] has found.
	Attached []record.Holdings `cbor:"37,keyasint,omitzero" since:"2"`
	// Subnets are the parts of a [SplitSubnet], and Gateways what a [MergeSubnets] has reserved.
	Subnets  []*record.Subnet `cbor:"38,keyasint,omitzero" since:"2"`
	Gateways []netip.Addr     `cbor:"39,keyasint,omitzero" since:"2"`
	// Progress is the outcome of a [Renumber] or an [AddFamily].
	Progress *Progress `cbor:"40,keyasint,omitzero" since:"2"`
	// Left are the shared addresses that a [Release] has taken a member from.
	Left []netip.Addr `cbor:"45,keyasint,omitzero" since:"2"`
	// Digest is that of the list of prefixes which a [ReportRegion] has left.
	Digest uint64 `cbor:"47,keyasint,omitzero" since:"2"`
}

// ResultField returns the field that has a record of type T.
func ResultField[T any](r *Result) **T {
	for _, field := range reflect.ValueOf(&r.NamedResult).Elem().Fields() {
		if field, ok := field.Addr().Interface().(**T); ok {
			return field
		}
	}
	panic(fmt.Sprintf("command: a Result has no %T", new(T)))
}

// AppendTo packs the commonest kind of result, and leaves the others to CBOR.
func (r *Result) AppendTo(p *codec.Packer) {
	if len(r.Holdings.Allocations) == 0 || r.Spared != 0 || r.More || r.Repeated || r.Count != 0 || r.Attached != nil ||
		r.Progress != nil || r.Left != nil {
		p.Data = append(p.Data, codec.Encode(r)...)
		return
	}
	p.Data = append(p.Data, packedResult)
	(*heldResult)(r).Pack(p)
}

// DecodeResult decodes an outcome, which must never change: the texts of its holdings may lie in it.
func DecodeResult(outcome []byte) (result *Result, err error) {
	if result = new(Result); len(outcome) > 0 && outcome[0] == packedResult {
		p := codec.Packer{Data: outcome[1:], Reading: true, Borrowing: true}
		(*heldResult)(result).Pack(&p)
		err = p.End()
	} else {
		err = codec.Decode(outcome, result)
	}
	if err != nil {
		return nil, fmt.Errorf("outcome %w", err)
	}
	return result, nil
}

// heldResult is a Result that has nothing but holdings.
type heldResult Result

// packedResult begins a packed heldResult. CBOR would begin with a map.
const packedResult = 1

func (r *heldResult) Pack(p *codec.Packer) {
	codec.PackNumber(p, &r.Revision)
	p.Flags(&r.Created)
	for i, a := range codec.PackList(p, &r.Holdings.Allocations) {
		if p.Reading {
			a = new(record.Allocation)
			r.Holdings.Allocations[i] = a
		}
		a.Pack(p)
	}
	for i := range codec.PackList(p, &r.Holdings.Subnets) {
		r.Holdings.Subnets[i].Pack(p)
	}
}

// Encode returns the result as an outcome.
func (r *Result) Encode() []byte {
	var p codec.Packer
	r.AppendTo(&p)
	return p.Data
}
