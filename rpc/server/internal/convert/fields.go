package convert

import (
	"slices"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/known/fieldmaskpb"

	pb "github.com/allot-ipam/allot/rpc/allotv1"
)

// The fields that have each of the schema's options, by their message.
var derivedFields, noUpdateFields = fieldsWith(pb.E_Derived), fieldsWith(pb.E_NoUpdate)

func fieldsWith(option protoreflect.ExtensionType) map[protoreflect.MessageDescriptor][]protoreflect.FieldDescriptor {
	found := map[protoreflect.MessageDescriptor][]protoreflect.FieldDescriptor{}
	protoregistry.GlobalFiles.RangeFilesByPackage("allot.v1", func(file protoreflect.FileDescriptor) bool {
		for i := range file.Messages().Len() {
			m := file.Messages().Get(i)
			for j := range m.Fields().Len() {
				if field := m.Fields().Get(j); proto.GetExtension(field.Options(), option) == true {
					found[m] = append(found[m], field)
				}
			}
		}
		return true
	})
	return found
}

func updatable(field protoreflect.FieldDescriptor) bool {
	m := field.ContainingMessage()
	return !slices.Contains(derivedFields[m], field) && !slices.Contains(noUpdateFields[m], field)
}

// Mask returns the fields that an update changes. Without a mask they are those that are set and
// can be updated, so that a record can be read, edited and sent back.
func (p *Parser) Mask(in proto.Message, mask *fieldmaskpb.FieldMask) []string {
	paths := mask.GetPaths()
	if len(paths) == 0 {
		return fieldPaths(in.ProtoReflect(), func(m protoreflect.Message, field protoreflect.FieldDescriptor) bool {
			return m.Has(field) && updatable(field)
		})
	}
	p.Check(len(paths) <= maxLabels, "updateMask", "has %d paths, and the limit is %d", len(paths), maxLabels)
	for _, path := range paths {
		p.TextWithin("updateMask", path, maxNameBytes)
	}
	return paths
}

// SetFields returns the paths of the fields that are set.
func SetFields(in proto.Message) []string {
	return fieldPaths(in.ProtoReflect(), protoreflect.Message.Has)
}

// groups are the fields that only group others.
var groups = []protoreflect.Name{"options", "growth", "ipv4_growth", "ipv6_growth"}

// fieldPaths goes into groups, so that setting one of their fields leaves the others alone.
func fieldPaths(m protoreflect.Message, wanted func(protoreflect.Message, protoreflect.FieldDescriptor) bool) (paths []string) {
	fields := m.Descriptor().Fields()
	for i := range fields.Len() {
		switch field := fields.Get(i); {
		case !wanted(m, field):
		case slices.Contains(groups, field.Name()):
			for _, path := range fieldPaths(m.Get(field).Message(), wanted) {
				paths = append(paths, string(field.Name())+"."+path)
			}
		default:
			paths = append(paths, string(field.Name()))
		}
	}
	return paths
}

// ClearDerived leaves in a message what an export carries, and returns it.
func ClearDerived[M proto.Message](in M) M {
	m := in.ProtoReflect()
	for _, field := range derivedFields[m.Descriptor()] {
		if m.Has(field) {
			m.Clear(field)
		}
	}
	if subnet, ok := any(in).(*pb.Subnet); ok {
		subnet.PrefixLength = 0 // It follows from cidr, but lacks the option, since an update can set it.
	}
	return in
}
