package command

import (
	"net/netip"
	"reflect"
	"testing"

	"github.com/allot-ipam/allot/fsm/internal/codec"
	"github.com/allot-ipam/allot/fsm/record"
)

// fillAll sets every field that it can reach, each to another value.
func fillAll(v reflect.Value, next *int) {
	*next++
	switch {
	case !v.CanSet():
	case v.Type() == reflect.TypeFor[netip.Addr]():
		v.Set(reflect.ValueOf(netip.AddrFrom4([4]byte{10, 0, 0, byte(*next)})))
	case v.Type() == reflect.TypeFor[netip.Prefix]():
		v.Set(reflect.ValueOf(netip.PrefixFrom(netip.IPv6Unspecified(), *next%128)))
	case v.CanInt():
		v.SetInt(-int64(*next))
	case v.CanUint():
		v.SetUint(uint64(*next%200 + 1))
	case v.Kind() == reflect.Bool:
		v.SetBool(true)
	case v.Kind() == reflect.String:
		v.SetString(string(rune(*next + 'a')))
	case v.Kind() == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fillAll(v.Elem(), next)
	case v.Kind() == reflect.Struct:
		for i := range v.NumField() {
			fillAll(v.Field(i), next)
		}
	default:
		if v.Kind() == reflect.Slice {
			v.Set(reflect.MakeSlice(v.Type(), 2, 2))
		}
		for i := range v.Len() {
			fillAll(v.Index(i), next)
		}
	}
}

// A field that is added to one of these types fails this until it is packed too.
func TestPackingKeepsEveryField(t *testing.T) {
	held := &heldResult{Revision: 7, Created: true}
	fillAll(reflect.ValueOf(&held.Holdings).Elem(), new(int))
	values := []codec.Packable{held}
	for _, empty := range []codec.Packable{new(Caller), new(Allocate), new(Release), new(PackedImport), new(record.Allocation)} {
		full := reflect.New(reflect.TypeOf(empty).Elem())
		fillAll(full.Elem(), new(int))
		values = append(values, empty, full.Interface().(codec.Packable))
	}
	for _, value := range values {
		var p codec.Packer
		value.Pack(&p)
		for length := range len(p.Data) + 1 {
			got := reflect.New(reflect.TypeOf(value).Elem()).Interface().(codec.Packable)
			_, err := codec.Unpack(p.Data[:length], got)
			if whole := length == len(p.Data); whole != (err == nil) || whole && !reflect.DeepEqual(got, value) {
				t.Fatalf("%d of %d bytes of %+v gave %+v, %v", length, len(p.Data), value, got, err)
			}
		}
	}
}
