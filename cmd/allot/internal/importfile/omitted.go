package importfile

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/allot-ipam/allot/rpc/allotv1"
)

// Omitted counts, by kind, the records that an export as CSV leaves out.
type Omitted map[string]int

// Note reports whether a record goes on sheet, or with "" on either. It counts one that no sheet takes.
func (o Omitted) Note(r *allotv1.Record, sheet string) (carried bool) {
	switch _, kind := resourceOf(r); {
	case slices.Contains(subnetKinds, kind):
		return sheet != "addresses"
	case slices.Contains(addressKinds, kind):
		return sheet != "subnets"
	case proto.Equal(r.GetSpace(), &allotv1.Space{Name: "default"}): // Every tenant has it.
	case kind != "tenant" || !proto.Equal(r.GetTenant(), &allotv1.Tenant{Name: r.GetTenant().GetName()}):
		o[kind]++
	}
	return false
}

func (o Omitted) String() string {
	var parts []string
	for _, kind := range slices.Sorted(maps.Keys(o)) {
		if kind == "tenant" {
			parts = append(parts, "the tenant's labels and quotas")
		} else {
			parts = append(parts, fmt.Sprintf("%s records (%d)", kind, o[kind]))
		}
	}
	return strings.Join(parts, ", ")
}
