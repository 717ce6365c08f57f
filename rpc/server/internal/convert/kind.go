package convert

import (
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/allot-ipam/allot/fsm/command"
	"github.com/allot-ipam/allot/fsm/query"
	"github.com/allot-ipam/allot/fsm/record"
)

// Message is a record as the API shows it.
type Message interface {
	proto.Message
	GetLabels() map[string]string
}

// Named is a message with a name, or a request that stands for one.
type Named interface {
	Message
	GetName() string
}

// Assignable is a message of what the public space can give to one tenant, or share.
type Assignable interface {
	GetAssignedTo() string
	GetShared() bool
}

// Meta parses what every named record has. Errors name its fields after prefix.
func (p *Parser) Meta(prefix string, in Named) record.Meta {
	name, meta := p.RequiredName(prefix+"name", in.GetName()), p.unnamedMeta(prefix, in)
	meta.Name = name
	return meta
}

func (p *Parser) unnamedMeta(prefix string, in Message) record.Meta {
	meta := record.Meta{Labels: p.Labels(prefix+"labels", in.GetLabels())}
	if in, ok := in.(described); ok {
		meta.Notes = p.Notes(prefix, in)
	}
	if in, ok := in.(Assignable); ok {
		meta.Access = record.Access{Tenant: p.Name(prefix+"assignedTo", in.GetAssignedTo()), Shared: in.GetShared()}
	}
	return meta
}

// Kind ties a record T, which needs only the generic operations, to its message M. It is all that
// the handlers, export and import know of such a record.
type Kind[T any, M Named] struct {
	Parse  func(*Parser, M) T
	format func(*Formatter, *T) M
	Get    func(*query.View, string) (*T, *record.Error)
	List   func(*query.View, query.Page) ([]*T, bool)
	// FormatResult formats the record in the result of a write.
	FormatResult func(*Formatter, *command.Result) M
	// addUsage, if set, adds what a read shows beyond the record.
	addUsage func(M, *query.View)
}

// FormatRead formats a record for a read.
func (k Kind[T, M]) FormatRead(f *Formatter, v *query.View, r *T) M {
	out := k.format(f, r)
	if k.addUsage != nil {
		k.addUsage(out, v)
	}
	return out
}

// ExportedKind is a [Kind] without its types. Its methods take only messages of that kind.
type ExportedKind interface {
	// Find returns the record of that name, or nil.
	Find(f *Formatter, v *query.View, name string) Message
	// Canonical returns a message as the server would spell it.
	Canonical(p *Parser, f *Formatter, in Message) Message
	// Put changes some fields of a record. Without fields, it creates the record if there is none.
	Put(p *Parser, in Message, fields []string) command.Operation

	hasMessage(proto.Message) bool
	// export returns nil for a record of another kind.
	export(f *Formatter, r any) Message
}

// KindOf returns nil for a message that is not of one of exportedKinds.
func KindOf(m proto.Message) ExportedKind {
	if i := slices.IndexFunc(exportedKinds, func(k ExportedKind) bool { return k.hasMessage(m) }); i >= 0 {
		return exportedKinds[i]
	}
	return nil
}

func (k Kind[T, M]) Find(f *Formatter, v *query.View, name string) Message {
	if r, err := k.Get(v, name); err == nil {
		return k.format(f, r)
	}
	return nil
}

func (k Kind[T, M]) Canonical(p *Parser, f *Formatter, in Message) Message {
	return k.format(f, new(k.Parse(p, in.(M))))
}

func (k Kind[T, M]) Put(p *Parser, in Message, fields []string) command.Operation {
	return &command.Update[T]{Spec: k.Parse(p, in.(M)), Fields: fields, OrCreate: fields == nil}
}

func (Kind[T, M]) hasMessage(m proto.Message) bool {
	_, ok := m.(M)
	return ok
}

func (k Kind[T, M]) export(f *Formatter, r any) Message {
	if r, ok := r.(*T); ok {
		return k.format(f, r)
	}
	return nil
}
