package transfer

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/allot-ipam/allot/rpc/allotv1"
)

// Losses counts, by kind, the records that an export as CSV leaves out.
type Losses map[string]int

// Note reports whether a record goes on sheet, or with "" on either. It counts one that no sheet takes.
func (l Losses) Note(r *allotv1.Record, sheet string) (carried bool) {
	switch kind := r.GetKind().(type) {
	case *allotv1.Record_Block, *allotv1.Record_Subnet:
		return sheet != "addresses"
	case *allotv1.Record_Allocation, *allotv1.Record_Reservation:
		return sheet != "subnets"
	case *allotv1.Record_Space:
		if kind.Space.GetName() == "default" && len(kind.Space.GetLabels()) == 0 {
			return false // Every tenant has it.
		}
	case *allotv1.Record_Tenant:
		if t := kind.Tenant; proto.Equal(t, &allotv1.Tenant{Name: t.GetName()}) {
			return false
		}
	}
	l[Kind(r)]++
	return false
}

func (l Losses) String() string {
	var parts []string
	for _, kind := range slices.Sorted(maps.Keys(l)) {
		if kind == "tenant" {
			parts = append(parts, "the tenant's labels and quotas")
		} else {
			parts = append(parts, fmt.Sprintf("%s records (%d)", kind, l[kind]))
		}
	}
	return strings.Join(parts, ", ")
}
