package command

import (
	"reflect"
	"strings"

	"github.com/allot-ipam/allot/fsm/internal/codec"
	"github.com/allot-ipam/allot/fsm/query"
	"github.com/allot-ipam/allot/fsm/record"
)

// Caller is who sent a command.
type Caller struct {
	query.Scope
	// RequestID keys the retry memory, together with the tenant. It is required.
	RequestID string
	// Actor is who made the call, for the record. It decides nothing.
	Actor string
	// Source and Comment are as in [record.Origin].
	Source  string `since:"2"`
	Comment string `since:"2"`
	// Token is the id of the token that it came with, if that is one of allot's own.
	Token uint64
	// Importing says that the command records what is so already, as in a draining subnet.
	Importing bool
	// SkipDrivers says that a cluster admin vouches for what a driver would be asked to confirm.
	SkipDrivers bool
	// Client is set for a driver client, which may know the space by a former name.
	Client string `since:"2"`
}

// Operation is one kind of write. Its text has been parsed and its sizes
// checked; whatever depends on the state is decided by apply.
type Operation interface {
	// apply does the work, or refuses. It may refuse after it has written.
	apply(*txn) *record.Error
}

// kinds gives each operation its number in the log. Numbers are never reused.
var kinds = []reflect.Type{
	1:  reflect.TypeFor[*Allocate](),
	2:  reflect.TypeFor[*Release](),
	3:  reflect.TypeFor[*CreateSubnet](),
	4:  reflect.TypeFor[*DeleteSubnet](),
	5:  reflect.TypeFor[*UpdateSubnet](),
	6:  reflect.TypeFor[*CreateBlock](),
	7:  reflect.TypeFor[*UpdateBlock](),
	8:  reflect.TypeFor[*DeleteBlock](),
	9:  reflect.TypeFor[*Create[record.Tenant]](),
	10: reflect.TypeFor[*Update[record.Tenant]](),
	11: reflect.TypeFor[*Delete[record.Tenant]](),
	12: reflect.TypeFor[*Create[record.Space]](),
	13: reflect.TypeFor[*Update[record.Space]](),
	14: reflect.TypeFor[*Delete[record.Space]](),
	15: reflect.TypeFor[*Create[record.Network]](),
	16: reflect.TypeFor[*Update[record.Network]](),
	17: reflect.TypeFor[*Delete[record.Network]](),
	18: reflect.TypeFor[*Create[record.Policy]](),
	19: reflect.TypeFor[*Update[record.Policy]](),
	20: reflect.TypeFor[*Delete[record.Policy]](),
	21: reflect.TypeFor[*Update[record.Host]](),
	22: reflect.TypeFor[*Delete[record.Host]](),
	23: reflect.TypeFor[*Renew](),
	24: reflect.TypeFor[*UpdateAllocation](),
	25: reflect.TypeFor[*Attach](),
	26: reflect.TypeFor[*CreateClaim](),
	27: reflect.TypeFor[*BindClaim](),
	28: reflect.TypeFor[*DeleteClaim](),
	29: reflect.TypeFor[*CreateReservation](),
	30: reflect.TypeFor[*DeleteReservation](),
	31: reflect.TypeFor[*Reconcile](),
	32: reflect.TypeFor[*UpdateSettings](),
	33: reflect.TypeFor[*Resume](),
	34: reflect.TypeFor[*CreateToken](),
	35: reflect.TypeFor[*RevokeToken](),
	36: reflect.TypeFor[*Create[record.Driver]](),
	37: reflect.TypeFor[*Update[record.Driver]](),
	38: reflect.TypeFor[*Delete[record.Driver]](),
	39: reflect.TypeFor[*Answer](),
	40: reflect.TypeFor[*Released](),
	41: reflect.TypeFor[*Regrant](),
	42: reflect.TypeFor[*Delegate](),
	43: reflect.TypeFor[*Undelegate](),
	44: reflect.TypeFor[*ImportAllocation](),
	45: reflect.TypeFor[*ImportClaim](),
	46: reflect.TypeFor[*EndCooling](),
	47: reflect.TypeFor[*Undo](),
	48: reflect.TypeFor[*ConfirmGrants](),
	49: reflect.TypeFor[*ResumeTokens](),
	50: reflect.TypeFor[*Transact](),
	51: reflect.TypeFor[*Lookup](),
	52: reflect.TypeFor[*Rename](),
	53: reflect.TypeFor[*SplitSubnet](),
	54: reflect.TypeFor[*MergeSubnets](),
	55: reflect.TypeFor[*MoveSubnet](),
	56: reflect.TypeFor[*MoveBlock](),
	57: reflect.TypeFor[*TransferAddresses](),
	58: reflect.TypeFor[*Renumber](),
	59: reflect.TypeFor[*AddFamily](),
	60: reflect.TypeFor[*Create[record.Pool]](),
	61: reflect.TypeFor[*Update[record.Pool]](),
	62: reflect.TypeFor[*Delete[record.Pool]](),
	63: reflect.TypeFor[*PackedImport](),
	64: reflect.TypeFor[*Grow](),
	65: reflect.TypeFor[*Shrink](),
	66: reflect.TypeFor[*CreateRegion](),
	67: reflect.TypeFor[*Update[record.Region]](),
	68: reflect.TypeFor[*DeleteRegion](),
	69: reflect.TypeFor[*ReportRegion](),
	70: reflect.TypeFor[*JoinRegion](),
	71: reflect.TypeFor[*Reclaim](),
	72: reflect.TypeFor[*Forfeit](),
	73: reflect.TypeFor[*ConfirmSync](),
	74: reflect.TypeFor[*ImportCooldown](),
}

// NamedResult is the part of a [Result] that [Create], [Update] and [Delete] set. Its numbers are unique in a Result.
type NamedResult struct {
	Tenant  *record.Tenant  `cbor:"8,keyasint,omitzero"`
	Space   *record.Space   `cbor:"10,keyasint,omitzero"`
	Network *record.Network `cbor:"11,keyasint,omitzero"`
	Policy  *record.Policy  `cbor:"12,keyasint,omitzero"`
	Host    *record.Host    `cbor:"13,keyasint,omitzero"`
	Driver  *record.Driver  `cbor:"20,keyasint,omitzero"`
	Pool    *record.Pool    `cbor:"41,keyasint,omitzero" since:"2"`
	Region  *record.Region  `cbor:"46,keyasint,omitzero" since:"2"`
}

// Command is one write.
type Command struct {
	Caller
	Operation Operation
}

func (c *Caller) Pack(p *codec.Packer) {
	p.Text(&c.Tenant, &c.Space, &c.RequestID, &c.Actor)
	noted := c.Source != "" || c.Comment != ""
	ofClient, limited := c.Client != "", c.Limits != nil
	p.Flags(&c.Admin, &c.Importing, &c.SkipDrivers, &noted, &ofClient, &limited)
	if codec.PackNumber(p, &c.Token); noted {
		p.Text(&c.Source, &c.Comment)
	}
	if ofClient {
		p.Text(&c.Client)
	}
	if limited {
		codec.PackRare(p, &c.Limits)
		p.Broken = p.Broken || c.Limits == nil
	}
}

// origin has the id of the whole call, where the command is one step of it or one record of an import.
func (c *Caller) origin() record.Origin {
	id, _, _ := strings.Cut(c.RequestID, "\n")
	return record.Origin{Actor: c.Actor, Source: c.Source, RequestID: id, Comment: c.Comment}
}

// Internal returns a command of the cluster's own. No caller has its tenant.
func Internal(requestID string, op Operation) Command {
	return Command{Caller: Caller{Scope: query.Scope{Space: record.Default}, RequestID: requestID}, Operation: op}
}
