package packed

import (
	"bytes"
	"testing"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/allot-ipam/allot/rpc/allotv1"
)

const plain = `{"allocation": {"owner":"é", "labels":{"b":"","a":"1"}, "address":"10.0.0.1", "mac":"", "description":"d"}}`

func FuzzPackingAgreesWithTheLibrary(f *testing.F) {
	for _, seed := range []string{
		plain, plain + "}", plain[:len(plain)-1], `{"allocation":{"owner":"a","owner":"b"}}`, `{"allocation":{"owner":"a\n"}}`,
		`{"allocation":{"labels":{"a":"1","a":"2"}}}`, `{"allocation":{"owner":"a",}}`, `{"allocation":{"floating":"x"}}`,
		`{"allocation":{"owner":"a","floating":true},"ttl":"5s"}`, `{"subnet":{"labels":{"a":"1"}}}`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		var p Packer
		var slow Record
		if want := new(allotv1.Record); protojson.Unmarshal(text, want) == nil {
			slow = p.Pack(want)
			a, ok := slow.Allocation()
			if !proto.Equal(slow.Unpack(), want) || ok != (want.GetAllocation() != nil) ||
				string(a.Owner) != want.GetAllocation().GetOwner() || a.Floating != want.GetAllocation().GetFloating() {
				t.Fatalf("packed %v as %v, with %+v", want, slow.Unpack(), a)
			}
		}
		if quick := p.PackPlainJSON(text); (quick != nil || string(text) == plain) && !bytes.Equal(quick, slow) {
			t.Fatalf("got %q, want %q", quick, slow)
		}
	})
}
