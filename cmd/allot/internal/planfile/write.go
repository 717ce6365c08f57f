package planfile

import (
	"cmp"
	"io"
	"net/netip"

	"go.yaml.in/yaml/v3"
	"google.golang.org/protobuf/proto"

	"github.com/allot-ipam/allot/alloc"
	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/apitext"
)

// A Writer writes the records of an export as a plan, without what is a default, what has grown, and what is delegated.
type Writer struct {
	To        io.Writer
	ManagedBy string
	// OnlyOwn leaves out what another name manages. Addresses adds the allocations that are no leases, and Public that space.
	OnlyOwn, Addresses, Public bool
	// Records counts those that it has taken.
	Records int

	root   branch
	spaces map[string]*branch
	// grown has the subnets that are left out, by space and name.
	grown map[[2]string]bool
}

// A branch is a record, and those that are listed in it.
type branch struct {
	record proto.Message
	lists  map[Kind][]*branch
	// These are only a space's. prefixes has, for each, its subnet or else its innermost block.
	blocks   map[string]*branch
	prefixes map[netip.Prefix]*branch
}

func (b *branch) add(kind Kind, record proto.Message) *branch {
	if b.lists == nil {
		b.lists = map[Kind][]*branch{}
	}
	inner := &branch{record: record}
	b.lists[kind] = append(b.lists[kind], inner)
	return inner
}

// around returns the innermost record of a kind that has a prefix, or else the space.
func (b *branch) around(p netip.Prefix, kind Kind) *branch {
	for bits := p.Bits(); bits >= 0; bits-- {
		if outer := b.prefixes[netip.PrefixFrom(p.Addr(), bits).Masked()]; outer != nil && kindOf(outer.record) == kind {
			return outer
		}
	}
	return b
}

func kindOf(record proto.Message) Kind {
	for kind, shape := range shapes {
		if shape.message.ProtoReflect().Descriptor() == record.ProtoReflect().Descriptor() {
			return kind
		}
	}
	return ""
}

func (w *Writer) space(name string) *branch {
	if w.spaces[name] == nil {
		if w.spaces == nil {
			w.spaces = map[string]*branch{}
		}
		space := &w.root
		if name != DefaultSpace {
			space = w.root.add(Space, &allotv1.Space{Name: name})
		}
		w.spaces[name], space.blocks, space.prefixes = space, map[string]*branch{}, map[netip.Prefix]*branch{}
	}
	return w.spaces[name]
}

// Write takes records in the order of an export.
func (w *Writer) Write(r *allotv1.Record) error {
	m := r.ProtoReflect()
	record := proto.Clone(m.Get(m.WhichOneof(m.Descriptor().Oneofs().ByName("kind"))).Message().Interface())
	kind := kindOf(record)
	if a := r.GetAllocation(); kind == "" || kind == Address && (a == nil || a.GetExpireTime() != nil ||
		!w.Addresses && a.GetLabels()[apitext.ManagedByLabel] != w.ManagedBy) { // Its own would be pruned.
		return nil
	}
	name := r.GetSpace().GetName()
	if placed, ok := record.(interface{ GetSpace() string }); ok {
		name = cmp.Or(placed.GetSpace(), DefaultSpace)
	}
	if in, ok := record.(interface{ GetSubnet() string }); ok && w.grown[[2]string{name, in.GetSubnet()}] &&
		LabelsOf(record)[apitext.ManagedByLabel] != w.ManagedBy {
		return nil
	} else if r.GetSubnet().GetGrown() || r.GetSubnet().GetDelegatedTo() != "" {
		if w.grown == nil {
			w.grown = map[[2]string]bool{}
		}
		w.grown[[2]string{name, r.GetSubnet().GetName()}] = true
		return nil
	}
	owner := LabelsOf(record)[apitext.ManagedByLabel]
	if w.OnlyOwn && owner != "" && owner != w.ManagedBy || name == PublicSpace && !w.Public {
		return nil
	}
	delete(LabelsOf(record), apitext.ManagedByLabel)
	delete(LabelsOf(record), apitext.InstanceLabel)
	w.Records++
	w.insert(w.space(name), kind, record)
	return nil
}

func (w *Writer) insert(space *branch, kind Kind, record proto.Message) {
	prefixes := Prefixes(record)
	switch record := record.(type) {
	case *allotv1.Space:
		if space != &w.root {
			space.record = record
		} else if !(&Item{Record: record}).IsBareSpace() {
			space.add(Space, record)
		}
	case *allotv1.Block:
		outer := cmp.Or(space.blocks[record.GetParent()], space)
		own := OwnPrefixes(record)
		if outer != space && !Covers(Prefixes(outer.record), own) { // It lies in what its parent has grown.
			outer = space
		} else if outer != space {
			record.Parent = ""
		}
		record.Cidrs = Texts(own)
		space.blocks[record.GetName()] = outer.add(Block, record)
		for _, p := range own {
			space.prefixes[p] = space.blocks[record.GetName()]
		}
	case *allotv1.Subnet:
		if record.GetGateway() == DefaultGateway(prefixes[0]) {
			record.Gateway = ""
		}
		if record.GetStrategy() == DefaultStrategy {
			record.Strategy = ""
		}
		space.prefixes[prefixes[0]] = space.around(prefixes[0], Block).add(Subnet, record)
	case *allotv1.Reservation, *allotv1.Allocation:
		span, _ := alloc.ParseRange(NameOf(record))
		space.around(netip.PrefixFrom(span.First, span.First.BitLen()), Subnet).add(kind, record)
	default:
		space.add(kind, record)
	}
}

// DefaultStrategy is that of a subnet which names none.
const DefaultStrategy = "next"

// DefaultGateway is that of a subnet which names none.
func DefaultGateway(p netip.Prefix) string {
	if gateway, has := alloc.DefaultGateway(p); has {
		return gateway.String()
	}
	return apitext.NoGateway
}

// Close writes the file.
func (w *Writer) Close() error {
	document := &yaml.Node{Kind: yaml.MappingNode, Content: []*yaml.Node{textNode(managedByKey), textNode(w.ManagedBy)}}
	encoder := yaml.NewEncoder(w.To)
	encoder.SetIndent(2)
	if err := encoder.Encode(w.root.appendLists(document, append(Kinds[1:len(Kinds):len(Kinds)], Space))); err != nil {
		return err
	}
	return encoder.Close()
}

func (b *branch) appendLists(mapping *yaml.Node, kinds []Kind) *yaml.Node {
	for _, kind := range kinds {
		list := &yaml.Node{Kind: yaml.SequenceNode}
		for _, inner := range b.lists[kind] {
			list.Content = append(list.Content, inner.appendLists(mappingOf(inner.record.ProtoReflect()), shapes[kind].inside))
		}
		if len(list.Content) > 0 {
			mapping.Content = append(mapping.Content, textNode(shapes[kind].list), list)
		}
	}
	return mapping
}
