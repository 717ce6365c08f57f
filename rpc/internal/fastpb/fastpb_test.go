package fastpb

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	pb "github.com/allot-ipam/allot/rpc/allotv1"
)

var roots = []proto.Message{
	new(pb.AllocateRequest), new(pb.AllocateResponse), new(pb.ReleaseRequest), new(pb.ReleaseResponse), new(pb.RenewRequest),
	new(pb.RenewResponse), new(pb.LookupRequest), new(pb.LookupResponse), new(pb.BatchRequest), new(pb.BatchResponse),
}

// filler sets fields at random.
type filler struct {
	*rand.Rand
	// odd allows what the generated code leaves to the library.
	odd bool
}

func (f filler) message(like proto.Message) proto.Message {
	return f.fill(like.ProtoReflect().New(), 5).Interface()
}

func (f filler) fill(m protoreflect.Message, depth int) protoreflect.Message {
	fields := m.Descriptor().Fields()
	for i := range fields.Len() {
		field := fields.Get(i)
		ofTransaction := field.Number() >= 20 && strings.HasPrefix(string(m.Descriptor().Name()), "Operation")
		if depth == 0 || f.IntN(2) == 0 || ofTransaction && (!f.odd || f.IntN(100) > 0) {
			continue
		}
		switch {
		case field.IsMap():
			for range f.IntN(3) {
				entries := m.Mutable(field).Map()
				entries.Set(f.value(field.MapKey(), protoreflect.Value{}, 0).MapKey(), f.value(field.MapValue(), entries.NewValue(), depth))
			}
		case field.IsList():
			for range f.IntN(3) {
				list := m.Mutable(field).List()
				list.Append(f.value(field, list.NewElement(), depth))
			}
		default:
			m.Set(field, f.value(field, m.NewField(field), depth))
		}
	}
	if f.odd && f.IntN(20) == 0 {
		m.SetUnknown([]byte{0xf8, 0x7f, 1})
	}
	return m
}

func (f filler) value(field protoreflect.FieldDescriptor, zero protoreflect.Value, depth int) protoreflect.Value {
	number := f.Uint64() >> f.IntN(65)
	switch field.Kind() {
	case protoreflect.MessageKind:
		return protoreflect.ValueOf(f.fill(zero.Message(), depth-1))
	case protoreflect.StringKind:
		if f.odd && f.IntN(100) == 0 {
			return protoreflect.ValueOf("\xff")
		}
		return protoreflect.ValueOf(strings.Repeat(fmt.Sprint("é", f.IntN(10)), []int{0, 1, 1, 1, 2, 3, 4, 50}[f.IntN(8)]))
	case protoreflect.BoolKind:
		return protoreflect.ValueOf(number > 0)
	case protoreflect.EnumKind:
		return protoreflect.ValueOf(protoreflect.EnumNumber(number))
	case protoreflect.Int32Kind:
		return protoreflect.ValueOf(int32(number))
	case protoreflect.Int64Kind:
		return protoreflect.ValueOf(int64(number))
	case protoreflect.Uint32Kind:
		return protoreflect.ValueOf(uint32(number))
	case protoreflect.Uint64Kind:
		return protoreflect.ValueOf(number)
	}
	return zero
}

// This fails if the schema has a field that the generated code lacks.
func TestOrdinaryMessagesNeedNoReflection(t *testing.T) {
	f := filler{Rand: rand.New(rand.NewPCG(1, 1))}
	for i := range 2000 {
		m := f.message(roots[i%len(roots)])
		encoded, ok := TryAppend(nil, m)
		if n, _ := size(m); !ok || n != len(encoded) || n != proto.Size(m) {
			t.Fatalf("%v: encoded %t, in %d bytes with a size of %d, want %d", m, ok, len(encoded), n, proto.Size(m))
		}
		ours, theirs := f.message(m), f.message(m)
		if err := proto.Unmarshal(encoded, theirs); err != nil || !proto.Equal(theirs, m) {
			t.Fatalf("the library read %v as %v: %v", m, theirs, err)
		}
		ok = decode(encoded, ours)
		if clear(encoded); !ok || !proto.Equal(ours, m) {
			t.Fatalf("%v: decoded %t, as %v", m, ok, ours)
		}
	}
}

func TestOddMessagesAreEncodedAsByTheLibrary(t *testing.T) {
	f := filler{Rand: rand.New(rand.NewPCG(2, 2)), odd: true}
	messages := []proto.Message{
		(*pb.AllocateRequest)(nil), new(pb.StatusRequest), &pb.AllocateResponse{Allocations: []*pb.Allocation{nil}},
		&pb.BatchRequest{Operations: []*pb.Operation{{Request: new(pb.Operation_Renew)}, {Request: (*pb.Operation_Renew)(nil)}}},
		&pb.AllocateRequest{Owner: strings.Repeat("x", 1<<15), Labels: map[string]string{"long": strings.Repeat("y", 1<<15)}},
	}
	for i := range 2000 {
		messages = append(messages, f.message(roots[i%len(roots)]))
	}
	for _, m := range messages {
		got, err := Append([]byte("kept"), m)
		want, wantErr := proto.Marshal(m)
		if fmt.Sprint(err) != fmt.Sprint(wantErr) || Size(m) != proto.Size(m) {
			t.Fatalf("%v: got %v and a size of %d, want %v and %d", m, err, Size(m), wantErr, proto.Size(m))
		}
		if err != nil {
			continue
		}
		got, kept := bytes.CutPrefix(got, []byte("kept"))
		if !kept || len(got) != len(want) || !proto.Equal(decodeBothWays(t, m, got), decodeBothWays(t, m, want)) {
			t.Fatalf("%v: got %x, want %x", m, got, want)
		}
	}
}

func decodeBothWays(t *testing.T, like proto.Message, data []byte) proto.Message {
	t.Helper()
	got, want := like.ProtoReflect().New().Interface(), like.ProtoReflect().New().Interface()
	err, wantErr := Unmarshal(data, got), proto.Unmarshal(data, want)
	if fmt.Sprint(err) != fmt.Sprint(wantErr) || err == nil && !proto.Equal(got, want) {
		t.Fatalf("%T from %x: got %v, %v; want %v, %v", like, data, got, err, want, wantErr)
	}
	return got
}

func TestDamagedInputIsDecodedAsByTheLibrary(t *testing.T) {
	f := filler{Rand: rand.New(rand.NewPCG(3, 3))}
	for i := range 1000 {
		like := roots[i%len(roots)]
		data, _ := TryAppend(nil, f.message(like))
		twice, _ := TryAppend(slices.Clone(data), f.message(like))
		decodeBothWays(t, like, twice)
		for range min(len(data), 10) {
			at, changed := f.IntN(len(data)), slices.Clone(data)
			changed[at] ^= 1 << f.IntN(8)
			decodeBothWays(t, like, changed)
			decodeBothWays(t, like, data[:at])
		}
	}
}

func FuzzUnmarshal(f *testing.F) {
	random := filler{Rand: rand.New(rand.NewPCG(4, 4))}
	for i, like := range roots {
		data, _ := TryAppend(nil, random.message(like))
		f.Add(uint8(i), data)
	}
	f.Fuzz(func(t *testing.T, root uint8, data []byte) { decodeBothWays(t, roots[int(root)%len(roots)], data) })
}
