package converge

import (
	"cmp"
	"slices"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/allot-ipam/allot/cmd/allot/internal/planfile"
	"github.com/allot-ipam/allot/fsm/record"
	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/apitext"
)

// This file compares records field by field.

// placingFields only say which record is meant, or where to carve it.
var placingFields = []protoreflect.Name{"name", "address", "parent", "block", "prefix_length"}

func fieldOf(record proto.Message, name string) protoreflect.FieldDescriptor {
	return record.ProtoReflect().Descriptor().Fields().ByName(protoreflect.Name(name))
}

func get(record proto.Message, name string) protoreflect.Value {
	return record.ProtoReflect().Get(fieldOf(record, name))
}

func set(record proto.Message, name string, value any) {
	if m, ok := value.(proto.Message); ok {
		value = m.ProtoReflect()
	}
	record.ProtoReflect().Set(fieldOf(record, name), protoreflect.ValueOf(value))
}

// without returns a copy that lacks some fields.
func without(record proto.Message, names ...string) proto.Message {
	record = proto.Clone(record)
	for _, name := range names {
		if field := fieldOf(record, name); field != nil {
			record.ProtoReflect().Clear(field)
		}
	}
	return record
}

func setManager(record proto.Message, name string) {
	record.ProtoReflect().Mutable(fieldOf(record, "labels")).Map().Set(
		protoreflect.ValueOfString(apitext.ManagedByLabel).MapKey(), protoreflect.ValueOfString(name))
}

// differences returns the fields to update. It has none unless the record is both in the files and in the cluster.
func (it *item) differences() (names []string) {
	if it.want == nil || it.old == nil {
		return nil
	}
	want, old := it.want.ProtoReflect(), it.old.ProtoReflect()
	for _, field := range planfile.Fields(want.Descriptor()) {
		if (want.Has(field) || old.Has(field)) && !slices.Contains(placingFields, field.Name()) && !want.Get(field).Equal(old.Get(field)) {
			names = append(names, string(field.Name()))
		}
	}
	return names
}

var (
	tags         = []string{"vlan", "vni"}
	tagFields    = []string{"vlan", "vlan_pool", "vni", "vni_pool"}
	growthFields = []string{"ipv4_growth", "ipv6_growth"}
)

func isTagField(name string) bool { return slices.Contains(tagFields, name) }

func hasTags(record proto.Message) bool {
	return get(record, "vlan").Uint()+get(record, "vni").Uint() != 0
}

// chosenTags returns the fields of the numbers that a record leaves to a pool.
func chosenTags(record proto.Message) (fields []string) {
	for _, tag := range tags {
		if fieldOf(record, tag) != nil && get(record, tag).Uint() == 0 && get(record, tag+"_pool").String() != "" {
			fields = append(fields, tag, tag+"_pool")
		}
	}
	return fields
}

// fillDefaults gives a record what the cluster would, and what the cluster has chosen for it before.
func fillDefaults(it *item, pools []*item) {
	if subnet, ok := it.want.(*allotv1.Subnet); ok {
		subnet.Strategy = cmp.Or(subnet.GetStrategy(), planfile.DefaultStrategy)
		for _, p := range planfile.Prefixes(subnet) {
			subnet.Gateway = cmp.Or(subnet.GetGateway(), planfile.DefaultGateway(p))
		}
	}
	if want, ok := it.want.(*allotv1.Pool); ok && it.old != nil {
		if old := it.old.(*allotv1.Pool); slices.Equal(numbersOf(want), numbersOf(old)) {
			want.Ranges = old.GetRanges()
		}
	}
	if it.want == nil || it.old == nil || fieldOf(it.want, "vlan") == nil {
		return
	}
	for _, tag := range tags {
		number, pool := get(it.old, tag).Uint(), get(it.old, tag+"_pool").String()
		if number == 0 || !slices.ContainsFunc(pools, func(p *item) bool { return p.name() == pool && p.willHave(tag, number) }) {
			continue
		}
		if wanted, from := get(it.want, tag).Uint(), get(it.want, tag+"_pool").String(); wanted == 0 && from == pool {
			set(it.want, tag, uint32(number))
		} else if wanted == number && from == "" {
			set(it.want, tag+"_pool", pool)
		}
	}
}

// willHave reports whether a pool has a number once the plan is applied.
func (it *item) willHave(kind string, number uint64) bool {
	pool := cmp.Or(it.want, it.old).(*allotv1.Pool)
	return !it.doomed && pool.GetKind() == kind && (&record.Pool{Ranges: numbersOf(pool)}).Contains(number)
}

// numbersOf returns a pool's ranges as the cluster keeps them. A bad one is empty here, and the dry run names it.
func numbersOf(pool *allotv1.Pool) []record.NumberRange {
	ranges := make([]record.NumberRange, len(pool.GetRanges()))
	for i, text := range pool.GetRanges() {
		ranges[i], _ = record.ParseNumberRange(text)
	}
	return record.MergeNumbers(ranges)
}
