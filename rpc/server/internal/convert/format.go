package convert

import (
	"fmt"
	"net/netip"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/allot-ipam/allot/fsm/query"
	"github.com/allot-ipam/allot/fsm/record"
	pb "github.com/allot-ipam/allot/rpc/allotv1"
)

type Formatter struct {
	// Scope has the tenant and the space that the records lie in.
	Scope query.Scope

	lastOptions struct {
		from      *record.Options
		formatted *pb.SubnetOptions
	}
	// shared is nil until ShareParts.
	shared *sharedParts
}

// FormatAddr gives "" for the zero address.
func FormatAddr(addr netip.Addr) string {
	if !addr.IsValid() {
		return ""
	}
	return addr.String()
}

func FormatMAC(mac record.MAC) string {
	if mac == (record.MAC{}) {
		return ""
	}
	return mac.String()
}

func FormatAll[T fmt.Stringer](items []T) (texts []string) {
	for _, item := range items {
		texts = append(texts, item.String())
	}
	return texts
}

// FormatTime takes wall time in Unix nanoseconds, and gives nil for zero.
func FormatTime(nanos int64) *timestamppb.Timestamp {
	if nanos == 0 {
		return nil
	}
	return timestamppb.New(time.Unix(0, nanos))
}

// FormatDuration gives nil for zero.
func FormatDuration(d time.Duration) *durationpb.Duration {
	if d == 0 {
		return nil
	}
	return durationpb.New(d)
}

func formatExpiry(lease *record.Lease) *timestamppb.Timestamp {
	if lease == nil {
		return nil
	}
	return FormatTime(lease.Ends)
}
