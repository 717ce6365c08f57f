package command

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/allot-ipam/allot/fsm/internal/codec"
	"github.com/allot-ipam/allot/fsm/internal/retry"
	"github.com/allot-ipam/allot/fsm/query"
	"github.com/allot-ipam/allot/fsm/record"
)

// A command travels and is logged as an envelope:
//
//	envelopeMark  format  caller  kind  operation
//
// Its format is the oldest that can carry what it holds. The format of the log entry around it,
// which is never older, decides the rules.

// envelopeMark is no kind's number, so that it tells an envelope from a command of format 1.
const envelopeMark = 0xff

// Encode returns the command as it stands in a log entry.
func (c Command) Encode() []byte {
	kind := kindOf(c.Operation)
	p := codec.Packer{Data: append(make([]byte, 0, 256), envelopeMark, byte(c.minFormat(kind)))}
	c.Pack(&p)
	return appendOperation(append(p.Data, kind), c.Operation)
}

func appendOperation(dst []byte, op Operation) []byte {
	if op, ok := op.(codec.Packable); ok {
		p := codec.Packer{Data: dst}
		op.Pack(&p)
		return p.Data
	}
	return append(dst, codec.Encode(op)...)
}

// newOperation needs a number in kinds.
func newOperation(kind byte) Operation {
	op, _ := reflect.New(kinds[kind].Elem()).Interface().(Operation)
	return op
}

func kindOf(op Operation) byte {
	kind := slices.Index(kinds, reflect.TypeOf(op))
	if kind <= 0 {
		panic(fmt.Sprintf("command: operation %T has no number", op))
	}
	return byte(kind)
}

// FormatOf returns the format that a cluster must use before it takes an encoded command.
func FormatOf(cmd []byte) uint64 {
	if len(cmd) < 2 || cmd[0] != envelopeMark {
		return record.FirstFormat
	}
	return uint64(cmd[1])
}

// envelope is a command of which all but the operation has been read.
type envelope struct {
	format uint64
	kind   byte
	// body is the operation. Its bytes are the same in every format that can carry it.
	body []byte
}

// openEnvelope reads all the data of a packer.
func openEnvelope(p *codec.Packer, caller *Caller) (e envelope, err error) {
	if len(p.Data) < 2 || p.Data[0] != envelopeMark {
		return openFirstFormat(p.Data, caller)
	}
	if e.format = FormatOf(p.Data); e.format > record.CommandFormat {
		return e, fmt.Errorf("of format %d was %w", e.format, codec.ErrNewerFormat)
	}
	p.Data = p.Data[2:]
	switch caller.Pack(p); {
	case p.Broken:
		return e, p.Err()
	case len(p.Data) == 0:
		return e, fmt.Errorf("is %w: it has no operation", codec.ErrDamaged)
	}
	e.kind, e.body = p.Data[0], p.Data[1:]
	return e, nil
}

// Received is a decoded command with what the retry memory knows it by.
type Received struct {
	Command
	Key retry.Key
	// Fingerprint leaves out the format, so that a repeat is known across a rise of that.
	Fingerprint uint64
}

// Decode refuses a command that an entry of that format cannot carry.
func Decode(data []byte, format uint64) (*Received, error) {
	d := new(Decoder)
	return d.Decode(data, format)
}

// Decoder decodes commands with little garbage. Each lasts until it is reset, though its texts and lists last for good.
type Decoder struct {
	packer    codec.Packer
	received  []Received
	allocates []Allocate
}

// Reset makes room for the next entry's commands.
func (d *Decoder) Reset() {
	const mostKept = 2048
	clear(d.received)
	clear(d.allocates)
	if d.received, d.allocates = d.received[:0], d.allocates[:0]; cap(d.received) > mostKept {
		*d = Decoder{}
	}
}

// smallCommand is the size up to which the texts of an Allocate share one piece of memory.
const smallCommand = 384

var allocateKind = kindOf((*Allocate)(nil))

// Decode is as the function.
func (d *Decoder) Decode(data []byte, format uint64) (*Received, error) {
	d.received = append(d.received, Received{})
	c, p := &d.received[len(d.received)-1], &d.packer
	if *p = (codec.Packer{Data: data, Reading: true}); len(data) <= smallCommand {
		p.Data, p.Borrowing = bytes.Clone(data), true
	}
	e, err := openEnvelope(p, &c.Caller)
	switch {
	case err != nil:
	case e.kind == 0:
		err = fmt.Errorf("is %w: it has no kind", codec.ErrDamaged)
	case int(e.kind) >= len(kinds):
		err = fmt.Errorf("of unknown kind %d was %w", e.kind, codec.ErrNewerFormat)
	default:
		if err = d.decodeOperation(c, e); err != nil {
			err = fmt.Errorf("of kind %d %w", e.kind, err)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("command %w", err)
	}
	if needed, has := c.minFormat(e.kind), min(e.format, format); needed > has {
		return nil, fmt.Errorf("command of kind %d is %w: it needs format %d, but came in format %d", e.kind, codec.ErrDamaged, needed, has)
	}
	if op, ok := c.Operation.(interface{ identity() []byte }); ok {
		e.body = op.identity()
	}
	c.Key = retry.NewKey(c.Tenant, c.RequestID)
	c.Fingerprint = fingerprint(e.kind, c.Scope, e.body)
	return c, nil
}

func (d *Decoder) decodeOperation(c *Received, e envelope) error {
	if e.kind != allocateKind {
		// Records keep these two, and must not keep the whole command with them.
		c.Tenant, c.Actor, c.Operation = strings.Clone(c.Tenant), strings.Clone(c.Actor), newOperation(e.kind)
		return codec.Decode(e.body, c.Operation)
	}
	d.allocates = append(d.allocates, Allocate{})
	op := &d.allocates[len(d.allocates)-1]
	c.Operation, d.packer.Data = op, e.body
	op.Pack(&d.packer)
	return d.packer.End()
}

// fingerprint digests what a request asks for, to tell a repeat from a reused id.
func fingerprint(kind byte, scope query.Scope, body []byte) uint64 {
	var buffer [256]byte
	text := append(buffer[:0], kind, 0)
	if scope.Admin { // Its outcome may show what others of its tenant must not see.
		text[1] = 1
	}
	if key := scope.Limits.Key(); key != "" { // Nor must a scoped credential get another's outcome.
		text[1] |= 2
		text = append(binary.AppendUvarint(text, uint64(len(key))), key...)
	}
	text = binary.AppendUvarint(text, uint64(len(scope.Space)))
	sum := sha256.Sum256(append(append(text, scope.Space...), body...))
	return binary.BigEndian.Uint64(sum[:])
}

// decodeAs decodes a command only if its operation is a T.
func decodeAs[T Operation](data []byte) (c *Received, op T, ok bool) {
	e, err := openEnvelope(&codec.Packer{Data: data, Reading: true, Borrowing: true}, new(Caller))
	if err == nil && e.kind == kindOf(op) {
		if c, err = Decode(data, record.CommandFormat); err == nil {
			op, ok = c.Operation.(T)
		}
	}
	return c, op, ok
}
