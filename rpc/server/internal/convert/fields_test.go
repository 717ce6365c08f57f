package convert

import (
	"slices"
	"testing"

	"google.golang.org/protobuf/proto"

	pb "github.com/allot-ipam/allot/rpc/allotv1"
)

func TestTheDefaultMaskHasWhatIsSetAndCanBeUpdated(t *testing.T) {
	for _, c := range []struct {
		in   proto.Message
		want []string
	}{
		{
			in: &pb.Subnet{
				Name: "web", Block: "b", PrefixLength: 24, Revision: 3, DelegatedTo: "c", Options: &pb.SubnetOptions{Mtu: 9000},
			},
			want: []string{"prefix_length", "options.mtu"},
		},
		{
			in:   &pb.Allocation{Address: "10.0.0.2", Owner: "vm", Hostname: "h", Floating: true, Options: &pb.SubnetOptions{Mtu: 9000}},
			want: []string{"hostname"},
		},
		{in: &pb.Tenant{Name: "red", MaxAddresses: new(uint64), Addresses: 1}, want: []string{"max_addresses"}},
	} {
		if got := new(Parser).Mask(c.in, nil); !slices.Equal(got, c.want) {
			t.Errorf("%T: got %q, want %q", c.in, got, c.want)
		}
	}
}

func TestEveryNamedRecordOfAnExportHasAKind(t *testing.T) {
	for i := range recordKinds.Fields().Len() {
		r, field := new(pb.Record), recordKinds.Fields().Get(i)
		r.ProtoReflect().Mutable(field)
		switch m := Unwrap(r).(type) {
		case *pb.Block, *pb.Subnet: // They have operations of their own.
		case *pb.Driver: // It is only in the change log.
		case Named:
			if KindOf(m) == nil {
				t.Errorf("exportedKinds lacks the %s", field.Name())
			}
		}
	}
}
