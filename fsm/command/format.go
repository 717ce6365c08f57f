package command

import (
	"fmt"
	"math"
	"reflect"
	"slices"

	"github.com/allot-ipam/allot/fsm/internal/codec"
	"github.com/allot-ipam/allot/fsm/record"
)

// lastKinds has the highest kind of each format before CommandFormat.
var lastKinds = [record.CommandFormat - 1]byte{45}

// Format returns the oldest format that can carry the command.
func (c Command) Format() uint64 { return c.minFormat(kindOf(c.Operation)) }

// Kinds describes every operation.
func Kinds() (all []codec.Kind) {
	for kind := byte(1); int(kind) < len(kinds); kind++ {
		all = append(all, codec.Kind{Number: kind, Since: formatOfKind(kind), Type: kinds[kind]})
	}
	return all
}

func formatOfKind(kind byte) uint64 {
	older, _ := slices.BinarySearch(lastKinds[:], kind)
	return record.FirstFormat + uint64(older)
}

// callerFormat and operationFormats find the since tags in a caller, and in an operation of each kind.
var (
	callerFormat     = codec.NewFormatFunc(reflect.TypeFor[Caller]())
	operationFormats = func() (byKind [math.MaxUint8]codec.FormatFunc) {
		for kind, t := range kinds[1:] {
			byKind[1+kind] = codec.NewFormatFunc(t)
		}
		return byKind
	}()
)

func (c *Command) minFormat(kind byte) uint64 {
	format := formatOfKind(kind)
	if callerFormat != nil {
		format = max(format, callerFormat(reflect.ValueOf(&c.Caller).Elem()))
	}
	if formatOf := operationFormats[kind]; formatOf != nil {
		format = max(format, formatOf(reflect.ValueOf(c.Operation)))
	}
	return format
}

// Format 1 has no envelope: a command is its kind, its caller and its operation. Logs, and the
// intents in snapshots and backups, may hold such commands for good, and a cluster writes
// them for as long as it has a member that knows nothing else.

func openFirstFormat(data []byte, caller *Caller) (envelope, error) {
	if len(data) == 0 {
		return envelope{}, fmt.Errorf("is %w: it is empty", codec.ErrDamaged)
	}
	body, err := codec.Unpack(data[1:], caller)
	return envelope{format: record.FirstFormat, kind: data[0], body: body}, err
}

// InFormat returns an encoded command as a cluster of that format sends and stores it.
// The format must not be older than [FormatOf] the command.
func InFormat(cmd []byte, format uint64) []byte {
	if format > record.FirstFormat || len(cmd) == 0 || cmd[0] != envelopeMark {
		return cmd
	}
	e, err := openEnvelope(&codec.Packer{Data: cmd, Reading: true, Borrowing: true}, new(Caller))
	if err != nil || e.format > record.FirstFormat {
		return cmd // Whoever decodes it refuses it.
	}
	const before, after = 2, 1 // the mark and the format; the kind
	return slices.Concat([]byte{e.kind}, cmd[before:len(cmd)-len(e.body)-after], e.body)
}
