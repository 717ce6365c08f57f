package convert

import (
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/allot-ipam/allot/fsm"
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
func (p *Parser) Meta(prefix string, in Named) fsm.Meta {
	name, meta := p.RequiredName(prefix+"name", in.GetName()), p.unnamedMeta(prefix, in)
	meta.Name = name
	return meta
}

func (p *Parser) unnamedMeta(prefix string, in Message) fsm.Meta {
	meta := fsm.Meta{Labels: p.Labels(prefix+"labels", in.GetLabels())}
	if in, ok := in.(Assignable); ok {
		meta.Access = fsm.Access{Tenant: p.Name(prefix+"assignedTo", in.GetAssignedTo()), Shared: in.GetShared()}
	}
	return meta
}

// Kind ties a record T, which needs only the generic operations, to its message M. It is all that
// the handlers, export and import know of such a record.
type Kind[T any, P fsm.Resource[T], M Named] struct {
	Parse  func(*Parser, M) T
	format func(*Formatter, *T) M
	Get    func(*fsm.View, string) (*T, *fsm.Error)
	List   func(*fsm.View, fsm.Page) ([]*T, bool)
	// FormatResult formats the record in the result of a write.
	FormatResult func(*Formatter, *fsm.Result) M
	// addUsage, if set, adds what a read shows beyond the record.
	addUsage func(M, *fsm.View)
}

// FormatRead formats a record for a read.
func (k Kind[T, P, M]) FormatRead(f *Formatter, v *fsm.View, r *T) M {
	out := k.format(f, r)
	if k.addUsage != nil {
		k.addUsage(out, v)
	}
	return out
}

// ExportedKind is a [Kind] without its types. Its methods take only messages of that kind.
type ExportedKind interface {
	// Find returns the record of that name, or nil.
	Find(f *Formatter, v *fsm.View, name string) Message
	// Canonical returns a message as the server would spell it.
	Canonical(p *Parser, f *Formatter, in Message) Message
	// Put changes some fields of a record. Without fields, it creates the record if there is none.
	Put(p *Parser, in Message, fields []string) fsm.Operation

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

func (k Kind[T, P, M]) Find(f *Formatter, v *fsm.View, name string) Message {
	if r, err := k.Get(v, name); err == nil {
		return k.format(f, r)
	}
	return nil
}

func (k Kind[T, P, M]) Canonical(p *Parser, f *Formatter, in Message) Message {
	return k.format(f, new(k.Parse(p, in.(M))))
}

func (k Kind[T, P, M]) Put(p *Parser, in Message, fields []string) fsm.Operation {
	return &fsm.Update[T, P]{Spec: k.Parse(p, in.(M)), Fields: fields, OrCreate: fields == nil}
}

func (Kind[T, P, M]) hasMessage(m proto.Message) bool {
	_, ok := m.(M)
	return ok
}

func (k Kind[T, P, M]) export(f *Formatter, r any) Message {
	if r, ok := r.(*T); ok {
		return k.format(f, r)
	}
	return nil
}
