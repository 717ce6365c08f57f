package fsm

import (
	"fmt"
	"reflect"
	"slices"
)

// Caller is who sent a command.
type Caller struct {
	Scope
	// RequestID keys the retry memory, together with the tenant. It is required.
	RequestID string
	// Actor is who made the call, for the record. It decides nothing.
	Actor string
	// Token is the id of the token that it came with, if that is one of allot's own.
	Token uint64
	// Importing says that the command records what is so already, as in a draining subnet.
	Importing bool
	// SkipDrivers says that a cluster admin vouches for what a driver would be asked to confirm.
	SkipDrivers bool
}

// Operation is one kind of write. Its text has been parsed and its sizes
// checked; whatever depends on the state is decided by apply.
type Operation interface {
	// apply either refuses and leaves the records alone, or does all its work.
	apply(*txn) *Error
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
	9:  reflect.TypeFor[*Create[Tenant, *Tenant]](),
	10: reflect.TypeFor[*Update[Tenant, *Tenant]](),
	11: reflect.TypeFor[*Delete[Tenant, *Tenant]](),
	12: reflect.TypeFor[*Create[Space, *Space]](),
	13: reflect.TypeFor[*Update[Space, *Space]](),
	14: reflect.TypeFor[*Delete[Space, *Space]](),
	15: reflect.TypeFor[*Create[Network, *Network]](),
	16: reflect.TypeFor[*Update[Network, *Network]](),
	17: reflect.TypeFor[*Delete[Network, *Network]](),
	18: reflect.TypeFor[*Create[Policy, *Policy]](),
	19: reflect.TypeFor[*Update[Policy, *Policy]](),
	20: reflect.TypeFor[*Delete[Policy, *Policy]](),
	21: reflect.TypeFor[*Update[Host, *Host]](),
	22: reflect.TypeFor[*Delete[Host, *Host]](),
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
	36: reflect.TypeFor[*Create[Driver, *Driver]](),
	37: reflect.TypeFor[*Update[Driver, *Driver]](),
	38: reflect.TypeFor[*Delete[Driver, *Driver]](),
	39: reflect.TypeFor[*Answer](),
	40: reflect.TypeFor[*Released](),
	41: reflect.TypeFor[*Regrant](),
	42: reflect.TypeFor[*Delegate](),
	43: reflect.TypeFor[*Undelegate](),
	44: reflect.TypeFor[*ImportAllocation](),
	45: reflect.TypeFor[*ImportClaim](),
}

// CommandFormat is the newest format of commands that this release knows. A release
// that adds an operation, or changes what one holds or does, gives it a new number
// in kinds, raises CommandFormat, and adds to lastKinds. The old kind stays as it
// is, since logs and members of the last release still have it.
const CommandFormat = uint64(len(lastKinds))

// lastKinds has the highest kind of each format, from format 1 on.
var lastKinds = [...]byte{45, 45}

// FormatOf returns the format that a cluster must use before it takes a command.
func FormatOf(command []byte) uint64 {
	if len(command) == 0 {
		return 1
	}
	format, _ := slices.BinarySearch(lastKinds[:], command[0])
	return min(uint64(format)+1, CommandFormat)
}

// Command is one write.
type Command struct {
	Caller
	Operation Operation
}

// Encode returns the command as it stands in an [Entry]: one byte for the kind
// of operation, then the caller, then the operation.
func (c Command) Encode() []byte {
	kind := slices.Index(kinds, reflect.TypeOf(c.Operation))
	if kind <= 0 {
		panic(fmt.Sprintf("fsm: operation %T has no number", c.Operation))
	}
	p := packer{data: append(make([]byte, 0, 128), byte(kind))}
	c.pack(&p)
	if op, ok := c.Operation.(packable); ok {
		op.pack(&p)
		return p.data
	}
	return append(p.data, encode(c.Operation)...)
}

// received is a decoded command with what the retry memory knows it by.
type received struct {
	Command
	key         requestKey
	fingerprint uint64
}

func decodeCommand(data []byte) (*received, error) {
	if len(data) == 0 || data[0] == 0 {
		return nil, fmt.Errorf("command is %w: it has no kind", ErrDamaged)
	}
	kind := data[0]
	if int(kind) >= len(kinds) {
		return nil, fmt.Errorf("command of unknown kind %d was %w", kind, ErrNewerFormat)
	}
	c := new(received)
	c.Operation, _ = reflect.New(kinds[kind].Elem()).Interface().(Operation)
	body, err := unpack(data[1:], &c.Caller)
	if err == nil {
		err = decode(body, c.Operation)
	}
	if err != nil {
		return nil, fmt.Errorf("command of kind %d %w", kind, err)
	}
	if op, ok := c.Operation.(interface{ identity() []byte }); ok {
		body = op.identity()
	}
	c.key = newRequestKey(c.Tenant, c.RequestID)
	c.fingerprint = fingerprint(kind, c.Scope, body)
	return c, nil
}
