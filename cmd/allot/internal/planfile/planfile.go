// Package planfile reads and writes the YAML files in which people keep an address plan, and describes them as a JSON Schema.
// Their keys are the fields of the API's records.
package planfile

import (
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/allot-ipam/allot/rpc/allotv1"
)

// A Kind is one of record.
type Kind string

const (
	Space       Kind = "space"
	Policy      Kind = "policy"
	Pool        Kind = "pool"
	Network     Kind = "network"
	Block       Kind = "block"
	Subnet      Kind = "subnet"
	Reservation Kind = "reservation"
	Address     Kind = "address"

	// DefaultSpace is that of what lies under no space.
	DefaultSpace = "default"
	// PublicSpace is there without being made, as the default one is.
	PublicSpace = "public"

	managedByKey, renamedFromKey = "managedBy", "renamedFrom"
)

// Kinds has all, in the order in which they are written and shown.
var Kinds = []Kind{Space, Policy, Pool, Network, Block, Subnet, Reservation, Address}

var shapes = map[Kind]struct {
	list    string
	message proto.Message
	// inside are the kinds that may be listed in one.
	inside []Kind
}{
	Space:       {"spaces", new(allotv1.Space), Kinds[1:]},
	Policy:      {"policies", new(allotv1.Policy), nil},
	Pool:        {"pools", new(allotv1.Pool), nil},
	Network:     {"networks", new(allotv1.Network), nil},
	Block:       {"blocks", new(allotv1.Block), []Kind{Block, Subnet}},
	Subnet:      {"subnets", new(allotv1.Subnet), []Kind{Reservation, Address}},
	Reservation: {"reservations", new(allotv1.Reservation), nil},
	Address:     {"addresses", new(allotv1.Allocation), nil},
}

// New returns an empty record.
func (k Kind) New() proto.Message { return shapes[k].message.ProtoReflect().New().Interface() }

// IsNamed is false for those that go by their address.
func (k Kind) IsNamed() bool { return k != Reservation && k != Address }

// A Plan is what a set of files says.
type Plan struct {
	// ManagedBy is the name under which the files own their records.
	ManagedBy string
	// Items has each block before what is listed in it. That has the block as its parent.
	Items []*Item
}

// An Item is one record of a file, with its addresses in canonical form.
type Item struct {
	Kind Kind
	// Space is empty for a space.
	Space       string
	Record      proto.Message
	RenamedFrom string
	Place       Place
}

// Place is a line of a file.
type Place struct {
	File string `json:"file"`
	Line int    `json:"line"`
}

func (p Place) String() string {
	if p.Line == 0 {
		return p.File
	}
	return fmt.Sprintf("%s:%d", p.File, p.Line)
}

// A Mistake is a reason not to apply some files.
type Mistake struct {
	Place
	Message string `json:"message"`
}

// MistakesError is an error with a line for each.
type MistakesError []Mistake

func (m MistakesError) Error() string {
	const maxShown = 50
	var lines []string
	for _, mistake := range m[:min(len(m), maxShown)] {
		lines = append(lines, mistake.String()+": "+mistake.Message)
	}
	if len(m) > maxShown {
		lines = append(lines, fmt.Sprintf("and %d more", len(m)-maxShown))
	}
	return strings.Join(lines, "\n")
}

// NameOf returns a record's name, or else its address.
func NameOf(record proto.Message) string {
	if named, ok := record.(interface{ GetName() string }); ok {
		return named.GetName()
	}
	return record.(interface{ GetAddress() string }).GetAddress()
}

// LabelsOf returns a record's own.
func LabelsOf(record proto.Message) map[string]string {
	return record.(interface{ GetLabels() map[string]string }).GetLabels()
}

// keptByTheCluster are the fields that no file has, though the schema does not call them derived.
var keptByTheCluster = strings.Fields("space grown grown_cidrs delegated_to gateway_assumed host ttl expire_time fixed_address " +
	"fixed_space more_targets handover replaced_by replaces")

var fieldsByMessage = func() map[protoreflect.FullName][]protoreflect.FieldDescriptor {
	all := map[protoreflect.FullName][]protoreflect.FieldDescriptor{}
	var add func(protoreflect.MessageDescriptor)
	add = func(message protoreflect.MessageDescriptor) {
		var fields []protoreflect.FieldDescriptor
		for i := range message.Fields().Len() {
			field := message.Fields().Get(i)
			derived := proto.GetExtension(field.Options(), allotv1.E_Derived).(bool) && field.FullName() != "allot.v1.Subnet.block"
			if derived || slices.Contains(keptByTheCluster, string(field.Name())) {
				continue
			}
			if fields = append(fields, field); field.Message() != nil && !field.IsMap() && !isDuration(field) {
				add(field.Message())
			}
		}
		all[message.FullName()] = fields
	}
	for _, shape := range shapes {
		add(shape.message.ProtoReflect().Descriptor())
	}
	return all
}()

// Fields returns those that a file can set.
func Fields(message protoreflect.MessageDescriptor) []protoreflect.FieldDescriptor {
	return fieldsByMessage[message.FullName()]
}

func isDuration(field protoreflect.FieldDescriptor) bool {
	return field.Message() != nil && field.Message().FullName() == "google.protobuf.Duration"
}
