package fsm

import (
	"fmt"
	"reflect"
	"slices"
)

// A command travels and is logged as an envelope:
//
//	envelopeMark  format  caller  count  (kind operation)...
//
// Its format is the oldest that can carry what it holds. The format of the [Entry] around it,
// which is never older, decides the rules.

// envelopeMark is no kind's number, so that it tells an envelope from a command of format 1.
const envelopeMark = 0xff

// Encode returns the command as it stands in an [Entry].
func (c Command) Encode() []byte {
	kind := kindOf(c.Operation)
	p := packer{data: append(make([]byte, 0, 128), envelopeMark, byte(c.format(kind)))}
	c.pack(&p)
	p.data = append(p.data, 1, kind)
	if op, ok := c.Operation.(packable); ok {
		op.pack(&p)
		return p.data
	}
	return append(p.data, encode(c.Operation)...)
}

func kindOf(op Operation) byte {
	kind := slices.Index(kinds, reflect.TypeOf(op))
	if kind <= 0 {
		panic(fmt.Sprintf("fsm: operation %T has no number", op))
	}
	return byte(kind)
}

// FormatOf returns the format that a cluster must use before it takes an encoded command.
func FormatOf(command []byte) uint64 {
	if len(command) < 2 || command[0] != envelopeMark {
		return firstFormat
	}
	return uint64(command[1])
}

// envelope is a command of which all but the operation has been read.
type envelope struct {
	format uint64
	kind   byte
	// body is the operation. Its bytes are the same in every format that can carry it.
	body []byte
}

func openEnvelope(data []byte, caller *Caller) (e envelope, err error) {
	if len(data) < 2 || data[0] != envelopeMark {
		return openFirstFormat(data, caller)
	}
	if e.format = FormatOf(data); e.format > CommandFormat {
		return e, fmt.Errorf("of format %d was %w", e.format, ErrNewerFormat)
	}
	rest, err := unpack(data[2:], caller)
	switch {
	case err != nil:
		return e, err
	case len(rest) < 2 || rest[0] == 0:
		return e, fmt.Errorf("is %w: it has no operation", ErrDamaged)
	case rest[0] != 1:
		return e, fmt.Errorf("has %d operations where this version applies one, so it was %w", rest[0], ErrNewerFormat)
	}
	e.kind, e.body = rest[1], rest[2:]
	return e, nil
}

// received is a decoded command with what the retry memory knows it by.
type received struct {
	Command
	key requestKey
	// fingerprint leaves out the format, so that a repeat is known across a rise of that.
	fingerprint uint64
}

// decodeCommand refuses a command that an entry of that format cannot carry.
func decodeCommand(data []byte, format uint64) (*received, error) {
	c := new(received)
	e, err := openEnvelope(data, &c.Caller)
	switch {
	case err != nil:
		return nil, fmt.Errorf("command %w", err)
	case e.kind == 0:
		return nil, fmt.Errorf("command is %w: it has no kind", ErrDamaged)
	case int(e.kind) >= len(kinds):
		return nil, fmt.Errorf("command of unknown kind %d was %w", e.kind, ErrNewerFormat)
	}
	c.Operation, _ = reflect.New(kinds[e.kind].Elem()).Interface().(Operation)
	if err := decode(e.body, c.Operation); err != nil {
		return nil, fmt.Errorf("command of kind %d %w", e.kind, err)
	}
	if needed, has := c.format(e.kind), min(e.format, format); needed > has {
		return nil, fmt.Errorf("command of kind %d is %w: it needs format %d, but came in format %d", e.kind, ErrDamaged, needed, has)
	}
	if op, ok := c.Operation.(interface{ identity() []byte }); ok {
		e.body = op.identity()
	}
	c.key = newRequestKey(c.Tenant, c.RequestID)
	c.fingerprint = fingerprint(e.kind, c.Scope, e.body)
	return c, nil
}
