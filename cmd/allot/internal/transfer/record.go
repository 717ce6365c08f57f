package transfer

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/allot-ipam/allot/rpc/allotv1"
)

var kinds = new(allotv1.Record).ProtoReflect().Descriptor().Oneofs().ByName("kind")

// An identity is what a cluster finds a record by.
type identity struct {
	kind        protoreflect.FieldDescriptor
	space, name string
}

// identify needs a record that has a kind. space is that of one that names none.
func identify(r *allotv1.Record, space string) identity {
	id := identity{kind: r.ProtoReflect().WhichOneof(kinds)}
	resource := r.ProtoReflect().Get(id.kind).Message().Interface()
	if placed, ok := resource.(interface{ GetSpace() string }); ok {
		id.space = cmp.Or(placed.GetSpace(), space)
	}
	switch resource := resource.(type) {
	case *allotv1.Tenant: // always the one that imports
	case *allotv1.Subnet:
		id.name = resource.GetCidr()
		if prefix, err := netip.ParsePrefix(id.name); err == nil {
			id.name = prefix.String()
		}
	case *allotv1.Claim:
		id.name = strings.TrimSpace(resource.GetOwner() + " " + resource.GetInterface())
	case interface{ GetAddress() string }:
		id.name = resource.GetAddress()
		if address, err := netip.ParseAddr(id.name); err == nil {
			id.name = address.String()
		}
	case interface{ GetName() string }:
		id.name = resource.GetName()
	}
	return id
}

// label names the record for people, with its space unless that is the usual one.
func (id identity) label(usual string) string {
	text := strings.TrimSpace(string(id.kind.Name()) + " " + id.name)
	if id.space != "" && id.space != usual {
		text += "@" + id.space
	}
	return text
}

// rank orders records so that each follows those that it needs, blocks among themselves aside.
func rank(r *allotv1.Record) uint8 {
	rank := 2 * uint8(r.ProtoReflect().WhichOneof(kinds).Number())
	if r.GetAllocation().GetFloating() {
		rank++
	}
	return rank
}

// contradictions returns the fields and labels that two records both set, to different values.
func contradictions(a, b protoreflect.Message) (names []string) {
	for field, value := range a.Range {
		switch {
		case !b.Has(field), field.Name() == "expire_time", field.Name() == "ttl": // An import never changes a lease.
		case field.IsMap():
			for key, mine := range value.Map().Range {
				if theirs := b.Get(field).Map().Get(key); theirs.IsValid() && !mine.Equal(theirs) {
					names = append(names, field.JSONName()+"."+key.String())
				}
			}
		case value.Equal(b.Get(field)):
		case field.ContainingOneof() == kinds || field.Name() == "options":
			names = append(names, contradictions(value.Message(), b.Get(field).Message())...)
		case field.Name() != "address" && field.Name() != "cidr": // Those are the same, however they are spelt.
			names = append(names, field.JSONName())
		}
	}
	slices.Sort(names)
	return names
}
