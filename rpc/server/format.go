package server

import (
	"fmt"
	"net/netip"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/allot-ipam/allot/fsm"
)

// formatAddr gives "" for the zero address.
func formatAddr(addr netip.Addr) string {
	if !addr.IsValid() {
		return ""
	}
	return addr.String()
}

func formatMAC(mac fsm.MAC) string {
	if mac == (fsm.MAC{}) {
		return ""
	}
	return mac.String()
}

func formatAll[T fmt.Stringer](items []T) (texts []string) {
	for _, item := range items {
		texts = append(texts, item.String())
	}
	return texts
}

// formatTime takes wall time in Unix nanoseconds, and gives nil for zero.
func formatTime(nanos int64) *timestamppb.Timestamp {
	if nanos == 0 {
		return nil
	}
	return timestamppb.New(time.Unix(0, nanos))
}

// formatDuration gives nil for zero.
func formatDuration(d time.Duration) *durationpb.Duration {
	if d == 0 {
		return nil
	}
	return durationpb.New(d)
}

func formatExpiry(lease *fsm.Lease) *timestamppb.Timestamp {
	if lease == nil {
		return nil
	}
	return formatTime(lease.Ends)
}
