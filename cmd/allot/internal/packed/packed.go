// Package packed holds the records of an import in protobuf's wire format, which takes a fifth of the memory
// of their messages and is sent as it is. Nearly all of them are allocations, so those have shortcuts.
package packed

import (
	"errors"
	"slices"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/allot-ipam/allot/rpc/allotv1"
)

const pageBytes = 256 << 10

// A Record is an encoded [allotv1.Record]. Equal records have equal bytes: the fields are in the library's
// order, but an allocation's labels come last in it.
type Record []byte

var (
	allocationFields = new(allotv1.Allocation).ProtoReflect().Descriptor().Fields()

	allocationNumber = new(allotv1.Record).ProtoReflect().Descriptor().Fields().ByName("allocation").Number()
	addressNumber    = allocationFields.ByName("address").Number()
	spaceNumber      = allocationFields.ByName("space").Number()
	ownerNumber      = allocationFields.ByName("owner").Number()
	interfaceNumber  = allocationFields.ByName("interface").Number()
	floatingNumber   = allocationFields.ByName("floating").Number()
	labelsNumber     = allocationFields.ByName("labels").Number()
)

// A Packer makes records, many of them in one piece of memory. The zero value is ready for use.
type Packer struct {
	page []byte
	// These are reused from one record to the next.
	head, body []byte
	keys       []string
	members    []member
	labels     []label
}

// Pack returns nil for a record that has text which is not UTF-8. Nothing else may use the record meanwhile.
func (p *Packer) Pack(record *allotv1.Record) Record {
	options, a := proto.MarshalOptions{Deterministic: true}, record.GetAllocation()
	if a == nil {
		data, err := options.Marshal(record)
		if err != nil {
			return nil
		}
		return data
	}
	// The library encodes a oneof and a map by reflection, which takes longer than all the rest.
	kind, labels := record.GetKind(), a.GetLabels()
	record.Kind, a.Labels = nil, nil
	var headErr, bodyErr error
	p.head, headErr = options.MarshalAppend(p.head[:0], record)
	p.body, bodyErr = options.MarshalAppend(p.body[:0], a)
	record.Kind, a.Labels = kind, labels
	if errors.Join(headErr, bodyErr) != nil {
		return nil
	}
	p.keys = p.keys[:0]
	for key := range labels {
		p.keys = append(p.keys, key)
	}
	slices.Sort(p.keys)
	for _, key := range p.keys {
		value := labels[key]
		if !utf8.ValidString(key) || !utf8.ValidString(value) {
			return nil
		}
		p.body = appendLabel(p.body, key, value)
	}
	return p.keep(p.head, p.body)
}

func appendText[T string | []byte](dst []byte, number protowire.Number, text T) []byte {
	return append(protowire.AppendVarint(protowire.AppendTag(dst, number, protowire.BytesType), uint64(len(text))), text...)
}

func appendLabel[T string | []byte](dst []byte, key, value T) []byte {
	size := 2*protowire.SizeTag(1) + protowire.SizeBytes(len(key)) + protowire.SizeBytes(len(value))
	dst = protowire.AppendVarint(protowire.AppendTag(dst, labelsNumber, protowire.BytesType), uint64(size))
	return appendText(appendText(dst, 1, key), 2, value)
}

// keep joins a record's own fields and its allocation.
func (p *Packer) keep(head, allocation []byte) Record {
	size := len(head) + protowire.SizeTag(allocationNumber) + protowire.SizeBytes(len(allocation))
	if size > cap(p.page) {
		p.page = make([]byte, 0, max(size, pageBytes))
	}
	record := appendText(append(p.page, head...), allocationNumber, allocation)
	p.page = record[size:]
	return record[:size:size]
}

// Unpack returns a message of the caller's own.
func (r Record) Unpack() *allotv1.Record {
	record := new(allotv1.Record)
	if err := proto.Unmarshal(r, record); err != nil {
		panic(err) // This process encoded it.
	}
	return record
}

// Wrap has an empty message encode as the record. Its getters see nothing of that.
func (r Record) Wrap(empty *allotv1.Record) *allotv1.Record {
	empty.ProtoReflect().SetUnknown([]byte(r))
	return empty
}

// Allocation has the fields by which allocations are told apart and put in order. They lie in their record.
type Allocation struct {
	Space, Address, Owner, Interface []byte
	Floating                         bool
}

// Allocation reports false for a record of another kind.
func (r Record) Allocation() (a Allocation, ok bool) {
	var number protowire.Number
	var body, value []byte
	for rest := []byte(r); number != allocationNumber; number, body, rest = cutField(rest) {
		if len(rest) == 0 {
			return a, false
		}
	}
	for len(body) > 0 {
		switch number, value, body = cutField(body); number {
		case spaceNumber:
			a.Space = value
		case addressNumber:
			a.Address = value
		case ownerNumber:
			a.Owner = value
		case interfaceNumber:
			a.Interface = value
		case floatingNumber:
			a.Floating = true
		}
	}
	return a, true
}

// cutField gives a value only for text or a message.
func cutField(data []byte) (number protowire.Number, value, rest []byte) {
	number, kind, size := protowire.ConsumeTag(data)
	if data = data[size:]; kind != protowire.BytesType {
		return number, nil, data[protowire.ConsumeFieldValue(number, kind, data):]
	}
	value, size = protowire.ConsumeBytes(data)
	return number, value, data[size:]
}
